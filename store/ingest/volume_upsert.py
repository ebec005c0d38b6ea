"""Store a harvested manifest, preserving the results of pages that already exist."""

from collections import Counter
from collections.abc import Sequence

from msgspec import json
from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select

from manifests.iiif.source import SourceVolume
from models.visibility import Restriction, VisibilityChoice, VisibilityState
from store.ingest.page_upsert import PageChecks, upsert_pages
from store.ingest.source_records import compute_signature, record_location, save_source_record
from store.ingest.stored_pages import StoredPage
from store.schema.core_tables import volume_sources, volumes
from store.visibility import record_harvest
from store.volumes import compute_resource_id, update_volume


def upsert_volume(
    connection: Connection,
    source: SourceVolume,
    url: str,
    final_url: str,
    *,
    private_source: bool,
    choice: VisibilityChoice | None = None,
    allowed_hosts: tuple[str, ...] = (),
    moved_urls: Sequence[str] = (),
    checks: PageChecks | None = None,
) -> str:
    """Create or update the volume at `url`, which redirected to `final_url`, and return its id."""
    volume_id, current_url = record_location(connection, url, moved_urls, final_url)
    existing = connection.execute(select(volumes).where(volumes.c.id == volume_id)).first()
    save_source_record(connection, volume_id, signature=compute_signature(source))
    values = {
        "source": current_url,
        "final_key": compute_resource_id(final_url),
        "label": source.label,
        "shelfmark": source.shelfmark or "",
        "institution": source.institution or "",
        "page_count": len(source.pages),
        "allowed_hosts": allowed_hosts or (existing.allowed_hosts if existing else ()),
    }
    if existing is None:
        connection.execute(
            insert(volumes), values | {"id": volume_id, "private": True, "revision": 0}
        )
    elif existing.deleted:
        # Of a deleted volume's state, only a choice to make it private is kept.
        state = VisibilityState(
            existing.visibility.choice if existing.privacy_reason == "choice" else None
        )
        values |= {"deleted": False, "private": True, "visibility": state}
    update_volume(connection, volume_id, **values)
    connection.execute(delete(volume_sources).where(volume_sources.c.volume_id == volume_id))
    connection.execute(
        insert(volume_sources),
        {"volume_id": volume_id, "final_url": final_url, "source": _strip_pages(source)},
    )
    checks = checks or PageChecks()
    upsert_pages(connection, volume_id, source.pages, checks)
    restrictions: list[Restriction] = ["private_source"] if private_source else []
    if source.restricted:
        restrictions.append("authentication")
    restrictions += {found for image in checks.images.values() for found in image.restrictions}
    record_harvest(connection, volume_id, restrictions, choice)
    return volume_id


def is_volume_unchanged(
    connection: Connection, volume_id: str, source: SourceVolume, stored_pages: Sequence[StoredPage]
) -> bool:
    """Return whether storing `source` would change neither the description nor any canvas."""
    query = select(volume_sources.c.source).where(volume_sources.c.volume_id == volume_id)
    stored = [
        connection.scalar(query),
        [page.source for page in stored_pages if page.position is not None],
    ]
    # Storage turns tuples inside untyped JSON into lists, so compare the encodings.
    return json.encode(stored) == json.encode([_strip_pages(source), source.pages])


def _strip_pages(source: SourceVolume) -> SourceVolume:
    """Remove the pages, which are stored separately, and summarize their repairs."""
    counts = Counter(repair for page in source.pages for repair in page.repairs)
    page_repairs = (
        f"{count:,} of {len(source.pages):,} pages: {text}" for text, count in counts.items()
    )
    return replace(source, pages=(), repairs=tuple(dict.fromkeys((*source.repairs, *page_repairs))))
