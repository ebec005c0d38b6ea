"""Store a manifest's canvases, each in the row of the stored page that has the same image."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, insert, select, update

from manifests.iiif.source import LOCAL_PREFIX, SourcePage
from manifests.iiif.url_normalization import strip_scheme
from models.http_validator import HttpValidator
from models.page import Size
from models.plan import IMPORTED_TEXT_VERSION
from models.visibility import Restriction
from store.db.database import get_transaction_revision
from store.ingest.stored_pages import (
    StoredPage,
    build_signals,
    list_stored_pages,
    save_page_fingerprint,
)
from store.pages import OUTDATED
from store.schema.core_tables import page_sources, pages
from store.schema.source_tables import page_fingerprints

# A canvas needs a size even when its source gives none; the first download measures it.
_PLACEHOLDER_CANVAS_SIZE = Size(1000, 1400)


class ImageObservation(Struct, frozen=True):
    """What the source serves for a canvas now. Empty if the request failed."""

    fingerprint: bytes | None = None
    validators: tuple[HttpValidator, ...] = ()
    canvas_size: Size | None = None
    restrictions: frozenset[Restriction] = frozenset()


class PageChecks(Struct):
    """The evidence that was gathered before the transaction, by `SourcePage.key`."""

    images: dict[str, ImageObservation] = {}
    """A canvas that is missing here is assumed to have the image last seen under its key."""
    modified_images: set[str] = set()
    modified_texts: set[str] = set()
    cached_fingerprints: dict[int, bytes] = {}
    """By page id, for pages that were processed before fingerprints were stored."""
    has_changes: bool = False
    """Whether the manifest, or any image or text that was checked, differs from the stored one."""


def upsert_pages(
    connection: Connection, volume_id: str, source_pages: Sequence[SourcePage], checks: PageChecks
) -> None:
    for page_id, fingerprint in checks.cached_fingerprints.items():
        save_page_fingerprint(connection, page_id, fingerprint=fingerprint)
    stored_pages = list_stored_pages(connection, volume_id)
    matches = _match_stored_pages(stored_pages, source_pages, checks)
    for position, (stored, is_same_image) in matches.items():
        _update_page(connection, stored, source_pages[position], position, is_same_image, checks)
    revision = get_transaction_revision(connection)
    matched_ids = {stored.id for stored, _ in matches.values()}
    for stored in stored_pages:
        if stored.position is not None and stored.id not in matched_ids:
            values = {"position": None, "revision": revision}
            connection.execute(update(pages).where(pages.c.id == stored.id), values)
            save_page_fingerprint(connection, stored.id, revision=revision)
    added = {index: page for index, page in enumerate(source_pages) if index not in matches}
    if added:
        _insert_pages(connection, volume_id, added, checks)


def invalidate_changed_steps(
    old: SourcePage, new: SourcePage, steps: dict[str, str], is_moved_image: bool = False
) -> dict[str, str]:
    """Return the versions `steps`, which ran on `old`, with `OUTDATED` where `new` differs.

    With `is_moved_image`, a change of the image's URL is ignored.
    """
    if get_image_identity(old, not is_moved_image) != get_image_identity(new, not is_moved_image):
        return dict.fromkeys(steps, OUTDATED)
    if _get_source_text_identity(old) != _get_source_text_identity(new):
        return _invalidate_imported_text(steps)
    return steps


def get_image_identity(page: SourcePage, include_url: bool = True) -> list[object]:
    """Return a value that ignores the URL scheme, the API level and the URL within a service."""
    return [
        (
            include_url and strip_scheme(image.service.id if image.service else image.url),
            replace(image, url="", service=None),
            image.region and page.size,
        )
        for image in page.images
    ]


def _get_source_text_identity(page: SourcePage) -> object:
    return page.texts, page.size, page.canvas.get("annotations")


def _invalidate_imported_text(steps: dict[str, str]) -> dict[str, str]:
    return steps | {"ocr": OUTDATED} if steps.get("ocr") == IMPORTED_TEXT_VERSION else steps


def _match_stored_pages(
    stored_pages: list[StoredPage], source_pages: Sequence[SourcePage], checks: PageChecks
) -> dict[int, tuple[StoredPage, bool | None]]:
    """Return, by new position, the stored page and whether its image is known to be the same."""
    current = [stored for stored in stored_pages if stored.position is not None]
    if not stored_pages:
        return {}
    if not checks.images and [stored.source for stored in current] == list(source_pages):
        return {position: (stored, None) for position, stored in enumerate(current)}
    from models.identity.page_matching import match_pages  # It imports NumPy.

    assumed = {stored.source.key: stored.fingerprint for stored in current}
    observed = assumed | {key: image.fingerprint for key, image in checks.images.items()}
    old = build_signals(
        [stored.source for stored in stored_pages],
        [stored.fingerprint for stored in stored_pages],
        len(current),
    )
    old = [
        signals._replace(has_work=stored.has_work)
        for signals, stored in zip(old, stored_pages, strict=True)
    ]
    fingerprints = [observed.get(page.key) for page in source_pages]
    matches = match_pages(old, build_signals(source_pages, fingerprints, len(source_pages)))
    return {
        position: (stored_pages[match.old_index], match.is_same_image)
        for position, match in matches.items()
    }


def _update_page(
    connection: Connection,
    stored: StoredPage,
    page: SourcePage,
    position: int,
    is_same_image: bool | None,
    checks: PageChecks,
) -> None:
    observed, revision = checks.images.get(page.key), get_transaction_revision(connection)
    steps = _get_valid_steps(stored, page, is_same_image, checks)
    if observed and observed.fingerprint:
        stamp = {"revision": revision} if is_same_image is False else {}
        values = {"fingerprint": observed.fingerprint, "image_validators": observed.validators}
        save_page_fingerprint(connection, stored.id, **values, **stamp)
    elif get_image_identity(stored.source) != get_image_identity(page):
        save_page_fingerprint(connection, stored.id, image_validators=())
    if (stored.position, stored.source, stored.steps) == (position, page, steps):
        return
    # Stored boxes use the measured canvas size, which only a new download may change.
    row = _build_page_values(page, position, revision, stored.size if stored.steps else None)
    if stored.source.skip != page.skip:
        row["notes"] = _build_source_note(page)
    connection.execute(update(pages).where(pages.c.id == stored.id), row | {"steps": steps})
    connection.execute(
        update(page_sources).where(page_sources.c.page_id == stored.id), {"source": page}
    )


def _get_valid_steps(
    stored: StoredPage, page: SourcePage, is_same_image: bool | None, checks: PageChecks
) -> dict[str, str]:
    observed, has_same_key = checks.images.get(page.key), stored.source.key == page.key
    is_resized = observed and observed.fingerprint and observed.canvas_size != stored.size
    if (
        is_same_image is False
        or is_resized
        or (has_same_key and page.key in checks.modified_images)
    ):
        return dict.fromkeys(stored.steps, OUTDATED)
    # A local image's key is a hash of its content, so another key means another file.
    is_moved_image = bool(is_same_image) and not page.key.startswith(LOCAL_PREFIX)
    steps = invalidate_changed_steps(stored.source, page, stored.steps, is_moved_image)
    return _invalidate_imported_text(steps) if stored.source.key in checks.modified_texts else steps


def _insert_pages(
    connection: Connection, volume_id: str, added: dict[int, SourcePage], checks: PageChecks
) -> None:
    """Insert the pages in `added`, which is by position, with numbers that were never used."""
    in_volume, revision = pages.c.volume_id == volume_id, get_transaction_revision(connection)
    last_number = connection.scalar(select(func.max(pages.c.number)).where(in_volume)) or 0
    rows = [
        {"volume_id": volume_id, "number": number, "notes": _build_source_note(page)}
        | _build_page_values(page, position, revision)
        for number, (position, page) in enumerate(added.items(), last_number + 1)
    ]
    connection.execute(insert(pages), rows)
    query = select(pages.c.id).where(in_volume, pages.c.number > last_number)
    ids = connection.scalars(query.order_by(pages.c.number))
    pages_by_id = dict(zip(ids, added.values(), strict=True))
    connection.execute(
        insert(page_sources),
        [{"page_id": page_id, "source": page} for page_id, page in pages_by_id.items()],
    )
    fingerprint_rows = [
        {"page_id": page_id, "revision": revision, "fingerprint": observed and observed.fingerprint}
        for page_id, page in pages_by_id.items()
        for observed in [checks.images.get(page.key)]
    ]
    connection.execute(insert(page_fingerprints), fingerprint_rows)


def _build_page_values(
    page: SourcePage, position: int, revision: int, measured_size: Size | None = None
) -> dict[str, Any]:
    size = measured_size or page.get_published_size() or _PLACEHOLDER_CANVAS_SIZE
    service = page.images[0].service if page.images else None
    local_image = (
        service.id.removeprefix(LOCAL_PREFIX)
        if service and service.id.startswith(LOCAL_PREFIX)
        else None
    )
    return {
        "position": position,
        "label": page.label,
        "local_image": local_image,
        "canvas_id": page.get_reusable_canvas_id(size),
        "width": size.width,
        "height": size.height,
        "revision": revision,
    }


def _build_source_note(page: SourcePage) -> dict[str, str]:
    return {"source": page.skip} if page.skip else {}
