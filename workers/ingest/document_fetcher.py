"""Fetch a remote source in full: a manifest, a paged collection, a stream or a content state."""

import asyncio
from dataclasses import dataclass, replace

import msgspec

from manifests.iiif.json_access import get_type
from manifests.iiif.parsing.change_discovery import StreamCursor, StreamReader, parse_stream_page
from manifests.iiif.parsing.document import MAX_MEMBERS, load_root_node, parse_root_node
from manifests.iiif.source import CollectionMember, Json, SourceCollection
from manifests.iiif.url_normalization import find_state_manifest
from models.errors import BadInputError, LimitError
from store.ingest.source_records import SourceRecord
from workers.http.client import FetchResult, HttpClient
from workers.http.rate_limiter import get_host
from workers.sources.harvested_document import HarvestedDocument

MAX_COLLECTION_PAGES = 50_000


@dataclass(frozen=True)
class DocumentFetcher:
    client: HttpClient
    allowed_hosts: frozenset[str]

    async def read_document(
        self, url: str, response: FetchResult, record: SourceRecord | None
    ) -> HarvestedDocument:
        """Parse the `response` from `url`, and fetch every document that continues it."""
        node = await asyncio.to_thread(load_root_node, response.data, response.url)
        if get_type(node) == "orderedcollection":
            return await self._read_stream(url, response, node, record)
        is_content_state = get_type(node) in ("annotation", "canvas", "range", "specificresource")
        if is_content_state and (target_url := find_state_manifest(node)):
            url = target_url
            response, node = await self._fetch_node(url)
        content = await asyncio.to_thread(parse_root_node, node, response.url)
        document = HarvestedDocument(
            url, content, response.url, response.is_private, response.moved_urls, response.validator
        )
        if isinstance(content, SourceCollection) and content.next_page:
            return await self._append_pages(document, content)
        return document

    async def _fetch_node(self, url: str) -> tuple[FetchResult, Json]:
        response = await self.client.get_document(url, self.allowed_hosts)
        return response, await asyncio.to_thread(load_root_node, response.data, response.url)

    async def _append_pages(
        self, document: HarvestedDocument, first_page: SourceCollection
    ) -> HarvestedDocument:
        """Merge all pages of a paged collection, so that it can be stored in one transaction."""
        members, is_private = list(first_page.members), document.is_private
        visited_urls, next_url = {document.url, document.final_url}, first_page.next_page
        while next_url and next_url not in visited_urls:
            visited_urls.add(next_url)
            _check_limits(len(visited_urls), len(members))
            response, node = await self._fetch_node(next_url)
            page = await asyncio.to_thread(parse_root_node, node, response.url)
            if not isinstance(page, SourceCollection):
                raise BadInputError(f"The next page of the collection, {next_url}, is a manifest.")
            members += page.members
            next_url, is_private = page.next_page, is_private or response.is_private
        content = msgspec.structs.replace(first_page, members=tuple(members), next_page=None)
        return replace(document, content=content, is_private=is_private, validator=None)

    async def _read_stream(
        self, url: str, response: FetchResult, node: Json, record: SourceRecord | None
    ) -> HarvestedDocument:
        """Return a Change Discovery stream as a collection of the resources that now exist."""
        page = parse_stream_page(node, response.url)
        cursor = record.cursor if record and record.cursor else StreamCursor()
        reader = StreamReader({url, response.url, page.declared_id}, cursor)
        reader.read_page(page)
        visited_urls, is_private = {url, response.url}, response.is_private
        while not reader.is_finished and page.older_url and page.older_url not in visited_urls:
            visited_urls.add(page.older_url)
            _check_limits(len(visited_urls), len(reader.is_present))
            page_response, page_node = await self._fetch_node(page.older_url)
            reader.read_page(page := parse_stream_page(page_node, page_response.url))
            is_private |= page_response.is_private
        known_urls = (record.member_urls if record else None) or ()
        members = tuple(
            CollectionMember(member_url, "manifest")
            for member_url in dict.fromkeys([*known_urls, *reversed(reader.is_present)])
            if reader.is_present.get(member_url, True)
        )
        label = f"Change stream of {get_host(response.url)}"
        content = SourceCollection(label, members, description={"label": {"en": [label]}})
        return HarvestedDocument(
            url, content, response.url, is_private, response.moved_urls, stream=reader
        )


def _check_limits(page_count: int, member_count: int) -> None:
    if page_count > MAX_COLLECTION_PAGES or member_count > MAX_MEMBERS:
        raise LimitError(
            f"The collection has more than {MAX_MEMBERS:,} members "
            f"or {MAX_COLLECTION_PAGES:,} pages."
        )
