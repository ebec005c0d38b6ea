"""Render the pages of a PDF as images, with their labels and text layers."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pypdf
import pypdfium2 as pdfium
from PIL import Image

from manifests.iiif.parsing.document import MAX_CANVASES
from models.errors import BadInputError, LimitError
from models.page import PageText

DEFAULT_DPI = 300
"""The resolution of a page that is not a scan."""
MIN_DPI, MAX_DPI = 150, 600
MAX_PAGE_PIXELS = 50_000_000
_MIN_SCAN_FRACTION, _MIN_LAYER_FRACTION, _MIN_MASK_FRACTION = 0.8, 0.2, 0.01
"""Of the page's area. A smaller image, such as a logo, does not determine the resolution."""
_MAX_FORM_DEPTH = 4

_pdfium_lock = threading.Lock()  # PDFium is not thread-safe, even between documents.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It logs every repair of a damaged file.

type _MaskPixels = dict[tuple[int, int], int]
"""The pixel count of the mask of each masked image, by the image's width and height."""


@dataclass(frozen=True)
class PdfPage:
    image: Image.Image
    label: str
    """From `/PageLabels`; empty if the PDF has none."""
    text: PageText | None
    """The text layer in the pixels of `image`, if it is complete and plausible."""


def rasterize_pdf(file: Path) -> Iterator[PdfPage]:
    # It imports OpenCV and the word lists, which other sources do not need.
    from workers.sources.pdf_text_layer import extract_text_layer

    try:
        with _pdfium_lock, closing(pdfium.PdfDocument(file)) as document, file.open("rb") as stream:
            if len(document) > MAX_CANVASES:
                raise LimitError(
                    f"The PDF has {len(document):,} pages; the limit is {MAX_CANVASES:,}."
                )
            document.init_forms()
            if document.formenv:
                pdfium.raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)
            masks = _read_mask_pixels(stream)
            for index in range(len(document)):
                with closing(document[index]) as page:
                    image = _render_page(page, masks.get(index, {}))
                    label = " ".join(document.get_page_label(index).split())
                    yield PdfPage(image, label, extract_text_layer(page, image))
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise BadInputError("The PDF needs a password. Save a copy without one.") from error
        raise BadInputError("This is not a PDF, or it is damaged.") from error


def _read_mask_pixels(stream: Any) -> dict[int, _MaskPixels]:
    """Return the masks by page index. PDFium has no API for the size of an image's mask."""
    try:
        pages = pypdf.PdfReader(stream).pages
        return {index: dict(_iter_masks(page, set())) for index, page in enumerate(pages)}
    except Exception:  # pypdf raises arbitrary types on damaged files that PDFium still renders.
        return {}


def _iter_masks(container: Any, visited: set[int]) -> Iterator[tuple[tuple[int, int], int]]:
    if "/Resources" not in container or "/XObject" not in container["/Resources"]:
        return
    for reference in container["/Resources"]["/XObject"].values():
        if id(resource := reference.get_object()) in visited:
            continue
        visited.add(id(resource))
        yield from _iter_masks(resource, visited)
        for key in ("/Mask", "/SMask"):
            if key in resource and isinstance(mask := resource[key], dict) and "/Width" in mask:
                yield (resource["/Width"], resource["/Height"]), mask["/Width"] * mask["/Height"]


def _render_page(page: pdfium.PdfPage, masks: _MaskPixels) -> Image.Image:
    area = math.prod(page.get_size())
    scale = min(_compute_scale(page, area, masks), math.sqrt(MAX_PAGE_PIXELS / area))
    # PDFium rounds the size up. The epsilon preserves the exact pixel size of a scan.
    with closing(page.render(scale=scale * (1 - 1e-6))) as bitmap:
        image: Image.Image = bitmap.to_pil().convert("RGB")
    return image


def _compute_scale(page: pdfium.PdfPage, area: float, masks: _MaskPixels) -> float:
    """Return pixels per point: those of the finest layer, if the page is a scan."""
    scales, is_scan = [], False
    for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE], max_depth=_MAX_FORM_DEPTH):
        image_area, size = _compute_painted_area(image), image.get_px_size()
        is_scan |= image_area > area * _MIN_SCAN_FRACTION
        if image_area > area * _MIN_LAYER_FRACTION or (
            image_area > area * _MIN_MASK_FRACTION
            and (size in masks or image.get_metadata().bits_per_pixel == 1)
        ):
            scales.append(math.sqrt(max(math.prod(size), masks.get(size, 0)) / image_area))
    if not is_scan:
        return DEFAULT_DPI / 72
    # Some producers map one pixel to one point, so a low-DPI page may already be large.
    min_scale = min(MIN_DPI / 72, math.sqrt(2_000_000 / area))
    return min(max(*scales, min_scale), MAX_DPI / 72)


def _compute_painted_area(image: pdfium.PdfObject) -> float:
    """Return the area in square points, after the transforms of the enclosing form objects."""
    area, element = 1.0, image
    while element:
        matrix = element.get_matrix()
        area, element = area * abs(matrix.a * matrix.d - matrix.b * matrix.c), element.container
    return area
