"""Select the pages of patterns that Tantivy cannot decide: filter candidates, then verify each."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tantivy import DocAddress, Occur, Query

from models.errors import LimitError
from models.text.approximate_match import ApproximatePattern
from store.search.documents import GRAMS, PAGE, SCHEMA, load_marked_key, load_stored_entry
from store.search.index import SearchView
from store.search.query_nodes import TEXT, Proximity
from store.search.tantivy_queries import (
    build_disjunction,
    build_phrase_query,
    build_term_query,
    restrict_query,
    search_all,
)
from store.search.term_finders import compile_finder

MAX_CANDIDATE_PAGES = 100_000

_MAX_RANKED_COST = 3


class CandidateVerifier:
    """Verifies the candidates of one query, among visible pages that match `conditions`."""

    def __init__(self, view: SearchView, conditions: Sequence[Query]) -> None:
        self._view = view
        self._conditions = conditions
        self._candidate_count = 0

    def select_approximate_pages(
        self, pattern: ApproximatePattern, exact_query: Query | None
    ) -> Query | None:
        """Match the pages that have `pattern` but not `exact_query`. Fewer edits score higher."""
        clauses = [(Occur.Should, build_term_query(GRAMS, gram)) for gram in pattern.grams]
        candidate_query = Query.boolean_query(clauses, pattern.required_gram_count)
        if exact_query:
            candidate_query = candidate_query.and_must_not_match(exact_query)
        searcher = self._view.searcher
        addresses_by_cost: dict[int, list[DocAddress]] = defaultdict(list)
        for address in self._list_candidates(candidate_query):
            key = load_marked_key(searcher, address)
            if key and (match := next(pattern.iter_matches(key), None)):
                addresses_by_cost[min(_MAX_RANKED_COST, round(match.cost))].append(address)
        return build_disjunction(
            self._build_pages_query(addresses, 1 + _MAX_RANKED_COST - cost)
            for cost, addresses in addresses_by_cost.items()
        )

    def select_proximity_pages(self, pattern: Proximity) -> Query | None:
        """Tantivy's slop is exact only for two distinct terms in a field of one item."""
        pairs = [
            build_phrase_query(pattern.field, pair, pattern.slop)
            for pair in dict.fromkeys(pairwise(pattern.terms))
        ]
        if pattern.field == TEXT and len(pattern.terms) == len(set(pattern.terms)) == 2:
            return pairs[0]
        find_ranges, searcher = compile_finder(pattern), self._view.searcher
        addresses = [
            address
            for address in self._list_candidates(
                Query.boolean_query([(Occur.Must, pair) for pair in pairs])
            )
            if find_ranges(
                load_stored_entry(searcher, address).decompress_text().term_texts[pattern.field]
            )
        ]
        return self._build_pages_query(addresses, 1) if addresses else None

    def _list_candidates(self, query: Query) -> list[DocAddress]:
        """List matches in storage order, in which the documents load fastest."""
        restricted = restrict_query(self._view, query, *self._conditions)
        addresses = search_all(self._view.searcher, Query.const_score_query(restricted, 1))
        self._candidate_count += len(addresses)
        if self._candidate_count > MAX_CANDIDATE_PAGES:
            raise LimitError(
                f"The query has more than {MAX_CANDIDATE_PAGES:,} candidate pages to compare. "
                'Use a longer phrase, a filter, or an exact phrase such as ="in principio".'
            )
        return addresses

    def _build_pages_query(self, addresses: list[DocAddress], score: float) -> Query:
        page_ids = self._view.searcher.fast_field_values(PAGE, addresses)
        return Query.const_score_query(Query.term_set_query(SCHEMA, PAGE, page_ids), score)
