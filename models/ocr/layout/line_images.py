"""Extract a dewarped line image from a page, at the input height of a network."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats
from models.ocr.layout.baselines import TracedLine
from models.ocr.layout.preprocessing import PreprocessedPage
from models.ocr.tesseract.lstm_inference import FRAME_WIDTH

# In units of the line's ascent.
_ABOVE_BASELINE, _BELOW_BASELINE, _WIDTH_REDUCTION = 1.25, 0.42, 1.57


_MAX_WIDTH = 12_000


@dataclass(frozen=True)
class Enhancement:
    contrast: float = 1.0
    """Gamma. Above 1 thickens faint strokes; below 1 thins heavy ones and fades show-through."""
    sharpness: float = 1.0
    stretch: float = 1.0
    """Horizontal scale factor. The height is fixed by the network."""
    zoom: float = 1.0
    """Vertical scale factor. Below 1 adds padding above and below the letters."""

    def adjust_for_second_pass(self) -> Enhancement:
        return Enhancement(1.4 * self.contrast, 0.7 * self.sharpness, 0.96 * self.stretch, 0.885)


ENHANCEMENTS = {
    "none": Enhancement(),
    "lighter": Enhancement(contrast=0.6),
    "darker": Enhancement(contrast=1.5),
    "sharper": Enhancement(sharpness=2.2),
    "smoother": Enhancement(sharpness=0.2),
    "wider": Enhancement(stretch=1.2),
    "narrower": Enhancement(stretch=0.85),
}


@dataclass(frozen=True)
class LineImage:
    pixels: Floats
    """Ink is -1 and background is 1."""
    x_height: float

    @cached_property
    def ink_columns(self) -> NDArray[np.bool_]:
        """A mask of the columns that have ink within the x-height band."""
        baseline = len(self.pixels) * _ABOVE_BASELINE / (_ABOVE_BASELINE + _BELOW_BASELINE)
        band = self.pixels[max(0, round(baseline - 0.9 * self.x_height)) : round(baseline) + 1]
        return np.asarray(band.min(0) < 0.1)

    @cached_property
    def column_gaps(self) -> NDArray[np.intp]:
        """The start and end of each run of blank columns, including one at each end of the line."""
        is_blank = np.concatenate([[False, True], ~self.ink_columns[1:-1], [True, False]])
        return np.flatnonzero(np.diff(is_blank)).reshape(-1, 2)

    def estimate_missed_spaces(self, spaces: Floats) -> Floats:
        """Return extra space probability per frame, at gaps about as wide as the line's spaces.

        The packs were trained on evenly spaced type, and merge tightly set words.
        """
        extra_probabilities, gaps = np.zeros_like(spaces), self.column_gaps[1:-1]
        if len(gaps) > 1:
            widths = gaps[:, 1] - gaps[:, 0]
            excess = (widths - np.sort(widths)[len(widths) // 2]) / self.x_height
            frames = np.minimum(gaps.sum(1) // (2 * FRAME_WIDTH), len(spaces) - 1)
            predicted = np.convolve(spaces, np.ones(5))[frames + 2]
            space_excesses = np.sort(excess[(predicted > 0.8) & (excess > 0.15)])
            typical_excess = (
                min(max(space_excesses[len(space_excesses) // 2], 0.25), 0.9)
                if len(space_excesses)
                else 0.9
            )
            probabilities = 0.5 / (1 + np.exp((0.6 - excess / typical_excess) / 0.08)) - predicted
            extra_probabilities[frames] = np.where(probabilities > 0.02, probabilities, 0)
        return extra_probabilities

    def get_word_extent(self, start: int, end: int) -> tuple[float, float]:
        """Return the ink extent of the word in frames `[start, end)`, as fractions of the width."""
        left, right = (self._find_nearest_gap(frame * FRAME_WIDTH) for frame in (start, end))
        width = len(self.ink_columns)
        if left[1] < right[0]:
            return left[1] / width, right[0] / width
        return start * FRAME_WIDTH / width, end * FRAME_WIDTH / width

    def _find_nearest_gap(self, column: int) -> tuple[int, int]:
        starts, ends = self.column_gaps.T
        distances = np.maximum(0, np.maximum(starts - column, column - ends))
        nearest = np.argmin(distances - np.minimum(ends - starts, self.x_height))
        if distances[nearest] > self.x_height:
            return column, column
        return int(starts[nearest]), int(ends[nearest])


def extract_line_image(
    page: PreprocessedPage, traced_line: TracedLine, height: int, enhancement: Enhancement
) -> LineImage:
    length = len(traced_line.baseline)
    scale = enhancement.stretch * height / (_WIDTH_REDUCTION * traced_line.ascent)
    width = min(max(height // 2, round(length * scale)), _MAX_WIDTH)
    ascent = traced_line.ascent / enhancement.zoom
    step = (_ABOVE_BASELINE + _BELOW_BASELINE) * ascent / height
    x_offsets = (np.arange(width, dtype="f4") + 0.5) * (length / width)
    y_offsets = (np.arange(height, dtype="f4")[:, None] + 0.5) * step - _ABOVE_BASELINE * ascent
    column_indices = x_offsets.astype(int)
    xs = np.tile(
        (traced_line.columns[column_indices] + x_offsets % 1 - 0.5).astype("f4"), (height, 1)
    )
    ys = traced_line.baseline[column_indices] - 0.5 + y_offsets
    grey = cv2.remap(page.grey, xs, ys, cv2.INTER_CUBIC, borderValue=255)
    if (sharpness := enhancement.sharpness) != 1:
        blurred = cv2.GaussianBlur(grey, (0, 0), height / 30)
        grey = cv2.addWeighted(grey, sharpness, blurred, 1 - sharpness, 0)
    cumulative_counts = np.cumsum(np.bincount(grey[:, ::3].ravel(), minlength=256))
    black, white = np.searchsorted(cumulative_counts, cumulative_counts[-1] * np.array([0.03, 0.6]))
    lookup_table = (
        np.clip((np.arange(256) - black) / max(white - black, 30), 0, 1) ** enhancement.contrast
    )
    return LineImage(
        cv2.LUT(grey, (2 * lookup_table - 1).astype("f4")), traced_line.x_height / step
    )
