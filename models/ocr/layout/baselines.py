"""Trace the possibly curved baseline of each text row, and measure its x-height and ascent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from models.ocr.layout.line_detection import Components, TextRow
from models.ocr.layout.preprocessing import LETTER_HEIGHT
from models.page import Box, Word

_MIN_LETTER_HEIGHT = 6
_MIN_COMPONENT_AREA = 5
_MIN_ASCENT_RATIO = 1.38
_MARGIN, _MAX_GAP = 0.2, 1.4
"""In letter heights. The networks were not trained on wider gaps, and find false letters there."""


@dataclass(frozen=True)
class TracedLine:
    """A text line: the page columns that it is sampled from, and the baseline's y at each."""

    columns: NDArray[np.intp]
    baseline: NDArray[np.float32]
    x_height: float
    ascent: float
    is_unconfirmed: bool
    has_lowercase: bool = False

    def fit_to_script(self, script: str | None) -> TracedLine:
        """Reserve the height of ascenders and accents, which are rare in `script`."""
        if script in ("Cyrillic", "Greek") and self.has_lowercase:
            return replace(self, ascent=max(self.ascent, _MIN_ASCENT_RATIO * self.x_height))
        return self

    def truncate_to(self, length: int) -> TracedLine:
        return replace(self, columns=self.columns[:length], baseline=self.baseline[:length])

    def crop_to_words(self, words: Sequence[Word]) -> TracedLine:
        margin = self.x_height * _MARGIN
        left, right = words[0].box.x - margin, max(word.box.right for word in words) + margin
        mask = (self.columns >= left) & (self.columns <= right)
        return replace(self, columns=self.columns[mask], baseline=self.baseline[mask])

    def get_span_box(self, start: float, end: float) -> Box:
        """Return the box between `start` and `end`, which are fractions of the line's length."""
        count = len(self.columns)
        first, last = (
            min(max(0, round(position)), count - 1) for position in (start * count, end * count - 1)
        )
        baseline_y = float(self.baseline[(first + last) // 2])
        top, bottom = baseline_y - 1.05 * self.ascent, baseline_y + 0.3 * self.ascent
        return Box.from_edges(int(self.columns[first]), top, int(self.columns[last]) + 1, bottom)


def trace_baselines(rows: Sequence[TextRow], components: Components) -> list[TracedLine]:
    components = components[components[:, 4] >= _MIN_COMPONENT_AREA]
    lefts, tops, widths, heights = components[:, :4].T
    rights, ys = lefts + widths, tops + heights / 2
    traced_lines: list[TracedLine] = []
    for row in rows:
        box, tolerance = row.box, row.box.height
        is_inside = (ys > box.y) & (ys < box.bottom) & (rights > box.x) & (lefts < box.right)
        is_inside &= (lefts > box.x - tolerance) & (rights < box.right + tolerance)
        traced_lines += filter(
            None, (_trace_baseline(*part) for part in _split_row(row, components[is_inside]))
        )
    return _normalize_ascents(traced_lines) if traced_lines else []


def _split_row(row: TextRow, components: Components) -> list[tuple[TextRow, Components]]:
    """Split `row` at wide gaps if its segments differ in size or baseline, as in a letterhead."""
    components = components[np.argsort(components[:, 0])]
    gaps = components[1:, 0] - np.maximum.accumulate(components[:, 0] + components[:, 2])[:-1]
    if not len(split_indices := 1 + np.flatnonzero(gaps > 4 * LETTER_HEIGHT)):
        return [(row, components)]
    parts, shapes = [], []
    for segment in np.split(components, split_indices):
        letters = segment[segment[:, 3] >= _MIN_LETTER_HEIGHT]
        if len(letters):
            left, top, width, height = letters[:, :4].T
            baseline_y = _get_quantile(top + height, 0.4)
            box = Box.from_edges(int(left[0]), row.box.y, int((left + width).max()), row.box.bottom)
            row_baseline = np.interp((box.x, box.right), (row.box.x, row.box.right), row.baseline)
            ends = row_baseline - row_baseline.mean() + baseline_y
            parts.append(
                (TextRow(box, (ends[0], ends[1]), row.is_unconfirmed or len(letters) < 2), segment)
            )
            if len(letters) >= 2:
                shapes.append(
                    (baseline_y - row_baseline.mean(), _get_quantile(baseline_y - top, 0.88))
                )
    if len(shapes) > 1:
        baseline_offsets, sizes = np.array(shapes).T
        if np.ptp(baseline_offsets) > 0.3 * sizes.min() or sizes.max() > 1.3 * sizes.min():
            return parts
    return [(row, components)]


def _trace_baseline(row: TextRow, components: Components) -> TracedLine | None:
    ends = row.box.x, row.box.right
    xs, heights = components[:, 0] + components[:, 2] / 2, components[:, 3]
    bottom_offsets = components[:, 1] + heights - np.interp(xs, ends, row.baseline)
    # A letter of this line reaches its baseline, and rises well above it.
    is_on_line = (
        (bottom_offsets > -0.45 * heights)
        & (bottom_offsets < 0.6 * heights)
        & (heights < 1.2 * row.box.height)
    )
    is_on_line &= heights >= _MIN_LETTER_HEIGHT
    if not is_on_line.any():
        return None
    size = _get_quantile(heights[is_on_line], 0.5)
    is_on_line &= heights > 0.55 * size
    columns = _select_ink_columns(
        components[(bottom_offsets > -1.5 * size) & (bottom_offsets - heights < 0.1 * size)], size
    )
    xs, bottom_offsets, heights = xs[is_on_line], bottom_offsets[is_on_line], heights[is_on_line]
    knots = np.linspace(columns[0], columns[-1], 2 + len(columns) // int(4 * size))
    offsets = _fit_baseline_offsets(knots, xs, bottom_offsets, size)
    ascents = heights - bottom_offsets + np.interp(xs, knots, offsets)
    x_height, ascent = _get_quantile(ascents, 0.25), _get_quantile(ascents, 0.88)
    if len(tall_ascents := ascents[ascents > 1.25 * ascent]) >= max(2, 0.03 * len(ascents)):
        # Ascenders are rare, or the lowercase letters are fragmented.
        ascent = _get_quantile(tall_ascents, 0.5)
    if ascent < _MIN_LETTER_HEIGHT:
        return None
    straight_baseline = np.interp(columns, ends, row.baseline)
    baseline = (straight_baseline + np.interp(columns, knots, offsets)).astype("f4")
    return TracedLine(
        columns,
        baseline,
        max(x_height, ascent / 2),
        ascent,
        row.is_unconfirmed,
        bool(ascents.max() > 1.2 * x_height),
    )


def _select_ink_columns(components: Components, size: float) -> NDArray[np.intp]:
    lefts, rights = components[:, 0], components[:, 0] + components[:, 2]
    margin, max_distance = round(size * _MARGIN), round(size * _MAX_GAP / 2)
    columns = np.arange(lefts.min() - margin, rights.max() + margin)
    started_counts = np.searchsorted(np.sort(lefts) - max_distance, columns, "right")
    ended_counts = np.searchsorted(np.sort(rights) + max_distance, columns, "right")
    return columns[started_counts > ended_counts]


def _fit_baseline_offsets(
    knots: NDArray[np.float64],
    xs: NDArray[np.float64],
    bottom_offsets: NDArray[np.float64],
    size: float,
) -> NDArray[np.float64]:
    """Return the offset from a straight baseline at each knot, with descenders as outliers."""
    kernel_weights = np.exp(-np.square((knots[:, None] - xs) / (5 * size))) + 1e-4
    offsets = np.full(len(knots), _get_quantile(bottom_offsets, 0.4))
    for tolerance in (0.25, 0.15, 0.12):
        residuals = (bottom_offsets - np.interp(xs, knots, offsets)) / (tolerance * size)
        weights = kernel_weights * np.exp(-np.square(residuals))
        offsets = (weights @ bottom_offsets + 0.3 * offsets) / (weights.sum(1) + 0.3)
    return offsets


def _get_quantile(values: NDArray[np.number], fraction: float) -> float:
    return float(np.sort(values)[int(len(values) * fraction)])


def _normalize_ascents(traced_lines: list[TracedLine]) -> list[TracedLine]:
    """Give lines of median x-height the median ascent, since a line may have few ascenders."""
    lengths = [len(traced_line.baseline) // 100 + 1 for traced_line in traced_lines]
    x_height = _get_quantile(
        np.repeat([traced_line.x_height for traced_line in traced_lines], lengths), 0.5
    )
    ascent = _get_quantile(
        np.repeat([traced_line.ascent for traced_line in traced_lines], lengths), 0.5
    )
    has_lowercase = any(line.has_lowercase for line in traced_lines)
    return [
        replace(traced_line, ascent=ascent, has_lowercase=has_lowercase)
        if abs(traced_line.x_height / x_height - 1) < 0.12
        else traced_line
        for traced_line in traced_lines
    ]
