"""Classify the cells of a page by graphic type and text zone, and extract the graphics' boxes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from models.arrays import Floats, Pixels, compute_softmax
from models.htr.line_images import Centerline, standardize_pixels
from models.page import Box, Size
from models.regions import GRAPHIC_TYPES, ZONES, GraphicType, Region

PAGE_SIDE = 576
"""The network takes the page with its longer side scaled to this many pixels."""
CELL_SIZE = 4
ZONE_CHANNELS = slice(0, len(ZONES))
GRAPHIC_CHANNELS = slice(len(ZONES), len(ZONES) + 1 + len(GRAPHIC_TYPES))
"""The background, and then `GRAPHIC_TYPES`."""
_SIZE_MULTIPLE = 64
_MIN_THICKNESS = 0.35


class _Minimums(NamedTuple):
    cell_probability: float
    cell_count: int
    score: float


_LIMITS: dict[GraphicType, _Minimums] = {
    "illustration": _Minimums(0.35, 200, 0.65),
    "initial": _Minimums(0.35, 12, 0.55),
    "music": _Minimums(0.5, 100, 0.7),
    "stamp": _Minimums(0.4, 25, 0.6),
}


@dataclass(frozen=True, eq=False)
class ClassMaps:
    """Probabilities for each cell of a page."""

    zones: Floats
    graphics: Floats
    cell_size: float
    """In page pixels."""

    def sample_zones(self, centerline: Centerline) -> Floats:
        """Return the zone probabilities at evenly spaced points of `centerline`."""
        count = max(1, round(centerline.length / self.cell_size))
        xs = centerline.left + (np.arange(count) + 0.5) * centerline.length / count
        points = np.stack([np.interp(xs, centerline.xs, centerline.ys), xs], axis=1)
        cells = np.clip(points / self.cell_size, 0, np.array(self.zones.shape[:2]) - 1)
        return np.asarray(self.zones[*cells.astype(int).T])


def draw_line_core(
    canvas: Pixels, path: np.ndarray, height: float, values: Sequence[float]
) -> None:
    """Draw the core of a line on a half-resolution `canvas`. `path` is at full resolution."""
    reach = (0, max(0.2, 0.18 * height - 1))
    outline = np.round((np.vstack([path - reach, path[::-1] + reach]) / 2 - 0.25) * 16)
    cv2.fillPoly(canvas, [outline.astype(np.int32)], values, cv2.LINE_8, 4)


def add_line_channel(image: Floats, cores: Pixels) -> Floats:
    """Append the half-resolution mask `cores` to the standardized `image`, as a fourth channel."""
    mask = cv2.resize(cores, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return np.dstack([image, 2 * mask.astype(np.float32)])


def predict_class_maps(
    page: Pixels, centerlines: Sequence[Centerline], network: Callable[[Floats], Floats]
) -> ClassMaps:
    """Run the region network on the RGB `page` and a mask of its lines."""
    scale = PAGE_SIDE / max(page.shape[:2])
    rows, columns = (max(1, round(side * scale)) for side in page.shape[:2])
    resized = np.asarray(cv2.resize(page, (columns, rows), interpolation=cv2.INTER_AREA))
    padding = ((0, -rows % _SIZE_MULTIPLE), (0, -columns % _SIZE_MULTIPLE), (0, 0))
    image = np.pad(standardize_pixels(resized), padding, "edge")
    cores = np.zeros((image.shape[0] // 2, image.shape[1] // 2), np.uint8)
    for line in centerlines:
        draw_line_core(cores, np.stack([line.xs, line.ys], 1) * scale, line.height * scale, [1])
    logits = network(add_line_channel(image, cores))
    logits = logits[: -(-rows // CELL_SIZE), : -(-columns // CELL_SIZE)]
    return ClassMaps(
        compute_softmax(logits[..., ZONE_CHANNELS]),
        compute_softmax(logits[..., GRAPHIC_CHANNELS]),
        CELL_SIZE / scale,
    )


def extract_graphics(maps: ClassMaps, size: Size) -> Iterator[Region]:
    """Yield a region for each large and confident group of connected cells of one type."""
    for channel, graphic_type in enumerate(GRAPHIC_TYPES, 1):
        probabilities, limits = maps.graphics[..., channel], _LIMITS[graphic_type]
        mask = (probabilities > limits.cell_probability).astype(np.uint8)
        # Opening removes the pen flourishes and bar borders that connect separate regions.
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
        for label, (x, y, width, height, cell_count) in enumerate(statistics[1:].tolist(), 1):
            window = np.s_[y : y + height, x : x + width]
            component = labels[window] == label
            score = float(probabilities[window][component].mean())
            if cell_count >= limits.cell_count and score >= limits.score:
                (left, right), (top, bottom) = (
                    _trim_extent(component.sum(axis)) for axis in (0, 1)
                )
                edges = np.array([x + left, y + top, x + right, y + bottom]) * maps.cell_size
                box = Box.from_edges(*edges.tolist()).clamp_to(size)
                yield Region(graphic_type, box, round(score, 3))


def _trim_extent(thicknesses: np.ndarray) -> tuple[int, int]:
    """Return the start and end of a component's body, without thin tails and borders."""
    body = np.flatnonzero(thicknesses >= _MIN_THICKNESS * thicknesses.max())
    return int(body[0]), int(body[-1]) + 1
