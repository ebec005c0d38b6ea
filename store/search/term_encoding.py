"""Term text: a page's search terms in one string that a regular expression scans in microseconds.

Tantivy reports matching pages but not match offsets, so this string is stored for each page:

    l'homme ꝑ -- con-        |l|,|homme| |ꝑ|per|par|por| . |continue|con-tinue| ⏎
    tinue                    ~ ⏎

A token's alternative terms are delimited by bars, and the tokens of one word by commas. Every word
ends with a space and every line with a newline, so counting them gives a match's word and line
index. Separate items, such as mentions, end with #.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from models.page import LINE_END_HYPHENS
from models.text.abbreviations import expand_abbreviation, get_likeliest_expansion
from models.text.normalization import (
    expand_umlauts,
    join_digit_groups,
    normalize_term,
    tokenize_text,
)

CONTINUATION_MARKER = "~"
ITEM_END = "#"
SPELLING_SEPARATOR = "="

_TOKEN_OR_ITEM_END = re.compile(rf"\|([^ ,]+)\||{ITEM_END}")
_DASHES = "=\u2011\u2012\u2013\u2014\u2212\u2e40"
"""At a line end these are hyphens or punctuation, so both readings are indexed."""
LINE_END_MARKS = LINE_END_HYPHENS + _DASHES


class PageTerms(NamedTuple):
    term_text: str
    spellings: Iterable[str]
    """One `term=Spelling` value for each distinct term."""
    hyphenated_indices: list[int]
    """The words whose last character is a hyphen that the running text omits."""


def encode_page_terms(
    words: Sequence[str], line_ends: Sequence[int], expand: bool, continuation: str = ""
) -> PageTerms:
    """Encode a page's `words`. `continuation` is the word that follows on the next page."""
    encodings = [_encode_word(word, expand) for word in words]
    encoded = [encoding[0] for encoding in encodings]
    spellings = [encoding[1] for encoding in encodings]
    hyphenated_indices: list[int] = []
    first, head, previous_end = 0, "", -1
    for line_start, end in pairwise([0, *line_ends]):
        if end == line_start or words[end - 1][-1:] not in LINE_END_MARKS:
            continue
        is_detached = len(words[end - 1]) <= 1
        last = end - 1 - is_detached
        stem = words[last] if is_detached else words[last][:-1]
        tail = words[end] if end < len(words) else continuation
        is_certain = not is_detached and words[last][-1] in LINE_END_HYPHENS
        if last < line_start or not (
            tail[:1].isalpha() and (is_certain or (stem[-1:].isalpha() and not tail[0].isupper()))
        ):
            continue
        # A word can be broken again on its second line.
        first, head = (first, head + stem) if last == previous_end else (last, stem)
        joined, spellings[first] = _encode_word(head + tail, expand)
        encoded[first] = _add_hyphenated_terms(joined, head, tail, is_certain)
        for index in range(last + 1, min(end + 1, len(words))):
            encoded[index], spellings[index] = f"{CONTINUATION_MARKER} ", ()
        if is_certain and end < len(words):
            hyphenated_indices.append(last)
        previous_end = end
    lines = ["".join(encoded[start:end]) for start, end in pairwise([0, *line_ends])]
    return PageTerms(
        "\n".join([*lines, ""]), dict(chain.from_iterable(spellings)).values(), hyphenated_indices
    )


def encode_item_terms(items: Iterable[str]) -> str:
    return "".join(
        "".join(_encode_word(word, True)[0] for word in item.split()) + ITEM_END for item in items
    )


def iter_term_positions(term_text: str) -> Iterator[tuple[str, int]]:
    """Yield each term with its token position. `ITEM_END` takes one, which breaks phrases."""
    for position, token in enumerate(_TOKEN_OR_ITEM_END.findall(term_text)):
        if "|" in token:
            for alternative in token.split("|"):
                yield alternative, position
        elif token:
            yield token, position


@lru_cache(maxsize=100_000)
def _encode_word(word: str, expand: bool) -> tuple[str, tuple[tuple[str, str], ...]]:
    encoded_tokens, spellings = [], {}
    for token in tokenize_text(join_digit_groups(word)):
        normalized = normalize_term(token)
        expansions = expand_abbreviation(token, word) if expand else []
        if expansions and (likeliest := get_likeliest_expansion(token, word)) in expansions:
            spellings[likeliest] = f"{likeliest}{SPELLING_SEPARATOR}"
        if (
            not token.isascii()
            and (two_letters := normalize_term(expand_umlauts(token))) != normalized
        ):
            expansions = [*expansions, two_letters]
        encoded_tokens.append("|".join(["", normalized, *expansions, ""]))
        spellings[normalized] = (
            f"{normalized}{SPELLING_SEPARATOR}{'' if token == normalized else token[:100]}"
        )
    return f"{','.join(encoded_tokens) or '.'} ", tuple(spellings.items())


def _add_hyphenated_terms(encoded_word: str, head: str, tail: str, is_certain: bool) -> str:
    """Add terms that keep a line-end hyphen, which may be part of the word: well-known."""
    head_tokens, tail_tokens = tokenize_text(head), tokenize_text(tail)
    encoded_tokens = encoded_word[:-1].split(",")
    if (
        not (head_tokens and tail_tokens)
        or len(encoded_tokens) != len(head_tokens) + len(tail_tokens) - 1
    ):
        return encoded_word
    left, right = normalize_term(head_tokens[-1]), normalize_term(tail_tokens[0])
    is_name = tail_tokens[0][0].isupper() and not head_tokens[-1].isupper()
    encoded_tokens[len(head_tokens) - 1] += f"{left}-{right}|" + (
        f"{left}|{right}|" if is_name or not is_certain else ""
    )
    return ",".join(encoded_tokens) + " "
