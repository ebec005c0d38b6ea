"""Exact counts of matching pages by entity name, class and volume."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tantivy import FieldType, Query

from store.search.catalog_facets import CATALOG_FACETS
from store.search.documents import (
    LABELS,
    ORDER,
    SCHEMA,
    VOLUME,
    VOLUME_HASH,
    get_facet_field,
    hash_value,
)
from store.search.index import SearchView
from store.search.query_nodes import ScopeFilter
from store.search.tantivy_queries import build_term_query, build_volumes_query
from store.search.volume_filters import resolve_scope

type FacetCounts = list[tuple[str, int]]

# By default Tantivy truncates each segment's buckets before merging, which makes counts inexact.
_UNLIMITED_BUCKETS = 100_000_000
# Tantivy rejects aggregations with more than 65,000 buckets.
_MAX_VOLUMES_PER_PARTITION = 50_000
_MAX_CACHED_LABELS = 50_000

# Keyed by the label's hash, so entries never become stale.
_label_cache: dict[int, str] = {}


def build_facet_filter(view: SearchView, facet: str, value: str) -> Query:
    if facet in CATALOG_FACETS:
        return build_volumes_query(resolve_scope(view, ScopeFilter(facet, value)))
    if facet == VOLUME:
        return build_term_query(VOLUME, value)
    return Query.term_query(SCHEMA, get_facet_field(facet), hash_value(value), "basic")


def count_facet_values(
    view: SearchView, page_query: Query, facets: Sequence[str], size: int
) -> dict[str, FacetCounts]:
    """Return the `size` most frequent values of each facet, and all values of `VOLUME`."""
    request = {
        facet: _build_terms_aggregation(get_facet_field(facet), size)
        for facet in facets
        if facet != VOLUME
    }
    partition_count = len(view.volumes.by_id) // _MAX_VOLUMES_PER_PARTITION + 1
    if VOLUME in facets and partition_count == 1:
        request[VOLUME] = _build_terms_aggregation(VOLUME_HASH, _UNLIMITED_BUCKETS)
    counts = _run_aggregations(view, page_query, request)
    if VOLUME in facets and partition_count > 1:
        counts[VOLUME] = _count_volumes_by_partition(view, page_query, partition_count)
    ids_by_hash = view.volumes.ids_by_hash
    return {
        facet: [(ids_by_hash[key], count) for key, count in buckets]
        if facet == VOLUME
        else [(_get_facet_label(view, key), count) for key, count in buckets]
        for facet, buckets in counts.items()
    }


def _count_volumes_by_partition(
    view: SearchView, page_query: Query, partition_count: int
) -> list[tuple[int, int]]:
    counts: list[tuple[int, int]] = []
    for low, high in pairwise(
        (2**40 * partition // partition_count) << 24 for partition in range(partition_count + 1)
    ):
        partition = Query.range_query(SCHEMA, ORDER, FieldType.Unsigned, low, high - 1)
        request = {VOLUME: _build_terms_aggregation(VOLUME_HASH, _UNLIMITED_BUCKETS)}
        counts += _run_aggregations(view, page_query.and_must_match(partition), request)[VOLUME]
    return sorted(counts, key=lambda count: -count[1])


def _build_terms_aggregation(field: str, size: int) -> dict[str, Any]:
    return {"terms": {"field": field, "size": size, "segment_size": _UNLIMITED_BUCKETS}}


def _run_aggregations(
    view: SearchView, page_query: Query, request: dict[str, Any]
) -> dict[str, list[Any]]:
    return {
        facet: [(bucket["key"], bucket["doc_count"]) for bucket in aggregation["buckets"]]
        for facet, aggregation in view.searcher.aggregate(page_query, request).items()
    }


def _get_facet_label(view: SearchView, value_hash: int) -> str:
    if (label := _label_cache.get(value_hash)) is None:
        if len(_label_cache) > _MAX_CACHED_LABELS:
            _label_cache.clear()
        term, _ = view.searcher.terms_with_prefix(LABELS, f"{value_hash:x}=")[0]
        label = _label_cache[value_hash] = term.partition("=")[2]
    return label
