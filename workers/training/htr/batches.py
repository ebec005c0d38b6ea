"""Infinite generators of augmented batches of line images and page crops."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from models.arrays import Floats, Pixels
from models.htr.line_detection import LINE_HEIGHT, TYPICAL_ASPECT_RATIO
from models.htr.line_images import (
    CHARACTER_WIDTH,
    LINE_IMAGE_HEIGHT,
    Centerline,
    standardize_pixels,
)
from workers.training.htr.ground_truth import (
    STORED_HEIGHT,
    STORED_MARGIN,
    STORED_SCALE,
    GroundTruthPage,
)

BATCH_COLUMNS = 14_000
# Lines are stretched to the nearest of a few widths, so no padding is computed or masked.
_WIDTHS = np.unique(np.round(32 * 1.11 ** np.arange(44) / 8).astype(int) * 8)
_CROP_ROWS, _CROP_COLUMNS, _CROPS_PER_BATCH = 192, 288, 8


def _sample_indices(volumes: Sequence[str], rng: Generator) -> Iterator[int]:
    """Yield indices, oversampling small volumes: variety generalizes to unseen hands best."""
    sizes = Counter(volumes)
    weights = np.array([max(sizes[volume], len(volumes) / 400) ** -0.5 for volume in volumes])
    while True:
        counts = (weights / weights.mean() + rng.random(len(weights))).astype(int)
        yield from rng.permutation(np.repeat(np.arange(len(weights)), counts)).tolist()


def generate_line_batches(
    pages: Sequence[GroundTruthPage], alphabet: str, rng: Generator
) -> Iterator[tuple[Any, ...]]:
    """Yield line images, and their labels as the indices and values of a sparse tensor."""
    lines = [line for page in pages for line in page.lines]
    codes = {character: code for code, character in enumerate(alphabet)}
    noise = rng.standard_normal((LINE_IMAGE_HEIGHT * 8, 2 * _WIDTHS[-1]), np.float32)
    buckets: dict[int, list[tuple[Floats, list[int]]]] = defaultdict(list)
    for index in _sample_indices([page.volume for page in pages for _ in page.lines], rng):
        line = lines[index]
        labels = [codes[character] for character in line.text if character in codes]
        if not labels:  # The CTC kernel fails on an empty label sequence.
            continue
        line_image = _degrade_line(_warp_line(line.image, rng), noise, rng)
        batch = buckets[line_image.shape[1]]
        batch.append((line_image, labels))
        if len(batch) * line_image.shape[1] >= BATCH_COLUMNS:
            label_indices = [
                (row, column) for row, (_, text) in enumerate(batch) for column in range(len(text))
            ]
            yield (
                np.stack([line_image for line_image, _ in batch])[..., None],
                np.array(label_indices, np.int64).reshape(-1, 2),
                np.array([label for _, text in batch for label in text], np.int32),
            )
            batch.clear()


def _warp_line(line_image: Pixels, rng: Generator) -> Pixels:
    """Apply random geometric distortion, to simulate other scribes and imprecise detection."""
    left, right = rng.uniform(0, STORED_MARGIN - 0.3, 2) * CHARACTER_WIDTH * STORED_SCALE
    span = max(4, line_image.shape[1] - left - right)
    width = _WIDTHS[np.abs(_WIDTHS - span / STORED_SCALE * rng.lognormal(0, 0.08)).argmin()]
    knots = width // 10 + 2
    y_offsets = np.linspace(-0.375, 0.375, 4)[:, None] * LINE_IMAGE_HEIGHT * STORED_SCALE
    jitter = rng.standard_normal((2, 4, knots)) * rng.uniform(0, 1.15)
    drift = np.interp(np.arange(knots), np.linspace(0, knots, 4), rng.normal(0, 0.8, 4))
    xs = (
        left + (np.arange(knots) + 0.5) / knots * span + y_offsets * rng.normal(0, 0.13) + jitter[0]
    )
    ys = y_offsets * rng.lognormal(0, 0.08) + drift + rng.normal(0, 0.9) + 0.75 * jitter[1]
    # Interpolate only the displacement from linear scaling, since resizing clamps at the edges.
    linear_xs = (np.arange(width, dtype=np.float32) + 0.5) * np.float32(span / width) - 0.5
    linear_ys = (np.arange(LINE_IMAGE_HEIGHT, dtype=np.float32)[:, None] - 15.5) * STORED_SCALE
    size = (int(width), LINE_IMAGE_HEIGHT)
    xs = cv2.resize((xs - (np.arange(knots) + 0.5) / knots * span).astype(np.float32), size)
    ys = cv2.resize((ys - y_offsets).astype(np.float32), size)
    if rng.random() < 0.35:
        morphology = cv2.erode if rng.random() < 0.55 else cv2.dilate
        kernel = np.ones(((1, 3), (3, 1), (2, 2))[rng.integers(3)], np.uint8)
        fraction = rng.uniform(0.3, 0.9)
        line_image = cv2.addWeighted(
            morphology(line_image, kernel), fraction, line_image, 1 - fraction, 0
        )
    ys += linear_ys + (STORED_HEIGHT - 1) / 2
    return np.asarray(
        cv2.remap(line_image, xs + linear_xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    )


def _degrade_line(line_image: Pixels, noise: Floats, rng: Generator) -> Floats:
    """Apply random photometric degradation, to simulate other pages and cameras."""
    rows, columns = line_image.shape
    ink = standardize_pixels(line_image)
    draws = rng.random(6)
    if draws[0] < 0.15:  # Show-through.
        ink += rng.uniform(0.1, 0.35) * np.roll(ink[:, ::-1], rng.integers(rows), axis=0)
    if draws[1] < 0.3:  # Uneven ink, as in rubrics, and stains.
        gain, stain = rng.standard_normal((2, 2, columns // 40 + 2), np.float32)
        ink *= cv2.resize(np.exp(0.3 * gain), (columns, rows))
        ink += cv2.resize(0.3 * stain, (columns, rows))
    if draws[2] < 0.2:  # Microfilm and bitonal scans.
        ink = np.tanh((ink - rng.uniform(0, 0.8)) * rng.uniform(0.7, 3))
    if draws[3] < 0.2:
        ink = np.asarray(cv2.GaussianBlur(ink, (5, 5), rng.uniform(0.4, 1)))
    if draws[4] < 0.3:
        top, left = rng.integers(len(noise) - rows), rng.integers(noise.shape[1] - columns)
        ink += rng.uniform(0.05, 0.25) * noise[top : top + rows, left : left + columns]
    if draws[5] < 0.4:  # Mask strokes, so that the network learns to use context.
        for left in rng.integers(columns, size=columns // 130 + 1):
            ink[:, left : left + rng.integers(2, 7)] = -0.3
    return standardize_pixels(ink * -rng.uniform(15, 60))


def generate_page_batches(
    pages: Sequence[GroundTruthPage], rng: Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Yield page crops, and the detector's target maps with their loss weights."""
    statistics = [cv2.meanStdDev(page.pixels) for page in pages]
    crops = (
        _sample_crop(pages[index], statistics[index], rng)
        for index in _sample_indices([page.volume for page in pages], rng)
    )
    while True:
        images, maps = zip(*(next(crops) for _ in range(_CROPS_PER_BATCH)), strict=True)
        yield np.stack(images)[..., None], np.stack(maps)


