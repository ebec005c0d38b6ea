"""Alignment of a corrected line's text with the boxes of its previous words."""

from difflib import SequenceMatcher

from models.geometry import is_word_in_region
from models.page import Box, Word
from models.text.direction import is_right_to_left
from models.text.word_boxes import distribute_words


def align_words(old_words: tuple[Word, ...], text: str, box: Box) -> tuple[Word, ...]:
    """Return the words of `text` within `box`. Unchanged and respelled words keep their boxes."""
    old_words = tuple(word for word in old_words if is_word_in_region(word.box, box))
    new_texts = text.split()
    if not old_words:
        return tuple(distribute_words(text, box))
    groups: list[tuple[list[str], Box | None]] = []
    matcher = SequenceMatcher(None, [word.text for word in old_words], new_texts, autojunk=False)
    for _, start, end, typed_start, typed_end in matcher.get_opcodes():
        boxes, texts = [word.box for word in old_words[start:end]], new_texts[typed_start:typed_end]
        if len(boxes) == len(texts):
            groups += [([word], group_box) for word, group_box in zip(texts, boxes, strict=True)]
        elif texts:
            groups.append((texts, Box.from_boxes(boxes) if boxes else None))
    positioned = _assign_missing_boxes(groups, box, is_right_to_left(text))
    return tuple(
        word
        for texts, group_box in positioned
        for word in distribute_words(" ".join(texts), group_box)
    )


def _assign_missing_boxes(
    groups: list[tuple[list[str], Box | None]], line_box: Box, right_to_left: bool
) -> list[tuple[list[str], Box]]:
    """Give inserted words the adjacent gap if it is wide enough, or else a neighbor's box."""
    positioned: list[tuple[list[str], Box]] = []
    pending: list[str] = []
    for index, (texts, box) in enumerate(groups):
        if box is None:
            before = positioned[-1][1] if positioned else None
            after = groups[index + 1][1] if index + 1 < len(groups) else None
            left, right = (after, before) if right_to_left else (before, after)
            neighbor = before or after or line_box
            start, end = left.right if left else line_box.x, right.x if right else line_box.right
            # A letter is about half as wide as it is high.
            if end - start >= len(" ".join(texts)) * neighbor.height / 4:
                positioned.append((texts, Box.from_edges(start, neighbor.y, end, neighbor.bottom)))
            elif positioned:
                positioned[-1] = (positioned[-1][0] + texts, positioned[-1][1])
            else:
                pending = texts
        else:
            positioned.append((pending + texts, box))
            pending = []
    return positioned
