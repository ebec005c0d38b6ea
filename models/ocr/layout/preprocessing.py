"""Preprocess a page image: dark on white, deskewed, and scaled to a fixed letter height."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.arrays import Pixels
from models.imaging.resizing import resize_pixels
from models.page import Box

LETTER_HEIGHT = 18
"""The typical letter height of a preprocessed page, in pixels."""
_ANALYSIS_PIXELS = 2_000_000
_MAX_PIXELS = 40_000_000
_MAX_SIDE = 30_000  # Tesseract's coordinates have 16 bits.
_SKEW_ANGLES = np.radians(np.arange(-15, 15.1, 0.25))
_MIN_PAGE_LETTERS = 25
_MIN_GUTTER_WIDTH, _MIN_PAGE_WIDTH = 4, 20
"""In letter heights."""
_MIN_SKEW_DIFFERENCE = np.radians(0.9)
_MIN_SIDE = 8
_MIN_INK_CONTRAST = 12
_MIN_BACKGROUND_FRACTION = 0.55
"""Relative to the typical background. Darker regions are borders, and are not brightened."""
_CERTAIN_HORIZONTAL_FRACTION, _LIKELY_VERTICAL_FRACTION = 0.56, 0.46


@dataclass(frozen=True)
class PreprocessedPage:
    grey: Pixels
    ink: Pixels
    """255 where there is ink."""
    to_image: NDArray[np.float64]
    """The affine transform from page coordinates to those of the source image."""
    facing_page: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
    """For an opening: the half-plane `(a, b, c)` of the second page, and its own `to_image`."""

    @property
    def letter_height_on_image(self) -> float:
        return LETTER_HEIGHT * float(np.hypot(*self.to_image[0, :2]))

    @property
    def is_rotated(self) -> bool:
        """Whether the page was rotated by 90, 180 or 270 degrees."""
        return bool(self.to_image[0, 0] < abs(self.to_image[0, 1]))

    @cached_property
    def connected_components(self) -> NDArray[np.int32]:
        return find_components(self.ink)

    def map_box_to_image(self, box: Box) -> Box:
        corners = [(x, y, 1) for x in (box.x, box.right) for y in (box.y, box.bottom)]
        to_image = self.to_image
        if self.facing_page and np.mean(corners, 0) @ self.facing_page[0] > 0:
            to_image = self.facing_page[1]
        mapped = np.array(corners) @ to_image[:2].T
        return Box.from_edges(*mapped.min(0).tolist(), *mapped.max(0).tolist())

    def rotate_180(self) -> PreprocessedPage:
        height, width = self.grey.shape
        transform = np.array([[-1, 0, width], [0, -1, height], [0, 0, 1]])
        facing = self.facing_page
        return PreprocessedPage(
            cv2.flip(self.grey, -1),
            cv2.flip(self.ink, -1),
            self.to_image @ transform,
            facing and (facing[0] @ transform, facing[1] @ transform),
        )


@dataclass(frozen=True)
class _PageAnalysis:
    """Measurements taken on a downscaled copy of the page."""

    letter_boxes: NDArray[np.float64]
    """The left, top, width and height of each letter candidate, in source image coordinates."""
    is_negative: bool
    horizontal_fraction: float
    """The estimated fraction of the text that runs horizontally."""

    def estimate_letter_height(self, is_vertical: bool) -> float:
        boxes = self.letter_boxes[:, [1, 0, 3, 2]] if is_vertical else self.letter_boxes
        is_aligned = _mark_aligned_components(boxes)
        return _compute_weighted_median(
            boxes[is_aligned if is_aligned.sum() >= 12 else slice(None), 3]
        )


def _analyze_page(grey: Pixels) -> _PageAnalysis:
    scale = min(1.0, (_ANALYSIS_PIXELS / grey.size) ** 0.5)
    downscaled = resize_pixels(grey, scale, by_halving=True)
    is_negative = _is_negative(downscaled)
    ink = _binarize_page(
        _flatten_background(~downscaled if is_negative else downscaled, max(downscaled.shape) / 50)
    )
    components = find_components(ink)
    width, height, area = components[:, 2:].T
    longer, shorter = np.maximum(width, height), np.minimum(width, height)
    plausible = (longer >= 4) & (longer < 8 * shorter) & (shorter < max(ink.shape) / 4) & (area > 6)
    return _PageAnalysis(
        components[plausible, :4] / scale,
        is_negative,
        _estimate_horizontal_fraction(components[plausible]),
    )


def iter_page_orientations(image: Image.Image) -> Iterator[PreprocessedPage]:
    """Yield the page in each plausible orientation, most likely first; nothing if it is blank."""
    grey = np.asarray(image.convert("L"))
    if min(grey.shape) < _MIN_SIDE or not len((analysis := _analyze_page(grey)).letter_boxes):
        return
    rotations = (
        [False] if analysis.horizontal_fraction > _CERTAIN_HORIZONTAL_FRACTION else [False, True]
    )
    for is_vertical in (
        rotations[::-1] if analysis.horizontal_fraction < _LIKELY_VERTICAL_FRACTION else rotations
    ):
        yield (page := _normalize_page(grey, analysis, is_vertical))
        yield page.rotate_180()


def _normalize_page(grey: Pixels, analysis: _PageAnalysis, is_vertical: bool) -> PreprocessedPage:
    letter_height = analysis.estimate_letter_height(is_vertical)
    scale = min(
        LETTER_HEIGHT / letter_height,
        (_MAX_PIXELS / grey.size) ** 0.5,
        _MAX_SIDE / max(grey.shape),
    )
    scaled = resize_pixels(~grey if analysis.is_negative else grey, scale, by_halving=True)
    _invert_dark_panels(scaled)
    flattened = _flatten_background(scaled, 2.5 * LETTER_HEIGHT)
    to_scaled = np.diag([scaled.shape[1] / grey.shape[1], scaled.shape[0] / grey.shape[0], 1])
    boxes = analysis.letter_boxes

    def deskew_part(
        pixels: Pixels, part: NDArray[np.float64]
    ) -> tuple[Pixels, NDArray[np.float64]]:
        centres = part[:, :2] + part[:, 2:] / 2
        transform = _build_rotation_matrix(
            _estimate_rotation_angle(centres / (letter_height / 2), np.pi / 2 * is_vertical)
        )
        padding = part[:, 2:].max(1, keepdims=True) * scale + 2 * LETTER_HEIGHT
        rotated_centres = centres @ (transform @ to_scaled)[:2, :2].T
        corner = np.floor((rotated_centres - padding).min(0))
        transform[:2, 2] = -corner
        size = ((rotated_centres + padding).max(0) - corner).astype(int).tolist()
        warped = cv2.warpAffine(
            pixels, transform[:2], size, flags=cv2.INTER_LINEAR, borderValue=255
        )
        return np.asarray(warped), np.linalg.inv(transform @ to_scaled)

    facing_page = None
    if is_vertical or (gutter := _find_gutter_between_skews(boxes, letter_height)) is None:
        deskewed, to_image = deskew_part(flattened, boxes)
    else:
        # The pages are stacked, so that layout analysis cannot interleave their lines.
        left_page, right_page, column = flattened.copy(), flattened, round(gutter * to_scaled[0, 0])
        left_page[:, column:] = right_page[:, :column] = 255
        first, to_image = deskew_part(left_page, boxes[boxes[:, 0] < gutter])
        second, second_to_image = deskew_part(right_page, boxes[boxes[:, 0] >= gutter])
        width = max(first.shape[1], second.shape[1])
        deskewed = np.vstack(
            [
                np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=255)
                for part in (first, second)
            ]
        )
        offset = np.array([[1, 0, 0], [0, 1, -len(first)], [0, 0, 1]])
        facing_page = np.array([0.0, 1, -len(first)]), second_to_image @ offset
    page = PreprocessedPage(deskewed, _binarize_page(deskewed), to_image, facing_page)
    # Layout analysis classifies words of touching letters as images.
    if _has_touching_letters(page.connected_components):
        sharp = cv2.addWeighted(deskewed, 3, cv2.blur(deskewed, (9, 9)), -2, 0)
        return replace(page, ink=_binarize_page(sharp) & page.ink)
    return page


def _find_gutter_between_skews(boxes: NDArray[np.float64], letter_height: float) -> float | None:
    """Return the x between two facing pages, if their skew angles differ."""
    letters = boxes[_mark_aligned_components(boxes) & (boxes[:, 3] > letter_height / 2)]
    letters = letters[np.argsort(letters[:, 0])]
    centres = letters[:, :2] + letters[:, 2:] / 2
    if len(letters) <= 2 * _MIN_PAGE_LETTERS:
        return None
    gaps = np.diff(centres[:, 0])[_MIN_PAGE_LETTERS:-_MIN_PAGE_LETTERS]
    if not len(gaps) or gaps.max() < _MIN_GUTTER_WIDTH * letter_height:
        return None
    index = _MIN_PAGE_LETTERS + int(gaps.argmax()) + 1
    parts = np.split(centres, [index])
    if min(np.ptp(part[:, 0]) for part in parts) < _MIN_PAGE_WIDTH * letter_height:
        return None
    left, right = (_estimate_rotation_angle(part / (letter_height / 2), 0) for part in parts)
    is_different = abs(left - right) >= _MIN_SKEW_DIFFERENCE
    return float(centres[index - 1 : index + 1, 0].mean()) if is_different else None


def _has_touching_letters(components: NDArray[np.int32]) -> bool:
    width, height = components[np.abs(components[:, 3] - LETTER_HEIGHT) < LETTER_HEIGHT / 2, 2:4].T
    return bool(width[width > 2 * height].sum() > 0.4 * width.sum())


def find_components(ink: Pixels) -> NDArray[np.int32]:
    """Return the left, top, width, height and area of each connected component."""
    return np.asarray(cv2.connectedComponentsWithStats(ink, connectivity=8)[2][1:])


def _is_negative(grey: Pixels) -> bool:
    """Detect light text on dark: ink pixels are the outliers from the local median."""
    sample = np.ascontiguousarray(grey[::4, ::4])
    local_median = cv2.medianBlur(sample, 15)
    lighter, darker = (
        cv2.countNonZero(cv2.inRange(cv2.subtract(*pair), 30, 255))
        for pair in ((sample, local_median), (local_median, sample))
    )
    return bool(lighter > 2 * darker and np.median(sample) < 128)


def _flatten_background(grey: Pixels, kernel_size: float) -> Pixels:
    """Divide by the local background, which removes stains, shadows and wide dark borders."""
    coarse = resize_pixels(grey, 1 / 4, by_halving=True)
    background = _apply_closing(coarse, kernel_size / 4)
    min_background = max(
        1.0, _MIN_BACKGROUND_FRACTION * float(np.quantile(background[::4, ::4], 0.85))
    )
    # Use a larger kernel on the thick strokes of headlines.
    is_too_dark = background < min_background
    background = np.where(is_too_dark, _apply_closing(coarse, kernel_size), background)
    background = cv2.resize(background, grey.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.asarray(
        ~cv2.divide(cv2.subtract(background, grey), cv2.max(background, min_background), scale=255)
    )


def _apply_closing(grey: Pixels, kernel_size: float) -> Pixels:
    side = max(3, round(kernel_size)) | 1
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8)))


def _invert_dark_panels(grey: Pixels) -> None:
    """Invert, in place, solid dark regions whose holes are aligned in rows like letters."""
    half = np.ascontiguousarray(grey[::2, ::2])
    dark = (half < np.quantile(half[::8, ::8], 0.85) / 2).view(np.uint8)
    _, labels, patches, _ = cv2.connectedComponentsWithStats(dark)
    width, height, area = patches[:, 2:].T
    solid = (area > 0.55 * width * height) & (area > 3 * LETTER_HEIGHT**2)
    for label in 1 + np.flatnonzero(solid[1:]):
        left, top, patch_width, patch_height, _ = patches[label]
        holes = find_components(
            (labels[top : top + patch_height, left : left + patch_width] != label).view("u1")
        )
        letters = holes[holes[:, 3] >= LETTER_HEIGHT / 3, :4].astype(float)
        if _mark_aligned_components(letters).sum() >= max(6, 0.4 * len(letters)):
            grey[2 * top : 2 * (top + patch_height), 2 * left : 2 * (left + patch_width)] ^= 255


def _binarize_page(flattened: Pixels) -> Pixels:
    """Binarize with Otsu's threshold, capped so that paper texture is not classified as ink."""
    sample = np.ascontiguousarray(flattened[::3, ::3])
    # Black borders and illustrations would lower the threshold below faint ink.
    sample[cv2.erode(_apply_closing(sample, 5), np.ones((5, 5), np.uint8)) < 128] = np.median(
        sample[::4]
    )
    cumulative_counts = np.cumsum(np.bincount(sample.ravel(), minlength=256))
    background, lighter = np.searchsorted(
        cumulative_counts, cumulative_counts[-1] * np.array([0.6, 0.9])
    )
    threshold, _ = cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)
    threshold = min(
        threshold, float(background - max(_MIN_INK_CONTRAST, 3 * (lighter - background)))
    )
    return np.asarray(cv2.threshold(flattened, threshold, 255, cv2.THRESH_BINARY_INV)[1])


