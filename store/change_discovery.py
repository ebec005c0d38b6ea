"""IIIF Change Discovery activities, derived from the timestamps of the volumes."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Subquery,
    delete,
    func,
    insert,
    literal,
    select,
    union_all,
)

from manifests.iiif.builders.change_discovery import Activity
from store.db.rows import build_structs
from store.schema.annotation_tables import publications
from store.schema.core_tables import volumes

type _EventQuery = Select[str, Any, Any]


def record_publication(connection: Connection, volume_id: str) -> None:
    """Record that the volume became public or stopped being public."""
    connection.execute(delete(publications).where(publications.c.volume_id == volume_id))
    connection.execute(insert(publications), {"volume_id": volume_id})


def count_activities(connection: Connection, include_private: bool) -> int:
    return connection.execute(
        select(func.count()).select_from(_select_activities(include_private))
    ).scalar_one()


def list_activities(
    connection: Connection, include_private: bool, offset: int, limit: int
) -> list[Activity]:
    """Return `limit` activities from `offset`, oldest first."""
    activities = _select_activities(include_private)
    query = select(activities).order_by(activities.c.time, activities.c.volume, activities.c.type)
    return build_structs(Activity, connection.execute(query.offset(offset).limit(limit)))


def _select_activities(include_private: bool) -> Subquery:
    """Build the union of the Create, Update and Delete activities.

    Unless `include_private`, volumes that were never public are omitted, and a volume that was made
    private is reported as deleted.
    """
    is_deleted = volumes.c.deleted if include_private else volumes.c.deleted | volumes.c.private
    created_time = volumes.c.created if include_private else publications.c.changed
    deleted_time = volumes.c.updated if include_private else publications.c.changed

    def select_events(
        activity_type: str, time: ColumnElement[Any], condition: ColumnElement[bool]
    ) -> _EventQuery:
        query = select(
            literal(activity_type).label("type"), volumes.c.id.label("volume"), time.label("time")
        ).where(condition)
        return query if include_private else query.select_from(volumes.join(publications))

    return union_all(
        select_events("Create", created_time, ~is_deleted),
        select_events(
            "Update", volumes.c.updated, ~is_deleted & (volumes.c.updated > created_time)
        ),
        select_events("Delete", deleted_time, is_deleted),
    ).subquery()
