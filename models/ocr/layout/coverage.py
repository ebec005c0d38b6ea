"""Measure how much of a page's text-shaped ink was recognized."""

from collections.abc import Sequence

import numpy as np

from models.ocr.layout.line_detection import Components, group_components_into_rows
from models.page import Line


def compute_coverage(lines: Sequence[Line], components: Components) -> float:
    """Return the fraction of the total width of word-shaped rows that lies in `lines`."""
    xs, ys = components[:, 0] + components[:, 2] // 2, components[:, 1] + components[:, 3] // 2
    is_unread = np.ones(len(components), bool)
    for box in (line.box for line in lines):
        is_unread &= (xs < box.x) | (xs > box.right) | (ys < box.y) | (ys > box.bottom)
    rows = group_components_into_rows(components[is_unread])
    unread_width = sum(row.box.width for row in rows if row.box.width > 3 * row.box.height)
    read_width = sum(max(line.box.width, line.box.height) for line in lines)
    return read_width / max(1, read_width + unread_width)
