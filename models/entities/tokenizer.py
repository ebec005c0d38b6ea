"""The tagger's tokenizer.

Corpora and OCR engines tokenize differently (`l'Europe`, `l' Europe`, `l ' Europe`), so all text is
retokenized, in training and inference, and spans are mapped back to the caller's tokens.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from models.entities.spans import EntitySpan

BREAK_TOKEN = "\n"
"""Separates sentences, headings and table rows that do not end with a full stop."""

_LETTERS = r"[^\W_][\w\u0300-\u036f]*"
_TOKEN = re.compile(rf"\d+(?:[-.,:/]\d+)+|{_LETTERS}(?: ?[¬\u00ad]\s?{_LETTERS})*|\n|\S")
_PUNCTUATION_MAP = str.maketrans("’‘`´‚“”„«»⸗‐‑–\u0364", "'''''\"\"\"\"\"----\u0308", "¬\u00ad \n")
_TRAILING_PUNCTUATION = set(",;:!?\"'()[]-—*")


def normalize_token(token: str) -> str:
    """Remove line-end hyphens, and replace long s, ligatures and typographic quotes."""
    return unicodedata.normalize("NFKC", token.translate(_PUNCTUATION_MAP)).strip() or token


def tokenize_text(text: str) -> list[str]:
    return [normalize_token(token) for token in _TOKEN.findall(text)]


def get_token_offsets(text: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each token of `tokenize_text(text)`."""
    return [match.span() for match in _TOKEN.finditer(text)]


def get_sentence_separator(last_token: str) -> str:
    """Return the separator to append to a sentence that ends with `last_token`."""
    return " " if last_token.endswith((".", "!", "?")) else BREAK_TOKEN


def trim_punctuation(tokens: Sequence[str], span: EntitySpan) -> EntitySpan | None:
    """Return `span` without leading and trailing punctuation, or `None` if nothing remains."""
    start, end = span.start, span.end
    while start < end and not tokens[start][0].isalnum():
        start += 1
    while start < end and (
        tokens[end - 1] in _TRAILING_PUNCTUATION or tokens[end - 1] == BREAK_TOKEN
    ):
        if tokens[end - 1] == ")" and "(" in tokens[start:end]:
            break
        end -= 1
    return span._replace(start=start, end=end) if start < end else None


def get_joined_offsets(units: Sequence[str]) -> list[tuple[int, int]]:
    """Return the start and end offsets of `units` when joined by one-character separators."""
    ends = accumulate(len(unit) + 1 for unit in units)
    return [(end - 1 - len(unit), end - 1) for unit, end in zip(units, ends, strict=True)]


def align_spans(
    offsets: Sequence[tuple[int, int]], spans: Iterable[EntitySpan]
) -> list[EntitySpan]:
    """Convert character `spans` to spans of the tokens at `offsets`."""
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]
    return [
        span._replace(start=bisect_right(ends, span.start), end=bisect_left(starts, span.end))
        for span in spans
    ]