def _sample_crop(
    page: GroundTruthPage, pixel_statistics: Any, rng: Generator
) -> tuple[Floats, Floats]:
    centre, zoom = rng.uniform(0.05, 0.95, 2) * page.pixels.shape[::-1], 1.0
    if page.centerlines:
        centerline = page.centerlines[rng.integers(len(page.centerlines))]
        # The first detection pass runs before the page's scale is known.
        sigma = 0.45 if rng.random() < 0.3 else 0.14
        zoom = (
            LINE_HEIGHT
            / page.centerlines[len(page.centerlines) // 2].height
            * rng.lognormal(0, sigma)
        )
        if rng.random() < 0.6:
            centre = np.array([rng.uniform(centerline.left, centerline.right), centerline.ys[0]])
    transform = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 1.5), zoom)
    stretch = rng.lognormal(0, 0.1)
    transform[0] *= stretch
    transform[:, 2] += np.array([_CROP_COLUMNS, _CROP_ROWS]) / 2 - transform @ [*centre, 1]
    crop = cv2.warpAffine(
        page.pixels, transform, (_CROP_COLUMNS, _CROP_ROWS), borderMode=cv2.BORDER_REPLICATE
    ).astype(np.float32)
    if zoom < 0.6 or rng.random() < 0.2:
        crop = cv2.GaussianBlur(crop, (3, 3), 0.6)
    mean, deviation = (float(value[0, 0]) for value in pixel_statistics)
    image = (mean - crop) / (deviation + 4)
    if rng.random() < 0.15:
        image += rng.uniform(0.1, 0.3) * image[::-1, ::-1]
    image = image * rng.lognormal(0, 0.35) + rng.normal(0, 0.3)
    return image, _build_target_maps(page.centerlines, transform, zoom, stretch)


def _build_target_maps(
    centerlines: list[Centerline], transform: Any, zoom: float, stretch: float
) -> Floats:
    rows, columns = _CROP_ROWS // 2, _CROP_COLUMNS // 2
    maps = np.zeros((rows, columns, 3), np.float32)
    loss_weights = np.ones((rows, columns), np.float32)
    (a, b, c), (d, e, f) = (transform / 2).tolist()
    for centerline in centerlines:
        x, y = centerline.left, float(centerline.ys[0])
        if not -25 < d * x + e * y + f < rows + 25 or a * x + b * y + c > columns + 8:
            continue
        points = np.stack([centerline.xs, centerline.ys], axis=1)
        path = points @ [[a, d], [b, e]] + (c - 0.25, f - 0.25)
        height = centerline.height * zoom
        half_thickness = (0, max(0.1, 0.09 * height - 0.5))
        outline = np.round(
            np.vstack([path - half_thickness, path[::-1] + half_thickness]) * 16
        ).astype(np.int32)
        aspect = stretch * centerline.character_width / centerline.height
        values = (1, np.log(height / LINE_HEIGHT), np.log(aspect / TYPICAL_ASPECT_RATIO))
        cv2.fillPoly(maps, [outline], values, cv2.LINE_8, 4)
        # A bridged gutter corrupts two lines, so pixels just past each end get a higher weight.
        for (x, y), direction in ((path[0], -1), (path[-1], 1)):
            near, far = (round(x + direction * fraction * height) for fraction in (0.08, 0.4))
            cv2.line(loss_weights, (near, round(y)), (far, round(y)), 4, 2)
    return np.dstack([maps, loss_weights])
