"""Harvested and user-created collections, and their members."""

import secrets
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from manifests.iiif.source import SourceCollection
from models.errors import BadInputError, NotFoundError
from models.visibility import PrivacyReason, Restriction, VisibilityChoice, VisibilityState
from store.collection_graph import select_ancestors, select_descendants, select_member_ids
from store.db.database import get_transaction_revision
from store.db.rows import build_struct, build_structs
from store.schema.core_tables import collections, members, volumes
from store.visibility import (
    list_ancestor_ids,
    record_harvest,
    record_user_choice,
    refresh_collections,
    update_visibility,
)
from store.volumes import SELECT_VOLUMES, Volume, build_volume_filter, get_volume

MAX_NAME_LENGTH = 200


class Collection(Struct, frozen=True):
    id: str
    source: str | None
    label: str
    description: dict[str, Any]
    private: bool
    privacy_reason: PrivacyReason | None
    visibility: VisibilityState
    revision: int


def get_collection(connection: Connection, collection_id: str, include_private: bool) -> Collection:
    query = select(collections).where(
        collections.c.id == collection_id, _build_visibility_filter(include_private)
    )
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError(f"Collection {collection_id} was not found, or is private.")
    return build_struct(Collection, row)


def list_collections(connection: Connection, include_private: bool) -> list[Collection]:
    query = (
        select(collections)
        .where(_build_visibility_filter(include_private))
        .order_by(collections.c.label)
    )
    return build_structs(Collection, connection.execute(query))


def list_members(
    connection: Connection, collection_id: str, include_private: bool
) -> list[Volume | Collection]:
    """Return the direct members of the collection, ordered by position."""
    is_member = members.c.collection_id == collection_id
    volume_query = (
        SELECT_VOLUMES.add_columns(members.c.position)
        .join(members, members.c.member_id == volumes.c.id)
        .where(is_member, build_volume_filter(include_private))
    )
    collection_query = (
        select(collections, members.c.position)
        .join(members, members.c.member_id == collections.c.id)
        .where(is_member, _build_visibility_filter(include_private))
    )
    positioned_members: list[tuple[int, Volume | Collection]] = [
        *((row.position, build_struct(Volume, row)) for row in connection.execute(volume_query)),
        *(
            (row.position, build_struct(Collection, row))
            for row in connection.execute(collection_query)
        ),
    ]
    return [member for _, member in sorted(positioned_members, key=lambda pair: pair[0])]


def list_descendant_volume_ids(
    connection: Connection, collection_id: str, include_private: bool
) -> list[str]:
    """Return the ids of the volumes in the collection or its subcollections."""
    descendant_ids = select(select_descendants(collection_id).c.id)
    query = select(volumes.c.id).where(
        volumes.c.id.in_(descendant_ids), build_volume_filter(include_private)
    )
    return list(connection.scalars(query))


def get_parent_collection_ids(connection: Connection, member_id: str) -> set[str]:
    """Return the ids of all collections, public or private, that directly contain `member_id`."""
    query = select(members.c.collection_id).where(members.c.member_id == member_id)
    return set(connection.scalars(query))


def list_collection_edges(connection: Connection) -> list[tuple[str, str]]:
    """Return `(parent_id, child_id)` for each nested collection, private ones included."""
    query = select(members.c.collection_id, members.c.member_id).join(
        collections, collections.c.id == members.c.member_id
    )
    rows = connection.execute(query.order_by(members.c.position))
    return [(row.collection_id, row.member_id) for row in rows]


def count_volumes_by_collection(connection: Connection, include_private: bool) -> dict[str, int]:
    """Return the number of visible volumes directly in each collection, by collection id."""
    query = (
        select(members.c.collection_id, func.count())
        .join(volumes, volumes.c.id == members.c.member_id)
        .where(build_volume_filter(include_private))
        .group_by(members.c.collection_id)
    )
    return dict(connection.execute(query).all())


def save_collection(connection: Connection, collection_id: str, **values: Any) -> None:
    """Update the columns in `values`. If the collection does not exist, create it as private."""
    values["revision"] = get_transaction_revision(connection)
    statement = update(collections).where(collections.c.id == collection_id)
    if not connection.execute(statement, values).rowcount:
        state = VisibilityState(follows_volumes=True)
        defaults = {"id": collection_id, "private": True, "visibility": state}
        connection.execute(insert(collections), defaults | values)


def save_harvested_collection(
    connection: Connection,
    collection_id: str,
    url: str,
    source: SourceCollection,
    private_source: bool,
    choice: VisibilityChoice | None,
) -> None:
    """Create or update a collection from its IIIF source.

    If `private_source`, an earlier choice to publish does not cover a new label or description.
    """
    values = {"label": source.label, "description": source.description}
    query = select(collections).where(collections.c.id == collection_id)
    existing = connection.execute(query).first()
    if private_source and existing and any(getattr(existing, key) != values[key] for key in values):
        update_visibility(connection, collection_id, lambda state: replace(state, restrictions={}))
    save_collection(connection, collection_id, source=url, **values)
    restrictions: list[Restriction] = ["private_source"] if private_source else []
    record_harvest(connection, collection_id, restrictions, choice)


