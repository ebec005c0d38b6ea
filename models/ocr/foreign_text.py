"""Recognize the lines and words of a clean page that are in another script or language."""

import re
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from models.ocr.decoding.hypothesis_merging import align_words, compute_weighted_confidence
from models.ocr.decoding.language_model import load_language_model
from models.ocr.layout.baselines import TracedLine
from models.ocr.layout.preprocessing import PreprocessedPage
from models.ocr.tesseract import adapter
from models.ocr.tesseract.language_packs import get_script, list_installed_languages
from models.ocr.tesseract.lstm_inference import can_load_network
from models.page import Box, Word
from models.text.normalization import normalize_text

_ALPHABET_PACKS = ("eng", "rus", "ell")
_ACCENT_PACKS = ("deu", "fra", "spa")
_OTHER_SCRIPT_PACKS = ("heb", "ara", "hin", "chi_tra", "jpn", "kor", "tha")
_CLEAN_LINE_CONFIDENCE = 90
_CERTAIN_CONFIDENCE, _MIN_CONFIDENCE, _LOOK_ALIKE_CONFIDENCE = 85, 70, 50
_IRREGULAR_WORD = re.compile(r"[a-z]\d[A-Za-z]|[a-z][A-Z].*[a-z][A-Z]")
_MIN_GAIN = 10
_MAX_FAILED_LINES = 2
"""A pack of `_OTHER_SCRIPT_PACKS` is slow, so it is abandoned after this many failures."""

type SpanRecognizer = Callable[[Sequence[TracedLine], str], list[list[Word]]]
type RecognizedLine = tuple[TracedLine, list[Word]]


def recognize_foreign_text(
    page: PreprocessedPage,
    lines: Sequence[RecognizedLine],
    languages: tuple[str, ...],
    recognize: SpanRecognizer,
) -> int:
    """Update the words of `lines` in place. Empty the lines that no pack reads, and count them."""
    confidences = [compute_weighted_confidence(words) for _, words in lines]
    if not lines or np.quantile(confidences, 0.75) < _CLEAN_LINE_CONFIDENCE:
        return 0  # On a degraded page, low confidence is no evidence of another script.
    installed, scripts = list_installed_languages(), set(map(get_script, languages))
    if "Fraktur" in scripts:
        return 0
    is_known_word = load_language_model(languages).is_known_word

    def is_suspect(word: Word) -> bool:
        runs = re.findall(r"[^\W\d_]{3,}", word.text)
        return word.confidence < _CERTAIN_CONFIDENCE and not all(map(is_known_word, runs))

    for pack in _ALPHABET_PACKS:
        if pack in installed and get_script(pack) not in scripts and can_load_network(pack):
            _replace_look_alikes(lines, pack, is_suspect, recognize)
    if scripts == {"Latin"}:
        packs = [pack for pack in _ACCENT_PACKS if pack in installed and pack not in languages]
        _restore_accents(page, lines, packs, is_suspect, recognize)
    unread_lines = [
        words
        for traced_line, words in lines
        if _is_unread(words, is_known_word) and not traced_line.is_unconfirmed
    ]
    for pack in filter(installed.__contains__, _OTHER_SCRIPT_PACKS):
        unread_lines = _recognize_other_script(page, unread_lines, pack)
    for words in unread_lines:
        words.clear()
    return len(unread_lines)


def _replace_look_alikes(
    lines: Sequence[RecognizedLine],
    pack: str,
    is_suspect: Callable[[Word], bool],
    recognize: SpanRecognizer,
) -> None:
    suspects = [line for line in lines if any(map(is_suspect, line[1]))]
    spans = []
    for traced_line, words in suspects:
        is_uncertain = [word.confidence < _CERTAIN_CONFIDENCE for word in words]
        start, end = is_uncertain.index(True), len(words) - is_uncertain[::-1].index(True)
        span = slice(0, len(words)) if 2 * sum(is_uncertain) >= len(words) else slice(start, end)
        spans.append((traced_line.crop_to_words(words[span]), words, span))
    for (_, words, span), others in zip(
        spans, recognize([span[0] for span in spans], pack), strict=True
    ):
        has_certain_word = any(own.confidence > 95 and len(own.text) > 4 for own in words[span])
        if len(others) > 1 and _is_better(others, words[span]) and not has_certain_word:
            words[span] = others
            continue
        words[span] = [
            word
            for own, other in align_words(words[span], others)
            for word in (other if _is_better(other, own) and any(map(is_suspect, own)) else own)
        ]


