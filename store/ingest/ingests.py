"""Create, inspect and control ingests."""

import re
import secrets
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from sqlalchemy import Connection, func, insert, select, update

from models.errors import BadInputError, NotFoundError
from models.ingest_options import IngestEstimate, IngestOptions
from store.db.column_types import get_utc_now
from store.db.database import get_transaction_revision
from store.entities.resolution import resolve_entities
from store.ingest.stored_pages import count_unplaced_pages
from store.ingest.volume_progress import list_unfinished_volume_ids
from store.ingest.webhooks import enqueue_webhook
from store.review.quality import update_volume_quality
from store.schema.core_tables import collections, ingests, members, pages, sources, tasks, volumes
from store.volumes import compute_resource_id

IngestState = Literal["running", "done", "failed", "cancelled"]
SourceChange = Literal["added", "changed", "moved", "withdrawn", "restored"]

MAX_ERRORS_SHOWN = 200
# Errors shown without a token must not reveal a private URL, a file path or a query string.
_URL_PATTERN = re.compile(r"\w+://\S*[^\s.,:]")
_QUERY_STRING_PATTERN = re.compile(r"\?\S*[^\s.,:]")
_REDACTED_ERROR = "This source failed. Send a token to see the error message."


class IngestPageCounts(Struct, frozen=True):
    total: int
    done: int
    failed: int
    skipped: int

    @property
    def finished_count(self) -> int:
        return self.done + self.failed + self.skipped


class Ingest(Struct, frozen=True):
    id: str
    state: IngestState
    paused: bool
    options: IngestOptions
    author: str
    created: datetime
    finished: datetime | None
    estimate: IngestEstimate | None
    choice_revision: int
    pages: IngestPageCounts
    first_source: str
    sources: int
    sources_waiting: int
    sources_failed: int
    sources_changed: int


class IngestedVolume(Struct, frozen=True):
    id: str
    label: str
    private: bool
    note: str
    """The summary of the volume's plan: its material and languages, or a missing language pack."""
    change: SourceChange | None
    unplaced: int
    """The number of pages whose work is waiting for an editor to attach it."""


def create_ingest(connection: Connection, options: IngestOptions, author: str) -> str:
    # The id must be unguessable, because it alone grants access to the ingest's progress.
    ingest_id = secrets.token_hex(12)
    row = {"id": ingest_id, "state": "running", "options": options, "author": author}
    connection.execute(
        insert(ingests), row | {"choice_revision": get_transaction_revision(connection)}
    )
    return ingest_id


def find_running_ingest(
    connection: Connection, keys: Sequence[str], options: IngestOptions
) -> str | None:
    """Return the id of a running ingest with exactly these source `keys` and `options`."""
    running = select(ingests.c.id, ingests.c.options).where(ingests.c.state == "running")
    candidates = running.join(sources).where(sources.c.key == keys[0])
    for row in connection.execute(candidates).all():
        submitted_keys = select(sources.c.key).where(
            sources.c.ingest_id == row.id, sources.c.depth == 0
        )
        if row.options == options and set(connection.scalars(submitted_keys)) == set(keys):
            return str(row.id)
    return None


def get_ingest(connection: Connection, ingest_id: str) -> Ingest:
    row = connection.execute(select(ingests).where(ingests.c.id == ingest_id)).first()
    if row is None:
        raise NotFoundError(f"Ingest {ingest_id} was not found.")
    in_ingest = sources.c.ingest_id == ingest_id
    page_counters = IngestPageCounts.__struct_fields__
    counts_query = select(
        func.count().label("sources"),
        func.count().filter(sources.c.state == "queued").label("sources_waiting"),
        func.count().filter(sources.c.state == "failed").label("sources_failed"),
        func.count(sources.c.change).label("sources_changed"),
        *(func.coalesce(func.sum(sources.c[name]), 0).label(name) for name in page_counters),
    )
    counts = connection.execute(counts_query.where(in_ingest)).one()._asdict()
    page_counts = IngestPageCounts(**{name: counts.pop(name) for name in page_counters})
    submitted_urls = select(sources.c.address).where(in_ingest, sources.c.depth == 0)
    first_url = connection.scalar(submitted_urls.order_by(sources.c.id).limit(1))
    return Ingest(**row._mapping, **counts, pages=page_counts, first_source=first_url or "")


def count_ingests(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(ingests)).scalar_one()


def list_ingests(connection: Connection, limit: int, offset: int = 0) -> list[Ingest]:
    """Return running ingests first, and the newest first within each group."""
    order = (ingests.c.state != "running", ingests.c.created.desc())
    ids = connection.scalars(
        select(ingests.c.id).order_by(*order).offset(offset).limit(limit)
    ).all()
    return [get_ingest(connection, ingest_id) for ingest_id in ids]


def list_ingested_volumes(connection: Connection, ingest_id: str) -> list[IngestedVolume]:
    """Return the volumes that the ingest stored or withdrew. A sync omits those that it skipped."""
    volume_id = func.coalesce(sources.c.volume_id, sources.c.resource_id)
    is_listed = (sources.c.ingest_id == ingest_id) & (
        sources.c.volume_id.is_not(None) | sources.c.change.is_not(None)
    )
    query = (
        select(*volumes.c["id", "label", "private", "plan"], sources.c.change)
        .join(sources, volume_id == volumes.c.id)
        .where(is_listed, ~volumes.c.deleted)
        .order_by(sources.c.id)
    )
    unplaced_counts = count_unplaced_pages(connection, select(volume_id).where(is_listed))
    listed: dict[str, IngestedVolume] = {}
    for row in connection.execute(query):
        if row.id not in listed or row.change:
            note, unplaced = row.plan.note if row.plan else "", unplaced_counts.get(row.id, 0)
            listed[row.id] = IngestedVolume(
                row.id, row.label, row.private, note, row.change, unplaced
            )
    return list(listed.values())


