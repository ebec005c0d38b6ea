"""The OCR engine for handwriting and early print."""

from typing import TYPE_CHECKING

from models.plan import OcrPlan
from workers.pipeline.ocr.engine import FALLBACK_PRIORITY, PREFERRED_PRIORITY, OcrEngine, OcrResult

if TYPE_CHECKING:
    from workers.pipeline.ocr.page import OcrPage

HTR_LANGUAGES = ("lat", "fra")
"""The languages on which the bundled HTR model was trained."""


class HtrEngine(OcrEngine):
    name = "htr"
    recognizes_handwriting = True

    def get_version(self, plan: OcrPlan) -> str | None:
        if plan.htr_model and plan.prefers_htr:
            return str(self.registry.get_model("reader", plan.htr_model))
        return None

    def list_resources(self, plan: OcrPlan) -> list[str]:
        """Give "None" if there is no model: that string is part of stored checksums."""
        return [str(plan.htr_model and self.registry.get_model("reader", plan.htr_model))]

    def get_priority(self, page: OcrPage, plan: OcrPlan) -> int | None:
        if plan.prefers_htr:
            # Even if `page.is_textless`: decoration hides lines from the fast line detector, but
            # not from the HTR model's own.
            return PREFERRED_PRIORITY
        return FALLBACK_PRIORITY if plan.htr_model and not page.has_textless_class else None

    def is_quality_reliable(self, result: OcrResult) -> bool:
        """The model is overconfident in languages on which it was not trained."""
        return result.text.language in (*HTR_LANGUAGES, None)

    def recognize_page(self, page: OcrPage, plan: OcrPlan) -> OcrResult:
        from workers.pipeline.ocr.handwriting_recognition import recognize_handwritten_page

        assert plan.htr_model
        return recognize_handwritten_page(
            page, plan, self.registry.get_model("reader", plan.htr_model)
        )