def _compute_weighted_median(heights: NDArray[np.number]) -> float:
    """Return the height-weighted median, so that many specks do not outweigh fewer letters."""
    ordered = np.sort(heights)
    weight = np.cumsum(ordered)
    return float(ordered[np.searchsorted(weight, weight[-1] / 2)])


def _mark_aligned_components(components: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return a mask of the components aligned with others of their size: letters, not ornament."""
    left, top, _, height = components.T
    sizes = np.round(np.log2(height))
    cells = sizes + 64 * ((top + height) // (2**sizes / 3) + 2**16 * (left // (8 * 2**sizes)))
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(counts[cell] >= 3)


def _estimate_horizontal_fraction(components: NDArray[np.int32]) -> float:
    """Estimate the fraction of horizontal text from the edges of dilated letter boxes.

    Dilated letters merge into words, whose long edges are parallel to the line. This holds whether
    the letters are separate or touch, as in heavy type and small images.
    """
    if len(components) < 20:
        return 1.0
    thickness = _compute_weighted_median(components[:, 2:4].min(1))
    letters = components[components[:, 2:4].max(1) > 0.7 * thickness]
    starts = letters[:, :2] * (8 / thickness)
    ends = starts + letters[:, 2:4] * (8 / thickness) + 2.6
    boxes = np.hstack([starts, ends]).round().astype(int) + 1
    grid = np.zeros(boxes[:, :1:-1].max(0) + 1, bool)
    for left, top, right, bottom in boxes.tolist():
        grid[top:bottom, left:right] = True
    horizontal_edges, vertical_edges = (
        np.count_nonzero(np.diff(grid, axis=axis)) for axis in (0, 1)
    )
    return float(horizontal_edges / (horizontal_edges + vertical_edges))


def _estimate_rotation_angle(centres: NDArray[np.float64], base_angle: float) -> float:
    """Return the angle that maximizes the sharpness of the projection profile of `centres`."""
    centres = centres[:: 1 + len(centres) // 3000]

    def score_projection(skew: float) -> float:
        rows = centres @ _build_rotation_matrix(base_angle + skew)[1, :2]
        return float(np.square(np.bincount((rows - rows.min()).astype(int))).sum())

    best = max(_SKEW_ANGLES, key=score_projection)
    return base_angle + (best if score_projection(best) > 1.1 * score_projection(0) else 0)


def _build_rotation_matrix(angle: float) -> NDArray[np.float64]:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
