"""Classification and OCR of an uploaded image."""

from collections.abc import Sequence

from app.schemas import (
    ClassificationResponse,
    OcrLineResponse,
    OcrResponse,
)
from app.settings import Settings
from models.errors import BadInputError
from models.ocr.tesseract.language_packs import check_languages, parse_language_codes
from models.page import Material
from workers.pipeline.classification_step import prepare_models
from workers.standalone import classification
from workers.standalone.ocr import recognize_single_page_upload, serialize_ocr_result


def classify_image(
    settings: Settings, data: bytes, classifier_name: str | None
) -> ClassificationResponse:
    registry = settings.model_registry
    model = registry.get_model("classifier", classifier_name) if classifier_name else None
    prepare_models()
    return ClassificationResponse.from_classification(
        classification.classify_image(data, model, (), registry)
    )


def recognize_image(
    settings: Settings, data: bytes, material: Material, languages: Sequence[str]
) -> OcrResponse:
    result, plan = recognize_single_page_upload(
        data, material, _validate_languages(languages), settings.model_registry
    )
    return OcrResponse(
        text=result.text.plain_text,
        width=result.text.size.width,
        height=result.text.size.height,
        language=result.text.language,
        engine=result.reader,
        quality=result.quality,
        skip_reason=result.unread,
        note=plan.note,
        lines=[OcrLineResponse.from_line(line) for line in result.text.lines],
    )


def export_image_text(
    settings: Settings, data: bytes, material: Material, languages: Sequence[str], format_name: str
) -> bytes:
    result, _ = recognize_single_page_upload(
        data, material, _validate_languages(languages), settings.model_registry
    )
    if result.unread:
        raise BadInputError(result.unread)
    return serialize_ocr_result(result, format_name)


def _validate_languages(languages: Sequence[str]) -> Sequence[str]:
    codes = parse_language_codes(languages)
    check_languages(codes)
    return codes
