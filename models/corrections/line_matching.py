"""Assignment of line ids that stay stable when a page is recognized and segmented again."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, groupby

from msgspec.structs import replace

from models.corrections.types import LineCorrection
from models.geometry import compute_iou, is_word_in_region
from models.page import Box, CanvasText, Line, PageContent, PageText

_MIN_LINE_IOU = 0.3
"""The minimum intersection over union at which a new line inherits an old line's id."""

type _OwnedBox = tuple[int, Box]
type _Segment = tuple[Line, list[int]]
"""A line, whose id is 0 until it has one, and the indexes that its words had in the new text."""


def assign_line_ids(
    new: PageContent, old: PageText | None, corrections: Sequence[LineCorrection], next_id: int
) -> PageContent:
    """Give each line of `new` the id of the matching line of `old`, or an id from `next_id` up.

    Words in the area of a corrected line are merged into one line with that line's id. The
    correction then replaces exactly those words, and undoing it restores them.
    """
    size = new.text.size
    old_lines = (old if old.size == size else old.map_to_canvas(size)).lines if old else ()
    segments = _segment_lines(
        new.text, old_lines, [correction.scale_to(size) for correction in corrections]
    )
    used_ids = {line.id for line, _ in segments} | {correction.line for correction in corrections}
    inherited = _match_line_ids(
        segments, {line.id: line.box for line in old_lines if line.id not in used_ids}
    )
    new_ids = count(next_id)
    lines = tuple(
        replace(line, id=line.id or inherited.get(index) or next(new_ids))
        for index, (line, _) in enumerate(segments)
    )
    new_indexes = {
        old_index: index
        for index, old_index in enumerate(
            old_index for _, indexes in segments for old_index in indexes
        )
    }
    mentions = [
        replace(mention, start=start, end=start + mention.end - mention.start)
        for mention in new.mentions
        for start in [new_indexes[mention.start]]
        if all(
            new_indexes[old_index] == index
            for index, old_index in enumerate(range(mention.start, mention.end), start)
        )
    ]
    return replace(
        new,
        text=CanvasText(replace(new.text, lines=lines)),
        mentions=tuple(sorted(mentions, key=lambda mention: mention.start)),
    )


def _collect_corrected_boxes(corrections: list[LineCorrection]) -> list[_OwnedBox]:
    """Return (line id, word box) for each word of the corrected lines.

    Recognized word boxes follow a slanted line. The line's box, or the estimated box of an added
    word, would overlap neighboring lines, so an added word counts only where none was recognized.
    """
    boxes: dict[int, list[Box]] = defaultdict(list)
    for correction in corrections:
        known = boxes[correction.line]
        for words in (correction.old, correction.new):
            known += [word.box for word in words if not any(map(word.box.get_overlap_area, known))]
    return [(line_id, box) for line_id, known in boxes.items() for box in known]


