"""Run OCR engines on a page in priority order, and keep the best result."""

from msgspec.structs import replace

from models.ocr.tesseract.language_packs import FRAKTUR, format_missing_pack_message
from models.page import PageText
from models.plan import OcrPlan
from models.registry import ModelRegistry
from workers.pipeline.ocr.engine import ILLEGIBLE_MESSAGE, OcrEngine, OcrResult
from workers.pipeline.ocr.engines import create_engines
from workers.pipeline.ocr.page import MIN_SAMPLE_LINES, OcrPage
from workers.pipeline.ocr.planner import adapt_plan_to_page

_MIN_CONCLUSIVE_QUALITY = 0.65


def recognize_with_best_engine(
    page: OcrPage, plan: OcrPlan, registry: ModelRegistry
) -> tuple[OcrResult, OcrEngine | None]:
    """Return the result with the most correct letters, and its engine if it has any."""
    empty_result = OcrResult(PageText(page.size, ()), "")
    if not page.preprocessed:
        return empty_result, None
    page_plan = plan if plan.is_htr_only or page.is_textless else adapt_plan_to_page(plan, page)
    # A missing Fraktur pack is only a guess from low confidence, and never prevents recognition.
    if page_plan.missing_pack not in (None, FRAKTUR) and not (
        page_plan.prefers_htr or page.is_textless
    ):
        assert page_plan.missing_pack
        return replace(
            empty_result, unread=format_missing_pack_message(page_plan.missing_pack)
        ), None
    attempts: list[tuple[OcrResult, OcrEngine | None]] = [(empty_result, None)]
    for engine in _select_engines(page, page_plan, registry):
        result = engine.recognize_page(page, page_plan)
        attempts.append((result, engine))
        if engine.is_quality_reliable(result) and _is_conclusive(result):
            break
    best_result, best_engine = max(attempts, key=lambda pair: _estimate_correct_letters(pair[0]))
    has_unread_text = not page.has_textless_class and any(result.unread for result, _ in attempts)
    if best_result.text.lines or not has_unread_text:
        return best_result, best_engine
    missing_pack = plan.missing_pack
    reason = format_missing_pack_message(missing_pack) if missing_pack else ILLEGIBLE_MESSAGE
    return replace(empty_result, unread=reason), None


def _select_engines(page: OcrPage, plan: OcrPlan, registry: ModelRegistry) -> list[OcrEngine]:
    """Return the engines that accept `page`, the highest priority first."""
    priorities = {
        engine: priority
        for engine in create_engines(registry)
        if (priority := engine.get_priority(page, plan)) is not None
    }
    return sorted(priorities, key=priorities.__getitem__, reverse=True)


def _is_conclusive(result: OcrResult) -> bool:
    has_enough_lines = len(result.text.lines) >= MIN_SAMPLE_LINES
    return has_enough_lines and (result.quality or 0) >= _MIN_CONCLUSIVE_QUALITY


def _estimate_correct_letters(result: OcrResult) -> float:
    return len(result.text.plain_text) * (result.quality or 0) ** 2
