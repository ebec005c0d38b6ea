"""Load HTR ground truth: page images with ALTO or PAGE files beside them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL.Image import Image

from manifests.text.format_detection import read_layout
from manifests.text.layout import LayoutLine, PageLayout
from models.arrays import Pixels
from models.errors import BadInputError
from models.htr.line_images import (
    CHARACTER_WIDTH,
    LINE_IMAGE_HEIGHT,
    Centerline,
    extract_line_image,
)
from models.imaging.decoding import has_image_suffix, open_image
from models.imaging.resizing import resize_pixels
from models.page import Size

STORED_SCALE = 1.25
"""Line images are stored above the network's resolution, with margins, for augmentation."""
STORED_HEIGHT = 52
STORED_MARGIN = 2.2
"""In characters."""
_STORED_PAGE_LINE_HEIGHT = 22
_MAX_CHARACTERS = 250
_SKIPPED_LINE_TYPES = ("DropCapital", "Interlinear", "Music", "Correction")
# Unify characters that corpora transcribe differently, and replace private-use characters.
_SPELLINGS = str.maketrans(
    {"ſ": "s", "¬": "-", "’": "'", "\uf1ac": ";", "\ue8bf": "q;", "\uf038": "", "⟦": "", "⟧": ""}
)


@dataclass(frozen=True)
class GroundTruthFile:
    xml: Path
    image: Path

    def read_page(self) -> tuple[Image, PageLayout]:
        try:
            image = open_image(self.image.read_bytes())
            return image, read_layout(self.xml.read_bytes(), Size(*image.size))
        except BadInputError as error:
            raise BadInputError(f"{self.xml}: {error}") from error


@dataclass(frozen=True, eq=False)
class GroundTruthLine:
    image: Pixels
    text: str


@dataclass(frozen=True, eq=False)
class GroundTruthPage:
    volume: str
    pixels: Pixels
    """Downscaled for the line detector; `centerlines` are in its coordinates."""
    centerlines: list[Centerline]
    lines: list[GroundTruthLine]


def normalize_transcription(text: str) -> str:
    """Return `text` in the model's output form: NFD, unified characters and single spaces."""
    return " ".join(unicodedata.normalize("NFD", text).translate(_SPELLINGS).split())


def find_ground_truth(paths: Sequence[Path]) -> list[GroundTruthFile]:
    """Find the images in `paths` (directories or files) that have an XML file of the same stem."""
    files_by_path: dict[Path, GroundTruthFile] = {}
    for path in paths:
        if not path.exists():
            raise BadInputError(f"{path} does not exist.")
        images = sorted(path.rglob("*") if path.is_dir() else path.parent.iterdir())
        pages = [
            GroundTruthFile(xml, image)
            for image in images
            if has_image_suffix(image) and not image.name.startswith(".")
            if (xml := _find_xml_file(image)) and (path.is_dir() or path in (image, xml))
        ]
        if not pages:
            raise BadInputError(
                f"{path} contains no ground truth. Each page needs an image and an ALTO or PAGE "
                "file of the same name, such as f1.jpg and f1.xml."
            )
        files_by_path |= {page.xml.resolve(): page for page in pages}
    return list(files_by_path.values())


def _find_xml_file(image: Path) -> Path | None:
    """Look beside `image` (eScriptorium exports) and in a subdirectory (Transkribus exports)."""
    names = (f"{image.stem}{suffix}" for suffix in (".xml", ".XML", f"{image.suffix}.xml"))
    files = (
        image.parent / subdirectory / name
        for name in names
        for subdirectory in ("", "page", "alto")
    )
    return next((file for file in files if file.is_file()), None)


def select_text_lines(layout: PageLayout) -> list[LayoutLine]:
    return [line for line in layout.lines if not line.label.startswith(_SKIPPED_LINE_TYPES)]


def load_ground_truth_page(file: GroundTruthFile) -> GroundTruthPage:
    image, layout = file.read_page()
    page = np.asarray(image.convert("L"))
    lines = fit_text_lines(page, layout)
    texts = [normalize_transcription(line.text) for line in lines.values()]
    return build_ground_truth_page(str(file.image.parent), page, list(lines), texts)


def fit_text_lines(page: Pixels, layout: PageLayout) -> dict[Centerline, LayoutLine]:
    """Return the horizontal lines of `layout`, by their centerlines on the greyscale `page`."""
    scale = np.array(page.shape[::-1]) / (layout.size.width, layout.size.height)
    lines = {
        baseline: line
        for line in select_text_lines(layout)
        if (baseline := _build_initial_centerline(line, scale))
    }
    texts = [normalize_transcription(line.text) for line in lines.values()]
    centerlines = _fit_centerlines(page, list(lines), texts) if lines else []
    return dict(zip(centerlines, lines.values(), strict=True))


