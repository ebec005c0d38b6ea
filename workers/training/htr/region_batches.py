"""An infinite generator of augmented and composed page crops, for the region network."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from models.arrays import Floats, Pixels
from models.htr.line_images import Centerline, compute_exposure
from models.htr.region_detection import CELL_SIZE, PAGE_SIDE, add_line_channel, draw_line_core
from models.regions import GRAPHIC_TYPES, ZONES, GraphicType, Zone
from workers.training.htr.initial_batches import sample_color_matrix
from workers.training.htr.region_ground_truth import LabelledGraphic

_CROP_SIZE, _CROPS_PER_BATCH = 256, 6
_PASTE_PROBABILITIES: dict[GraphicType, float] = {
    "illustration": 0.16,
    "initial": 0.2,
    "music": 0.02,
    "stamp": 0.05,
}


@dataclass(frozen=True, eq=False)
class RegionPage:
    volume: str
    pixels: Pixels
    """RGB, a little larger than `PAGE_SIDE`. The lines and graphics are in its coordinates."""
    lines: dict[Centerline, Zone | None]
    graphics: Sequence[LabelledGraphic]


@dataclass
class _Crop:
    image: Pixels
    lines: Pixels
    """At half resolution: the line mask, and the zone's index plus 1."""
    graphics: Pixels
    """For each cell: the graphic type's index plus 1, and the loss weight."""
    line_starts: list[tuple[float, float, float, float]] = field(default_factory=list)
    """The x, y, height and length of each main line that starts in the crop."""


def generate_region_batches(
    pages: Sequence[RegionPage], rng: Generator
) -> Iterator[tuple[Floats, Pixels]]:
    """Yield network inputs, and the targets of `compute_region_loss`."""
    page_counts = Counter(page.volume for page in pages)
    weights = np.array(
        [(10 + 6 * min(4, len(page.graphics))) / page_counts[page.volume] ** 0.5 for page in pages]
    )
    patches = defaultdict(list)
    for page in pages:
        for graphic in page.graphics:
            box = graphic.box
            patch = page.pixels[max(0, box.y) : box.bottom, max(0, box.x) : box.right]
            is_rectangular = cv2.contourArea(graphic.polygon) > 0.7 * box.area
            if is_rectangular and min(patch.shape[:2]) >= 24 and box.height < 3 * box.width:
                patches[graphic.type].append(patch)
    while True:
        indices = rng.choice(len(pages), _CROPS_PER_BATCH, p=weights / weights.sum())
        images, targets = zip(
            *(_build_example(pages[i], patches, rng) for i in indices), strict=True
        )
        yield np.stack(images), np.stack(targets)


def _build_example(
    page: RegionPage, patches: dict[GraphicType, list[Pixels]], rng: Generator
) -> tuple[Floats, Pixels]:
    crop = _cut_crop(page, rng)
    for graphic_type, candidates in patches.items():
        if crop.line_starts and rng.random() < _PASTE_PROBABILITIES[graphic_type]:
            _paste_graphic(crop, candidates[rng.integers(len(candidates))], graphic_type, rng)
    image = crop.image.astype(np.float32) @ sample_color_matrix(rng).T
    if rng.random() < 0.12:  # Bleed-through.
        image += rng.uniform(0.08, 0.25) * (image[:, ::-1] - image)
    mean, deviation = compute_exposure(page.pixels[::8, ::8])
    image = (mean - image) * (rng.lognormal(0, 0.3) / deviation) + rng.normal(0, 0.3)
    zones = np.maximum(crop.lines[::2, ::2, 1], crop.lines[1::2, ::2, 1])
    inputs = add_line_channel(image.astype(np.float32), crop.lines[..., 0])
    return inputs, np.dstack([zones, crop.graphics])


