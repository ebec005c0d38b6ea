"""The edit history of entities, and undo."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Select, bindparam, insert, select, update

from models.errors import BadInputError, NotFoundError
from store.db.column_types import get_utc_now
from store.db.database import get_transaction_revision
from store.db.rows import build_structs
from store.entities.edited_entities import track_edited_entities
from store.entities.resolution import build_local_key
from store.schema.entity_tables import EntityState, entities, entity_changes, entity_keys, variants


class EntityChange(Struct, frozen=True):
    id: int
    summary: str
    author: str
    created: datetime
    undone_by: str | None
    undone: datetime | None


def get_entity_state(connection: Connection, entity_id: int) -> EntityState:
    entity = connection.execute(select(entities).where(entities.c.id == entity_id)).one()
    variant_query = select(variants.c.id, variants.c.settled).where(
        variants.c.entity_id == entity_id
    )
    key_query = select(entity_keys.c.key).where(entity_keys.c.entity_id == entity_id)
    alias_query = select(entities.c.id).where(entities.c.merged_into == entity_id)
    return EntityState(
        entity.type,
        entity.name,
        entity.authority,
        variants=dict(connection.execute(variant_query).all()),
        keys=tuple(connection.scalars(key_query)),
        aliases=tuple(connection.scalars(alias_query)),
    )


def record_edit(
    connection: Connection, previous_states: dict[int, EntityState], summary: str, author: str
) -> None:
    common_values = {
        "change": get_transaction_revision(connection),
        "summary": summary,
        "author": author,
    }
    rows = [
        common_values | {"entity_id": entity_id, "before": state}
        for entity_id, state in previous_states.items()
    ]
    # One correction can edit an entity twice. The first state is the one to restore.
    recorded = select(entity_changes.c.entity_id).where(
        entity_changes.c.change == common_values["change"]
    )
    recorded_ids = set(connection.scalars(recorded))
    if rows := [row for row in rows if row["entity_id"] not in recorded_ids]:
        connection.execute(insert(entity_changes), rows)


def get_latest_edit(connection: Connection, entity_id: int) -> EntityChange | None:
    """Return the entity's latest edit that was not undone."""
    query = _select_edits(entity_id).where(entity_changes.c.undone.is_(None))
    return next(iter(build_structs(EntityChange, connection.execute(query.limit(1)))), None)


def list_edits(connection: Connection, entity_id: int, limit: int = 50) -> list[EntityChange]:
    """Return the entity's last `limit` edits, newest first."""
    return build_structs(EntityChange, connection.execute(_select_edits(entity_id).limit(limit)))


def _select_edits(entity_id: int) -> Select[*tuple[Any, ...]]:
    change = entity_changes.c.change
    query = select(
        change.label("id"), *entity_changes.c["summary", "author", "created", "undone_by", "undone"]
    )
    return query.where(entity_changes.c.entity_id == entity_id).order_by(change.desc())


def revert_edit(connection: Connection, change: int, author: str) -> list[int]:
    """Restore the entities to their state before edit `change`, and return their ids."""
    matches_change, is_active = entity_changes.c.change == change, entity_changes.c.undone.is_(None)
    rows = connection.execute(select(entity_changes).where(matches_change, is_active))
    previous_states: dict[int, EntityState] = {row.entity_id: row.before for row in rows}
    if not previous_states or any(
        snapshot.merged_into and snapshot.merged_into not in previous_states
        for snapshot in previous_states.values()
    ):
        raise NotFoundError(f"Entity edit {change} was not found or cannot be undone.")
    later_edits = select(entity_changes.c.summary).where(
        entity_changes.c.entity_id.in_(previous_states), entity_changes.c.change > change, is_active
    )
    if summary := connection.scalar(later_edits.order_by(entity_changes.c.change.desc())):
        raise BadInputError(f"Undo the later edit first: {summary}.")
    with track_edited_entities(connection, previous_states):
        # Restore a split-off entity first, because that moves all its rows back to the original.
        for entity_id, state in sorted(
            previous_states.items(), key=lambda item: not item[1].merged_into
        ):
            _restore_entity(connection, entity_id, state)
        _reassign_new_variants(
            connection,
            previous_states,
            {variant_id for state in previous_states.values() for variant_id in state.variants},
        )
    connection.execute(
        update(entity_changes).where(matches_change).values(undone=get_utc_now(), undone_by=author)
    )
    return list(previous_states)


def _restore_entity(connection: Connection, entity_id: int, state: EntityState) -> None:
    values = {"type": state.type, "name": state.name, "authority": state.authority}
    update_entity = update(entities).where(entities.c.id == entity_id)
    connection.execute(update_entity.values(values | {"merged_into": state.merged_into}))
    if state.merged_into:
        for table in (variants, entity_keys):
            update_children = update(table).where(table.c.entity_id == entity_id)
            connection.execute(update_children.values(entity_id=state.merged_into))
    variant_rows = [
        {"row": row_id, "settled": settled} for row_id, settled in state.variants.items()
    ]
    for key, foreign_key, rows in (
        (variants.c.id, "entity_id", variant_rows),
        (entity_keys.c.key, "entity_id", [{"row": key} for key in state.keys]),
        (entities.c.id, "merged_into", [{"row": row_id} for row_id in state.aliases]),
    ):
        if rows:
            statement = update(key.table).where(key == bindparam("row"))
            connection.execute(statement, [{**row, foreign_key: entity_id} for row in rows])


def _reassign_new_variants(
    connection: Connection, entity_ids: Collection[int], previous_variant_ids: set[int]
) -> None:
    """Assign variants ingested after the edit to entities by their restored keys."""
    keys = select(entity_keys.c.key, entity_keys.c.entity_id)
    ids_by_key = dict(connection.execute(keys.where(entity_keys.c.entity_id.in_(entity_ids))).all())
    query = select(variants).where(variants.c.entity_id.in_(entity_ids), ~variants.c.settled)
    for row in connection.execute(query).all():
        local_key = build_local_key(row.key, row.volume_id)
        entity_id = ids_by_key.get(local_key) or ids_by_key.get(row.key)
        if entity_id and row.id not in previous_variant_ids:
            statement = update(variants).where(variants.c.id == row.id)
            connection.execute(statement.values(entity_id=entity_id))