def build_ground_truth_page(
    volume: str, page: Pixels, centerlines: list[Centerline], texts: list[str]
) -> GroundTruthPage:
    """`texts` has an empty string for each centerline that is not transcribed."""
    lines = [
        GroundTruthLine(_extract_stored_line_image(page, centerline), text)
        for centerline, text in zip(centerlines, texts, strict=True)
        # Text that is far too long or short for its line is misaligned.
        if 0 < len(text) <= _MAX_CHARACTERS
        and 0.55 * len(text) - 1
        < centerline.length / centerline.character_width
        < 2 * len(text) + 6
    ]
    height = (
        float(np.median([centerline.height for centerline in centerlines]))
        if centerlines
        else np.inf
    )
    factor = min(1, max(_STORED_PAGE_LINE_HEIGHT / height, 600 / max(page.shape)))
    return GroundTruthPage(
        volume, resize_pixels(page, factor), [line.scale_by(factor) for line in centerlines], lines
    )


def _extract_stored_line_image(page: Pixels, centerline: Centerline) -> Pixels:
    extended = centerline.extend_by(STORED_MARGIN)
    padded = replace(
        extended, height=centerline.height * STORED_HEIGHT / (STORED_SCALE * LINE_IMAGE_HEIGHT)
    )
    return extract_line_image(
        page,
        padded,
        STORED_HEIGHT,
        round(extended.length / centerline.character_width * CHARACTER_WIDTH * STORED_SCALE),
    )


def _build_initial_centerline(line: LayoutLine, scale: np.ndarray) -> Centerline | None:
    """Return the baseline with the polygon's mean thickness as height; `None` for a steep line."""
    box = line.box
    thickness = float(box.height)
    if len(line.polygon) > 2:
        thickness = cv2.contourArea(np.array(line.polygon, np.float32)) / box.width
    baseline_y = box.y + 0.7 * box.height
    baseline = (
        line.baseline if len(line.baseline) > 1 else ((box.x, baseline_y), (box.right, baseline_y))
    )
    xs, ys = (np.array(sorted(baseline)) * scale).T.astype(np.float32)
    centerline = Centerline(xs, ys, float(thickness * scale[1]), 1)
    return (
        centerline
        if centerline.height >= 4 and centerline.length > max(4, 3 * np.ptp(ys))
        else None
    )


def _fit_centerlines(
    page: Pixels, baselines: list[Centerline], texts: list[str]
) -> list[Centerline]:
    """Fit centerlines to the ink, because corpora draw baselines and polygons differently."""
    lengths = np.array([baseline.length for baseline in baselines])

    def compute_weighted_median(values: np.ndarray, weights: np.ndarray = lengths) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    offsets, bands = np.array([_measure_x_height_band(page, baseline) for baseline in baselines]).T
    thicknesses = np.array([baseline.height for baseline in baselines])
    # A line keeps its own size only where its ink and its outline both differ from the page's.
    ratios = np.array(
        [bands / compute_weighted_median(bands), thicknesses / compute_weighted_median(thicknesses)]
    )
    sizes = np.median([*ratios, np.ones(len(baselines))], axis=0)
    heights = sizes * np.sqrt(
        3 * compute_weighted_median(bands) * compute_weighted_median(thicknesses)
    )
    offset = compute_weighted_median(offsets / heights)
    relative_offsets = np.clip(offsets / heights, offset - 0.12, offset + 0.12) - 0.03
    counts = np.array([len(text) for text in texts])
    aspect = (
        compute_weighted_median(lengths / heights / np.maximum(1, counts), counts)
        if counts.any()
        else 0.32
    )
    aspect = min(0.8, max(0.15, aspect))
    return [
        Centerline(baseline.xs, baseline.ys + relative_offset * height, height, aspect * height)
        for baseline, relative_offset, height in zip(
            baselines, relative_offsets.tolist(), heights.tolist(), strict=True
        )
    ]


def _measure_x_height_band(page: Pixels, baseline: Centerline) -> tuple[float, float]:
    """Return the offset from the baseline, and the height, of the densest band of strokes."""
    columns = int(np.clip(24 * baseline.length / baseline.height, 8, 1500))
    line_image = extract_line_image(
        page, replace(baseline, height=2 * baseline.height), 64, columns
    )
    strokes = np.abs(np.diff(line_image.astype(np.float32))).mean(axis=1)
    strokes = np.convolve(np.pad(strokes, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    peak = 18 + int(np.argmax((strokes * np.exp(-(((np.arange(64) - 27) / 14) ** 2)))[18:38]))
    low_density_rows = np.flatnonzero(
        strokes <= (strokes.min() + strokes[peak - 3 : peak + 4].max()) / 2
    )
    top = low_density_rows[low_density_rows < peak].max(initial=-1) + 1
    bottom = low_density_rows[low_density_rows > peak].min(initial=64)
    row_height = baseline.height / 32
    return ((top + bottom) / 2 - 32) * row_height, np.clip(bottom - top, 7, 22) * row_height
