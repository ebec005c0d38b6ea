"""OCR of images that belong to no volume, for `rubricator ocr` and `POST /api/ocr`.

Their callers run these functions in worker processes, so only those import the OCR engines.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from PIL.Image import Image

from manifests.export_formats import get_export_format
from manifests.export_types import ExportPage
from models.errors import BadInputError
from models.imaging.decoding import TruncatedImageError, iter_image_pages
from models.imaging.pixel_aspect import resample_to_square_pixels
from models.page import Material, Size
from models.plan import OcrPlan
from models.registry import ModelRegistry
from workers.pipeline.ocr.engine import OcrResult


def recognize_file(
    file: Path,
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None = None,
) -> list[tuple[OcrResult, OcrPlan]]:
    """Return one result for each page of `file`, which may be a multi-page TIFF."""
    images = iter_image_pages(file.read_bytes(), as_grey=True)
    return [_recognize_image(image, material, languages, registry, htr_model) for image in images]


def recognize_single_page_upload(
    data: bytes, material: Material, languages: Sequence[str], registry: ModelRegistry
) -> tuple[OcrResult, OcrPlan]:
    try:
        images = iter_image_pages(data, as_grey=True)
        image, second_image = next(images), next(images, None)
    except TruncatedImageError as error:  # Not transient here: a retry would send the same bytes.
        raise BadInputError(str(error)) from error
    if second_image:
        raise BadInputError("The file has several pages. Upload one page per request.")
    return _recognize_image(image, material, languages, registry)


def serialize_ocr_result(result: OcrResult, format: str, image_name: str = "") -> bytes:
    page = ExportPage(result.text, engine_name=result.reader, load_image_name=lambda: image_name)
    return get_export_format(format).serialize_page(page)


def _recognize_image(
    image: Image,
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None = None,
) -> tuple[OcrResult, OcrPlan]:
    from workers.pipeline.ocr.recognition import recognize_standalone_page

    resampled = resample_to_square_pixels(image)
    result, plan = recognize_standalone_page(resampled, material, languages, registry, htr_model)
    if resampled is not image:  # The boxes must fit the user's file.
        result = replace(result, text=result.text.map_to_canvas(Size(*image.size)))
    return result, plan
