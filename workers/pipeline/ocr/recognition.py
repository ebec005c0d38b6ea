"""OCR planning and recognition on decoded images."""

from collections.abc import Sequence

from msgspec.structs import replace
from PIL.Image import Image

from models.classification.metadata import ClassRoles
from models.page import Material
from models.plan import OcrPlan
from models.registry import ModelRegistry
from workers.pipeline.ocr.engine import OcrResult
from workers.pipeline.ocr.engine_selection import recognize_with_best_engine
from workers.pipeline.ocr.page import OcrPage
from workers.pipeline.ocr.planner import add_plan_note, build_ocr_plan

_DEFAULT_ROLES = ClassRoles()


def plan_ocr(
    sample_images: Sequence[Image],
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None = None,
) -> OcrPlan:
    return build_ocr_plan(map(OcrPage, sample_images), material, languages, registry, htr_model)


def recognize_page(
    image: Image,
    plan: OcrPlan,
    registry: ModelRegistry,
    page_class: str | None,
    roles: ClassRoles = _DEFAULT_ROLES,
) -> OcrResult:
    """Return the text, with boxes on `image`. It has no lines if the page is blank or illegible."""
    page = OcrPage(image, has_textless_class=page_class in roles.has_no_text)
    result, _ = recognize_with_best_engine(page, plan, registry)
    return result


def recognize_standalone_page(
    image: Image,
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None = None,
) -> tuple[OcrResult, OcrPlan]:
    """Plan and recognize a page that belongs to no volume, preprocessing it only once."""
    page = OcrPage(image)
    plan = build_ocr_plan([page], material, languages, registry, htr_model)
    result, engine = recognize_with_best_engine(page, plan, registry)
    if engine and result.text.lines:
        plan = add_plan_note(replace(plan, prefers_htr=engine.recognizes_handwriting))
    return result, plan
