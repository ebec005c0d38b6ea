"""A word-level language model for OCR decoding. A cost is a negative log probability."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import wordfreq

from models.ocr.tesseract.dawg import Dawg
from models.ocr.tesseract.language_packs import LANGUAGES, get_pack_path
from models.ocr.tesseract.traineddata import TrainedData
from models.startup_cache import load_or_compute
from models.text.normalization import normalize_text
from models.text.stop_words import get_stop_words

_RUNS = re.compile(r"[^\W\d_]+|\d+|.")
_WELL_FORMED = re.compile(
    r"""[(\["'“‘„«»*$£§]*
    (?: (?: [^\W\d_]+ | \d+(?:[.,:/]\d+)*(?:st|nd|rd|th|d|s|e|er|me|ten?|[a-c])? )
        (?: (?:[-'’—,;.]|--|;—|,—) (?=\w) | (?!\w) ) )*
    [-.,;:!?)\]"'”’“»«—*%]* | & | /""",
    re.VERBOSE,
)
_LISTED_COST = 15.0
_LISTED_WITHOUT_FREQUENCIES_COST = 13.0
_STOP_WORD_COST = 6.5
_RESPELLED_STOP_WORD_COST = 11.0
_UNLISTED_COST = 7.0
_UNLISTED_TRIGRAM_WEIGHT = 0.85
_MALFORMED_COST = 6.0
_PUNCTUATION_COST = 3.0
_NUMBER_COST = 5.0
_ABBREVIATION_COST = 2.0
_LISTED_TRIGRAM_WEIGHT = 0.2
_RARE_FREQUENCY_BINS = slice(600, 740)
"""wordfreq bins frequencies in centibels. Beyond these bins, misprints outnumber words."""
_RARE_WORD_COST = 16.0
_HISTORICAL_SPELLING_COST = 2.5
_MODERNIZATION_RULES = {
    "fr": {"oi(?=(s|t|ent)$)": "ai", "(?<=[ae]n)s$": "ts", "y": "i", "ez$": "és"},
    "de": {"th": "t", "ey": "ei", "ir(?=t|en|ung)": "ier", "c(?=[aoult])": "k", "niss$": "nis"},
}


class _PackVocabulary:
    def __init__(self, language: str) -> None:
        self.dawg = Dawg(TrainedData(get_pack_path(language)))
        tag = LANGUAGES[language].wordfreq_code if language in LANGUAGES else None
        self.frequencies: dict[str, float] = (
            wordfreq.get_frequency_dict(tag, "small") if tag else {}
        )
        self.rare_words = _load_rare_words(tag) if tag else frozenset()
        self.respellings = [
            (re.compile(pattern), replacement)
            for pattern, replacement in _MODERNIZATION_RULES.get(tag or "", {}).items()
        ]
        self.stop_words = get_stop_words(language, ())

    def score_word(self, word: str, normalized: str) -> tuple[float, bool]:
        """Return the cost of `word` and whether it is known.

        The packs' word lists include OCR errors ("tbe", "eft"), so wordfreq takes precedence.
        """
        if frequency := self.frequencies.get(lower := word.casefold()):
            is_short = len(word) < 3 and normalized not in self.stop_words
            return is_short * _ABBREVIATION_COST - math.log(frequency), True
        if normalized in self.stop_words:
            return _RESPELLED_STOP_WORD_COST if self.frequencies else _STOP_WORD_COST, True
        trigram_cost = self.dawg.compute_trigram_cost(normalized, is_complete=True)
        if self.dawg.has_word(normalized):
            base_cost = _LISTED_COST if self.frequencies else _LISTED_WITHOUT_FREQUENCIES_COST
            return base_cost + _LISTED_TRIGRAM_WEIGHT * (trigram_cost - 2.2 * len(word)), True
        modern = lower
        for pattern, replacement in self.respellings:
            modern = pattern.sub(replacement, modern)
        if len(word) > 4 and (frequency := self.frequencies.get(modern)):
            return _HISTORICAL_SPELLING_COST - math.log(frequency), True
        if len(word) > 4 and not self.rare_words.isdisjoint((lower, modern)):
            return _RARE_WORD_COST + _LISTED_TRIGRAM_WEIGHT * (trigram_cost - 2.2 * len(word)), True
        return _UNLISTED_COST + _UNLISTED_TRIGRAM_WEIGHT * max(trigram_cost, 10), False

    def compute_prefix_cost(self, normalized: str) -> float:
        if self.dawg.has_prefix(normalized):
            return min(2 + 2 * len(normalized), 12)
        trigram_cost = self.dawg.compute_trigram_cost(normalized, is_complete=False)
        return _UNLISTED_COST + _UNLISTED_TRIGRAM_WEIGHT * trigram_cost


class WordLanguageModel:
    """Scores tokens against the vocabularies of one or more languages."""

    def __init__(self, languages: Sequence[str]) -> None:
        self._vocabularies = [_load_vocabulary(language) for language in languages]
        self._get_word_score = lru_cache(maxsize=30_000)(self._score_word)

    def is_known_word(self, word: str) -> bool:
        return self._get_word_score(word)[1]

    def compute_cost(self, token: str, is_prefix: bool = False) -> float:
        """Return the cost of a space-delimited token or, with `is_prefix`, of the start of one."""
        if token.isalpha():
            return self._compute_prefix_cost(token) if is_prefix else self._get_word_score(token)[0]
        runs = _RUNS.findall(token)
        total = 0.0 if _WELL_FORMED.fullmatch(token) else _MALFORMED_COST
        for index, run in enumerate(runs, 1):
            if run.isalpha():
                total += self.compute_cost(run, is_prefix and index == len(runs))
            elif run.isdigit():
                total += (
                    _NUMBER_COST
                    + len(run) / 2
                    + _ABBREVIATION_COST * "".join(runs[index:])[:1].isalpha()
                )
            elif run not in "'’":
                total += _PUNCTUATION_COST
        return total

    def _score_word(self, word: str) -> tuple[float, bool]:
        normalized = normalize_text(word)
        cost, is_known = min(
            vocabulary.score_word(word, normalized) for vocabulary in self._vocabularies
        )
        return cost + _compute_case_cost(word) + word.endswith("ſ") * _MALFORMED_COST, is_known

    def _compute_prefix_cost(self, prefix: str) -> float:
        normalized = normalize_text(prefix)
        return _compute_case_cost(prefix) + min(
            vocabulary.compute_prefix_cost(normalized) for vocabulary in self._vocabularies
        )


def _load_rare_words(tag: str) -> frozenset[str]:
    """Supplement the small French and German word lists: the French pack lacks "effusion"."""
    if tag not in ("fr", "de"):
        return frozenset()
    file = wordfreq.available_languages("large")[tag]

    def read_words() -> frozenset[str]:
        return frozenset(chain(*wordfreq.read_cBpack(file)[_RARE_FREQUENCY_BINS]))

    return load_or_compute(f"rare-{tag}", (file, __file__), frozenset[str], read_words)


def _compute_case_cost(word: str) -> float:
    return 0.0 if word.islower() or word.isupper() or word.istitle() else _MALFORMED_COST


_load_vocabulary = lru_cache(maxsize=6)(_PackVocabulary)
load_language_model = lru_cache(maxsize=4)(WordLanguageModel)
