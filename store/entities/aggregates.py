"""Maintain `entity_listings`: each entity's name and counts, with and without private volumes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, update

from models.entities.resolution import select_preferred_name
from models.entities.sort_names import build_sort_name
from models.text.normalization import extract_terms
from store.schema.core_tables import volumes
from store.schema.entity_tables import entities, entity_listings, variants

SQL_BATCH_SIZE = 2000
"""The maximum number of values in one SQL `IN` clause."""


@dataclass
class _Totals:
    spellings: Counter[str] = field(default_factory=Counter)
    """Mention counts by spelling."""
    volume_count: int = 0


type _TotalsByListing = defaultdict[tuple[int, bool], _Totals]
"""Keyed by `entity_id` and `with_private`."""


def refresh_aggregates(connection: Connection, entity_ids: Collection[int]) -> None:
    """Recompute the aggregates of `entity_ids`, and delete entities without variants."""
    for batch in batched(entity_ids, SQL_BATCH_SIZE, strict=False):
        _save_listings(connection, batch, _sum_variants(connection, batch))


@contextmanager
def track_volume_variants(
    connection: Connection, volume_id: str, entity_ids: Collection[int]
) -> Iterator[None]:
    """Update the aggregates of `entity_ids` by the block's changes to one volume's variants.

    Unlike `refresh_aggregates`, this does not read the variants of the entities' other volumes.
    """
    in_volume = variants.c.volume_id == volume_id
    batches = list(batched(entity_ids, SQL_BATCH_SIZE, strict=False))
    previous_totals = [_sum_variants(connection, batch, in_volume) for batch in batches]
    yield
    for batch, previous in zip(batches, previous_totals, strict=True):
        query = select(*entity_listings.c["entity_id", "with_private", "spellings", "volumes"])
        rows = connection.execute(query.where(entity_listings.c.entity_id.in_(batch))).all()
        totals: _TotalsByListing = defaultdict(_Totals)
        for entity_id, with_private, spellings, volume_count in rows:
            totals[entity_id, with_private] = _Totals(Counter(spellings), volume_count)
        for key, added in _sum_variants(connection, batch, in_volume).items():
            totals[key].spellings += added.spellings
            totals[key].volume_count += 1
        for key, removed in previous.items():
            totals[key].spellings -= removed.spellings
            totals[key].volume_count -= 1
        legacy_ids = {row.entity_id for row in rows if row.spellings is None}
        _save_listings(connection, set(batch) - legacy_ids, totals)
        refresh_aggregates(connection, legacy_ids)


def refresh_volume_aggregates(connection: Connection, volume_id: str) -> None:
    """Update the aggregates of a volume's entities after its visibility changed."""
    private = select(volumes.c.private).where(volumes.c.id == volume_id).scalar_subquery()
    is_outdated = variants.c.volume_id == volume_id, variants.c.private != private
    entity_ids = set(connection.scalars(select(variants.c.entity_id).where(*is_outdated)))
    with track_volume_variants(connection, volume_id, entity_ids):
        connection.execute(update(variants).where(*is_outdated).values(private=private))


def delete_volume_variants(connection: Connection, volume_id: str) -> None:
    in_volume = variants.c.volume_id == volume_id
    entity_ids = set(connection.scalars(select(variants.c.entity_id).where(in_volume)))
    with track_volume_variants(connection, volume_id, entity_ids):
        connection.execute(delete(variants).where(in_volume))


def _sum_variants(
    connection: Connection, entity_ids: Collection[int], *conditions: ColumnElement[bool]
) -> _TotalsByListing:
    query = select(*variants.c["entity_id", "private", "volume_id", "text", "mentions"]).where(
        variants.c.entity_id.in_(entity_ids), variants.c.mentions > 0, *conditions
    )
    totals: _TotalsByListing = defaultdict(_Totals)
    counted_volumes = set()
    for entity_id, private, volume_id, text, mention_count in connection.execute(query):
        for with_private in {True, private}:
            total = totals[entity_id, with_private]
            total.spellings[text] += mention_count
            total.volume_count += (entity_id, volume_id) not in counted_volumes
        counted_volumes.add((entity_id, volume_id))
    return totals


def _save_listings(
    connection: Connection, entity_ids: Collection[int], totals: _TotalsByListing
) -> None:
    connection.execute(delete(entity_listings).where(entity_listings.c.entity_id.in_(entity_ids)))
    is_selected = entities.c.id.in_(entity_ids)
    is_unused = ~exists().where(variants.c.entity_id == entities.c.id)
    connection.execute(
        delete(entities).where(is_selected, entities.c.merged_into.is_(None), is_unused)
    )
    listings: list[dict[str, Any]] = []
    for entity in connection.execute(select(entities).where(is_selected)).all():
        for with_private in (True, False):
            total = totals[entity.id, with_private]
            if counts := total.spellings:
                name = entity.name or select_preferred_name(entity.type, counts)
                search_terms = dict.fromkeys(extract_terms(" ".join([name, *sorted(counts)])))
                listings.append(
                    {
                        "entity_id": entity.id,
                        "with_private": with_private,
                        "type": entity.type,
                        "name": name,
                        "sort_name": build_sort_name(entity.type, name),
                        "terms": "".join(f" {term}" for term in search_terms),
                        "spellings": counts,
                        "mentions": counts.total(),
                        "volumes": total.volume_count,
                    }
                )
    if listings:
        connection.execute(insert(entity_listings), listings)