def _is_better(other: Sequence[Word], own: Sequence[Word]) -> bool:
    return bool(other and own) and compute_weighted_confidence(other) >= max(
        _MIN_CONFIDENCE, compute_weighted_confidence(own) + _MIN_GAIN
    )


def _restore_accents(
    page: PreprocessedPage,
    lines: Sequence[RecognizedLine],
    packs: Sequence[str],
    is_suspect: Callable[[Word], bool],
    recognize: SpanRecognizer,
) -> None:
    """Recognize again the words whose marks above the letters their text does not explain."""
    components = page.connected_components
    pending = []
    for traced_line, words in lines:
        for index, word in enumerate(words):
            mark_count = _count_marks(components, traced_line, word.box)
            expected_count = sum(
                2 if letter in 'äëïöüÄÖÜ"“”' else letter in "ij'’‘" or not letter.isascii()
                for letter in word.text
            )
            if mark_count > expected_count or (mark_count and is_suspect(word)):
                pending.append((traced_line.crop_to_words([word]), words, index))
    for pack in packs:
        if not pending or not can_load_network(pack):
            continue
        results, unresolved = recognize([entry[0] for entry in pending], pack), []
        for entry, others in zip(pending, results, strict=True):
            _, words, index = entry
            if len(others) != 1 or others[0].confidence < _MIN_CONFIDENCE:
                unresolved += [entry] if others else []
            elif _count_accents(others[0].text) > _count_accents(words[index].text):
                if others[0].confidence > words[index].confidence - _MIN_GAIN:
                    words[index] = others[0]
            elif _count_accents(others[0].text) and _is_better(others, words[index : index + 1]):
                words[index] = others[0]
            elif others[0].text != words[index].text:
                unresolved.append(entry)
        pending = unresolved


def _count_accents(text: str) -> int:
    return sum(
        letter.isalpha()
        and not letter.isascii()
        and normalize_text(letter).isascii()
        and letter != "ſ"
        for letter in text
    )


def _count_marks(components: np.ndarray, traced_line: TracedLine, box: Box) -> int:
    left, top, width, height, area = components[
        (components[:, 1] > box.y - 3) & (components[:, 1] < box.bottom)
    ].T
    baseline = np.interp(box.x, traced_line.columns, traced_line.baseline)
    is_above = (top + height < baseline - traced_line.x_height) & (area >= 4)
    return int((is_above & (left >= box.x) & (left + width <= box.right)).sum())


def _is_unread(words: Sequence[Word], is_known_word: Callable[[str], bool]) -> bool:
    runs = re.findall(r"\b[^\W\d_]{3,}\b", " ".join(word.text for word in words))
    known_length = sum(len(run) for run in runs if is_known_word(run) and len(run) > 3)
    digit_count = sum(letter.isdigit() for word in words for letter in word.text)
    length = sum(len(word.text) for word in words)
    is_irregular = any(_IRREGULAR_WORD.search(word.text) for word in words)
    max_confidence = _CERTAIN_CONFIDENCE if is_irregular else _LOOK_ALIKE_CONFIDENCE
    return (
        length >= 8
        and known_length < length / 5
        and digit_count < length / 2
        and compute_weighted_confidence(words) < max_confidence
    )


def _recognize_other_script(
    page: PreprocessedPage, lines: Sequence[list[Word]], pack: str
) -> list[list[Word]]:
    """Update the lines that `pack` reads in place, and return the others."""
    unread_lines: list[list[Word]] = []
    for index, words in enumerate(lines):
        if index == len(unread_lines) == _MAX_FAILED_LINES:
            return list(lines)
        box = Box.from_boxes(word.box for word in words)
        left, top = max(0, box.x - box.height), max(0, box.y - box.height // 4)
        crop = page.grey[top : box.bottom + box.height // 4, left : box.right + box.height]
        others = [
            Word(
                word.text,
                Box(word.box.x + left, word.box.y + top, word.box.width, word.box.height),
                word.confidence,
            )
            for line in adapter.recognize_lines(crop, (pack,), adapter.SINGLE_LINE)
            for word in line.words
        ]
        is_in_script = others and fmean(not word.text.isascii() for word in others) > 0.5
        if is_in_script and compute_weighted_confidence(others) >= _CERTAIN_CONFIDENCE:
            words[:] = others
        else:
            unread_lines.append(words)
    return unread_lines
