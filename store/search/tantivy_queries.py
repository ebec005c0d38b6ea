"""Small builders and runners of Tantivy queries."""

from collections.abc import Iterable, Sequence

from tantivy import DocAddress, Occur, Query, Searcher

from store.search.documents import NONEMPTY_FIELDS, PAGE, SCHEMA, VOLUME
from store.search.index import SearchView

_INITIAL_LIMIT = 4000


def build_term_query(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "basic")


ALL_PAGES = Query.const_score_query(build_term_query(NONEMPTY_FIELDS, PAGE), 1)


def build_phrase_query(field: str, terms: Sequence[str], slop: int = 0) -> Query:
    if len(terms) == 1:
        return Query.term_query(SCHEMA, field, terms[0], "freq")
    return Query.phrase_query(SCHEMA, field, list(terms), slop)


def build_volumes_query(volume_ids: list[str]) -> Query:
    if len(volume_ids) == 1:
        return build_term_query(VOLUME, volume_ids[0])
    return Query.term_set_query(SCHEMA, VOLUME, volume_ids)


def build_disjunction(queries: Iterable[Query | None]) -> Query | None:
    clauses = [query for query in queries if query]
    if len(clauses) > 1:
        return Query.boolean_query([(Occur.Should, query) for query in clauses])
    return next(iter(clauses), None)


def filter_query(query: Query, *conditions: Query) -> Query:
    """Require `conditions` without changing the score of `query`."""
    filters = [(Occur.Must, Query.const_score_query(condition, 0)) for condition in conditions]
    return Query.boolean_query([(Occur.Must, query), *filters]) if filters else query


def restrict_query(view: SearchView, query: Query, *conditions: Query) -> Query:
    """Restrict `query` to pages that are visible in `view` and match all `conditions`."""
    hidden_ids = view.volumes.deleted_ids if view.include_private else view.volumes.non_public_ids
    query = filter_query(query, *conditions)
    return query.and_must_not_match(build_volumes_query(hidden_ids)) if hidden_ids else query


def count_matches(searcher: Searcher, query: Query) -> int:
    return int(searcher.search(query, 1).count)  # type: ignore[attr-defined]  # Not in the stubs.


def search_all(searcher: Searcher, query: Query) -> list[DocAddress]:
    """Return every match, best first."""
    hits = searcher.search(query, _INITIAL_LIMIT, count=False).hits
    if len(hits) == _INITIAL_LIMIT:
        hits = searcher.search(query, count_matches(searcher, query), count=False).hits
    return [address for _, address in hits]
