"""Before an unknown URL becomes a new volume, check whether a known volume has moved to it.

Only the old URL can confirm a move. What a manifest claims about itself merely finds candidates.
"""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from manifests.iiif.source import SourceCollection, SourceVolume
from models.errors import RubricatorError
from store.ingest import source_records
from store.ingest.source_records import SourceRecord, compute_url_key, find_resource_ids
from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST, get_host
from workers.ingest.context import IngestContext
from workers.ingest.failures import gather_or_cancel, is_outage
from workers.sources.harvested_document import HarvestedDocument


def list_member_urls(collection: SourceCollection) -> Iterator[str]:
    """Yield the URLs to fetch: those of the members, and of embedded collections' members."""
    for member in collection.members:
        yield from list_member_urls(member.embedded) if member.embedded else [member.url]


async def detect_moved_volume(
    context: IngestContext,
    document: HarvestedDocument,
    volume: SourceVolume,
    allowed_hosts: frozenset[str],
) -> None:
    candidates = await context.run_query(source_records.list_move_candidates, volume)
    await _record_redirects(context, candidates, document.urls, allowed_hosts)


async def detect_moved_members(
    context: IngestContext,
    document: HarvestedDocument,
    collection: SourceCollection,
    record: SourceRecord,
    allowed_hosts: frozenset[str],
) -> None:
    """Check whether the members that `collection` no longer lists have moved to its new ones."""
    old_urls, urls = record.member_urls or (), list(list_member_urls(collection))
    if document.stream:
        # A stream speaks for the manifests on its own host.
        host = get_host(document.final_url)
        moves = [move for move in document.stream.moves if get_host(move[0]) == host]
        await context.run_transaction(_record_moves, moves)
    known_ids = await context.run_query(find_resource_ids, urls)
    if unknown_urls := [url for url in urls if url not in known_ids]:
        dropped_urls = await context.run_query(source_records.list_dropped_urls, old_urls, urls)
        await _record_redirects(context, dropped_urls, unknown_urls, allowed_hosts)


async def _record_redirects(
    context: IngestContext,
    old_urls: list[str],
    new_urls: Iterable[str],
    allowed_hosts: frozenset[str],
) -> None:
    new_keys, remaining_urls = set(map(compute_url_key, new_urls)), iter(old_urls)

    async def request_old_urls() -> None:
        for old_url in remaining_urls:
            try:
                response = await context.client.get_document(old_url, allowed_hosts)
            except RubricatorError as error:
                if is_outage(error):
                    raise
                continue
            targets = [*response.moved_urls, response.url]
            if moves := [(old_url, url) for url in targets if compute_url_key(url) in new_keys]:
                await context.run_transaction(_record_moves, moves)

    await gather_or_cancel(request_old_urls() for _ in range(MAX_CONCURRENT_REQUESTS_PER_HOST))


def _record_moves(connection: Connection, moves: list[tuple[str, str]]) -> None:
    for old_url, new_url in moves:
        if resource_id := source_records.find_owned_resource_id(connection, old_url):
            source_records.add_source_urls(connection, resource_id, [new_url])
