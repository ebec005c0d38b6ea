"""Autocomplete and spelling suggestions, in the spellings that occur in the pages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import tantivy
from rapidfuzz.distance import OSA

from manifests.search_hits import Completion
from models.errors import BadInputError
from models.text.normalization import extract_terms, normalize_term, tokenize_text
from store.search.documents import FACETS, SPELLINGS, load_stored_entry
from store.search.facets import count_facet_values
from store.search.index import SearchView
from store.search.query_compiler import CompiledQuery
from store.search.query_nodes import (
    CLASS,
    KEYWORDS,
    TEXT,
    And,
    Fuzzy,
    Or,
    Phrase,
    Prefix,
    QueryNode,
    Wildcard,
    iter_positive_patterns,
)
from store.search.query_parser import check_query_size, get_default_edit_distance, parse_query
from store.search.tantivy_queries import ALL_PAGES, restrict_query
from store.search.term_encoding import ITEM_END, SPELLING_SEPARATOR
from store.search.term_finders import compile_prefix_pattern, find_similar_terms

MAX_COMPLETIONS = 10
MAX_SUGGESTIONS = 5

_SAMPLE_PAGE_COUNT = 100
_MAX_CHECKED_WORDS = 8


def complete_query(
    view: SearchView, input_text: str, fields: Sequence[str], *conditions: tantivy.Query
) -> list[Completion]:
    """Return the most frequent completions of the last word of `input_text`."""
    check_query_size(input_text)
    words = tuple(extract_terms(input_text))
    if not words:
        return []
    facets = [field for field in fields if field in FACETS]
    completions = list(_complete_facet_values(view, words, facets, conditions))
    if TEXT in fields:
        completions += _complete_words(view, input_text, words, conditions)
    completions.sort(
        key=lambda completion: (
            not _starts_with_input(completion.text, input_text),
            -(completion.page_count or 0),
        )
    )
    return completions[:MAX_COMPLETIONS]


def suggest_queries(view: SearchView, text: str, query: QueryNode) -> list[str]:
    """Return variants of `text` in which unindexed words are replaced by similar ones."""
    query_terms = {
        word
        for pattern in iter_positive_patterns(query)
        if isinstance(pattern, Phrase) and pattern.field not in KEYWORDS
        for word in pattern.terms
    }
    words = [
        token
        for token in dict.fromkeys(tokenize_text(text))
        if normalize_term(token) in query_terms
    ]
    replacements = {
        token: similar_words
        for token in words[:_MAX_CHECKED_WORDS]
        if not _has_matches(view, Phrase(TEXT, (normalize_term(token),)))
        and (similar_words := _find_similar_words(view, normalize_term(token)))
    }
    if not replacements:
        return []
    misspelled = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, replacements))})(?![\w:])")

    def apply_replacements(rank: int) -> str:
        return misspelled.sub(lambda word: replacements[word[0]][: rank + 1][-1], text)

    candidates = [
        candidate
        for candidate in dict.fromkeys(map(apply_replacements, range(MAX_SUGGESTIONS)))
        if candidate != text
    ]
    return [
        candidate for candidate in candidates if _query_text_has_matches(view, candidate)
    ] or candidates[:1]


def _query_text_has_matches(view: SearchView, text: str) -> bool:
    try:
        return _has_matches(view, parse_query(text))
    except BadInputError:  # The replacement was an operator: AND, OR or NOT.
        return False


def _has_matches(view: SearchView, query: QueryNode) -> bool:
    return bool(view.searcher.search(_build_page_query(view, query), 1, count=False).hits)


def _find_similar_words(view: SearchView, word: str) -> list[str]:
    """Extract similar words from sampled pages: Tantivy does not report fuzzy-matched terms."""
    max_edits = get_default_edit_distance(word)
    page_query = _build_page_query(view, Fuzzy(TEXT, word, max_edits))
    counts = Counter(
        candidate
        for text in _sample_term_texts(view, page_query)
        for candidate in find_similar_terms(text, word, max_edits)
    )
    ranked = sorted(
        counts, key=lambda candidate: (OSA.distance(word, candidate), -counts[candidate], candidate)
    )
    return [
        completion.text
        for candidate in ranked[:MAX_SUGGESTIONS]
        for completion in _get_spellings(
            view, candidate + SPELLING_SEPARATOR, restrict_query(view, ALL_PAGES)
        ).values()
    ]


def _complete_words(
    view: SearchView, input_text: str, words: tuple[str, ...], conditions: Sequence[tantivy.Query]
) -> list[Completion]:
    *leading_terms, prefix = words
    page_query = restrict_query(view, ALL_PAGES, *conditions)
    last_token = tokenize_text(input_text)[-1]
    # A one-letter prefix covers about 5% of the index, too much to scan on each keystroke.
    is_selective = len(prefix) > 1 or not prefix.isascii()
    if is_selective and not leading_terms:
        return list(
            _get_spellings(view, prefix, page_query, last_token, 20 * MAX_COMPLETIONS).values()
        )
    leading_query: QueryNode = (
        Phrase(TEXT, tuple(leading_terms)) if leading_terms else Wildcard(TEXT)
    )
    candidate_query = And((leading_query, Prefix(TEXT, prefix))) if is_selective else leading_query
    sample = ITEM_END.join(
        _sample_term_texts(view, _build_page_query(view, candidate_query, *conditions))
    )
    next_terms = Counter(compile_prefix_pattern(leading_terms, prefix).findall(sample)).most_common(
        2 * MAX_COMPLETIONS
    )
    leading_text = unicodedata.normalize("NFC", input_text).rpartition(last_token)[0]
    return [
        Completion(leading_text + completion.text, None) if leading_terms else completion
        for word, _ in next_terms
        for completion in _get_spellings(
            view, word + SPELLING_SEPARATOR, page_query, last_token
        ).values()
    ]


def _starts_with_input(completion: str, input_text: str) -> bool:
    """Return whether Mirador would display `completion`. It hides `iudex` for `ju`."""
    return completion.lower().startswith(input_text.lower())


def _complete_facet_values(
    view: SearchView, words: tuple[str, ...], fields: list[str], conditions: Sequence[tantivy.Query]
) -> Iterator[Completion]:
    """Yield the entity names and classes that contain `words`, the last as a prefix."""
    if not fields:
        return
    candidate_query = Or(
        tuple(Wildcard(field) if field == CLASS else Prefix(field, words[-1]) for field in fields)
    )
    counts = count_facet_values(
        view, _build_page_query(view, candidate_query, *conditions), fields, 500
    )
    for values in counts.values():
        for value, page_count in values:
            if f" {' '.join(words)}" in f" {' '.join(extract_terms(value))}":
                yield Completion(value, page_count)


def _get_spellings(
    view: SearchView,
    prefix: str,
    page_query: tantivy.Query,
    input_text: str = "",
    limit: int | None = None,
) -> dict[str, Completion]:
    """Map each term that starts with `prefix` to its most frequent spelling.

    Spellings that start with `input_text` are preferred.
    """
    completions: dict[str, Completion] = {}
    for value, count in view.searcher.terms_with_prefix(SPELLINGS, prefix, page_query, limit):
        word, _, spelling = value.partition(SPELLING_SEPARATOR)
        spelling = spelling.replace("ſ", "s") or word
        if existing := completions.get(word):
            is_preferred = _starts_with_input(spelling, input_text) and not _starts_with_input(
                existing.text, input_text
            )
            completions[word] = Completion(
                spelling if is_preferred else existing.text, count + (existing.page_count or 0)
            )
        else:
            completions[word] = Completion(spelling, count)
    return completions


def _build_page_query(
    view: SearchView, query: QueryNode, *conditions: tantivy.Query
) -> tantivy.Query:
    return CompiledQuery(view, query, conditions).page_query


def _sample_term_texts(view: SearchView, page_query: tantivy.Query) -> Iterator[str]:
    for _, address in view.searcher.search(page_query, _SAMPLE_PAGE_COUNT, count=False).hits:
        yield load_stored_entry(view.searcher, address).decompress_text().term_texts[TEXT]
