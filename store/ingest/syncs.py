"""Queries about syncs. A sync is an ingest whose options have `sync` set."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, Text, delete, select, type_coerce

from store.ingest.ingests import Ingest, get_ingest
from store.schema.core_tables import ingests, volumes

_IS_SYNC = type_coerce(ingests.c.options, Text).contains('"sync":true')


class WithdrawnVolume(Struct, frozen=True):
    id: str
    label: str
    source: str
    status: int
    """The HTTP status with which the source first refused it."""
    since: datetime
    private: bool
    """False if an admin has published it since."""


def find_latest_sync(connection: Connection, author: str | None = None) -> Ingest | None:
    query = select(ingests.c.id).where(_IS_SYNC).order_by(ingests.c.created.desc()).limit(1)
    ingest_id = connection.scalar(query.where(ingests.c.author == author) if author else query)
    return get_ingest(connection, ingest_id) if ingest_id else None


def delete_old_syncs(connection: Connection, author: str, before: datetime) -> None:
    is_old = (ingests.c.author == author) & (ingests.c.finished < before)
    connection.execute(delete(ingests).where(_IS_SYNC, is_old))


def list_withdrawn_volumes(connection: Connection) -> list[WithdrawnVolume]:
    """Return the volumes whose source refuses them, most recently withdrawn first."""
    is_withdrawn = type_coerce(volumes.c.visibility, Text).contains('"withdrawal":')
    query = select(*volumes.c["id", "label", "source", "visibility", "private"])
    withdrawn = [
        WithdrawnVolume(row.id, row.label, row.source, event.status, event.time, row.private)
        for row in connection.execute(query.where(is_withdrawn, ~volumes.c.deleted))
        if (event := row.visibility.withdrawal)
    ]
    return sorted(withdrawn, key=lambda volume: volume.since, reverse=True)
