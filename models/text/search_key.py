"""The search key: text with abbreviations expanded, spelling normalized, and spaces removed.

`Dñe labia mea aꝑies` and `Domine la- bia mea aperies` have the same key, so an edit distance
between keys counts only recognition errors. Keys change with these rules: compute them from text,
and store them only in caches.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from models.page import PageText
from models.text.abbreviations import LANGUAGES_WITH_TILDES, get_likeliest_expansion
from models.text.normalization import normalize_term, tokenize_text

_SPELLING_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("xpr?(?=ist)", "cr"),
        ("(?<=[mn]i)ch(?=i)", ""),
        ("ph", "f"),
        ("h", ""),
        ("y", "i"),
        ("k", "c"),
        ("w", "u"),
        ("[ao]e", "e"),
        ("t(?=i[aeiou])", "c"),
        ("[mn]p(?=[nt])", "n"),
        # A bar over a vowel stands for either nasal.
        ("m", "n"),
        (r"([a-z])\1+", r"\1"),
    )
]


@dataclass(frozen=True, slots=True)
class SearchKey:
    text: str
    word_ends: list[int]
    """For each word, the offset in `text` after its last character."""

    def get_word_range(self, start: int, end: int) -> tuple[int, int]:
        """Return the slice bounds of the words that `text[start:end]` overlaps."""
        return bisect_right(self.word_ends, start), bisect_left(self.word_ends, end) + 1


def normalize_spelling(term: str) -> str:
    """Map medieval and classical spellings of a normalized `term` to one form."""
    for pattern, replacement in _SPELLING_RULES:
        term = pattern.sub(replacement, term)
    return term


@lru_cache(maxsize=100_000)
def get_word_key(word: str, expand: bool = True) -> str:
    """Return the key of `word`, which is empty for punctuation. `expand` expands abbreviations."""
    return "".join(
        normalize_spelling(
            get_likeliest_expansion(token, word) if expand else normalize_term(token)
        )
        for token in tokenize_text(word)
    )


def get_text_key(text: str) -> str:
    return "".join(map(get_word_key, text.split()))


def build_search_key(words: Iterable[str], expand: bool = True) -> SearchKey:
    word_keys = [get_word_key(word, expand) for word in words]
    return SearchKey("".join(word_keys), list(accumulate(map(len, word_keys))))


def build_page_key(text: PageText) -> SearchKey:
    """Return the key of a page. Its word indices are those of `text.words`."""
    expand = text.language not in LANGUAGES_WITH_TILDES
    return build_search_key((word.text for word in text.words), expand)
