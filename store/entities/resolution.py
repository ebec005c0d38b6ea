"""Entity resolution: index a page's mentions and group a volume's mentions into entities."""

from collections.abc import Collection, Iterable, Mapping
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from manifests.iiif.published import IndexedName
from models.corrections.mention_ids import IssuedMention
from models.entities.resolution import (
    EntityKey,
    NameVariant,
    compute_entity_keys,
    compute_variant_family,
)
from models.page import Mention
from store.db.rows import AnyRow
from store.entities.aggregates import SQL_BATCH_SIZE, track_volume_variants
from store.entities.edited_entities import track_edited_entities
from store.entities.queries import build_entity_index
from store.schema.core_tables import pages, volumes
from store.schema.entity_tables import entities, entity_keys, mentions, variants
from store.volumes import update_volume

MAX_NAME_LENGTH = 200


def get_spelling(mention: Mention | IssuedMention) -> NameVariant:
    """Return the `type` and `text` of the mention's variant."""
    return mention.type, mention.text[:MAX_NAME_LENGTH]


def record_mentions(
    connection: Connection, page_id: int, volume_id: str, page_mentions: Iterable[Mention]
) -> None:
    """Replace the page's mentions. `resolve_entities` later assigns them to entities."""
    connection.execute(delete(mentions).where(mentions.c.page_id == page_id))
    rows = {
        mention.start: {
            "page_id": page_id,
            "start": mention.start,
            "volume_id": volume_id,
            "type": mention.type,
            "text": mention.text[:MAX_NAME_LENGTH],
            "confidence": None if mention.creator else mention.confidence,
        }
        for mention in page_mentions
    }
    if rows:
        connection.execute(insert(mentions), list(rows.values()))


def resolve_entities(connection: Connection, volume_id: str) -> None:
    """Update the volume's variants and entities from its mentions, writing only changes."""
    existing, counts = load_variants(connection, volume_id), count_mentions(connection, volume_id)
    update_variants(
        connection, volume_id, existing, counts, keep_unused=False, inherited={}, pinned={}
    )


def load_variants(
    connection: Connection, volume_id: str, *conditions: ColumnElement[bool]
) -> dict[NameVariant, AnyRow]:
    query = select(variants).where(variants.c.volume_id == volume_id, *conditions)
    return {(row.type, row.text): row for row in connection.execute(query)}


def count_mentions(
    connection: Connection, volume_id: str, *conditions: ColumnElement[bool]
) -> dict[NameVariant, int]:
    query = (
        select(mentions.c.type, mentions.c.text, func.count())
        .join(pages)
        .where(mentions.c.volume_id == volume_id, pages.c.position.is_not(None), *conditions)
        .group_by(mentions.c.type, mentions.c.text)
    )
    return {(entity_type, text): count for entity_type, text, count in connection.execute(query)}


