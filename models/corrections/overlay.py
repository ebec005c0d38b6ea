"""Application of corrections, in chronological order, to the models' output for a page."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from models.corrections.mention_ids import is_respelling
from models.corrections.types import (
    AnchoredMention,
    AuthoredCorrection,
    ClassCorrection,
    LineCorrection,
    NameCorrection,
    TextUpload,
)
from models.geometry import is_word_in_region
from models.page import CanvasText, Classification, Line, Mention, PageContent, PageText

_PUNCTUATION_AT_ENDS = re.compile(r"""^[("'“‘«\[¿¡]+|[.,;:!?)"'”’»\]]+$""")
_MIN_NAME_SIMILARITY = 0.4
"""The minimum string similarity at which corrected words still count as the same mention."""


def apply_class_corrections(
    machine: Classification | None, corrections: Sequence[AuthoredCorrection]
) -> Classification | None:
    for correction, author in reversed(corrections):
        if isinstance(correction, ClassCorrection):
            classifier = machine.classifier if machine else ""
            return Classification(
                correction.new, 1.0, {correction.new: 1.0}, classifier, creator=author
            )
    return machine


def apply_content_corrections(
    machine: PageContent, corrections: Sequence[AuthoredCorrection]
) -> PageContent:
    """`machine` must come from `assign_line_ids`, so that each corrected line matches one line."""
    size, first_index = machine.text.size, 0
    for index, (upload, _) in enumerate(corrections):
        if isinstance(upload, TextUpload):
            machine, first_index = upload.scale_to(size).content, index
    lines = [
        (correction.scale_to(size), editor)
        for correction, editor in corrections[first_index:]
        if isinstance(correction, LineCorrection)
    ]
    names = [
        (correction.scale_to(size), editor)
        for correction, editor in corrections
        if isinstance(correction, NameCorrection)
    ]
    if not lines and not names:
        return machine
    text = machine.text
    for correction, author in lines:
        text = apply_line_correction(text, correction, author)
    mentions = _MentionOverlay(text)
    words = machine.text.words
    mentions.add_if_unchanged(
        AnchoredMention.from_mention(mention, words) for mention in machine.mentions
    )
    for correction, _ in lines:
        mentions.add_if_unchanged(correction.names)
    for name_correction, author in names:
        mentions.apply_correction(name_correction, author)
    return replace(machine, text=text, mentions=mentions.list_mentions())


def apply_line_correction(text: CanvasText, correction: LineCorrection, author: str) -> CanvasText:
    lines = list(text.lines)
    index = next((index for index, line in enumerate(lines) if line.id == correction.line), None)
    if index is None:
        index, block = _find_insertion_point(correction, lines)
    else:
        block = lines.pop(index).block
    if correction.new:
        lines.insert(index, Line(correction.new, correction.box, block, correction.line, author))
    return CanvasText(replace(text, lines=tuple(lines)))


def _find_insertion_point(correction: LineCorrection, lines: list[Line]) -> tuple[int, int]:
    """Return the index and block for a new line, next to the nearest line in its column."""
    if not lines:
        return 0, 0
    box = correction.box

    def compute_distance(line: Line) -> int:
        x_gap = max(0, line.box.x - box.right, box.x - line.box.right)
        return 10 * x_gap + abs((line.box.y + line.box.bottom) - (box.y + box.bottom))

    index = min(range(len(lines)), key=lambda index: compute_distance(lines[index]))
    nearest = lines[index].box
    is_same_row = abs(box.y - nearest.y) < min(box.height, nearest.height) / 2
    is_after = box.x > nearest.x if is_same_row else box.y > nearest.y
    return index + is_after, lines[index].block


def extract_name_text(text: PageText, start: int, end: int) -> str:
    """Return `words[start:end]` dehyphenated, without leading and trailing punctuation."""
    parts = tuple(replace(line, words=words) for line, words in text.split_span_by_line(start, end))
    joined = " ".join(word.text for word in replace(text, lines=parts).get_running_words())
    return _PUNCTUATION_AT_ENDS.sub("", joined) or joined


def respell_mentions(text: PageText, names: Iterable[AnchoredMention]) -> list[AnchoredMention]:
    """Return those of `names` whose words were respelled in `text`, with their new spelling."""
    overlay, words, respelled = _MentionOverlay(text), text.words, []
    for name in names:
        span, spelling = overlay.track_name(name)
        if span and spelling != name.text and is_respelling(name.text, spelling):
            respelled.append(
                replace(name, text=spelling, words=tuple(words[span.start : span.stop]))
            )
    return respelled


class _MentionOverlay:
    """The mentions of one text. A mention replaces any earlier one that shares a word with it."""

    def __init__(self, text: PageText) -> None:
        self._text, self._words = text, text.words
        self._word_index_by_box = {word.box: index for index, word in enumerate(self._words)}
        self._is_corrected = [line.creator is not None for line in text.lines for _ in line.words]
        self._mention_by_word: dict[int, Mention] = {}

    def list_mentions(self) -> tuple[Mention, ...]:
        return tuple(sorted(set(self._mention_by_word.values()), key=lambda mention: mention.start))

    def add_if_unchanged(self, names: Iterable[AnchoredMention]) -> None:
        for name in names:
            if self._is_unchanged(name, span := self._find_span(name)):
                self._add_mention(
                    Mention(name.type, name.text, span.start, span.stop, name.confidence)
                )

    def apply_correction(self, correction: NameCorrection, author: str) -> None:
        if correction.old:
            self._remove_mentions(self.track_name(correction.old)[0])
        if correction.new:
            span, text = self.track_name(correction.new)
            self._add_mention(
                Mention(correction.new.type, text, span.start, span.stop, 100, author)
            )

    def track_name(self, name: AnchoredMention) -> tuple[range, str]:
        """Return the current span and text of `name`. Only an editor's respelling updates it."""
        span = self._find_span(name)
        if self._is_unchanged(name, span) or not any(self._is_corrected[index] for index in span):
            return span, name.text
        text = extract_name_text(self._text, span.start, span.stop)
        spellings = (name.text, " ".join(word.text for word in name.words))
        similarity = max(
            SequenceMatcher(None, spelling.lower(), text.lower()).ratio() for spelling in spellings
        )
        return (span if similarity >= _MIN_NAME_SIMILARITY else range(0)), text

    def _add_mention(self, mention: Mention) -> None:
        span = range(mention.start, mention.end)
        self._remove_mentions(span)
        self._mention_by_word |= dict.fromkeys(span, mention)

    def _remove_mentions(self, span: range) -> None:
        for mention in {
            self._mention_by_word[index] for index in span if index in self._mention_by_word
        }:
            for index in range(mention.start, mention.end):
                del self._mention_by_word[index]

    def _is_unchanged(self, name: AnchoredMention, span: range) -> bool:
        return [self._words[index].text for index in span] == [word.text for word in name.words]

    def _find_span(self, name: AnchoredMention) -> range:
        """Return the longest run of words that lie in the boxes of `name.words`."""
        indexes: set[int] = set()
        for box in (word.box for word in name.words):
            if box in self._word_index_by_box:
                indexes.add(self._word_index_by_box[box])
                continue
            boxes = list(enumerate(word.box for word in self._words))
            within = [index for index, other in boxes if is_word_in_region(other, box)]
            indexes.update(
                within or [index for index, other in boxes if is_word_in_region(box, other)]
            )
        runs: list[range] = []
        for index in sorted(indexes):
            start = runs.pop().start if runs and runs[-1].stop == index else index
            runs.append(range(start, index + 1))
        run, length = max(runs, key=len, default=range(0)), len(name.words)
        # A word inserted next to the mention may share its box.
        parts = (run[start : start + length] for start in range(len(run) - length + 1))
        return next((part for part in parts if self._is_unchanged(name, part)), run)
