"""The OCR engine for print, which uses Tesseract's language packs."""

from typing import TYPE_CHECKING

from models.ocr.tesseract.language_packs import list_installed_languages
from models.plan import OcrPlan
from workers.pipeline.ocr.engine import DEFAULT_PRIORITY, OcrEngine, OcrResult

if TYPE_CHECKING:
    from workers.pipeline.ocr.page import OcrPage

_OCR_REVISION = 3
"""Increment this when accuracy improves, so that the next ingest recognizes every page again."""


class TesseractEngine(OcrEngine):
    name = "tesseract"

    def get_version(self, plan: OcrPlan) -> str:
        return f"reading {_OCR_REVISION} ({'+'.join(plan.languages)})"

    def list_resources(self, plan: OcrPlan) -> list[str]:
        return list(list_installed_languages())

    def get_priority(self, page: OcrPage, plan: OcrPlan) -> int | None:
        return None if plan.is_htr_only or page.is_textless else DEFAULT_PRIORITY

    def recognize_page(self, page: OcrPage, plan: OcrPlan) -> OcrResult:
        from workers.pipeline.ocr.print_recognition import recognize_print

        return recognize_print(page, plan)