def _cut_crop(page: RegionPage, rng: Generator) -> _Crop:
    extent = np.array(page.pixels.shape[1::-1])
    zoom, centre = PAGE_SIDE * rng.lognormal(0, 0.18) / extent.max(), rng.random(2) * extent
    if page.graphics and rng.random() < 0.6:
        centre = page.graphics[int(rng.integers(len(page.graphics)))].polygon.mean(axis=0)
    inset = np.minimum(0.44 * _CROP_SIZE / zoom, extent / 2)
    centre = np.clip(centre + rng.normal(0, 0.2 * _CROP_SIZE / zoom, 2), inset, extent - inset)
    transform: Any = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 1), zoom)
    transform[0] *= rng.lognormal(0, 0.1)
    transform[:, 2] += _CROP_SIZE / 2 - transform @ [*centre, 1]
    size = (_CROP_SIZE, _CROP_SIZE)
    crop = _Crop(
        np.asarray(cv2.warpAffine(page.pixels, transform, size, borderMode=cv2.BORDER_REPLICATE)),
        np.zeros((_CROP_SIZE // 2, _CROP_SIZE // 2, 2), np.uint8),
        np.full((_CROP_SIZE // CELL_SIZE, _CROP_SIZE // CELL_SIZE, 2), (0, 1), np.uint8),
    )
    for line, zone in page.lines.items():
        path = np.stack([line.xs, line.ys], axis=1) @ transform[:, :2].T + transform[:, 2]
        values = (1, ZONES.index(zone) + 1 if zone else 0)
        draw_line_core(crop.lines, path, line.height * zoom, values)
        if zone in (None, "main") and path[0].min() > 0 and path[0].max() < _CROP_SIZE:
            crop.line_starts.append(
                (path[0, 0], path[0, 1], line.height * zoom, line.length * zoom)
            )
    for graphic in sorted(page.graphics, key=lambda graphic: -graphic.box.area):
        _draw_graphic(crop, graphic.polygon @ transform[:, :2].T + transform[:, 2], graphic.type)
    return crop


def _draw_graphic(crop: _Crop, polygon: np.ndarray, graphic_type: GraphicType) -> None:
    """Draw a mask with a background outline, which keeps adjacent regions separate."""
    outline = [np.round(((polygon + 0.5) / CELL_SIZE - 0.5) * 16).astype(np.int32)]
    side = float(np.ptp(polygon, axis=0).min())
    values = (GRAPHIC_TYPES.index(graphic_type) + 1, 4 if side < 80 else 2)
    cv2.fillPoly(crop.graphics, outline, values, cv2.LINE_8, 4)
    if side > 4 * CELL_SIZE:
        cv2.polylines(crop.graphics, outline, True, (0, 4), 1, cv2.LINE_4, 4)


def _paste_graphic(crop: _Crop, patch: Pixels, graphic_type: GraphicType, rng: Generator) -> None:
    """Paste `patch` over the start of a line and remove the text there, or stamp it anywhere."""
    x, y, line_height, length = crop.line_starts[rng.integers(len(crop.line_starts))]
    aspect = patch.shape[1] / patch.shape[0] * rng.lognormal(0, 0.12)
    if graphic_type in ("initial", "stamp"):
        width = round(min(0.6 * length, aspect * line_height * (1.6 + rng.exponential(2.2))))
    else:
        width = round(length * (1.02 if rng.random() < 0.55 else rng.uniform(0.35, 0.65)))
    if is_stamp := graphic_type == "stamp":
        x, y = rng.uniform(0, _CROP_SIZE, 2)
    height, gap = round(width / aspect), round(rng.uniform(0.1, 0.5) * line_height)
    left, top = max(0, round(x - 0.2 * line_height)), max(0, round(y - 0.45 * line_height))

    def get_window(stride: int) -> tuple[slice, slice]:
        right, bottom = (left + width + gap) // stride, (top + height + gap) // stride
        return np.s_[top // stride : bottom + 1, left // stride : right + 1]

    if min(width, height) < 12 or crop.graphics[get_window(CELL_SIZE)][..., 0].any():
        return
    if not is_stamp:
        crop.image[get_window(1)] = np.quantile(crop.image[get_window(1)], 0.7, axis=(0, 1))
        crop.lines[get_window(2)] = 0
    target = crop.image[top : top + height, left : left + width]
    resized = cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA)
    visible = resized[: target.shape[0], : target.shape[1]]
    if is_stamp or rng.random() < 0.6:  # Keep the page's own background colour.
        target[:] = target * np.minimum(1, visible / (np.quantile(visible, 0.93, axis=(0, 1)) + 1))
    else:
        target[:] = visible
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) + np.array([left, top])
    _draw_graphic(crop, corners, graphic_type)
