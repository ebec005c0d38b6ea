"""A volume's pages, sources and names for its manifest. Only changed pages are loaded again."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import batched

from cachetools import LRUCache
from msgspec import Struct
from sqlalchemy import Connection, select

from manifests.iiif.published import IndexedName
from manifests.iiif.source import SourcePage
from models.entities.resolution import NameVariant, select_preferred_name
from models.page import EntityType
from store.db.rows import build_struct
from store.entities.aggregates import SQL_BATCH_SIZE
from store.pages import SELECT_PAGES, Page
from store.schema.core_tables import clock, page_sources, pages
from store.schema.entity_tables import entities, mentions, variants

_MAX_CACHED_PAGES = 50_000
_MIN_CACHED_VOLUME_PAGES = 200


class PageSnapshot(Struct, frozen=True, gc=False):
    page: Page
    source: SourcePage
    spellings: tuple[NameVariant, ...]


_snapshots_by_volume: LRUCache[tuple[str, str], dict[int, PageSnapshot]] = LRUCache(
    _MAX_CACHED_PAGES, getsizeof=len
)
_cache_lock = threading.Lock()


def list_page_snapshots(connection: Connection, volume_id: str) -> list[PageSnapshot]:
    """Return the volume's pages in order."""
    cache_key = connection.execute(select(clock.c.installation)).scalar_one(), volume_id
    with _cache_lock:
        cached = _snapshots_by_volume.get(cache_key, {})
    query = select(pages.c.id, pages.c.revision).order_by(pages.c.position)
    query = query.where(pages.c.volume_id == volume_id, pages.c.position.is_not(None))
    revisions = connection.execute(query).all()
    changed_ids = [
        page_id
        for page_id, revision in revisions
        if page_id not in cached or cached[page_id].page.revision != revision
    ]
    for batch in batched(changed_ids, SQL_BATCH_SIZE, strict=False):
        cached = cached | _load_snapshots(connection, batch)
    snapshots = {page_id: cached[page_id] for page_id, _ in revisions if page_id in cached}
    if _MIN_CACHED_VOLUME_PAGES <= len(snapshots) <= _MAX_CACHED_PAGES:
        with _cache_lock:
            _snapshots_by_volume[cache_key] = snapshots
    return list(snapshots.values())


def list_frequent_names(
    connection: Connection,
    volume_id: str,
    snapshots: Sequence[PageSnapshot],
    types: Collection[EntityType],
    limit: int,
) -> list[IndexedName]:
    """Return the `limit` entities of `types` that are on the most pages."""
    query = select(*variants.c["type", "text", "entity_id"]).join(entities)
    query = query.where(variants.c.volume_id == volume_id, entities.c.type.in_(types))
    entity_ids = {(type, text): entity_id for type, text, entity_id in connection.execute(query)}
    page_numbers: dict[int, list[int]] = defaultdict(list)
    for snapshot in snapshots:
        for entity_id in set(map(entity_ids.get, snapshot.spellings)):
            if entity_id:
                page_numbers[entity_id].append(snapshot.page.number)
    # The sort is stable, so ties go to the entity with the lower id.
    frequent_ids = sorted(sorted(page_numbers), key=lambda key: -len(page_numbers[key]))[:limit]
    spelling_query = select(*variants.c["entity_id", "text", "mentions"]).where(
        variants.c.entity_id.in_(frequent_ids), variants.c.volume_id == volume_id
    )
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for entity_id, text, mention_count in connection.execute(spelling_query):
        if mention_count:
            counts[entity_id][text] += mention_count
    entity_query = select(entities).where(entities.c.id.in_(counts)).order_by(entities.c.id)
    return [
        IndexedName(
            row.type,
            row.name or select_preferred_name(row.type, counts[row.id]),
            page_numbers[row.id],
        )
        for row in connection.execute(entity_query)
    ]


def _load_snapshots(connection: Connection, page_ids: Sequence[int]) -> dict[int, PageSnapshot]:
    # Pages are read first: if one changes before its mentions are, its revision is already stale.
    page_query = SELECT_PAGES.add_columns(page_sources.c.source).join(page_sources)
    rows = connection.execute(page_query.where(pages.c.id.in_(page_ids))).all()
    mention_query = select(*mentions.c["page_id", "type", "text"])
    spellings: dict[int, set[NameVariant]] = defaultdict(set)
    for page_id, type, text in connection.execute(
        mention_query.where(mentions.c.page_id.in_(page_ids))
    ):
        spellings[page_id].add((type, text))
    return {
        row.id: PageSnapshot(build_struct(Page, row), row.source, tuple(spellings[row.id]))
        for row in rows
    }
