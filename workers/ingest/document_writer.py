"""The write transactions that store the outcome of harvesting one source."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import Connection

from manifests.iiif.parsing.document import MAX_COLLECTION_DEPTH, MAX_MEMBERS
from manifests.iiif.source import SourceCollection, SourceVolume
from models.errors import BadInputError, LimitError
from models.ingest_options import IngestOptions, ProcessingOptions
from store import collections
from store.ingest import source_records, task_queue
from store.ingest.ingests import SourceChange
from store.ingest.page_upsert import PageChecks
from store.ingest.source_records import SourceRecord, get_source_record, save_source_record
from store.ingest.stored_pages import has_unfinished_pages
from store.ingest.task_queue import IngestSource
from store.ingest.volume_upsert import upsert_volume
from store.visibility import record_failed_harvest, record_harvest
from store.volumes import get_volume, update_volume
from workers.http.rate_limiter import get_host
from workers.http.urls import get_page_image_url
from workers.ingest.move_detection import list_member_urls
from workers.pipeline.steps import list_steps
from workers.sources.harvested_document import HarvestedDocument


def must_stay_deleted(connection: Connection, source: IngestSource, resource_id: str) -> bool:
    """Only a new ingest of the volume itself brings it back: no collection, sync or retry does."""
    is_explicit = not (source.depth or source.options.sync or source.volume_id)
    return not is_explicit and source_records.is_volume_deleted(connection, resource_id)


def skip_source(
    connection: Connection,
    source: IngestSource,
    resource_id: str,
    change: SourceChange | None = None,
) -> None:
    task_queue.update_source(
        connection, source.id, state="done", resource_id=resource_id, change=change
    )


def store_failure(
    connection: Connection,
    source: IngestSource,
    record: SourceRecord | None,
    message: str,
    withdrawal_status: int | None,
) -> None:
    if record:
        resource_id = record.resource_id
        is_new = withdrawal_status and not source_records.is_withdrawn(connection, resource_id)
        skip_source(connection, source, resource_id, "withdrawn" if is_new else None)
        record_failed_harvest(connection, resource_id, withdrawal_status, source.visibility_choice)
        if source.options.sync and (withdrawal_status or record.cursor is None):
            _enqueue_members(connection, source, record, record.member_urls or ())
    # A withdrawal is one of the changes that a sync reports, not an error.
    if not (record and withdrawal_status and source.options.sync):
        task_queue.update_source(connection, source.id, state="failed", error=message)


def store_unchanged(
    connection: Connection, source: IngestSource, record: SourceRecord, is_private: bool
) -> None:
    resource_id = record.resource_id
    was_withdrawn = source_records.is_withdrawn(connection, resource_id)
    record_harvest(connection, resource_id, ["private_source"] if is_private else [], None)
    skip_source(connection, source, resource_id, "restored" if was_withdrawn else None)
    _enqueue_members(connection, source, record, record.member_urls or ())


def store_document(
    connection: Connection,
    source: IngestSource,
    document: HarvestedDocument,
    checks: PageChecks | None = None,
) -> None:
    known_id = source_records.identify_resource(connection, document.urls)
    if known_id and must_stay_deleted(connection, source, known_id):
        skip_source(connection, source, known_id)
        return
    previous = get_source_record(connection, known_id)
    if isinstance(document.content, SourceCollection):
        resource_id = _store_collection(connection, source, document, document.content, previous)
    else:
        resource_id = _store_volume(
            connection, source, document, document.content, previous, checks
        )
    source_records.add_source_urls(connection, resource_id, [source.address], is_referrer=True)
    if resource_id != source.key and not get_source_record(connection, source.key):
        collections.replace_member_id(connection, source.key, resource_id)
    save_source_record(connection, resource_id, validator=document.validator, is_stale=False)


def _store_volume(
    connection: Connection,
    source: IngestSource,
    document: HarvestedDocument,
    content: SourceVolume,
    previous: SourceRecord | None,
    checks: PageChecks | None,
) -> str:
    change: SourceChange | None = "changed" if checks is None or checks.has_changes else None
    if previous is None or source_records.is_volume_deleted(connection, previous.resource_id):
        previous, change = None, "added"
    elif source_records.is_withdrawn(connection, previous.resource_id):
        change = "restored"
    volume_id = upsert_volume(
        connection,
        content,
        document.url,
        document.final_url,
        private_source=document.is_private,
        choice=source.visibility_choice,
        allowed_hosts=source.options.allowed_hosts,
        moved_urls=document.moved_urls,
        checks=checks,
    )
    volume = get_volume(connection, volume_id, include_private=True)
    if previous and change != "restored" and previous.url != volume.source:
        change = "moved"
    # The volume's plan remembers its processing options, and its visibility state the choice.
    options = replace(_merge_options(source, previous), choices=ProcessingOptions(), public=None)
    save_source_record(connection, volume_id, options=options)
    skip_source(connection, source, volume_id, change)
    if change or not source.options.sync or has_unfinished_pages(connection, volume_id):
        if source.options.sync:
            task_queue.update_source(connection, source.id, options=source.options)
        _enqueue_pages(connection, source, volume_id, content)
    return volume_id


def _enqueue_pages(
    connection: Connection, source: IngestSource, volume_id: str, content: SourceVolume
) -> None:
    """Queue the pages under their most common image host, and reset the plan for `reprocess`."""
    hosts = Counter(get_host(get_page_image_url(page)) for page in content.pages if page.images)
    task_queue.enqueue_pages(
        connection, source, volume_id, max(hosts, key=hosts.__getitem__, default="")
    )
    plan = get_volume(connection, volume_id, include_private=True).plan
    if source.options.reprocess and plan:
        for step in list_steps():
            if step.name in source.options.steps:
                plan = step.reset_plan(plan)
        update_volume(connection, volume_id, plan=plan)


def _merge_options(source: IngestSource, previous: SourceRecord | None) -> IngestOptions:
    """Return the options for later syncs: all that were ever given, the latest prevailing."""
    new, old = source.options, previous.options if previous else IngestOptions(steps=())
    return IngestOptions(
        tuple(dict.fromkeys([*old.steps, *new.steps])),
        new.choices.merge_over(old.choices),
        public=old.public if new.public is None else new.public,
        allowed_hosts=new.allowed_hosts or old.allowed_hosts,
    )


def _store_collection(
    connection: Connection,
    source: IngestSource,
    document: HarvestedDocument,
    content: SourceCollection,
    previous: SourceRecord | None,
) -> str:
    urls, stream = tuple(dict.fromkeys(list_member_urls(content))), document.stream
    if not (urls or stream or (previous and source.options.sync)):
        raise BadInputError("The collection is empty.")
    if source.depth >= MAX_COLLECTION_DEPTH:
        raise LimitError(f"Collections are nested more than {MAX_COLLECTION_DEPTH} deep.")
    collection_id = _save_collection_tree(connection, source, document, content)
    values = {"options": _merge_options(source, previous), "cursor": stream and stream.cursor}
    save_source_record(connection, collection_id, member_urls=urls, **values)
    skip_source(connection, source, collection_id)
    if stream:
        source_records.mark_sources_stale(connection, stream.updated_urls)
    queued_urls = list(urls)
    if previous and source.options.sync:
        if stream:
            queued_urls = [url for url in urls if url in stream.is_present]
            queued_urls += source_records.list_unsettled_urls(connection, urls)
        # A member that is no longer listed has been withdrawn only if its own URL is refused.
        queued_urls += source_records.list_dropped_urls(
            connection, previous.member_urls or (), urls
        )
    _enqueue_members(connection, source, get_source_record(connection, collection_id), queued_urls)
    return collection_id


def _save_collection_tree(
    connection: Connection,
    source: IngestSource,
    document: HarvestedDocument,
    content: SourceCollection,
) -> str:
    """Save the collection, the collections that it embeds, and the memberships of them all."""
    collection_id, url = source_records.record_location(
        connection, document.url, document.moved_urls, document.final_url
    )
    collections.save_harvested_collection(
        connection, collection_id, url, content, document.is_private, source.visibility_choice
    )
    for member in content.members:
        if member.embedded:
            child = HarvestedDocument(member.url, member.embedded, member.url, document.is_private)
            _save_collection_tree(connection, source, child, member.embedded)
    member_ids = task_queue.resolve_member_ids(connection, [item.url for item in content.members])
    collections.remove_members(connection, collection_id)
    collections.add_members(connection, collection_id, member_ids)
    return collection_id


def _enqueue_members(
    connection: Connection, source: IngestSource, record: SourceRecord | None, urls: Iterable[str]
) -> None:
    """In a sync, members inherit the options of the collection whose `record` is given."""
    if not (hosts := {url: get_host(url) for url in urls}):
        return
    options = None
    if record and source.options.sync:
        public = record.options.public
        if public and source_records.is_private_by_choice(connection, record.resource_id):
            public = False
        hosts_allowed = source.options.allowed_hosts
        options = replace(record.options, public=public, allowed_hosts=hosts_allowed, sync=True)
    count = task_queue.add_sources(connection, source.ingest_id, hosts, source.depth + 1, options)
    if count > MAX_MEMBERS:
        raise LimitError(
            f"The ingest has {count:,} sources, but at most {MAX_MEMBERS:,} are allowed."
        )
