"""Ranked search across all volumes visible to the caller."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from tantivy import DocAddress, Occur, Order, Query

from manifests.iiif.source import SourcePage
from manifests.search_hits import HitPage, Quote
from models.page import Box
from models.text.normalization import tokenize_text
from store.search.catalog_facets import CATALOG_FACETS, count_catalog_values, sort_volumes_by_date
from store.search.documents import FACETS, ORDER, VOLUME
from store.search.facets import FacetCounts, build_facet_filter, count_facet_values
from store.search.highlighting import FIELDS_WITHOUT_WORDS, MatchedPage, MatchSpan
from store.search.index import SearchView
from store.search.match_spans import SpanFinder
from store.search.query_compiler import CompiledQuery
from store.search.query_nodes import CLASS, NOTE, QueryNode
from store.search.tantivy_queries import build_volumes_query, count_matches, filter_query

SortOrder = Literal["relevance", "date", "-date"]

ALL_FACETS = (*FACETS, VOLUME, *CATALOG_FACETS)
FACET_SIZE = 10

_WORDS_BEFORE = 10
_WORDS_AFTER = 20
_MAX_SNIPPET_SPANS = 40
_EXACT_MATCH_SCORE = 10_000
"""Added to the score of exact matches. No BM25 score reaches it."""
_MIN_PAGES_FOR_FACET_THREAD = 500

_facet_executor = ThreadPoolExecutor(thread_name_prefix="facets")

type Snippet = list[tuple[str, bool]]
"""Text segments, each with a flag that is true for a match."""


@dataclass(frozen=True, slots=True)
class CorpusSearchResult:
    page: HitPage
    source: SourcePage
    hit_count: int
    snippet: Snippet
    boxes: list[Box]
    """One box per line of the snippet's main hit. Empty if the match is the whole page."""
    matched: str | None
    """The words of the main hit, usable as a Content Search query in a viewer."""
    is_approximate: bool


class CorpusSearch:
    def __init__(
        self, view: SearchView, query: QueryNode, facet_filters: Mapping[str, Sequence[str]]
    ) -> None:
        """Compile `query`. A page must also have every value in `facet_filters`."""
        self._view = view
        conditions = [
            build_facet_filter(view, facet, value)
            for facet, values in facet_filters.items()
            for value in values
        ]
        self.query = CompiledQuery(view, query, conditions)
        self._span_finder = SpanFinder(self.query)
        self._page_query = self.query.page_query
        self.total = count_matches(view.searcher, self._page_query)
        self._facet_future: Future[dict[str, FacetCounts]] | None = None
        self._facet_counts: dict[str, FacetCounts] | None = None

    def start_facet_counts(self) -> None:
        """Start a large aggregation in a thread, where it runs while results are built."""
        if self.total >= _MIN_PAGES_FOR_FACET_THREAD:
            self._facet_future = _facet_executor.submit(self._count_facets)

    def get_facet_counts(self) -> dict[str, FacetCounts]:
        """Return the top values of each facet, and all volumes."""
        if self._facet_counts is None:
            future = self._facet_future
            self._facet_counts = future.result() if future else self._count_facets()
        return self._facet_counts

    def count_approximate_pages(self) -> int:
        if not (exact_query := self.query.exact_query):
            return 0
        return count_matches(self._view.searcher, self._page_query.and_must_not_match(exact_query))

    def rank_documents(
        self, offset: int, limit: int, sort: SortOrder = "relevance"
    ) -> list[tuple[DocAddress, bool]]:
        """Return the pages in order, each with a flag that is true if its match is approximate."""
        if min(limit, self.total - offset) < 1:
            return []
        if sort != "relevance":
            return self._sort_documents_by_date(offset, limit, descending=sort == "-date")
        query, exact_query = self._page_query, self.query.exact_query
        if exact_query:
            bonus = Query.const_score_query(exact_query, _EXACT_MATCH_SCORE)
            query = Query.boolean_query([(Occur.Must, query), (Occur.Should, bonus)])
        hits = self._view.searcher.search(query, limit, count=False, offset=offset).hits
        min_score = _EXACT_MATCH_SCORE if exact_query else 0
        return [(address, score < min_score) for score, address in hits]

    def load_result(self, address: DocAddress, is_approximate: bool) -> CorpusSearchResult:
        page = MatchedPage(self._view, address)
        return _build_result(page, self._span_finder.find_spans(page), is_approximate)

    def _count_facets(self) -> dict[str, FacetCounts]:
        if not self.total:
            return {facet: [] for facet in ALL_FACETS}
        counts = count_facet_values(self._view, self._page_query, (*FACETS, VOLUME), FACET_SIZE)
        return counts | count_catalog_values(self._view.catalog, counts[VOLUME], FACET_SIZE)

    def _sort_documents_by_date(
        self, offset: int, limit: int, descending: bool
    ) -> list[tuple[DocAddress, bool]]:
        """Search only the volumes that hold the requested results, each in page order."""
        searcher, exact_query = self._view.searcher, self.query.exact_query
        counts = sort_volumes_by_date(
            self._view.catalog, self.get_facet_counts()[VOLUME], descending
        )
        ranked: list[tuple[DocAddress, bool]] = []
        for (volume_id, count), end in zip(counts, accumulate(c for _, c in counts), strict=True):
            if end > offset and len(ranked) < limit:
                query = filter_query(self._page_query, build_volumes_query([volume_id]))
                skipped, size = max(0, offset - end + count), min(count, limit - len(ranked))
                hits = searcher.search(query, size, False, ORDER, skipped, Order.Asc).hits
                approximate_orders = set()
                if exact_query:
                    query = query.and_must_not_match(exact_query)
                    approximate_hits = searcher.search(query, count, False, ORDER).hits
                    approximate_orders = {order for order, _ in approximate_hits}
                ranked += [(address, order in approximate_orders) for order, address in hits]
        return ranked


