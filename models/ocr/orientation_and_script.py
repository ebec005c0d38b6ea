"""Detect a page's orientation, script and language packs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from models.ocr.layout.preprocessing import PreprocessedPage
from models.ocr.line_sampling import MIN_PRINT_CONFIDENCE, LineSample
from models.ocr.tesseract.language_packs import (
    FRAKTUR,
    LANGUAGES,
    get_script,
    list_installed_languages,
)
from models.ocr.tesseract.lstm_inference import can_load_network, load_network
from models.text.languages import identify_languages

_CERTAIN_ROMAN_CONFIDENCE, _LOW_CONFIDENCE = 0.97, 0.93
_FRAKTUR_MARGIN = 0.015
_ROTATION_MARGIN = 0.08


@dataclass(frozen=True)
class LanguageDetection:
    languages: tuple[str, ...]
    missing_pack: str | None = None
    """The code of a pack that the text needs but that is not installed."""


def uses_line_networks(languages: Sequence[str]) -> bool:
    """Return whether our line extraction and decoder suit `languages`: alphabets with ascenders."""
    return all(
        get_script(code) in ("Latin", "Fraktur", "Cyrillic", "Greek", None)
        and can_load_network(code)
        and (code in LANGUAGES or _has_latin_alphabet(code))
        for code in languages
    )


def _has_latin_alphabet(code: str) -> bool:
    letters = [letter for letter in load_network(code).alphabet if letter.isalpha()]
    return sum(
        letter < "\u0250" or "\u1e00" <= letter < "\u1f00" for letter in letters
    ) > 0.9 * len(letters)


def select_probe_language(requested_languages: Sequence[str] = ()) -> str | None:
    """Return the pack to run on a line sample, or `None` if none can be loaded.

    Requested packs come first. The default is English, which covers the most typefaces.
    """
    installed = list_installed_languages()
    roman = [code for code in _list_script_languages("Latin") if code in installed]
    return next(filter(can_load_network, requested_languages or roman), None)


def select_orientation(
    orientations: Iterable[PreprocessedPage], language: str
) -> tuple[PreprocessedPage, LineSample]:
    """Return the best of `orientations` and its line sample.

    A rotation must improve confidence, so pages in other scripts keep their orientation.
    """
    candidates = []
    for page in orientations:
        sample = LineSample([page])
        candidates.append((sample.recognize_lines(language).smoothed_confidence, page, sample))
        if sample.recognize_lines(language).is_print and candidates[-1][0] > MIN_PRINT_CONFIDENCE:
            return page, sample
    best = max(candidates, key=lambda candidate: candidate[0])
    unrotated = next(candidate for candidate in candidates if not candidate[1].is_rotated)
    is_significant = best[0] > max(MIN_PRINT_CONFIDENCE, unrotated[0] + _ROTATION_MARGIN)
    return (best if is_significant else unrotated)[1:]


def detect_languages(sample: LineSample, probe_language: str) -> LanguageDetection | None:
    """Return `None` if the sample is too short or not print in the script of `probe_language`."""
    installed, result = list_installed_languages(), sample.recognize_lines(probe_language)
    is_blackletter = _is_blackletter(sample, probe_language)
    if is_blackletter:
        result = sample.recognize_lines(FRAKTUR)
    if not (languages := identify_languages(result.text)) or not result.is_print:
        return None
    usable = tuple(code for code in languages if code in installed)
    missing = None if languages[0] in installed else languages[0]
    if is_blackletter:
        return (
            LanguageDetection((FRAKTUR,))
            if "deu" in languages
            else LanguageDetection((*usable, FRAKTUR), missing)
        )
    if (
        languages == ["deu"]
        and FRAKTUR not in installed
        and result.mean_confidence < _LOW_CONFIDENCE
    ):
        missing = FRAKTUR
    return LanguageDetection(usable or (probe_language,), missing)


def select_typeface_pack(languages: tuple[str, ...], sample: LineSample) -> tuple[str, ...]:
    """Replace a request for German with the Fraktur pack if `sample` is blackletter."""
    if languages == ("deu",) and can_load_network("deu") and _is_blackletter(sample, "deu"):
        return (FRAKTUR,)
    return languages


def _is_blackletter(sample: LineSample, roman_language: str) -> bool:
    confidence = sample.recognize_lines(roman_language).mean_confidence
    if (
        confidence >= _CERTAIN_ROMAN_CONFIDENCE
        or FRAKTUR not in list_installed_languages()
        or not can_load_network(FRAKTUR)
    ):
        return False
    fraktur_result = sample.recognize_lines(FRAKTUR)
    return fraktur_result.is_print and fraktur_result.mean_confidence > confidence + _FRAKTUR_MARGIN


def _list_script_languages(script: str | None) -> list[str]:
    return [code for code, language in LANGUAGES.items() if language.script == script]
