"""Optional general spelling correction. It runs after entity tagging."""

import re
from functools import lru_cache

import wordfreq
from msgspec.structs import replace
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from models.ocr.decoding.language_model import load_language_model
from models.ocr.tesseract.language_packs import LANGUAGES, list_installed_languages
from models.page import CanvasText, PageContent, Word

_LOWER_CASE_WORD = re.compile(r"(\W*)([^\W\d_]{4,})(\W*)")
_MIN_FREQUENCY_RATIO = 10
"""A correction must be this many times more frequent than the next candidate."""
_MAX_WORD_LENGTH = 30


def correct_spelling(content: PageContent) -> PageContent:
    """Replace unknown words at edit distance 1 from one common word, keeping `Word.original`.

    Mentions, capitalized words, words hyphenated across lines and user-corrected lines are skipped.
    """
    text, language = content.text, content.text.language or ""
    if language not in LANGUAGES or language not in list_installed_languages():
        return content
    protected_indices = {
        index for mention in content.mentions for index in range(mention.start, mention.end)
    }
    for running in text.get_running_words():
        if running.end - running.start > 1:
            protected_indices.update(range(running.start, running.end))
    lines, first_index = [], 0
    for line in text.lines:
        words = (
            word if line.creator or index in protected_indices else _correct_word(word, language)
            for index, word in enumerate(line.words, first_index)
        )
        lines.append(replace(line, words=tuple(words)))
        first_index += len(line.words)
    return replace(content, text=CanvasText(replace(text, lines=tuple(lines))))


def _correct_word(word: Word, language: str) -> Word:
    match = _LOWER_CASE_WORD.fullmatch(word.text)
    if (
        not match
        or not match[2].islower()
        or not (correction := _find_correction(match[2], language))
    ):
        return word
    return replace(word, text=f"{match[1]}{correction}{match[3]}", original=word.text)


@lru_cache(maxsize=10_000)
def _find_correction(word: str, language: str) -> str | None:
    tag = LANGUAGES[language].wordfreq_code
    if (
        not tag
        or len(word) > _MAX_WORD_LENGTH
        or load_language_model((language,)).is_known_word(word)
    ):
        return None
    frequencies = wordfreq.get_frequency_dict(tag, "small")
    candidates = process.extract(
        word.casefold(),
        _list_common_words(tag),
        scorer=Levenshtein.distance,
        score_cutoff=1,
        limit=2,
    )
    if not candidates or (
        candidates[1:]
        and frequencies[candidates[0][0]] < _MIN_FREQUENCY_RATIO * frequencies[candidates[1][0]]
    ):
        return None
    return str(candidates[0][0])


@lru_cache(maxsize=4)
def _list_common_words(tag: str) -> list[str]:
    """List words by descending frequency. wordfreq writes ß as ss, so German ss is excluded."""
    words = filter(str.isalpha, wordfreq.iter_wordlist(tag, "small"))
    return [word for word in words if tag != "de" or "ss" not in word]
