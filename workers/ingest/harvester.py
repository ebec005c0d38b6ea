"""Turn a source into a stored volume with queued pages, or a collection with queued members."""

import asyncio

from msgspec.structs import replace

from manifests.iiif.source import SourceCollection, SourceVolume
from store.ingest import task_queue
from store.ingest.page_upsert import PageChecks
from store.ingest.source_records import (
    SourceRecord,
    find_resource_id,
    get_source_record,
    identify_resource,
)
from store.ingest.stored_pages import (
    has_unfinished_pages,
    list_stored_pages,
    list_unused_local_images,
)
from store.ingest.task_queue import IngestSource
from store.ingest.volume_upsert import is_volume_unchanged
from workers.http.client import FetchResult
from workers.http.errors import RefusalError, get_withdrawal_status
from workers.ingest import document_writer
from workers.ingest.context import IngestContext, VolumeImageDownloader
from workers.ingest.document_fetcher import DocumentFetcher
from workers.ingest.failures import format_failure_message
from workers.ingest.move_detection import detect_moved_members, detect_moved_volume
from workers.ingest.page_checks import PageChecker
from workers.sources.harvested_document import HarvestedDocument


async def harvest_source(context: IngestContext, source: IngestSource) -> None:
    await _Harvest(context, source).run_harvest()


class _Harvest:
    def __init__(self, context: IngestContext, source: IngestSource) -> None:
        self._context, self._source = context, source
        self._record: SourceRecord | None = None
        self._withdrawal_status: int | None = None
        self._old_local_images: set[str] = set()
        if source.volume_id:  # This is a retry, so finished pages have already been reprocessed.
            self._source = replace(source, options=replace(source.options, reprocess=False))

    @property
    def _allowed_hosts(self) -> frozenset[str]:
        return frozenset(self._source.options.allowed_hosts)

    async def run_harvest(self) -> None:
        try:
            await self._select_resource(
                await self._context.run_query(find_resource_id, self._source.address)
            )
            if not await self._skip_if_deleted() and (document := await self._load_document()):
                await self._store_document(document)
        except Exception as error:
            await self._context.run_transaction(
                document_writer.store_failure,
                self._source,
                self._record,
                format_failure_message(error),
                self._withdrawal_status,
            )

    async def _select_resource(self, resource_id: str | None) -> None:
        """In a sync, a known source keeps its own options, and no visibility is chosen anew."""
        record = self._record = await self._context.run_query(get_source_record, resource_id)
        if record and self._source.options.sync:
            hosts = tuple(sorted(self._allowed_hosts.union(record.options.allowed_hosts)))
            options = replace(record.options, public=None, allowed_hosts=hosts, sync=True)
            self._source = replace(self._source, options=options)

    async def _skip_if_deleted(self) -> bool:
        if self._record is None or not await self._context.run_query(
            document_writer.must_stay_deleted, self._source, self._record.resource_id
        ):
            return False
        await self._context.run_transaction(
            document_writer.skip_source, self._source, self._record.resource_id
        )
        return True

    async def _load_document(self) -> HarvestedDocument | None:
        """Return None if a conditional request shows that nothing has changed."""
        context, source, url = self._context, self._source, self._source.address
        if volume := await context.run_query(task_queue.find_pending_volume, source.id):
            return HarvestedDocument(url, volume, url, is_private=True)
        url, response = await self._request_document()
        if response.is_unchanged and self._record:
            await context.run_transaction(
                document_writer.store_unchanged, source, self._record, response.is_private
            )
            return None
        fetcher = DocumentFetcher(context.client, self._allowed_hosts)
        return await fetcher.read_document(url, response, self._record)

    async def _request_document(self) -> tuple[str, FetchResult]:
        """An outdated URL may be refused, so only a refusal at the current one is a withdrawal."""
        record, url, validator = self._record, self._source.address, None
        if record and self._source.options.sync:
            is_unfinished = await self._context.run_query(has_unfinished_pages, record.resource_id)
            validator = None if is_unfinished else record.validator
        while True:
            try:
                client = self._context.client
                return url, await client.get_document(url, self._allowed_hosts, validator)
            except RefusalError as error:
                if record is None or record.url == url:
                    self._withdrawal_status = get_withdrawal_status(error)
                    raise
                url = record.url

    async def _store_document(self, document: HarvestedDocument) -> None:
        context, content, checks = self._context, document.content, None
        resource_id = await context.run_query(identify_resource, document.urls)
        if resource_id is None and isinstance(content, SourceVolume):
            await detect_moved_volume(context, document, content, self._allowed_hosts)
            resource_id = await context.run_query(identify_resource, document.urls)
        await self._select_resource(resource_id)
        if await self._skip_if_deleted():
            return
        if self._record and isinstance(content, SourceCollection):
            await detect_moved_members(
                context, document, content, self._record, self._allowed_hosts
            )
        elif self._record and isinstance(content, SourceVolume):
            checks = await self._check_pages(self._record, content)
        await context.run_transaction(
            document_writer.store_document, self._source, document, checks
        )
        # No page refers to a replaced scan any more, so deleting the volume would not remove it.
        for image_id in await context.run_query(list_unused_local_images, self._old_local_images):
            await asyncio.to_thread(context.image_fetcher.local_images.remove_image, image_id)

    async def _check_pages(self, record: SourceRecord, content: SourceVolume) -> PageChecks:
        context, source, volume_id = self._context, self._source, record.resource_id
        stored_pages = await context.run_query(list_stored_pages, volume_id)
        is_unchanged = await context.run_query(
            is_volume_unchanged, volume_id, content, stored_pages
        )
        self._old_local_images = {page.local_image for page in stored_pages if page.local_image}
        is_thorough = source.options.reprocess or record.is_stale
        if is_unchanged and not is_thorough and (source.options.sync or source.volume_id):
            return PageChecks()
        downloader = VolumeImageDownloader(context, volume_id, source.id, self._allowed_hosts, None)
        checks = await PageChecker(downloader, stored_pages, content).check_pages(is_thorough)
        checks.has_changes |= not is_unchanged
        return checks
