"""Detect the text lines of a page.

For each 2 x 2 pixel cell, the network outputs a logit for being in the core of a line, and the
logarithms of that line's relative height and character aspect ratio.
"""

from collections.abc import Callable

import cv2
import numpy as np

from models.arrays import Floats, Pixels
from models.htr.line_images import Centerline, standardize_pixels
from models.htr.line_postprocessing import postprocess_lines
from models.imaging.resizing import resize_pixels

LINE_HEIGHT = 18
"""The network is most accurate when the page is scaled to this line height, in pixels."""
TYPICAL_ASPECT_RATIO = 0.32
_FIRST_PASS_PIXELS = 700_000
_MAX_PIXELS = 6_000_000
_MAX_SIDE = 8000
_MIN_PEAK_LOGIT = 1.0

type DetectorFunction = Callable[[Floats], Floats]


def detect_centerlines(
    page: Pixels, network: DetectorFunction, max_pass_count: int = 3
) -> list[Centerline]:
    """Return unordered centerlines, rescaling `page` until its lines are near `LINE_HEIGHT`."""
    max_scale = min((_MAX_PIXELS / page.size) ** 0.5, _MAX_SIDE / max(page.shape))
    scale = min((_FIRST_PASS_PIXELS / page.size) ** 0.5, max_scale, 1.5)
    for _ in range(max_pass_count):
        maps = _predict_maps(resize_pixels(page, scale), network)
        heights = maps[..., 1][maps[..., 0] > 0]
        if not heights.size:
            return []
        next_scale = min(scale / float(np.exp(np.median(heights))), max_scale)
        if 0.85 < next_scale / scale < 1.15:
            break
        last_scale, scale = scale, next_scale
    else:
        scale = last_scale
    return postprocess_lines(
        [centerline.scale_by(1 / scale) for centerline in _extract_centerlines(maps)], page.shape[1]
    )


def _predict_maps(page: Pixels, network: DetectorFunction) -> Floats:
    rows, columns = page.shape
    padded = np.pad(standardize_pixels(page), ((0, -rows % 32), (0, -columns % 32)), "edge")
    return network(padded)[: (rows + 1) // 2, : (columns + 1) // 2]


def _extract_centerlines(maps: Floats) -> list[Centerline]:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(
        (maps[..., 0] > 0).astype(np.uint8), connectivity=4
    )
    centerlines = []
    for label, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        window = np.s_[y : y + height, x : x + width]
        core = labels[window] == label
        if width >= 3 and maps[window][core, 0].max() > _MIN_PEAK_LOGIT:
            centerlines.append(_fit_centerline(maps[window], core, x, y))
    return centerlines


def _fit_centerline(maps: Floats, core: np.ndarray, x: int, y: int) -> Centerline:
    weights = core / (1 + np.exp(-maps[..., 0].clip(0)))
    reference = LINE_HEIGHT, TYPICAL_ASPECT_RATIO
    height, aspect = np.exp(np.median(maps[core][:, 1:], axis=0)) * reference
    rows, columns = core.shape
    starts = np.linspace(0, columns, max(1, round(columns / height)) + 1).astype(int)
    centre_ys = np.add.reduceat(np.arange(rows) @ weights, starts[:-1])
    centre_ys /= np.add.reduceat(weights.sum(axis=0), starts[:-1])
    xs = np.array([0, *(starts[:-1] + starts[1:]) / 2, columns], np.float32)
    ys = np.pad(centre_ys, 1, "edge").astype(np.float32)
    return Centerline(2 * (xs + x) - 0.5, 2 * (ys + y) + 0.5, float(height), float(height * aspect))
