"""The implementation of `TesseractEngine`: recognize printed lines and discard noise."""

import re
from collections.abc import Sequence

import numpy as np

from manifests.text.hocr_reader import read_hocr
from models.ocr.layout.coverage import compute_coverage
from models.ocr.layout.line_detection import has_text
from models.ocr.layout.line_images import ENHANCEMENTS
from models.ocr.orientation_and_script import uses_line_networks
from models.ocr.recognizer import can_recognize_in_process, recognize_printed_lines
from models.ocr.tesseract import adapter
from models.ocr.tesseract.adapter import generate_hocr, get_tesseract_version
from models.ocr.tesseract.language_packs import VERTICAL_SUFFIX, is_non_latin_script
from models.page import Line, PageText
from models.plan import OcrPlan
from models.text.pluralization import format_count
from workers.pipeline.ocr.confidence import compute_mean_confidence, is_wrong_script
from workers.pipeline.ocr.engine import ILLEGIBLE_MESSAGE, OcrResult
from workers.pipeline.ocr.page import OcrPage

_MIN_PAGE_CONFIDENCE = 0.5
_MIN_SPARSE_PAGE_CONFIDENCE = 0.8
_SPARSE_PAGE_WORD_COUNT = 10
_MIN_LINE_CONFIDENCE = 0.85
_CONFIDENT_WORD_PERCENT = 85
_MIN_CONFIDENT_LETTERS = 4


def recognize_print(page: OcrPage, plan: OcrPlan) -> OcrResult:
    languages, unread_count = plan.languages, 0
    is_native = adapter.can_find_rows() and not uses_line_networks(languages)
    assert page.preprocessed
    # A Latin pack may have preferred the page upside down.
    if is_native or (is_non_latin_script(languages[0]) and page.preprocessed.is_rotated):
        languages = page.orient_for_packs(languages)
    preprocessed = page.preprocessed
    assert preprocessed
    label = f"Tesseract {get_tesseract_version()} ({'+'.join(languages)})"
    if is_native:
        return _recognize_natively(page, languages, label)
    if can_recognize_in_process(languages):
        enhancement = ENHANCEMENTS[plan.enhancement]
        recognized, unread_count = recognize_printed_lines(preprocessed, languages, enhancement)
    else:
        recognized = list(read_hocr(generate_hocr(preprocessed.grey, languages)).lines)
    lines = _discard_noise(tuple(recognized), plan)
    text = PageText(page.size, lines, languages[0])
    text = text.transform_boxes(preprocessed.map_box_to_image, page.size)
    if not lines:
        reason = ILLEGIBLE_MESSAGE if has_text(preprocessed.connected_components) else None
        return OcrResult(text, label, unread=reason)
    coverage = compute_coverage(lines, preprocessed.connected_components)
    warning = (
        f"Omitted {format_count(unread_count, 'line')} that no installed language pack recognizes. "
        "If the page has another script, install its pack and repeat the command."
    )
    quality = coverage * compute_mean_confidence(*lines)
    return OcrResult(text, label, quality, warning=warning if unread_count else None)


def _recognize_natively(page: OcrPage, languages: tuple[str, ...], label: str) -> OcrResult:
    """Run Tesseract's own engine: on the original image first, then on the preprocessed one."""
    preprocessed, language = page.preprocessed, languages[0].removesuffix(VERTICAL_SUFFIX)
    assert preprocessed
    mode = adapter.AUTOMATIC_LAYOUT if language == languages[0] else adapter.VERTICAL_BLOCK
    texts = []
    if not preprocessed.is_rotated and not preprocessed.facing_page:
        lines = adapter.recognize_lines(np.asarray(page.image.convert("L")), languages, mode)
        texts.append(PageText(page.size, tuple(lines), language))
    if not texts or compute_mean_confidence(*texts[0].lines) < _MIN_LINE_CONFIDENCE:
        lines = adapter.recognize_lines(preprocessed.grey, languages, mode)
        text = PageText(page.size, tuple(lines), language)
        texts.append(text.transform_boxes(preprocessed.map_box_to_image, page.size))
    text = max(texts, key=lambda text: sum(len(w.text) * w.confidence**2 for w in text.words))
    if (quality := compute_mean_confidence(*text.lines)) < _MIN_PAGE_CONFIDENCE:
        reason = ILLEGIBLE_MESSAGE if text.lines else None
        return OcrResult(PageText(page.size, (), language), label, unread=reason)
    return OcrResult(text, label, quality)


def _discard_noise(lines: tuple[Line, ...], plan: OcrPlan) -> tuple[Line, ...]:
    is_sparse = sum(len(line.words) for line in lines) < _SPARSE_PAGE_WORD_COUNT
    min_confidence = _MIN_SPARSE_PAGE_CONFIDENCE if is_sparse else _MIN_PAGE_CONFIDENCE
    if compute_mean_confidence(*lines) < min_confidence:
        # Keep confident lines, such as the printed heading of a handwritten letter.
        lines = tuple(
            line
            for line in lines
            if len(line.words) > 1 and compute_mean_confidence(line) > _MIN_LINE_CONFIDENCE
        )
    if _count_confident_letters(lines) < _MIN_CONFIDENT_LETTERS or is_wrong_script(lines, plan):
        return ()
    return lines


def _count_confident_letters(lines: Sequence[Line]) -> int:
    """Ignore short words: a flourish or a stain is often recognized as one or two letters."""
    words = (word for line in lines for word in line.words)
    text = " ".join(word.text for word in words if word.confidence >= _CONFIDENT_WORD_PERCENT)
    return len("".join(re.findall(r"\w{3,}|\d\d", text)))
