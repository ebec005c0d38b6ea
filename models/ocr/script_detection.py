"""Choose the pack and orientation of a page that is not in the Latin script."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.arrays import Pixels
from models.ocr.layout.preprocessing import LETTER_HEIGHT, PreprocessedPage
from models.ocr.orientation_and_script import LanguageDetection
from models.ocr.tesseract import adapter
from models.ocr.tesseract.language_packs import (
    LANGUAGES,
    VERTICAL_SUFFIX,
    get_script,
    is_non_latin_script,
    list_installed_languages,
)
from models.text.languages import identify_languages

_PATCH_LENGTH, _PATCH_DEPTH = 30 * LETTER_HEIGHT, 11 * LETTER_HEIGHT
_MIN_SCORE, _CERTAIN_SCORE = 0.68, 0.8
_PRIOR_LETTERS = 4
"""Letters of zero confidence that are added to each score, to penalize short text."""


@dataclass(frozen=True)
class PatchResult:
    page: PreprocessedPage
    languages: tuple[str, ...]
    score: float
    text: str


def select_requested_packs(
    orientations: Iterable[PreprocessedPage], languages: tuple[str, ...]
) -> PatchResult:
    """Return the best orientation for `languages`, with a vertical pack if that reads better."""
    horizontal = (languages[0].removesuffix(VERTICAL_SUFFIX), *languages[1:])
    vertical = (horizontal[0] + VERTICAL_SUFFIX, *languages[1:])
    installed, results = list_installed_languages(), list[PatchResult]()
    for page in orientations:
        results += (
            _recognize_patch(page, packs)
            for packs in (horizontal, vertical)
            if packs[0] in installed
        )
        if max(result.score for result in results) >= _CERTAIN_SCORE:
            break
    best = max(results, key=lambda result: result.score)
    return best if best.score >= _MIN_SCORE else PatchResult(results[0].page, languages, 0, "")


def detect_script(page: PreprocessedPage) -> LanguageDetection | None:
    """Try each installed non-Latin pack on the unrotated `page`, then Tesseract's detector."""
    installed = list_installed_languages()
    codes = [
        pack
        for code in filter(is_non_latin_script, LANGUAGES)
        for pack in (code, code + VERTICAL_SUFFIX)
        if pack in installed
    ]
    results = [_recognize_patch(page, (code,)) for code in codes]
    best = max(results, key=lambda result: result.score, default=None)
    if best and get_script(best.languages[0]) == "Cyrillic":  # Start from the commonest alphabet.
        first = next(result for result in results if get_script(result.languages[0]) == "Cyrillic")
        best = first if first.score >= _MIN_SCORE else best
    if best and best.score >= _CERTAIN_SCORE:
        return _identify_language(best)
    script = adapter.identify_script(page.grey)
    candidates = [
        code for code in filter(is_non_latin_script, LANGUAGES) if LANGUAGES[code].script == script
    ]
    if candidates and set(candidates).isdisjoint(installed):
        return LanguageDetection((), candidates[0])
    if best and best.score >= _MIN_SCORE:
        return _identify_language(best)
    return next((LanguageDetection((code,)) for code in candidates if code in installed), None)


def _identify_language(result: PatchResult) -> LanguageDetection:
    """Distinguish the Cyrillic languages by their words: their packs are equally confident."""
    codes = [
        result.languages[0].removesuffix(VERTICAL_SUFFIX),
        *identify_languages(result.text)[:1],
    ]
    if not all(LANGUAGES[code].script == "Cyrillic" for code in codes):
        return LanguageDetection((codes[0],))
    is_installed = codes[-1] in list_installed_languages()
    return LanguageDetection((codes[-1],)) if is_installed else LanguageDetection((), codes[-1])


def _recognize_patch(page: PreprocessedPage, languages: tuple[str, ...]) -> PatchResult:
    is_vertical = languages[0].endswith(VERTICAL_SUFFIX)
    patch = _crop_densest_patch(page, (_PATCH_LENGTH, _PATCH_DEPTH)[:: -1 if is_vertical else 1])
    mode = adapter.VERTICAL_BLOCK if is_vertical else adapter.SINGLE_BLOCK
    lines = adapter.recognize_lines(patch, languages, mode)
    # The first and last line may be cut by the edge of the patch.
    words = [word for line in (lines[1:-1] if len(lines) > 3 else lines) for word in line.words]
    weights = [sum(map(str.isalpha, word.text)) for word in words]
    # Most packs also have Latin letters, which are no evidence of their script.
    total = sum(
        word.confidence * weight
        for word, weight in zip(words, weights, strict=True)
        if not word.text.isascii() or len(languages) > 1
    )
    score = total / 100 / (sum(weights) + _PRIOR_LETTERS)
    return PatchResult(page, languages, score, " ".join(line.text for line in lines))


def _crop_densest_patch(page: PreprocessedPage, size: Sequence[int]) -> Pixels:
    components = page.connected_components
    letters = components[np.abs(components[:, 3] - LETTER_HEIGHT) < LETTER_HEIGHT * 0.7]
    counts = np.zeros(np.array(page.grey.shape) // LETTER_HEIGHT + 1, np.float32)
    np.add.at(counts, (letters[:, 1] // LETTER_HEIGHT, letters[:, 0] // LETTER_HEIGHT), 1)
    window = size[0] // LETTER_HEIGHT, size[1] // LETTER_HEIGHT
    density = cv2.blur(counts, window, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    top, left = (
        LETTER_HEIGHT * int(index) for index in np.unravel_index(density.argmax(), density.shape)
    )
    return np.pad(page.grey[top : top + size[1], left : left + size[0]], 10, constant_values=255)