def get_or_create_collection(connection: Connection, path: str, private: bool = False) -> str:
    """Return the id of the user-created collection at `path`, such as `Outer/Inner`.

    Missing levels are created. Unless `private`, they are public while they have a public volume.
    """
    names = [name.strip() for name in path.split("/") if name.strip()]
    if not names or len(path) > MAX_NAME_LENGTH:
        raise BadInputError(
            f"Collection name {path!r} is invalid: it must have 1 to {MAX_NAME_LENGTH} characters."
        )
    parent_id = ""
    for name in names:
        query = select(collections.c.id).order_by(collections.c.id)
        query = query.where(collections.c.source.is_(None), collections.c.label == name)
        if parent_id:
            existing_id = connection.scalar(
                query.where(collections.c.id.in_(select_member_ids(parent_id)))
            )
        elif len(matching_ids := connection.scalars(query).all()) == 1:
            existing_id = matching_ids[0]
        else:
            existing_id = connection.scalar(
                query.where(collections.c.id.not_in(select(members.c.member_id)))
            )
        parent_id = existing_id or create_collection(connection, name, parent_id, private or None)
    return parent_id


def create_collection(
    connection: Connection, label: str, parent_id: str | None, private: bool | None
) -> str:
    """If `private` is `None`, the collection is public while it contains a public volume."""
    collection_id = secrets.token_hex(8)
    save_collection(connection, collection_id, label=label)
    if private is None:
        refresh_collections(connection, [collection_id])
    else:
        record_user_choice(connection, collection_id, public=not private)
    if parent_id:
        add_member(connection, parent_id, collection_id)
    return collection_id


def add_member(connection: Connection, collection_id: str, member_id: str) -> None:
    """Add one volume or collection. Unlike `add_members`, raise if it cannot be added."""
    get_collection(connection, collection_id, include_private=True)
    if connection.scalar(select(collections.c.id).where(collections.c.id == member_id)) is None:
        get_volume(connection, member_id, include_private=True)
    add_members(connection, collection_id, [member_id])
    if member_id not in set(connection.scalars(select_member_ids(collection_id))):
        raise BadInputError(
            f"Cannot add {member_id} to collection {collection_id}: "
            "a collection cannot contain itself."
        )


def add_members(connection: Connection, collection_id: str, member_ids: Sequence[str]) -> None:
    """Append `member_ids`, skipping existing members and those that would create a cycle."""
    excluded_ids = {collection_id, *connection.scalars(select_member_ids(collection_id))}
    excluded_ids.update(connection.scalars(select(select_ancestors(collection_id).c.id)))
    new_ids = [
        member_id for member_id in dict.fromkeys(member_ids) if member_id not in excluded_ids
    ]
    max_position = select(func.max(members.c.position)).where(
        members.c.collection_id == collection_id
    )
    rows = [
        {"collection_id": collection_id, "member_id": member_id, "position": position}
        for position, member_id in enumerate(new_ids, (connection.scalar(max_position) or 0) + 1)
    ]
    if rows:
        connection.execute(insert(members), rows)
        _record_member_change(connection, collection_id)


def remove_members(
    connection: Connection, collection_id: str, member_ids: Sequence[str] | None = None
) -> None:
    """Remove `member_ids` from the collection, or all members if it is `None`."""
    condition = true() if member_ids is None else members.c.member_id.in_(member_ids)
    connection.execute(delete(members).where(members.c.collection_id == collection_id, condition))
    _record_member_change(connection, collection_id)


def replace_member_id(connection: Connection, old_id: str, new_id: str) -> None:
    """Replace `old_id` in every collection, after its URL redirected to volume `new_id`."""
    new_parent_ids = select(members.c.collection_id).where(members.c.member_id == new_id)
    has_old_id = members.c.member_id == old_id
    parent_ids = get_parent_collection_ids(connection, old_id)
    connection.execute(
        delete(members).where(has_old_id, members.c.collection_id.in_(new_parent_ids))
    )
    connection.execute(update(members).where(has_old_id).values(member_id=new_id))
    for parent_id in parent_ids:
        _record_member_change(connection, parent_id)


def delete_collection(connection: Connection, collection_id: str) -> None:
    """Delete the collection. Its members are not deleted."""
    get_collection(connection, collection_id, include_private=True)
    ancestor_ids = list_ancestor_ids(connection, collection_id)
    connection.execute(delete(members).where(members.c.member_id == collection_id))
    connection.execute(delete(collections).where(collections.c.id == collection_id))
    refresh_collections(connection, ancestor_ids)


def _record_member_change(connection: Connection, collection_id: str) -> None:
    save_collection(connection, collection_id)
    refresh_collections(connection, [collection_id, *list_ancestor_ids(connection, collection_id)])


def _build_visibility_filter(include_private: bool) -> ColumnElement[bool]:
    return true() if include_private else ~collections.c.private
