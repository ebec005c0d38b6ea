"""Locate a compiled query's matches on a page."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from models.text.approximate_match import ApproximatePattern
from models.text.search_key import build_search_key
from store.search.highlighting import MatchedPage, MatchSpan
from store.search.query_compiler import CompiledQuery
from store.search.query_nodes import (
    CATALOG_FIELDS,
    CLASS,
    KEYWORDS,
    NOTE,
    TEXT,
    Fuzzy,
    Phrase,
    iter_positive_patterns,
)
from store.search.term_encoding import ITEM_END
from store.search.term_finders import CharacterRange, compile_finder

_FIELDS_WITHOUT_SPANS = {*CATALOG_FIELDS, *KEYWORDS} - {CLASS}


class _FieldFinder(NamedTuple):
    field: str
    pattern_index: int
    find_ranges: Callable[[str], list[CharacterRange]]
    is_approximate: bool = False
    needs_manuscript: bool = False


class SpanFinder:
    def __init__(self, query: CompiledQuery) -> None:
        self._motivations = query.motivations
        self._finders: list[_FieldFinder] = []
        self._approximate_patterns: list[tuple[int, ApproximatePattern]] = []
        for index, pattern in enumerate(dict.fromkeys(iter_positive_patterns(query.query))):
            compiled, field = query.patterns[pattern], pattern.field
            if isinstance(pattern, Phrase) and field == TEXT:
                self._finders += [
                    _FieldFinder(TEXT, index, compile_finder(Phrase(TEXT, terms)), loose, loose)
                    for loose, variants in (
                        (False, compiled.exact_variants),
                        (True, compiled.manuscript_variants),
                    )
                    for terms in variants
                ]
                if compiled.approximate_pattern:
                    self._approximate_patterns.append((index, compiled.approximate_pattern))
            elif field not in _FIELDS_WITHOUT_SPANS and (
                compiled.exact_query or compiled.approximate_query
            ):
                finder = compile_finder(pattern)
                self._finders.append(_FieldFinder(field, index, finder, isinstance(pattern, Fuzzy)))

    def find_spans(self, page: MatchedPage) -> list[MatchSpan]:
        """Return the page's hits in order, with at most one per mention or annotation."""
        term_texts = page.text.term_texts
        spans = [
            MatchSpan(field, start, end, pattern_index, is_approximate)
            for field, pattern_index, find_ranges, is_approximate, needs_manuscript in self._finders
            if field in term_texts and (page.entry.is_handwritten or not needs_manuscript)
            for start, end in find_ranges(term_texts[field])
        ]
        if self._approximate_patterns:
            spans += self._iter_approximate_spans(page)
        elif len(self._finders) == 1 and self._finders[0].field == TEXT:
            return spans
        hits: list[MatchSpan] = []
        for span in sorted(_drop_redundant_spans(spans), key=lambda s: (s.field != TEXT, s)):
            if span.field == NOTE and self._motivations:
                motivations = page.text.notes[page.get_item_index(span)].motivations
                if set(motivations).isdisjoint(self._motivations):
                    continue
            previous = hits[-1] if hits and hits[-1].field == span.field else None
            if previous and span.start < previous.end:
                hits[-1] = previous._replace(end=max(previous.end, span.end))
            elif (
                not previous
                or span.field == TEXT
                or ITEM_END in term_texts[span.field][previous.end : span.start]
            ):
                hits.append(span)
        return hits

    def _iter_approximate_spans(self, page: MatchedPage) -> Iterator[MatchSpan]:
        key = page.load_marked_key()
        matches = [
            (index, match)
            for index, pattern in self._approximate_patterns
            for match in (pattern.iter_matches(key) if key else ())
        ]
        if not matches:
            return
        search_key = build_search_key(page.words, page.entry.expands_abbreviations)
        encoded_words = page.text.term_texts[TEXT].split(" ")
        offsets = list(accumulate((len(word) + 1 for word in encoded_words), initial=0))
        for index, match in matches:
            first, end = search_key.get_word_range(
                match.start, min(match.end, len(search_key.text))
            )
            yield MatchSpan(TEXT, offsets[first], offsets[end] - 1, index, is_approximate=True)


def _drop_redundant_spans(spans: list[MatchSpan]) -> list[MatchSpan]:
    """Drop approximate spans that overlap an exact span of the same pattern or last word."""
    exact = sorted((span.field, span.end, span) for span in spans if not span.is_approximate)

    def is_redundant(span: MatchSpan) -> bool:
        index = bisect_left(exact, (span.field, span.start + 1), key=lambda item: item[:2])
        while index < len(exact) and (other := exact[index][2]).field == span.field:
            if other.start >= span.end:
                break
            if other.pattern_index == span.pattern_index or other.end == span.end:
                return True
            index += 1
        return False

    return [span for span in spans if not (span.is_approximate and is_redundant(span))]