def update_variants(
    connection: Connection,
    volume_id: str,
    existing: Mapping[NameVariant, AnyRow],
    counts: Mapping[NameVariant, int],
    *,
    keep_unused: bool,
    inherited: Mapping[NameVariant, int],
    pinned: Mapping[NameVariant, int],
) -> dict[NameVariant, int]:
    """Bring the `existing` rows of whole families in line with `counts`. Return the entity ids.

    With `keep_unused`, a variant without mentions is kept, so that an undo restores its entity's
    id. A spelling in `inherited` joins that entity if its key has none. A new spelling in `pinned`
    joins that entity regardless.
    """
    keys = compute_entity_keys(counts)
    pinned = {spelling: pinned[spelling] for spelling in pinned.keys() - existing.keys()}
    changed_keys = {
        spelling: key
        for spelling, key in keys.items()
        if spelling not in pinned
        and not (
            (row := existing.get(spelling))
            and (row.settled or row.key == _encode_key(key, volume_id))
        )
    }
    new_entity_ids = (
        _get_or_create_entities(connection, volume_id, changed_keys, inherited) | pinned
    )
    private = connection.scalar(select(volumes.c.private).where(volumes.c.id == volume_id))

    added, changed, removed = [], [], []
    entity_ids, affected_ids = {}, set[int]()
    for spelling in sorted(counts.keys() | existing.keys()):
        row, count = existing.get(spelling), counts.get(spelling, 0)
        values: dict[str, Any] = {"mentions": count, "family": compute_variant_family(*spelling)}
        if row is None or spelling in new_entity_ids:
            values["key"] = _encode_key(keys[spelling], volume_id)
            values["entity_id"] = new_entity_ids[spelling]
        else:
            values |= {"key": row.key, "entity_id": row.entity_id}
        entity_ids[spelling] = values["entity_id"]
        if row is None:
            values |= {"volume_id": volume_id, "type": spelling[0], "text": spelling[1]}
            added.append(values | {"private": private, "settled": spelling in pinned})
        elif row.mentions and not (count or row.settled or keep_unused):
            removed.append({"variant": row.id})
        elif any(getattr(row, column) != value for column, value in values.items()):
            changed.append(values | {"variant": row.id})
        else:
            continue
        affected_ids |= {values["entity_id"], row.entity_id} if row else {values["entity_id"]}
    if not affected_ids:
        return entity_ids

    matches_id = variants.c.id == bindparam("variant")
    statements = (
        insert(variants),
        update(variants).where(matches_id),
        delete(variants).where(matches_id),
    )
    with (
        track_volume_variants(connection, volume_id, affected_ids),
        track_edited_entities(connection, affected_ids, volume_id),
    ):
        for statement, rows in zip(statements, (added, changed, removed), strict=True):
            if rows:
                connection.execute(statement, rows)
    update_volume(connection, volume_id)
    return entity_ids


def invalidate_entity_volumes(connection: Connection, entity_ids: Collection[int]) -> None:
    query = select(variants.c.volume_id).where(variants.c.entity_id.in_(entity_ids)).distinct()
    for volume_id in connection.scalars(query).all():
        update_volume(connection, volume_id)


def list_indexed_names(connection: Connection, volume_id: str) -> list[IndexedName]:
    """Return the volume's entity index in the form used for the manifest's ranges."""
    entries = build_entity_index(connection, volume_id)
    return [IndexedName(entry.type, entry.name, entry.pages) for entry in entries]


def build_local_key(key: str, volume_id: str) -> str:
    """Return `key` scoped to one volume, where it takes precedence over the global key."""
    return f"{volume_id} {key.removeprefix(f'{volume_id} ')}"


def _encode_key(key: EntityKey, volume_id: str) -> str:
    return build_local_key(key.text, volume_id) if key.is_local else key.text


def _get_or_create_entities(
    connection: Connection,
    volume_id: str,
    keys: Mapping[NameVariant, EntityKey],
    inherited: Mapping[NameVariant, int],
) -> dict[NameVariant, int]:
    """Return the entity id for each spelling, creating entities for unknown keys."""
    encoded_keys = {spelling: _encode_key(key, volume_id) for spelling, key in sorted(keys.items())}
    ids_by_key: dict[str, int] = {}
    local_keys = {build_local_key(key, volume_id) for key in encoded_keys.values()}
    for batch in batched(local_keys.union(encoded_keys.values()), SQL_BATCH_SIZE, strict=False):
        rows = connection.execute(select(entity_keys).where(entity_keys.c.key.in_(batch)))
        ids_by_key |= {row.key: row.entity_id for row in rows}

    def find_entity_id(key: str) -> int:
        return ids_by_key.get(build_local_key(key, volume_id)) or ids_by_key.get(key, 0)

    new_ids = {
        key: inherited[spelling]
        for spelling, key in encoded_keys.items()
        if spelling in inherited and not find_entity_id(key)
    }
    ids_by_key |= new_ids
    if new_key_types := {
        key: entity_type
        for (entity_type, _), key in encoded_keys.items()
        if not find_entity_id(key)
    }:
        statement = insert(entities).returning(entities.c.id, sort_by_parameter_order=True)
        ids = connection.scalars(
            statement, [{"type": entity_type} for entity_type in new_key_types.values()]
        )
        new_ids |= zip(new_key_types, ids, strict=True)
    if new_ids:
        connection.execute(
            insert(entity_keys),
            [{"key": key, "entity_id": entity_id} for key, entity_id in new_ids.items()],
        )
        ids_by_key |= new_ids
    return {spelling: find_entity_id(key) for spelling, key in encoded_keys.items()}
