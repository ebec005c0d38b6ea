"""Detect text rows from connected components, and repair Tesseract's layout analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from models.ocr.layout.preprocessing import LETTER_HEIGHT
from models.page import Box

type Components = NDArray[np.int32]
"""The left, top, width, height and area of each connected component of ink."""

_GRID_CELL_SIZE = 3


@dataclass(frozen=True)
class TextRow:
    box: Box
    baseline: tuple[float, float]
    """The baseline's y at the left and right edges of `box`."""
    is_unconfirmed: bool = False
    """Tesseract's layout analysis did not find this row, so it may not be text."""


def group_components_into_rows(components: Components) -> list[TextRow]:
    """Group aligned letter-sized components into rows, top to bottom, ignoring columns."""
    width, height = components[:, 2], components[:, 3]
    letters = components[
        (height > LETTER_HEIGHT / 2)
        & (height < 8 * LETTER_HEIGHT)
        & (width < 12 * height)
        & (height < 8 * width)
    ]
    if not len(letters):
        return []
    left, top, width, height = letters[:, :4].T
    right, bottom = left + width, top + height
    padding = np.minimum(height, 2 * LETTER_HEIGHT) * 0.8
    bars = np.stack([left - padding, top + 0.4 * height, right + padding, top + 0.6 * height], 1)
    bars = np.maximum(0, bars // _GRID_CELL_SIZE).astype(int)
    grid = np.zeros((bars[:, 3].max() + 1, bars[:, 2].max() + 1), np.uint8)
    for x0, y0, x1, y1 in bars.tolist():
        grid[y0 : y1 + 1, x0 : x1 + 1] = 1
    labels = cv2.connectedComponents(grid)[1][bars[:, 1], bars[:, 0]]
    order = np.lexsort((left, labels))
    rows = []
    for run in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        baseline_y, size = _get_median(bottom[run]), _get_median(height[run])
        if np.mean(np.abs(bottom[run] - baseline_y) < 0.25 * size) >= 0.5:
            box = Box.from_edges(
                *map(int, (left[run[0]], top[run].min(), right[run].max(), bottom[run].max()))
            )
            rows.append(TextRow(box, (baseline_y, baseline_y), is_unconfirmed=True))
    return rows


def has_text(components: Components) -> bool:
    """Return whether any row is shaped like a word. False positives are preferred to misses."""
    return any(row.box.width > 3 * row.box.height for row in group_components_into_rows(components))


def repair_rows(rows: Sequence[TextRow], components: Components) -> list[TextRow]:
    """Add the rows that layout analysis missed, and rejoin the words that it split off."""
    xs, ys = components[:, 0] + components[:, 2] // 2, components[:, 1] + components[:, 3] // 2
    is_unassigned = np.ones(len(components), bool)
    repaired = []
    for row in rows:
        box = row.box
        is_inside = (xs >= box.x) & (xs <= box.right) & (ys >= box.y) & (ys <= box.bottom)
        if not _spans_multiple_lines(box, components[is_inside]):
            is_unassigned &= ~is_inside
            repaired.append(row)
    for missed_row in group_components_into_rows(components[is_unassigned]):
        repaired.insert(_find_insertion_index(missed_row.box, repaired), missed_row)
    for fragment in [row for row in repaired if row.box.width < 6 * LETTER_HEIGHT]:
        for index, row in enumerate(repaired):
            if row.box.width >= 6 * LETTER_HEIGHT and _is_continuation(row, fragment):
                repaired[index] = _extend_row(row, fragment.box)
                repaired.remove(fragment)
                break
    return repaired


def _spans_multiple_lines(box: Box, components: Components) -> bool:
    """Detect touching lines, or a column of digits, that layout analysis merged into one row."""
    heights = components[components[:, 3] > LETTER_HEIGHT / 2, 3]
    return len(heights) > 2 and box.height > 4.5 * _get_median(heights)


def _get_median(values: NDArray[np.int32]) -> int:
    return int(np.sort(values)[len(values) // 2])


def _find_insertion_index(box: Box, rows: Sequence[TextRow]) -> int:
    """Return the index after the nearest row above `box` in its column, else of the first below."""
    column = [i for i, row in enumerate(rows) if row.box.x < box.right and box.x < row.box.right]
    if all(box.y > row.box.bottom for row in rows):
        return len(rows)
    if above := [index for index in column if rows[index].box.y < box.y]:
        return 1 + max(above, key=lambda index: rows[index].box.y)
    if all(box.y < row.box.bottom for row in rows):
        return 0
    return column[0] if column else len(rows)


def _is_continuation(row: TextRow, fragment: TextRow) -> bool:
    is_before = fragment.box.x < row.box.x
    gap = row.box.x - fragment.box.right if is_before else fragment.box.x - row.box.right
    baseline_offset = (
        row.baseline[0] - fragment.baseline[1]
        if is_before
        else fragment.baseline[0] - row.baseline[1]
    )
    return -LETTER_HEIGHT < gap < 1.6 * LETTER_HEIGHT and abs(baseline_offset) < 0.4 * LETTER_HEIGHT


def _extend_row(row: TextRow, fragment: Box) -> TextRow:
    return TextRow(Box.from_boxes([row.box, fragment]), row.baseline, row.is_unconfirmed)