def _segment_lines(
    text: PageText, old_lines: Sequence[Line], corrections: list[LineCorrection]
) -> list[_Segment]:
    corrected_boxes, corrected_texts = (
        _collect_corrected_boxes(corrections),
        {correction.line: [word.text for word in correction.new] for correction in corrections},
    )
    corrected_boxes += [
        (line.id, word.box)
        for line in old_lines
        if line.id in corrected_texts
        for word in line.words
    ]
    uncorrected_boxes = [
        (0, word.box) for line in old_lines if line.id not in corrected_texts for word in line.words
    ]
    ids_by_box: dict[Box, list[int]] = defaultdict(list)
    for line in reversed(old_lines):
        ids_by_box[line.box].append(line.id)
    segments: list[_Segment] = []
    segment_by_id: dict[int, int] = {}
    indexes = count()
    for line in text.lines:
        # A line with an unchanged box is the one that the editor saw, and keeps its id.
        previous_id = ids_by_box[line.box].pop() if ids_by_box.get(line.box) else 0
        owners = [previous_id] * len(line.words)
        if corrected_boxes and not previous_id:
            owners = _extend_to_added_words(
                _find_word_owners(line, corrected_boxes, uncorrected_boxes), line, corrected_texts
            )
        for line_id, run in groupby(zip(owners, line.words, strict=True), lambda pair: pair[0]):
            words = tuple(word for _, word in run)
            box = (
                line.box if len(words) == len(line.words) else Box.from_boxes(w.box for w in words)
            )
            word_indexes = [next(indexes) for _ in words]
            if line_id in segment_by_id:
                head, head_indexes = segments[segment_by_id[line_id]]
                joined = replace(
                    head, words=head.words + words, box=Box.from_boxes([head.box, box]), baseline=()
                )
                segments[segment_by_id[line_id]] = (joined, head_indexes + word_indexes)
                continue
            if line_id:
                segment_by_id[line_id] = len(segments)
            baseline = line.baseline if len(words) == len(line.words) else ()
            segments.append(
                (Line(words, box, line.block, line_id, baseline=baseline), word_indexes)
            )
    return segments


def _find_word_owners(
    line: Line, corrected_boxes: list[_OwnedBox], uncorrected_boxes: list[_OwnedBox]
) -> list[int]:
    """Return, for each word of `line`, the id of the corrected line that it belongs to, or 0.

    Uncorrected boxes are candidates too, or a tall initial would capture adjacent lines' words.
    """
    candidates = [
        candidate for candidate in corrected_boxes if _overlaps_vertically(candidate[1], line.box)
    ]
    if candidates:
        candidates += [
            candidate
            for candidate in uncorrected_boxes
            if _overlaps_vertically(candidate[1], line.box)
        ]

    def find_owner(word: Box) -> int:
        overlapping = [
            (line_id, box)
            for line_id, box in candidates
            if is_word_in_region(word, box, min(box.height, word.height) / 2)
        ]
        return (
            max(overlapping, key=lambda candidate: compute_iou(word, candidate[1]))[0]
            if overlapping
            else 0
        )

    return [find_owner(word.box) for word in line.words]


def _extend_to_added_words(
    owners: list[int], line: Line, corrected_texts: dict[int, list[str]]
) -> list[int]:
    """Assign to a corrected line the newly recognized words that the editor added at its ends.

    Editors add words that recognition missed, but seldom widen the line's box to cover them.
    """
    texts = [word.text for word in line.words]
    for line_id in dict.fromkeys(filter(None, owners)):
        start, end = owners.index(line_id), len(owners) - owners[::-1].index(line_id)
        surplus = len(corrected_texts[line_id]) - (end - start)
        for added_count in range(1, surplus + 1):
            after, before = slice(end, end + added_count), slice(max(0, start - added_count), start)
            for adjacent, expected in (
                (after, corrected_texts[line_id][-added_count:]),
                (before, corrected_texts[line_id][:added_count]),
            ):
                if texts[adjacent] == expected and set(owners[adjacent]) <= {0, line_id}:
                    owners[adjacent] = [line_id] * added_count
    return owners


def _match_line_ids(segments: list[_Segment], unused_boxes: dict[int, Box]) -> dict[int, int]:
    """Map segment indexes to old line ids, greedily by descending intersection over union."""
    pairs = [
        (compute_iou(line.box, box), index, line_id)
        for index, (line, _) in enumerate(segments)
        if not line.id
        for line_id, box in unused_boxes.items()
        if _overlaps_vertically(box, line.box)
    ]
    inherited: dict[int, int] = {}
    for score, index, line_id in sorted(pairs, reverse=True):
        if score >= _MIN_LINE_IOU and index not in inherited and line_id in unused_boxes:
            del unused_boxes[line_id]
            inherited[index] = line_id
    return inherited


def _overlaps_vertically(box: Box, other: Box) -> bool:
    return box.y < other.bottom and box.bottom > other.y
