"""Queue a sync: an ingest that checks known sources again and processes only what changed."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from models.errors import BadInputError
from models.ingest_options import IngestOptions
from store.db.column_types import get_utc_now
from store.ingest import source_records, task_queue
from store.ingest.ingests import create_ingest, find_running_ingest, set_ingest_paused
from store.ingest.source_records import SourceRecord
from store.ingest.syncs import delete_old_syncs, find_latest_sync
from store.volumes import compute_resource_id
from workers.http.rate_limiter import get_host
from workers.sources.parser import validate_source_url

SCHEDULE_AUTHOR = "the schedule"
_SYNC_OPTIONS = IngestOptions(sync=True)
_SCHEDULED_SYNC_RETENTION = timedelta(days=30)


def submit_sync(connection: Connection, sources: Sequence[str], author: str) -> str:
    """Return the id of a new sync, or of a running one of the same sources.

    Each of `sources` is a URL or an id. If there are none, every remote source is checked.
    """
    records = [_get_record(connection, source) for source in sources]
    if not (records := records or source_records.list_sync_roots(connection)):
        raise BadInputError("There is nothing to sync: no remote source has been ingested.")
    keys = [compute_resource_id(record.url) for record in records]
    if running_id := find_running_ingest(connection, keys, _SYNC_OPTIONS):
        set_ingest_paused(connection, running_id, False)
        return running_id
    ingest_id = create_ingest(connection, _SYNC_OPTIONS, author)
    hosts = {record.url: get_host(record.url) for record in records}
    task_queue.add_sources(connection, ingest_id, hosts)
    return ingest_id


def is_sync_due(connection: Connection, interval_hours: float) -> bool:
    """The interval runs from the start of the last scheduled sync, so it survives a restart."""
    if latest := find_latest_sync(connection, SCHEDULE_AUTHOR):
        due_time = latest.created + timedelta(hours=interval_hours)
        if latest.state == "running" or get_utc_now() < due_time:
            return False
    if (latest := find_latest_sync(connection)) and latest.state == "running":
        return False
    return bool(source_records.list_sync_roots(connection))


def submit_scheduled_sync(connection: Connection, interval_hours: float) -> None:
    """Check again inside the transaction, so that several servers start one sync between them."""
    if is_sync_due(connection, interval_hours):
        delete_old_syncs(connection, SCHEDULE_AUTHOR, get_utc_now() - _SCHEDULED_SYNC_RETENTION)
        submit_sync(connection, (), SCHEDULE_AUTHOR)


def _get_record(connection: Connection, source: str) -> SourceRecord:
    is_url = source.lower().startswith(("http:", "https:"))
    url = validate_source_url(source) if is_url else source
    resource_id = source_records.find_resource_id(connection, url) or source
    record = source_records.get_source_record(connection, resource_id)
    if record is None or not source_records.is_resource_present(connection, resource_id):
        raise BadInputError(
            f"{source[:200]!r} is not the URL or id of an ingested source. Ingest it first."
        )
    if not record.url.startswith("http"):
        raise BadInputError(f"{source[:200]!r} came from a file. To update it, ingest it again.")
    return record
