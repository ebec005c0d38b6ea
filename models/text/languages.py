"""Identify a text's language from its most frequent words."""

import math
import re
from collections import Counter, defaultdict
from functools import cache

import wordfreq

from models.ocr.tesseract import language_packs
from models.ocr.tesseract.language_packs import LANGUAGES
from models.startup_cache import load_or_compute
from models.text import normalization, stop_words
from models.text.normalization import normalize_text
from models.text.stop_words import get_stop_words

_FREQUENCY_BIN_COUNT = 400
"""wordfreq bins frequencies in centibels: bin 400 is a frequency of 1 in 10,000."""
_MIN_WORD_COUNT = 4
_MIN_LANGUAGE_SCORE = 0.4
_LATIN_STOP_WORD_WEIGHT = 3.5
_LATIN_ENDING_WEIGHT = 2.0
_MAX_ITALIAN_CONSONANT_ENDINGS = 0.15
_LATIN_ENDINGS = re.compile(r"\w{2,}(um|us|am|ae|[^s]is|tur|it|em|at|[aiomst]que|unt)")


def identify_languages(text: str) -> list[str]:
    """Return the Tesseract codes of the main language and of a close second; empty if unknown."""
    words = re.findall(r"[^\W\d_]{2,}", normalize_text(text))
    scores = defaultdict[str, float](float)
    word_weights = _load_word_weights()
    for word, count in Counter(words).items():
        weights = word_weights.get(word) or word_weights.get(word.replace("f", "s"), {})
        if not weights and _LATIN_ENDINGS.fullmatch(word):
            weights = {"lat": _LATIN_ENDING_WEIGHT}
        for language, weight in weights.items():
            scores[language] += weight * math.sqrt(count) / len(words)
    # Abbreviated Latin shares its short words with Italian, whose longer words end in vowels.
    long_words = [word for word in words if len(word) > 3]
    if sum(word[-1] in "mst" for word in long_words) > _MAX_ITALIAN_CONSONANT_ENDINGS * len(
        long_words
    ):
        scores.pop("ita", None)
    if not (ranked := Counter(scores).most_common(2)) or len(words) < _MIN_WORD_COUNT:
        return []
    (first, first_score), (second, second_score) = ranked[0], ranked[-1]
    if first_score < _MIN_LANGUAGE_SCORE:
        return []
    return (
        [first, second]
        if first != second and second_score > max(0.8 * first_score, 0.9)
        else [first]
    )


@cache
def _load_word_weights() -> dict[str, dict[str, float]]:
    modules = wordfreq, language_packs, normalization, stop_words
    inputs = [__file__, *(str(module.__file__) for module in modules)]
    return load_or_compute("languages", inputs, dict[str, dict[str, float]], _compute_word_weights)


def _compute_word_weights() -> dict[str, dict[str, float]]:
    word_weights: dict[str, dict[str, float]] = defaultdict(dict)
    files = wordfreq.available_languages("small")
    for code, language in LANGUAGES.items():
        if language.wordfreq_code and language.script != "Fraktur":
            bins = wordfreq.read_cBpack(files[language.wordfreq_code])[:_FREQUENCY_BIN_COUNT]
            for bin_index, words in enumerate(bins):
                weight = 0.5 + (_FREQUENCY_BIN_COUNT - bin_index) / 100 * math.log(10)
                for word in words:
                    word_weights[normalize_text(word)].setdefault(code, weight)
    for word in get_stop_words("lat", ()):
        word_weights[word]["lat"] = _LATIN_STOP_WORD_WEIGHT
    return dict(word_weights)
