"""Centerlines of text lines, and the dewarped line images that the recognizer takes as input."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.arrays import Floats, Pixels
from models.page import Box

LINE_IMAGE_HEIGHT = 32
FRAME_WIDTH = 4
"""The line image columns per output frame of the recognizer."""
CHARACTER_WIDTH = 10.5
"""The line image columns per character, which normalizes narrow and wide handwriting."""


@dataclass(frozen=True, eq=False)
class Centerline:
    """A polyline through the middle of a text line's x-height band, from left to right."""

    xs: Floats
    ys: Floats
    height: float
    """The line's height, including ascenders and descenders."""
    character_width: float
    """The mean width of a character."""

    @property
    def left(self) -> float:
        return float(self.xs[0])

    @property
    def right(self) -> float:
        return float(self.xs[-1])

    @property
    def length(self) -> float:
        return self.right - self.left

    @property
    def box(self) -> Box:
        top, bottom = self.ys.min() - self.height / 2, self.ys.max() + self.height / 2
        return Box.from_edges(self.left, float(top), self.right, float(bottom))

    def interpolate_y(self, x: float) -> float:
        return float(np.interp(x, self.xs, self.ys))

    def scale_by(self, factor: float) -> Centerline:
        return Centerline(
            self.xs * factor, self.ys * factor, self.height * factor, self.character_width * factor
        )

    def crop_to(self, left: float, right: float) -> Centerline:
        xs = np.array([left, *self.xs[(self.xs > left) & (self.xs < right)], right], np.float32)
        return replace(self, xs=xs, ys=np.interp(xs, self.xs, self.ys).astype(np.float32))

    def extend_by(self, margin: float) -> Centerline:
        """Return the centerline extended at each end by `margin` character widths."""
        return self.crop_to(
            self.left - margin * self.character_width, self.right + margin * self.character_width
        )


def extract_line_image(page: Pixels, centerline: Centerline, rows: int, columns: int) -> Pixels:
    """Return the band around `centerline`, dewarped to `rows` x `columns` pixels."""
    # Supersampling preserves hairlines that point sampling would miss.
    oversampling = min(3, max(1, round(centerline.height / rows)))
    height, width = rows * oversampling, columns * oversampling
    x_fractions = (np.arange(width, dtype=np.float32) + 0.5) / width
    y_fractions = (np.arange(height, dtype=np.float32) + 0.5) / height - 0.5
    xs = centerline.left + x_fractions * centerline.length
    ys = (
        np.interp(xs, centerline.xs, centerline.ys).astype(np.float32)
        + y_fractions[:, None] * centerline.height
    )
    line_image = cv2.remap(
        page, np.tile(xs, (len(ys), 1)), ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return np.asarray(cv2.resize(line_image, (columns, rows), interpolation=cv2.INTER_AREA))


def compute_exposure(pixels: Pixels | Floats) -> tuple[float, float]:
    """Return the offset and the divisor of `standardize_pixels`, over all channels."""
    means, deviations = cv2.meanStdDev(pixels)
    return float(means.mean()), float(deviations.mean()) + 4


def standardize_pixels(pixels: Pixels | Floats) -> Floats:
    """Scale to zero mean and about unit variance, with ink positive, to normalize exposure."""
    mean, deviation = compute_exposure(pixels)
    return (mean - pixels.astype(np.float32)) / deviation
