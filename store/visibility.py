"""Record the events that affect visibility, and store the result of `decide_visibility`.

After a row is inserted as private, only this module writes its `private` column. A `resource_id`
is the id of a volume or of a collection.
"""

from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace
from sqlalchemy import Connection, select, update

from models.visibility import (
    Restriction,
    VisibilityChoice,
    VisibilityState,
    Withdrawal,
    decide_visibility,
)
from store.change_discovery import record_publication
from store.collection_graph import select_ancestors, select_descendants
from store.db.column_types import get_utc_now
from store.db.database import get_transaction_revision
from store.db.rows import AnyRow
from store.entities.aggregates import refresh_volume_aggregates
from store.schema.core_tables import collections, volumes

_COLUMN_NAMES = "id", "private", "privacy_reason", "visibility"
_SELECT_VOLUMES = select(*volumes.c[_COLUMN_NAMES]).where(~volumes.c.deleted)
_SELECT_COLLECTIONS = select(*collections.c[_COLUMN_NAMES])


def record_user_choice(connection: Connection, resource_id: str, public: bool) -> None:
    """Publish a resource or make it private, overriding every earlier event."""
    choice = VisibilityChoice(public, get_transaction_revision(connection))
    update_visibility(
        connection, resource_id, lambda state: replace(state, choice=choice, follows_volumes=False)
    )


def record_harvest(
    connection: Connection,
    resource_id: str,
    restrictions: Collection[Restriction],
    choice: VisibilityChoice | None,
) -> None:
    """Record that the source responded to an ingest with `choice`, which ends any withdrawal."""
    revision = get_transaction_revision(connection)

    def apply_harvest(state: VisibilityState) -> VisibilityState:
        state = state.apply_choice(choice).add_restrictions(restrictions, revision, choice)
        return replace(state, withdrawal=None)

    update_visibility(connection, resource_id, apply_harvest)


def record_failed_harvest(
    connection: Connection,
    resource_id: str,
    withdrawal_status: int | None,
    choice: VisibilityChoice | None,
) -> None:
    """Record a withdrawal, unless `withdrawal_status` is `None`. `choice` applies if private."""

    def apply_failure(state: VisibilityState) -> VisibilityState:
        if withdrawal_status and not state.withdrawal:
            revision = get_transaction_revision(connection)
            withdrawal = Withdrawal(withdrawal_status, get_utc_now(), revision)
            state = replace(state, withdrawal=withdrawal)
        return state if choice and choice.public else state.apply_choice(choice)

    update_visibility(connection, resource_id, apply_failure)


def record_restrictions(
    connection: Connection,
    volume_id: str,
    restrictions: Collection[Restriction],
    choice: VisibilityChoice | None,
) -> None:
    """Record the `restrictions` on a page's image or text that an ingest with `choice` detected."""
    if restrictions:
        revision = get_transaction_revision(connection)
        update_visibility(
            connection,
            volume_id,
            lambda state: state.add_restrictions(restrictions, revision, choice),
        )


def update_visibility(
    connection: Connection, resource_id: str, change: Callable[[VisibilityState], VisibilityState]
) -> None:
    """Apply `change` to the resource's state. Does nothing if it is unknown or deleted."""
    if row := connection.execute(_SELECT_VOLUMES.where(volumes.c.id == resource_id)).first():
        _save_volume_visibility(connection, row, change(row.visibility))
    query = _SELECT_COLLECTIONS.where(collections.c.id == resource_id)
    if row := connection.execute(query).first():
        _save_collection_visibility(connection, row, change(row.visibility))


def list_ancestor_ids(connection: Connection, member_id: str) -> list[str]:
    return list(connection.scalars(select(select_ancestors(member_id).c.id)))


def refresh_collections(
    connection: Connection, collection_ids: Iterable[str], has_public_volume: bool | None = None
) -> None:
    """Decide again after their volumes changed. Pass `has_public_volume` if it is known."""
    for collection_id in collection_ids:
        query = _SELECT_COLLECTIONS.where(collections.c.id == collection_id)
        row = connection.execute(query).one()
        _save_collection_visibility(connection, row, row.visibility, has_public_volume)


def refresh_all_visibility(connection: Connection) -> None:
    """Decide again for every resource, after a migration changed the stored states."""
    for row in connection.execute(_SELECT_VOLUMES).all():
        _save_volume_visibility(connection, row, row.visibility)
    refresh_collections(connection, connection.scalars(select(collections.c.id)).all())


def _save_volume_visibility(connection: Connection, row: AnyRow, state: VisibilityState) -> None:
    reason = decide_visibility(state, has_public_volume=False)
    private = reason is not None
    if (state, reason, private) == (row.visibility, row.privacy_reason, row.private):
        return
    statement = update(volumes).where(volumes.c.id == row.id)
    values = {"visibility": state, "privacy_reason": reason, "restricted": bool(state.restrictions)}
    connection.execute(statement, values)
    if private != row.private:
        stamp = {"revision": get_transaction_revision(connection), "updated": get_utc_now()}
        connection.execute(statement, stamp | {"private": private})
        record_publication(connection, row.id)
        refresh_volume_aggregates(connection, row.id)
        ancestor_ids = list_ancestor_ids(connection, row.id)
        refresh_collections(connection, ancestor_ids, None if private else True)


def _save_collection_visibility(
    connection: Connection,
    row: AnyRow,
    state: VisibilityState,
    has_public_volume: bool | None = None,
) -> None:
    if has_public_volume is None:
        has_public_volume = state.follows_volumes and _has_public_volume(connection, row.id)
    reason = decide_visibility(state, has_public_volume)
    values = {"visibility": state, "privacy_reason": reason, "private": reason is not None}
    if any(getattr(row, name) != value for name, value in values.items()):
        statement = update(collections).where(collections.c.id == row.id)
        connection.execute(statement, values | {"revision": get_transaction_revision(connection)})


def _has_public_volume(connection: Connection, collection_id: str) -> bool:
    descendants = select_descendants(collection_id)
    query = select(volumes.c.id).join(descendants, descendants.c.id == volumes.c.id)
    return bool(connection.scalar(query.where(~volumes.c.private, ~volumes.c.deleted).limit(1)))
