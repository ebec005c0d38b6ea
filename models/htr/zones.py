"""Assign lines to the main text, the margins or the paratext, by class maps and by position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.htr.line_images import Centerline
from models.htr.region_detection import ClassMaps
from models.regions import ZONES, Zone

_MIN_FULL_LINE_COUNT = 6
_MAX_NOTE_LENGTH = 0.6
"""As a fraction of the typical line length."""
_MAX_NOTES_FRACTION = 0.3
"""Of the total line length. More text than that outside the columns is a column itself."""
_POSITION_SCORE = 0.75


@dataclass(frozen=True, eq=False)
class SegmentedLine:
    centerline: Centerline
    zone: Zone
    score: float
    """The confidence in `zone`, from 0 to 1."""


def assign_zones(centerlines: Sequence[Centerline], maps: ClassMaps) -> list[SegmentedLine]:
    """Classify `centerlines`, and split those that run from a marginal note into the main text."""
    left, right, notes = _find_side_notes(centerlines)
    lines = []
    for line in centerlines:
        if line in notes:
            lines.append(_classify_line(line, maps, is_outside_columns=True))
            continue
        nearby = [note for note in notes if abs(note.ys[0] - line.ys[0]) < 4 * line.height]
        start, end, gap = line.left, line.right, line.character_width
        if start < left - 2 * line.height < left < end and any(n.left < left for n in nearby):
            lines.append(
                _classify_line(line.crop_to(start, left - gap), maps, is_outside_columns=True)
            )
            start = left
        if start < right < right + 3 * line.height < end and any(n.right > right for n in nearby):
            lines.append(
                _classify_line(line.crop_to(right + gap, end), maps, is_outside_columns=True)
            )
            end = right
        lines.append(_classify_line(line.crop_to(start, end), maps, is_outside_columns=False))
    return lines


def _find_side_notes(centerlines: Sequence[Centerline]) -> tuple[float, float, set[Centerline]]:
    """Return the left and right edge of the main columns, and the short lines outside them."""
    lengths = np.array([line.length for line in centerlines])
    if len(lengths) < _MIN_FULL_LINE_COUNT:
        return -np.inf, np.inf, set()
    limit = _MAX_NOTE_LENGTH * np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    full_lines = [line for line in centerlines if line.length >= limit]
    # Quantiles, because lines that are merged with a note extend beyond the column.
    left = float(np.quantile([line.left for line in full_lines], 0.15))
    right = float(np.quantile([line.right for line in full_lines], 0.85))
    notes = {
        line
        for line in centerlines
        if line.length < limit and not left < (line.left + line.right) / 2 < right
    }
    is_column = sum(line.length for line in notes) > _MAX_NOTES_FRACTION * lengths.sum()
    return left, right, set() if is_column or len(full_lines) < _MIN_FULL_LINE_COUNT else notes


def _classify_line(line: Centerline, maps: ClassMaps, *, is_outside_columns: bool) -> SegmentedLine:
    main, margin, paratext = maps.sample_zones(line).mean(axis=0).tolist()
    if is_outside_columns:
        zone: Zone = "paratext" if paratext > max(margin, 0.3) else "margin"
        return SegmentedLine(line, zone, max(1 - main, _POSITION_SCORE))
    # A main line taken for a note leaves its column, which is worse than the opposite error.
    index = int(np.argmax([2 * main, margin, paratext]))
    return SegmentedLine(line, ZONES[index], (main, margin, paratext)[index])
