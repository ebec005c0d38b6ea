"""Plausibility checks that OCR engines apply to their output."""

from collections.abc import Sequence
from statistics import fmean

from models.ocr.tesseract.language_packs import is_non_latin_script
from models.page import Line
from models.plan import OcrPlan
from models.text.languages import identify_languages

_SUSPECT_PAGE_CONFIDENCE = 0.7


def compute_mean_confidence(*lines: Line) -> float:
    """Return the mean confidence, from 0 to 1, of the words that contain a letter or a digit."""
    words = (word for line in lines for word in line.words if any(map(str.isalnum, word.text)))
    return fmean([word.confidence for word in words] or [0]) / 100


def is_wrong_script(lines: Sequence[Line], plan: OcrPlan) -> bool:
    """Detect Greek or Cyrillic that was recognized as confident Latin letters but as no words."""
    is_suspect = bool(plan.missing_pack and is_non_latin_script(plan.missing_pack)) or (
        plan.is_language_detected and compute_mean_confidence(*lines) < _SUSPECT_PAGE_CONFIDENCE
    )
    return is_suspect and not identify_languages(" ".join(line.text for line in lines))
