"""The runner's work queue: one row per source, and one task per unfinished page."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import batched
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, func, insert, literal, select, update

from manifests.iiif.source import SourceVolume
from models.ingest_options import IngestOptions
from models.visibility import VisibilityChoice
from store.db.rows import build_struct
from store.entities.aggregates import SQL_BATCH_SIZE
from store.ingest.ingests import end_ingest
from store.ingest.source_records import find_resource_ids
from store.pages import OUTDATED, list_pages
from store.schema.core_tables import ingests, pages, sources, tasks, volumes
from store.schema.source_tables import pending_documents
from store.volumes import compute_resource_id

# A source is "queued" until its document is fetched, which makes a volume "harvested". If its host
# rate-limits large images, it becomes "classified" after a first pass over small ones.
SourceState = Literal["queued", "harvested", "classified", "done", "failed"]
TaskOutcome = Literal["done", "skipped"]

_PAGE_PROCESSING_STATES: tuple[SourceState, ...] = ("harvested", "classified")
_UNFINISHED_STATES: tuple[SourceState, ...] = ("queued", *_PAGE_PROCESSING_STATES)
_IS_ACTIVE = (ingests.c.state == "running") & ~ingests.c.paused
_REMAINING_PAGE_COUNT = sources.c.total - sources.c.done - sources.c.failed - sources.c.skipped


class HostQueue(Struct, frozen=True):
    """One ingest's documents (if `is_harvest`) or pages on one host. Queues run independently."""

    ingest_id: str
    host: str
    is_harvest: bool


class IngestSource(Struct, frozen=True):
    id: int
    ingest_id: str
    address: str
    key: str
    depth: int
    state: SourceState
    volume_id: str | None
    options: IngestOptions
    choice_revision: int

    @property
    def visibility_choice(self) -> VisibilityChoice | None:
        public = self.options.public
        return None if public is None else VisibilityChoice(public, self.choice_revision)


_SELECT_SOURCES = select(
    *(
        (sources if name in sources.c else ingests).c[name]
        for name in IngestSource.__struct_fields__
        if name != "options"
    ),
    func.coalesce(sources.c.options, ingests.c.options).label("options"),
).join(ingests)


def add_sources(
    connection: Connection,
    ingest_id: str,
    hosts: dict[str, str],
    depth: int = 0,
    options: IngestOptions | None = None,
) -> int:
    """Queue the new URLs in `hosts` (URL to host), and return the ingest's source count.

    `options` replace those of the ingest.
    """
    condition = sources.c.ingest_id == ingest_id
    new_urls = {compute_resource_id(url): url for url in hosts}
    for keys in batched(list(new_urls), SQL_BATCH_SIZE, strict=False):
        existing_keys = select(sources.c.key).where(condition, sources.c.key.in_(keys))
        for key in connection.scalars(existing_keys):
            del new_urls[key]
    common_values = {"ingest_id": ingest_id, "depth": depth, "options": options}
    rows = [
        common_values | {"key": key, "address": url, "host": hosts[url]}
        for key, url in new_urls.items()
    ]
    if rows:
        connection.execute(insert(sources), rows)
    return connection.execute(select(func.count()).where(condition)).scalar_one()


def get_source(connection: Connection, ingest_id: str, url: str) -> IngestSource:
    condition = (sources.c.ingest_id == ingest_id) & (sources.c.key == compute_resource_id(url))
    return build_struct(IngestSource, connection.execute(_SELECT_SOURCES.where(condition)).one())


def resolve_member_ids(connection: Connection, urls: Sequence[str]) -> list[str]:
    """Return the volume or collection id that each URL has, or will have once it is harvested."""
    known_ids = find_resource_ids(connection, urls)
    return [known_ids.get(url) or compute_resource_id(url) for url in urls]


def save_pending_volume(connection: Connection, source_id: int, volume: SourceVolume) -> None:
    """Keep a parsed file until the runner has compared its images with the stored ones."""
    connection.execute(insert(pending_documents), {"source_id": source_id, "volume": volume})


def find_pending_volume(connection: Connection, source_id: int) -> SourceVolume | None:
    query = select(pending_documents.c.volume).where(pending_documents.c.source_id == source_id)
    volume: SourceVolume | None = connection.scalar(query)
    return volume


def list_active_queues(connection: Connection) -> dict[str, Counter[HostQueue]]:
    """Return the unfinished source count per queue, for each running and unpaused ingest."""
    active = select(ingests.c.id).where(_IS_ACTIVE)
    queues = {ingest_id: Counter[HostQueue]() for ingest_id in connection.scalars(active)}
    columns = sources.c.ingest_id, sources.c.state, sources.c.host
    query = select(*columns, func.count()).group_by(*columns)
    query = query.where(sources.c.ingest_id.in_(active), sources.c.state.in_(_UNFINISHED_STATES))
    for ingest_id, state, host, count in connection.execute(query):
        host_queue = HostQueue(ingest_id, host, is_harvest=state == "queued")
        queues.setdefault(ingest_id, Counter())[host_queue] += count
    return queues


def get_next_source(
    connection: Connection, host_queue: HostQueue, excluded_ids: Collection[int]
) -> IngestSource | None:
    for state in ("queued",) if host_queue.is_harvest else _PAGE_PROCESSING_STATES:
        query = _SELECT_SOURCES.where(
            sources.c.ingest_id == host_queue.ingest_id,
            sources.c.state == state,
            sources.c.host == host_queue.host,
            sources.c.id.not_in(excluded_ids),
        )
        if row := connection.execute(query.order_by(sources.c.id).limit(1)).first():
            return build_struct(IngestSource, row)
    return None


