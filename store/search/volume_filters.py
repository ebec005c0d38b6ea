"""Select volumes by catalogue record or by collection membership."""

from collections.abc import Callable

from tantivy import Query

from manifests.catalog.languages import find_languages
from manifests.catalog.record import CatalogRecord
from models.text.normalization import extract_terms
from store.collections import list_collections, list_descendant_volume_ids
from store.search.documents import VOLUME_HASH
from store.search.index import SearchView
from store.search.query_nodes import DATE, LANGUAGE, ORIGIN, TITLE, ScopeFilter
from store.search.query_parser import parse_year_range
from store.search.tantivy_queries import build_phrase_query, search_all


def resolve_scope(view: SearchView, scope: ScopeFilter) -> list[str]:
    """Return the ids of the volumes in `scope`."""
    if scope.scope == DATE:
        first, last = parse_year_range(scope.name)
        return _filter_catalog(
            view, lambda r: r.years is not None and r.years[0] <= last and first <= r.years[1]
        )
    if scope.scope == LANGUAGE:
        names = set(find_languages(scope.name))
        return _filter_catalog(
            view, lambda r: bool(r.languages if scope.name == "*" else names & set(r.languages))
        )
    if scope.scope == ORIGIN:
        return _filter_catalog(view, lambda record: scope.name in record.origins)
    words = tuple(extract_terms(scope.name))
    if scope.scope == "volume":
        record = view.volumes.by_id.get(scope.name)
        if record and record.is_visible(view.include_private):
            return [record.id]
        return find_volume_ids(view, build_phrase_query(TITLE, words)) if words else []
    return [
        volume
        for collection in list_collections(view.connection, view.include_private)
        if collection.id == scope.name
        or (words and f" {' '.join(words)} " in f" {' '.join(extract_terms(collection.label))} ")
        for volume in list_descendant_volume_ids(
            view.connection, collection.id, view.include_private
        )
    ]


def find_volume_ids(view: SearchView, catalog_query: Query) -> list[str]:
    """Return the visible volumes whose catalogue documents match, best first."""
    if not (addresses := search_all(view.searcher, catalog_query)):
        return []
    ids_by_hash, records = view.volumes.ids_by_hash, view.volumes.by_id
    hashes = view.searcher.fast_field_values(VOLUME_HASH, addresses)
    volume_ids = (ids_by_hash[int(volume_hash or 0)] for volume_hash in hashes)
    return [key for key in volume_ids if records[key].is_visible(view.include_private)]


def _filter_catalog(view: SearchView, predicate: Callable[[CatalogRecord], bool]) -> list[str]:
    return [volume_id for volume_id, record in view.catalog.items() if predicate(record)]
