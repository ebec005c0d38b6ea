"""User edits of entities. Each edit pins the current variants, so reprocessing keeps them."""

import re
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, insert, select, update

from models.entities.edit_summaries import (
    format_merge_summary,
    format_split_summary,
    format_update_summary,
)
from models.errors import BadInputError
from models.page import EntityType
from store.db.database import get_transaction_revision
from store.entities.aggregates import refresh_aggregates
from store.entities.edited_entities import track_edited_entities
from store.entities.history import get_entity_state, record_edit, revert_edit
from store.entities.queries import get_entity
from store.entities.resolution import MAX_NAME_LENGTH, build_local_key, invalidate_entity_volumes
from store.schema.entity_tables import EntityState, entities, entity_keys, variants

HTTP_URL_PATTERN = re.compile(r"https?://[^\s<>\"\x00-\x1f\x7f]{1,2000}")


def edit_entity(
    connection: Connection,
    entity_id: int,
    author: str,
    *,
    name: str | None = None,
    type: EntityType | None = None,
    authority: str | None = None,
) -> int:
    """Set the entity's name, type or authority. An empty `name` or `authority` clears it."""
    entity_id = get_entity(connection, entity_id, include_private=True).id
    values: dict[str, str | int | None] = {}
    if type:
        values |= {"type": type, "type_revision": get_transaction_revision(connection)}
    if name is not None:
        if len(name) > MAX_NAME_LENGTH:
            raise BadInputError(
                f"name may have at most {MAX_NAME_LENGTH} characters, but has {len(name)}."
            )
        name = " ".join(name.split())
        values["name"] = name or None
    if authority is not None:
        values["authority"] = authority = authority.strip()
        if authority and not HTTP_URL_PATTERN.fullmatch(authority):
            raise BadInputError(f"authority must be an http or https URL, not {authority[:200]!r}.")
    if values:
        previous_states = {entity_id: get_entity_state(connection, entity_id)}
        record_edit(
            connection, previous_states, format_update_summary(type, name, authority), author
        )
        with track_edited_entities(connection, [entity_id]):
            connection.execute(update(entities).where(entities.c.id == entity_id).values(values))
        _pin_variants(connection, [entity_id])
    return entity_id


def merge_entities(
    connection: Connection, entity_id: int, other_ids: Collection[int], author: str
) -> int:
    """Merge `other_ids` into entity `entity_id`. The merged ids become aliases of it."""
    target = get_entity(connection, entity_id, include_private=True)
    merged = [get_entity(connection, other_id, include_private=True) for other_id in other_ids]
    merged_ids = list({entity.id for entity in merged} - {target.id})
    if not merged_ids:
        return target.id
    authorities = {entity.authority for entity in (target, *merged) if entity.authority}
    if len(authorities) > 1:
        raise BadInputError(
            f"The entities are linked to different authorities ({', '.join(sorted(authorities))}). "
            "Remove the wrong link first."
        )
    previous_states = {
        affected_id: get_entity_state(connection, affected_id)
        for affected_id in (target.id, *merged_ids)
    }
    names = [entity.name for entity in merged if entity.id != target.id]
    record_edit(connection, previous_states, format_merge_summary(names, target.name), author)
    if authorities:
        connection.execute(
            update(entities).where(entities.c.id == target.id).values(authority=authorities.pop())
        )
    with track_edited_entities(connection, previous_states):
        for table in (variants, entity_keys):
            connection.execute(
                update(table).where(table.c.entity_id.in_(merged_ids)).values(entity_id=target.id)
            )
    is_alias = entities.c.id.in_(merged_ids) | entities.c.merged_into.in_(merged_ids)
    connection.execute(update(entities).where(is_alias).values(merged_into=target.id))
    _pin_variants(connection, [target.id, *merged_ids])
    return target.id


def split_entity(
    connection: Connection, entity_id: int, variant_ids: Collection[int], author: str
) -> int:
    """Move `variant_ids` to a new entity and return its id."""
    entity = get_entity(connection, entity_id, include_private=True)
    rows = connection.execute(select(variants).where(variants.c.entity_id == entity.id)).all()
    selected_ids = set(variant_ids)
    moved_rows = [row for row in rows if row.id in selected_ids and row.mentions]
    remaining_rows = [row for row in rows if row.id not in selected_ids and row.mentions]
    if len(moved_rows) != len(selected_ids):
        unknown_ids = sorted(selected_ids - {row.id for row in moved_rows})
        raise BadInputError(f"Variants {unknown_ids} do not belong to entity {entity.id}.")
    if not moved_rows or not remaining_rows:
        raise BadInputError(f"Select some variants of entity {entity.id}, but not all.")
    statement = insert(entities).values(type=entity.type).returning(entities.c.id)
    new_id: int = connection.execute(statement).scalar_one()
    previous_states = {
        new_id: EntityState(entity.type, merged_into=entity.id),
        entity.id: get_entity_state(connection, entity.id),
    }
    spellings = [row.text for row in moved_rows]
    record_edit(connection, previous_states, format_split_summary(spellings, entity.name), author)
    with track_edited_entities(connection, previous_states):
        connection.execute(
            update(variants).where(variants.c.id.in_(selected_ids)).values(entity_id=new_id)
        )

    # Reassign the keys that no remaining variant uses, so that future mentions follow the split:
    # within one volume for a local key, and in all volumes for a global key.
    remaining_keys = {
        key for row in remaining_rows for key in (row.key, build_local_key(row.key, row.volume_id))
    }
    keys = {key for row in moved_rows for key in (row.key, build_local_key(row.key, row.volume_id))}
    other_entity_keys = select(entity_keys.c.key).where(
        entity_keys.c.key.in_(keys), entity_keys.c.entity_id != entity.id
    )
    if moved_keys := keys - remaining_keys - set(connection.scalars(other_entity_keys)):
        connection.execute(delete(entity_keys).where(entity_keys.c.key.in_(moved_keys)))
        connection.execute(
            insert(entity_keys), [{"key": key, "entity_id": new_id} for key in moved_keys]
        )
    _pin_variants(connection, [entity.id, new_id])
    return new_id


def undo_edit(connection: Connection, change: int, author: str) -> None:
    entity_ids = revert_edit(connection, change, author)
    refresh_aggregates(connection, entity_ids)
    invalidate_entity_volumes(connection, entity_ids)


def link_entities(connection: Connection, authorities: Mapping[int, str]) -> None:
    """Set automatically matched authorities, except where one was already set or cleared."""
    for entity_id, authority in authorities.items():
        unlinked = entities.c.id == entity_id, entities.c.authority.is_(None)
        connection.execute(update(entities).where(*unlinked).values(authority=authority))
    invalidate_entity_volumes(connection, authorities.keys())


def _pin_variants(connection: Connection, entity_ids: list[int]) -> None:
    connection.execute(
        update(variants).where(variants.c.entity_id.in_(entity_ids)).values(settled=True)
    )
    refresh_aggregates(connection, entity_ids)
    invalidate_entity_volumes(connection, entity_ids)
