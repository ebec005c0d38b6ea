"""Find the matches of query patterns in term text (see `term_encoding`)."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from store.search.query_nodes import Fuzzy, Glob, Phrase, Prefix, Proximity, TermPattern, Wildcard
from store.search.term_encoding import CONTINUATION_MARKER, ITEM_END

_SEPARATORS = f" ,\n.{CONTINUATION_MARKER}{ITEM_END}"
_WHOLE_ITEM = re.compile(rf"\|[^{ITEM_END}]*\|")
_REST_OF_TOKEN = "[^ ,]*"
_TO_NEXT_TOKEN = rf"[ ,\n.{CONTINUATION_MARKER}]+(?:\|[^ ,|]+)*?"
_match_next_token = re.compile(rf"[ ,\n.{CONTINUATION_MARKER}]+(\|[^ ,]+)").match
_find_tokens = re.compile(r"\|[^ ,]+").finditer

type CharacterRange = tuple[int, int]


def compile_finder(pattern: TermPattern) -> Callable[[str], list[CharacterRange]]:
    """Return a function that lists the character ranges of `pattern` in a term text."""
    match pattern:
        case Phrase(_, (single_term,)):
            return lambda text: _find_occurrences(text, single_term)
        case Fuzzy(_, word, max_edits):
            return lambda text: _find_fuzzy_occurrences(text, word, max_edits)
        case Phrase(_, terms):
            return lambda text: _find_phrase_occurrences(text, terms)
        case Proximity(_, terms, slop):
            return lambda text: _find_proximity_occurrences(text, terms, slop)
        case Glob(_, parts):
            term_pattern = "[^ ,|]*".join(map(re.escape, parts))
            expression = re.compile(rf"\|{term_pattern}\|{_REST_OF_TOKEN}")
        case Prefix(_, prefix):
            expression = compile_prefix_pattern((), prefix)
        case Wildcard():
            expression = _WHOLE_ITEM
    return lambda text: [occurrence.span() for occurrence in expression.finditer(text)]


def compile_prefix_pattern(leading_terms: Iterable[str], prefix: str) -> re.Pattern[str]:
    """Match the phrase `leading_terms`, then a term (group 1) that starts with `prefix`."""
    prefix_pattern = rf"\|({re.escape(prefix)}[^ ,|]*)\|{_REST_OF_TOKEN}"
    return re.compile(
        _TO_NEXT_TOKEN.join([*map(_build_token_pattern, leading_terms), prefix_pattern])
    )


def find_similar_terms(term_text: str, term: str, max_edits: int) -> set[str]:
    """Return the terms within `max_edits` of `term`. As in Tantivy, a swap is one edit."""
    candidates = extract(
        term, term_text.split("|"), scorer=OSA.distance, score_cutoff=max_edits, limit=None
    )
    return {
        candidate for candidate, _, _ in candidates if candidate and candidate[0] not in _SEPARATORS
    }


def _build_token_pattern(search_term: str) -> str:
    return rf"\|{re.escape(search_term)}\|{_REST_OF_TOKEN}"


def _find_occurrences(term_text: str, term: str) -> list[CharacterRange]:
    """Return the matches of `_build_token_pattern(term)` without compiling the pattern."""
    delimited, end, ranges = f"|{term}|", 0, []
    while (start := term_text.find(delimited, end)) >= 0:
        end = start + len(delimited)
        while term_text[end] not in " ,":
            end += 1
        ranges.append((start, end))
    return ranges


def _find_phrase_occurrences(term_text: str, terms: Sequence[str]) -> list[CharacterRange]:
    ranges: list[CharacterRange] = []
    for start, end in _find_occurrences(term_text, terms[0]):
        for term in terms[1:]:
            token = _match_next_token(term_text, end)
            if not (token and f"|{term}|" in token[1]):
                break
            end = token.end()
        else:
            if not ranges or start >= ranges[-1][1]:
                ranges.append((start, end))
    return ranges


def _find_proximity_occurrences(
    term_text: str, terms: Sequence[str], slop: int
) -> list[CharacterRange]:
    """Find `terms` at positions whose distances from their phrase positions differ by `slop`."""
    ranges: list[CharacterRange] = []
    item_start = 0
    for item in term_text.split(ITEM_END):
        tokens = list(_find_tokens(item))
        positions = {
            term: [index for index, token in enumerate(tokens) if delimited in token[0]]
            for term, delimited in {term: f"|{term}|" for term in terms}.items()
        }
        bases = {index - offset for offset, term in enumerate(terms) for index in positions[term]}
        for base in sorted(bases):
            chosen: list[int] = []
            next_free: dict[str, int] = {}
            for offset, term in enumerate(terms):
                index = bisect_left(positions[term], max(base + offset, next_free.get(term, 0)))
                if index == len(positions[term]) or positions[term][index] > base + offset + slop:
                    break
                chosen.append(positions[term][index])
                next_free[term] = chosen[-1] + 1
            else:
                start = item_start + tokens[min(chosen)].start()
                if not ranges or start >= ranges[-1][1]:
                    ranges.append((start, item_start + tokens[max(chosen)].end()))
        item_start += len(item) + len(ITEM_END)
    return ranges


def _find_fuzzy_occurrences(term_text: str, term: str, max_edits: int) -> list[CharacterRange]:
    similar_terms = find_similar_terms(term_text, term, max_edits)
    # Several alternative terms of one token can match. Deduplicate by the token's end offset.
    starts = {
        end: start
        for similar in similar_terms
        for start, end in _find_occurrences(term_text, similar)
    }
    return sorted((start, end) for end, start in starts.items())