def list_ingested_collections(connection: Connection, ingest_id: str) -> dict[str, str]:
    """Return labels by id, of submitted collections and of local ones that contain a source."""
    submitted_keys = select(
        func.coalesce(sources.c.volume_id, sources.c.resource_id, sources.c.key)
    )
    submitted_keys = submitted_keys.where(sources.c.ingest_id == ingest_id, sources.c.depth == 0)
    parent_ids = select(members.c.collection_id).where(members.c.member_id.in_(submitted_keys))
    is_local_parent = collections.c.source.is_(None) & collections.c.id.in_(parent_ids)
    query = select(collections.c.id, collections.c.label).where(
        is_local_parent | collections.c.id.in_(submitted_keys)
    )
    return dict(connection.execute(query.order_by(collections.c.label)).all())


def list_ingest_errors(connection: Connection, ingest_id: str, include_private: bool) -> list[str]:
    """Return one line per failed source or page, up to `MAX_ERRORS_SHOWN` of each."""
    in_ingest = sources.c.ingest_id == ingest_id
    source_errors = select(*sources.c["address", "error", "depth", "volume_id"])
    source_errors = source_errors.where(in_ingest, sources.c.error.is_not(None)).order_by(
        sources.c.id
    )
    page_errors = (
        select(*volumes.c["id", "label", "private"], pages.c.position, tasks.c.error)
        .select_from(tasks.join(sources).join(pages).join(volumes))
        .where(in_ingest, tasks.c.error.is_not(None), pages.c.position.is_not(None))
        .where(tasks.c.error.is_distinct_from(sources.c.error))
        .order_by(sources.c.id, pages.c.position)
    )
    failed_sources, failed_pages = (
        connection.execute(query.limit(MAX_ERRORS_SHOWN + 1)).all()
        for query in (source_errors, page_errors)
    )
    lines = []
    for url, error, depth, volume_id in failed_sources[:MAX_ERRORS_SHOWN]:
        if include_private or not (depth or volume_id):
            line = error if url in error else f"{url}: {error}"
            lines.append(line if include_private else _QUERY_STRING_PATTERN.sub("", line))
        else:
            lines.append(f"{volume_id or compute_resource_id(url)}: {_REDACTED_ERROR}")
    for volume_id, label, private, position, error in failed_pages[:MAX_ERRORS_SHOWN]:
        if private and not include_private:
            label, error = volume_id, _URL_PATTERN.sub("(private URL)", error)
        lines.append(f"{label}, page {position + 1}: {error}")
    if max(len(failed_sources), len(failed_pages)) > MAX_ERRORS_SHOWN:
        lines.append(f"Only the first {MAX_ERRORS_SHOWN} failed sources and pages are listed.")
    return lines


def set_ingest_paused(connection: Connection, ingest_id: str, paused: bool) -> None:
    _require_running(connection, ingest_id)
    _update_ingest(connection, ingest_id, paused=paused, estimate=None)


def cancel_ingest(connection: Connection, ingest_id: str) -> None:
    """Keep the results of finished pages. `retry_ingest` processes the remaining ones."""
    _require_running(connection, ingest_id)
    for volume_id in list_unfinished_volume_ids(connection, ingest_id):
        resolve_entities(connection, volume_id)
        update_volume_quality(connection, volume_id)
    end_ingest(connection, ingest_id, "cancelled")


def end_ingest(connection: Connection, ingest_id: str, state: IngestState) -> None:
    _update_ingest(
        connection, ingest_id, state=state, paused=False, finished=get_utc_now(), estimate=None
    )
    enqueue_webhook(connection, ingest_id)


def retry_ingest(connection: Connection, ingest_id: str) -> None:
    """Requeue what failed or was cancelled. The manifest of a failed page is fetched again."""
    get_ingest(connection, ingest_id)
    in_ingest = sources.c.ingest_id == ingest_id
    retry = update(sources).where(in_ingest).values(error=None)
    connection.execute(retry.where(sources.c.state == "failed").values(state="queued"))
    unfinished = (sources.c.failed > 0) | sources.c.error.is_not(None)
    query = select(sources.c.id, sources.c.address).where(in_ingest, unfinished)
    for source_id, url in connection.execute(query).all():
        is_remote = url.startswith("http")
        values = {"state": "queued", "host": urlsplit(url).netloc.lower()} if is_remote else {}
        connection.execute(
            retry.where(sources.c.id == source_id), {"state": "harvested", "failed": 0} | values
        )
    task_in_ingest = tasks.c.source_id.in_(select(sources.c.id).where(in_ingest))
    connection.execute(
        update(tasks).where(task_in_ingest, tasks.c.error.is_not(None)).values(error=None)
    )
    _update_ingest(connection, ingest_id, state="running", paused=False, finished=None)


INGEST_ACTIONS: dict[str, Callable[[Connection, str], None]] = {
    "pause": partial(set_ingest_paused, paused=True),
    "resume": partial(set_ingest_paused, paused=False),
    "cancel": cancel_ingest,
    "retry": retry_ingest,
}


def save_estimate(connection: Connection, ingest_id: str, estimate: IngestEstimate) -> None:
    running = update(ingests).where(ingests.c.id == ingest_id, ingests.c.state == "running")
    connection.execute(running.values(estimate=estimate))


def _require_running(connection: Connection, ingest_id: str) -> None:
    if (state := get_ingest(connection, ingest_id).state) != "running":
        raise BadInputError(f"Ingest {ingest_id} is not running: its state is {state!r}.")


def _update_ingest(connection: Connection, ingest_id: str, **values: object) -> None:
    connection.execute(update(ingests).where(ingests.c.id == ingest_id), values)
