"""Mention ids that follow their words through corrections and reprocessing, and are never reused.

An id is issued as `LINE_ID-WORD_INDEX`, with a suffix if the page has had that id before.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from models.geometry import is_word_in_region, rescale_box
from models.page import Box, EntityType, Line, Mention, PageContent, Size

_MIN_SPELLING_SIMILARITY = 0.6
"""`Endcavour` is a misspelling of `Endeavour` (0.89), but `Lisbon` is not one of `London` (0.5)."""
_BANDS_PER_PAGE = 200


class IssuedMention(Struct, frozen=True):
    """The mention that an id stands for. Stored as JSON: add fields only with a default."""

    id: str
    type: EntityType
    text: str
    word_text: str
    size: Size
    boxes: tuple[Box, ...]


class RetiredIds(Struct, frozen=True):
    """The ids that a page no longer uses. Stored as JSON: add fields only with a default."""

    max_line_id: int = 0
    mentions: tuple[IssuedMention, ...] = ()


class MentionIdAssignment(Struct, frozen=True):
    content: PageContent
    retired: tuple[IssuedMention, ...]
    matches: list[tuple[IssuedMention, Mention]]
    """The previous and the new state of each mention that was on the page and still is."""


def locate_mentions(content: PageContent) -> Iterator[tuple[Mention, Line, int]]:
    """Yield each mention, its first line, and the index of its first word in that line."""
    positions = [
        (line, word_index) for line in content.text.lines for word_index in range(len(line.words))
    ]
    return ((mention, *positions[mention.start]) for mention in content.mentions)


def get_mention_id(mention: Mention, line: Line, word_index: int) -> str:
    """Return the last segment of the mention's URL. The arguments are from `locate_mentions`."""
    return mention.id or f"{line.id}-{word_index}"


def get_mentions_by_id(content: PageContent) -> dict[str, Mention]:
    return {
        get_mention_id(mention, line, word_index): mention
        for mention, line, word_index in locate_mentions(content)
    }


def is_respelling(old: str, new: str) -> bool:
    """Return whether `new` is a corrected, shortened or extended spelling of `old`."""
    old, new = old.casefold(), new.casefold()
    if old in new or new in old:
        return True
    return SequenceMatcher(None, old, new).ratio() >= _MIN_SPELLING_SIMILARITY


def assign_mention_ids(
    content: PageContent, previous: PageContent | None, retired: Sequence[IssuedMention]
) -> MentionIdAssignment:
    """Give each mention the id of the same name in the same region of the page, or a new id."""
    current = _describe_mentions(previous) if previous else []
    issued = [*current, *retired]
    if not issued and not any(mention.id for mention in content.mentions):
        return MentionIdAssignment(content, (), [])
    mentions = [replace(mention, id="") for mention in content.mentions]
    located = _describe_mentions(replace(content, mentions=tuple(mentions)))
    issued_indexes = _match_mentions(located, issued, len(current), content.text.size)
    used_ids = {mention.id for mention in issued}
    for index, position_id in enumerate(mention.id for mention in located):
        if index in issued_indexes:
            mention_id = issued[issued_indexes[index]].id
        else:
            candidates = (f"{position_id}-{n}" if n > 1 else position_id for n in count(1))
            mention_id = next(candidate for candidate in candidates if candidate not in used_ids)
        if mention_id != position_id:
            mentions[index] = replace(mentions[index], id=mention_id)
    matched = set(issued_indexes.values())
    return MentionIdAssignment(
        replace(content, mentions=tuple(mentions)),
        tuple(mention for index, mention in enumerate(issued) if index not in matched),
        [
            (current[old], mentions[new])
            for new, old in issued_indexes.items()
            if old < len(current)
        ],
    )


def _describe_mentions(content: PageContent) -> list[IssuedMention]:
    words = content.text.words
    return [
        IssuedMention(
            get_mention_id(mention, line, word_index),
            mention.type,
            mention.text,
            " ".join(word.text for word in words[mention.start : mention.end]),
            content.text.size,
            tuple(word.box for word in words[mention.start : mention.end]),
        )
        for mention, line, word_index in locate_mentions(content)
    ]


def _match_mentions(
    mentions: list[IssuedMention], issued: list[IssuedMention], current_count: int, size: Size
) -> dict[int, int]:
    """Map indexes in `mentions` to indexes in `issued`, which is retired from `current_count`."""
    band_height = max(1, size.height // _BANDS_PER_PAGE)

    def list_bands(box: Box) -> range:
        return range(box.y // band_height, box.bottom // band_height + 1)

    boxes_by_band: dict[int, list[tuple[int, Box]]] = defaultdict(list)
    for issued_index, candidate in enumerate(issued):
        for box in candidate.boxes:
            scaled_box = rescale_box(box, candidate.size, size)
            for band in list_bands(scaled_box):
                boxes_by_band[band].append((issued_index, scaled_box))
    pairs = []
    for index, mention in enumerate(mentions):
        overlapping = {
            issued_index
            for box in mention.boxes
            for issued_index, other in boxes_by_band[(box.y + box.height // 2) // band_height]
            if is_word_in_region(box, other) or is_word_in_region(other, box)
        }
        for issued_index in overlapping:
            candidate = issued[issued_index]
            has_same_words = candidate.word_text == mention.word_text
            if has_same_words or is_respelling(candidate.text, mention.text):
                is_moved = candidate.boxes != mention.boxes
                is_retired = issued_index >= current_count
                pairs.append((not has_same_words, is_retired, is_moved, index, issued_index))
    matches: dict[int, int] = {}
    matched = set()
    for *_, index, issued_index in sorted(pairs):
        if index not in matches and issued_index not in matched:
            matches[index] = issued_index
            matched.add(issued_index)
    return matches
