"""The implementation of `HtrEngine`: recognize handwritten lines and discard noise."""

from msgspec.structs import replace

from models.htr.recognizer import estimate_word_accuracy, is_legible, recognize_handwriting
from models.ocr.tesseract.language_packs import LANGUAGES
from models.plan import OcrPlan
from models.registry import ModelArtifact
from models.text.languages import identify_languages
from workers.pipeline.ocr.confidence import is_wrong_script
from workers.pipeline.ocr.engine import ILLEGIBLE_MESSAGE, OcrResult
from workers.pipeline.ocr.page import OcrPage


def recognize_handwritten_page(page: OcrPage, plan: OcrPlan, model: ModelArtifact) -> OcrResult:
    text, label = recognize_handwriting(page.image, model), f"Rubricator reader {model}"
    if not is_legible(text) or is_wrong_script(text.lines, plan):
        reason = ILLEGIBLE_MESSAGE if text.lines else None
        return OcrResult(replace(text, lines=()), label, unread=reason)
    if not plan.is_language_detected:
        text = replace(text, language=plan.languages[0])
    elif text.language not in LANGUAGES:
        text = replace(text, language=next(iter(identify_languages(text.plain_text)), None))
    return OcrResult(text, label, estimate_word_accuracy(text))