def update_source(connection: Connection, /, source_id: int, **values: object) -> None:
    connection.execute(update(sources).where(sources.c.id == source_id), values)


def enqueue_pages(connection: Connection, source: IngestSource, volume_id: str, host: str) -> None:
    """Create a task for every page of a harvested volume."""
    connection.execute(delete(tasks).where(tasks.c.source_id == source.id))
    connection.execute(delete(pending_documents).where(pending_documents.c.source_id == source.id))
    is_present = (pages.c.volume_id == volume_id) & pages.c.position.is_not(None)
    task_rows = select(literal(source.id), pages.c.id).where(is_present)
    connection.execute(insert(tasks).from_select(["source_id", "page_id"], task_rows))
    total = connection.scalar(select(func.count()).where(is_present))
    counts = {"total": total, "done": 0, "failed": 0, "skipped": 0}
    update_source(
        connection, source.id, state="harvested", volume_id=volume_id, host=host, **counts
    )
    if source.options.reprocess:
        _invalidate_steps(connection, volume_id, source.options.steps)


def list_pending_page_ids(connection: Connection, source_id: int) -> set[int]:
    pending = (tasks.c.source_id == source_id) & tasks.c.error.is_(None)
    return set(connection.scalars(select(tasks.c.page_id).where(pending)))


def is_task_pending(connection: Connection, source_id: int, page_id: int) -> bool:
    condition = (tasks.c.source_id == source_id) & (tasks.c.page_id == page_id)
    return connection.scalar(select(tasks.c.error.is_(None)).where(condition)) or False


def complete_tasks(
    connection: Connection, source_id: int, page_ids: Collection[int], outcome: TaskOutcome
) -> None:
    for batch in batched(page_ids, SQL_BATCH_SIZE, strict=False):
        statement = delete(tasks).where(tasks.c.source_id == source_id, tasks.c.page_id.in_(batch))
        _increment_counter(connection, source_id, outcome, connection.execute(statement).rowcount)


def fail_tasks(connection: Connection, source_id: int, page_id: int | None, reason: str) -> None:
    """Fail one page, or all pending ones if `page_id` is None. Tasks are kept for a retry."""
    pending = update(tasks).where(tasks.c.source_id == source_id, tasks.c.error.is_(None))
    if page_id is not None:
        pending = pending.where(tasks.c.page_id == page_id)
    failed_count = connection.execute(pending.values(error=reason)).rowcount
    _increment_counter(connection, source_id, "failed", failed_count)


def close_source(connection: Connection, source_id: int) -> None:
    """Mark a source done, unless a retry has requeued a page. Removed pages count as skipped."""
    pending = (tasks.c.source_id == source_id) & tasks.c.error.is_(None)
    requeued = select(tasks.c.page_id).join(pages).where(pending, pages.c.position.is_not(None))
    if connection.scalar(requeued.limit(1)) is not None:
        return
    connection.execute(delete(tasks).where(pending))
    skipped_count = sources.c.skipped + _REMAINING_PAGE_COUNT
    statement = update(sources).where(sources.c.id == source_id)
    connection.execute(statement.values(state="done", skipped=skipped_count))


def abandon_source(connection: Connection, source_id: int, reason: str) -> None:
    """Fail all pending pages of a source with one `reason`, which is reported only once."""
    fail_tasks(connection, source_id, None, reason)
    update_source(connection, source_id, error=reason)
    close_source(connection, source_id)


def close_ingest(connection: Connection, ingest_id: str) -> None:
    """End an ingest, unless a concurrent retry has requeued some of its sources."""
    is_skipped = (sources.c.state == "done") & sources.c.resource_id.in_(select(volumes.c.id))
    counts = select(
        func.count().filter(sources.c.state.in_(_UNFINISHED_STATES)),
        func.count(sources.c.volume_id) + func.count().filter(is_skipped),
        func.count(sources.c.error),
    ).where(sources.c.ingest_id == ingest_id)
    unfinished, harvested, failed = connection.execute(counts).one()
    active = connection.scalar(select(_IS_ACTIVE).where(ingests.c.id == ingest_id))
    if active and not unfinished:
        end_ingest(connection, ingest_id, "failed" if failed and not harvested else "done")


def count_remaining_pages(connection: Connection, ingest_id: str) -> dict[str, int]:
    """Return the number of unfinished pages by host."""
    query = select(sources.c.host, func.sum(_REMAINING_PAGE_COUNT)).group_by(sources.c.host)
    query = query.where(
        sources.c.ingest_id == ingest_id, sources.c.state.in_(_PAGE_PROCESSING_STATES)
    )
    return dict(connection.execute(query).all())


def _increment_counter(
    connection: Connection, source_id: int, counter: str, page_count: int
) -> None:
    statement = update(sources).where(sources.c.id == source_id)
    connection.execute(statement.values({counter: sources.c[counter] + page_count}))


def _invalidate_steps(connection: Connection, volume_id: str, steps: Sequence[str]) -> None:
    """Mark `steps` outdated on every page, so that reprocessing can resume after a restart."""
    rows = [
        {
            "page": page.id,
            "steps": page.steps | {step: OUTDATED for step in steps if step in page.steps},
        }
        for page in list_pages(connection, volume_id)
    ]
    if rows:
        connection.execute(update(pages).where(pages.c.id == bindparam("page")), rows)