def _build_result(
    matched_page: MatchedPage, spans: list[MatchSpan], is_approximate: bool
) -> CorpusSearchResult:
    word_spans = [span for span in spans if span.field not in FIELDS_WITHOUT_WORDS]
    if not is_approximate:
        # Show an exact result's exact hit, not an earlier approximate one.
        word_spans = [span for span in word_spans if not span.is_approximate] or word_spans
    del word_spans[_MAX_SNIPPET_SPANS:]
    item_span = None if word_spans else next((s for s in spans if s.field != CLASS), None)
    boxes: list[Box] = []
    matched = None
    if word_spans:
        ranges = sorted(
            (*matched_page.get_word_range(span), span.pattern_index) for span in word_spans
        )
        start, end = _select_best_range(ranges)
        end = min(end, start + _WORDS_AFTER)
        snippet = _build_snippet(
            matched_page, ranges, max(0, start - _WORDS_BEFORE), end + _WORDS_AFTER
        )
        boxes = [box for _, box in matched_page.iter_line_parts(start, end)]
        matched = " ".join(tokenize_text(matched_page.get_running_text(start, end))) or None
    elif item_span:
        hit = matched_page.build_hit(item_span)
        snippet = [(hit.quote.before, False), (hit.quote.match, True), (hit.quote.after, False)]
        if item_span.field == NOTE:
            boxes = [box for _, box in hit.parts]
            matched = " ".join(tokenize_text(hit.quote.match))
    else:
        snippet = _build_snippet(matched_page, [], 0, _WORDS_BEFORE + _WORDS_AFTER)
    return CorpusSearchResult(
        matched_page.page,
        matched_page.entry.source,
        len(spans),
        snippet,
        boxes,
        matched,
        is_approximate,
    )


def _select_best_range(ranges: list[tuple[int, int, int]]) -> tuple[int, int]:
    """Return the first hit whose next `_WORDS_AFTER` words match the most query patterns."""
    if len({pattern for _, _, pattern in ranges}) == 1:
        return ranges[0][:2]

    def count_nearby_patterns(hit: tuple[int, int, int]) -> int:
        return len(
            {
                pattern_index
                for start, _, pattern_index in ranges
                if 0 <= start - hit[0] < _WORDS_AFTER
            }
        )

    return max(ranges, key=count_nearby_patterns)[:2]


def _build_snippet(
    matched_page: MatchedPage, ranges: list[tuple[int, int, int]], position: int, stop: int
) -> Snippet:
    snippet: Snippet = []
    pending_text = ""
    for start, end, _ in ranges:
        if position <= start < stop:
            end = min(end, stop)
            quote = Quote.from_words(
                pending_text + matched_page.get_running_text(position, start),
                matched_page.get_running_text(start, end),
                "",
            )
            snippet += [(quote.before, False), (quote.match, True)]
            pending_text, position = quote.after, end
    return [
        *snippet,
        ((pending_text + matched_page.get_running_text(position, stop)).rstrip(), False),
    ]
