"""Entity resolution after a correction, at a cost that does not depend on the volume's size."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched

from sqlalchemy import Connection, select, update

from models.corrections.mention_ids import IssuedMention
from models.entities.edit_summaries import format_update_summary
from models.entities.resolution import NameVariant, compute_variant_family
from models.page import Mention
from store.db.rows import AnyRow
from store.entities.aggregates import SQL_BATCH_SIZE, refresh_aggregates
from store.entities.edited_entities import track_edited_entities
from store.entities.history import get_entity_state, record_edit
from store.entities.resolution import (
    count_mentions,
    get_spelling,
    invalidate_entity_volumes,
    load_variants,
    update_variants,
)
from store.schema.entity_tables import entities, entity_listings, mentions, variants

_SYSTEM_AUTHOR = "Rubricator"


def resolve_corrected_mentions(
    connection: Connection,
    volume_id: str,
    previous: Iterable[Mention],
    current: Iterable[Mention],
    matches: Sequence[tuple[IssuedMention, Mention]],
) -> None:
    """Update the variants of the spellings that differ between a page's two sets of mentions.

    `matches` pairs each remaining mention's previous and new state. An entity follows its last
    mention to the new spelling.
    """
    difference = Counter(map(get_spelling, current))
    difference.subtract(map(get_spelling, previous))
    changed = [spelling for spelling, count in difference.items() if count]
    if _has_variant_families(connection, volume_id):
        existing, counts = _load_families(connection, volume_id, changed)
    else:
        existing, counts = (
            load_variants(connection, volume_id),
            count_mentions(connection, volume_id),
        )
    predecessors = {
        get_spelling(new): existing[spelling]
        for old, new in matches
        if (spelling := get_spelling(old)) != get_spelling(new) and spelling in existing
    }
    orphans = _find_orphans(connection, predecessors, existing, counts)
    inherited = {
        spelling: old.entity_id for spelling, old in orphans.items() if spelling[0] == old.type
    }
    # A mention that takes the type of its retyped entity stays in that entity.
    pinned = {
        (entity_type, text): old.entity_id
        for (entity_type, text), old in predecessors.items()
        if text == old.text and _get_entity_row(connection, old.entity_id).type == entity_type
    }
    entity_ids = update_variants(
        connection,
        volume_id,
        existing,
        counts,
        keep_unused=True,
        inherited=inherited,
        pinned=pinned,
    )
    for spelling, old in orphans.items():
        if entity_ids[spelling] != old.entity_id:
            _redirect_entity(connection, old.entity_id, entity_ids[spelling], old.private)


def _has_variant_families(connection: Connection, volume_id: str) -> bool:
    """Return false if the volume was never resolved, or last by release 0.1.0."""
    query = select(variants.c.id).where(variants.c.volume_id == volume_id, variants.c.family > "")
    return connection.scalar(query.limit(1)) is not None


def _load_families(
    connection: Connection, volume_id: str, changed: Sequence[NameVariant]
) -> tuple[dict[NameVariant, AnyRow], dict[NameVariant, int]]:
    """Return the variants in the families of `changed`, and their current mention counts."""
    existing: dict[NameVariant, AnyRow] = {}
    families = {compute_variant_family(*spelling) for spelling in changed}
    for batch in batched(families, SQL_BATCH_SIZE, strict=False):
        existing |= load_variants(connection, volume_id, variants.c.family.in_(batch))
    # A stored family may have been computed by an older version of the rules.
    for entity_type, text in set(changed) - existing.keys():
        existing |= load_variants(
            connection, volume_id, variants.c.type == entity_type, variants.c.text == text
        )
    counts = {spelling: row.mentions for spelling, row in existing.items()}
    for entity_type, text in changed:
        conditions = mentions.c.type == entity_type, mentions.c.text == text
        counts[entity_type, text] = sum(count_mentions(connection, volume_id, *conditions).values())
    return existing, {spelling: count for spelling, count in counts.items() if count}


def _find_orphans(
    connection: Connection,
    predecessors: Mapping[NameVariant, AnyRow],
    existing: Mapping[NameVariant, AnyRow],
    counts: Mapping[NameVariant, int],
) -> dict[NameVariant, AnyRow]:
    """Return those of `predecessors` whose entity loses its last mention."""
    lost_counts = Counter[int]()
    for spelling, row in existing.items():
        lost_counts[row.entity_id] += row.mentions - counts.get(spelling, 0)
    query = select(entity_listings.c.mentions).where(entity_listings.c.with_private)
    return {
        spelling: old
        for spelling, old in predecessors.items()
        if spelling in counts
        and lost_counts[old.entity_id]
        == connection.scalar(query.where(entity_listings.c.entity_id == old.entity_id))
    }


def _redirect_entity(
    connection: Connection, entity_id: int, successor_id: int, is_private: bool
) -> None:
    """Make `entity_id` resolve to `successor_id`, which takes the name and link that it lacks."""
    connection.execute(
        update(entities).where(entities.c.id == entity_id).values(successor_id=successor_id)
    )
    old, new = _get_entity_row(connection, entity_id), _get_entity_row(connection, successor_id)
    if old.type != new.type or (old.authority and new.authority not in (None, old.authority)):
        return
    values = {
        column: value
        for column in ("name", "authority")
        if (value := getattr(old, column)) and getattr(new, column) is None
    }
    public_listing = select(entity_listings.c.entity_id).where(
        entity_listings.c.entity_id == successor_id, ~entity_listings.c.with_private
    )
    # A name or link from a private volume must not appear on a public entity.
    if not values or (is_private and connection.scalar(public_listing)):
        return
    summary = format_update_summary(None, values.get("name"), values.get("authority"))
    states = {successor_id: get_entity_state(connection, successor_id)}
    record_edit(connection, states, f"{summary}, as its corrected spelling was", _SYSTEM_AUTHOR)
    with track_edited_entities(connection, [successor_id]):
        connection.execute(update(entities).where(entities.c.id == successor_id).values(values))
    refresh_aggregates(connection, [successor_id])
    invalidate_entity_volumes(connection, [successor_id])


def _get_entity_row(connection: Connection, entity_id: int) -> AnyRow:
    return connection.execute(select(entities).where(entities.c.id == entity_id)).one()
