"""The URLs of each volume and collection, and what its last harvest left for the next one."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, insert, literal, select, update

from manifests.iiif.parsing.change_discovery import StreamCursor
from manifests.iiif.source import SourceVolume
from manifests.iiif.url_normalization import strip_scheme
from models.http_validator import HttpValidator
from models.ingest_options import IngestOptions
from models.visibility import VisibilityState
from store.db.rows import build_struct, build_structs
from store.entities.aggregates import SQL_BATCH_SIZE
from store.schema.core_tables import collections, members, volumes
from store.schema.source_tables import source_records, source_urls
from store.visibility import update_visibility
from store.volumes import compute_resource_id

_MAX_MOVE_CANDIDATES = 5
_IS_REMOTE = source_records.c.url.startswith("http")
_PRESENT_IDS = select(volumes.c.id).where(~volumes.c.deleted).union(select(collections.c.id))


class SourceRecord(Struct, frozen=True):
    resource_id: str
    url: str
    options: IngestOptions
    validator: HttpValidator | None
    member_urls: tuple[str, ...] | None
    """None for a volume."""
    cursor: StreamCursor | None
    is_stale: bool


def compute_url_key(url: str) -> str:
    return compute_resource_id(strip_scheme(url))


def compute_signature(volume: SourceVolume) -> str:
    return compute_resource_id(f"{len(volume.pages)} {volume.label}")


def find_resource_ids(
    connection: Connection, urls: Iterable[str], include_referrers: bool = True
) -> dict[str, str]:
    """Return the volume or collection id, by URL, of the known `urls`. Deleted volumes count."""
    found: dict[str, str] = {}
    for batch in batched(urls, SQL_BATCH_SIZE, strict=False):
        keys = {url: compute_url_key(url) for url in batch}
        query = select(source_urls).where(source_urls.c.key.in_(keys.values()))
        ids_by_key = {
            row.key: row.resource_id
            for row in connection.execute(query)
            if include_referrers or not row.is_referrer
        }
        found |= {url: ids_by_key[key] for url, key in keys.items() if key in ids_by_key}
        # Release 0.1.0 made one volume per scheme. Each keeps the URL that it was made from.
        urls_by_id = {compute_resource_id(url): url for url in batch}
        exact_ids = connection.scalars(select(volumes.c.id).where(volumes.c.id.in_(urls_by_id)))
        found |= {urls_by_id[volume_id]: volume_id for volume_id in exact_ids}
    return found


def find_resource_id(connection: Connection, url: str) -> str | None:
    """Return the id of the volume or collection that `url` is, was, or redirects to."""
    return find_resource_ids(connection, [url]).get(url)


def find_owned_resource_id(connection: Connection, url: str) -> str | None:
    """Return the id of the resource whose content and availability `url` determines."""
    if resource_id := find_resource_ids(connection, [url], include_referrers=False).get(url):
        return resource_id
    variants = {url, *(scheme + strip_scheme(url) for scheme in ("http:", "https:"))}
    query = select(volumes.c.id).where(volumes.c.final_key.in_(map(compute_resource_id, variants)))
    volume_id: str | None = connection.scalar(query.order_by(volumes.c.created).limit(1))
    return volume_id


def identify_resource(connection: Connection, urls: Sequence[str]) -> str | None:
    """Return the id of the first known resource along the redirect chain `urls`."""
    return next(filter(None, (find_owned_resource_id(connection, url) for url in urls)), None)


def record_location(
    connection: Connection, url: str, moved_urls: Sequence[str], final_url: str
) -> tuple[str, str]:
    """Record a response from `url`. Return the id and the current URL of its resource.

    Only a permanent redirect from one of a resource's own URLs moves it. A URL that redirects to
    a known resource does not become one of them, or it could later overwrite that resource.
    """
    chain = [url, *moved_urls]
    resource_id = identify_resource(connection, [*chain, final_url]) or compute_resource_id(url)
    record = get_source_record(connection, resource_id)
    owners = find_resource_ids(connection, chain, include_referrers=False)
    owned_indexes = (index for index, link in enumerate(chain) if owners.get(link) == resource_id)
    start = next(owned_indexes, len(chain)) if record else 0
    add_source_urls(connection, resource_id, [*chain[:start], final_url], is_referrer=True)
    add_source_urls(connection, resource_id, chain[start:])
    current_url = record.url if record and start == len(chain) else chain[-1]
    if owners.get(current_url, resource_id) != resource_id:
        _hide_duplicate(connection, resource_id, owners[current_url])
        current_url = chain[start]
    save_source_record(connection, resource_id, url=current_url)
    return resource_id, current_url


def _hide_duplicate(connection: Connection, original_id: str, duplicate_id: str) -> None:
    """Extend a choice to make a volume private to a duplicate that release 0.1.0 made of it."""
    if is_private_by_choice(connection, original_id):
        state = _get_visibility(connection, original_id)
        update_visibility(
            connection,
            duplicate_id,
            lambda other: other if other.choice else other.apply_choice(state.choice),
        )


def add_source_urls(
    connection: Connection, resource_id: str, urls: Iterable[str], is_referrer: bool = False
) -> None:
    """Record `urls` for the resource, except those that another resource owns."""
    for key in dict.fromkeys(map(compute_url_key, urls)):
        has_key = source_urls.c.key == key
        row = connection.execute(select(source_urls).where(has_key)).first()
        values = {"key": key, "resource_id": resource_id, "is_referrer": is_referrer}
        if row is None:
            connection.execute(insert(source_urls), values)
        elif row.is_referrer:
            connection.execute(update(source_urls).where(has_key), values)


def get_source_record(connection: Connection, resource_id: str | None) -> SourceRecord | None:
    query = select(source_records).where(source_records.c.resource_id == resource_id)
    row = connection.execute(query).first()
    return build_struct(SourceRecord, row) if row else None


def save_source_record(connection: Connection, resource_id: str, **values: Any) -> None:
    statement = update(source_records).where(source_records.c.resource_id == resource_id)
    if not connection.execute(statement, values).rowcount:
        connection.execute(insert(source_records), {"resource_id": resource_id, **values})


def list_move_candidates(connection: Connection, volume: SourceVolume) -> list[str]:
    """Return the URLs of volumes that resemble `volume`, and may now redirect to its URL."""
    is_similar = source_records.c.signature == compute_signature(volume)
    query = select(source_records.c.url).where(is_similar, _IS_REMOTE)
    urls = list(connection.scalars(query.limit(_MAX_MOVE_CANDIDATES + 1)))
    if len(urls) > _MAX_MOVE_CANDIDATES:  # A generic label, such as "Letter".
        urls = []
    if volume.declared_id and find_resource_id(connection, volume.declared_id):
        urls.append(volume.declared_id)
    return urls


def mark_sources_stale(connection: Connection, urls: Iterable[str]) -> None:
    resource_ids = find_resource_ids(connection, urls).values()
    for batch in batched(resource_ids, SQL_BATCH_SIZE, strict=False):
        statement = update(source_records).where(source_records.c.resource_id.in_(batch))
        connection.execute(statement.values(is_stale=True, validator=None))


def list_unsettled_urls(connection: Connection, urls: Sequence[str]) -> list[str]:
    """Return the `urls` that have never been stored, or not since they were reported changed."""
    resource_ids = find_resource_ids(connection, urls)
    stale = select(source_records.c.resource_id).where(source_records.c.is_stale)
    unsettled_ids = {None, *connection.scalars(stale)}
    return [url for url in urls if resource_ids.get(url) in unsettled_ids]


def list_dropped_urls(
    connection: Connection, old_urls: Sequence[str], new_urls: Sequence[str]
) -> list[str]:
    """Return the `old_urls` of known resources that none of `new_urls` refers to."""
    known_ids = find_resource_ids(connection, {*old_urls, *new_urls})
    listed_ids = {None, *map(known_ids.get, new_urls)}
    return [url for url in old_urls if known_ids.get(url) not in listed_ids]


def is_volume_deleted(connection: Connection, volume_id: str) -> bool:
    return bool(connection.scalar(select(volumes.c.deleted).where(volumes.c.id == volume_id)))


def is_resource_present(connection: Connection, resource_id: str) -> bool:
    return bool(connection.scalar(select(literal(resource_id).in_(_PRESENT_IDS))))


def is_withdrawn(connection: Connection, resource_id: str) -> bool:
    return _get_visibility(connection, resource_id).withdrawal is not None


def is_private_by_choice(connection: Connection, resource_id: str) -> bool:
    choice = _get_visibility(connection, resource_id).choice
    return choice is not None and not choice.public


def _get_visibility(connection: Connection, resource_id: str) -> VisibilityState:
    states = (
        connection.scalar(select(table.c.visibility).where(table.c.id == resource_id))
        for table in (volumes, collections)
    )
    return next(filter(None, states), VisibilityState())


def list_sync_roots(connection: Connection) -> list[SourceRecord]:
    """Return the remote sources that no remote collection or stream lists."""
    remote_ids = select(source_records.c.resource_id).where(_IS_REMOTE).correlate(None)
    listed_ids = select(members.c.member_id).where(members.c.collection_id.in_(remote_ids))
    query = select(source_records).where(
        _IS_REMOTE,
        source_records.c.resource_id.in_(_PRESENT_IDS),
        ~source_records.c.url.contains("#"),  # An embedded collection has no URL of its own.
        source_records.c.resource_id.not_in(listed_ids),
    )
    return build_structs(SourceRecord, connection.execute(query.order_by(source_records.c.url)))
