"""A volume's pages, including removed ones, with everything that identifies their images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from sqlalchemy import Connection, Select, Text, exists, func, insert, select, type_coerce, update

from manifests.iiif.source import LOCAL_PREFIX, SourcePage
from manifests.iiif.url_normalization import strip_scheme
from models.http_validator import HttpValidator
from models.page import Size
from store.db.rows import build_structs
from store.entities.aggregates import SQL_BATCH_SIZE
from store.pages import OUTDATED
from store.schema.annotation_tables import corrections, notes
from store.schema.core_tables import page_sources, pages
from store.schema.source_tables import page_fingerprints, page_redirects

if TYPE_CHECKING:
    from models.identity.page_matching import PageSignals

_IS_NOTE_CHANGE = type_coerce(corrections.c.correction, Text).startswith('{"kind":"note"')
HAS_WORK = exists().where(
    corrections.c.page_id == pages.c.id, corrections.c.undone.is_(None), ~_IS_NOTE_CHANGE
) | exists().where(notes.c.page_id == pages.c.id, notes.c.document.is_not(None))
"""The condition on `pages` that someone has corrected, labelled or annotated the page."""


class StoredPage(Struct, frozen=True):
    id: int
    number: int
    position: int | None
    width: int
    height: int
    steps: dict[str, str]
    revision: int
    local_image: str | None
    source: SourcePage
    has_work: bool
    fingerprint: bytes | None
    image_validators: tuple[HttpValidator, ...] | None
    text_validators: tuple[HttpValidator, ...] | None
    image_revision: int | None
    """See `page_fingerprints.revision`."""

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)


def list_stored_pages(connection: Connection, volume_id: str) -> list[StoredPage]:
    """Return the current pages in order, then the removed ones that were not merged."""
    query = (
        select(
            *pages.c["id", "number", "position", "width", "height", "steps", "revision"],
            pages.c.local_image,
            page_sources.c.source,
            HAS_WORK.label("has_work"),
            *page_fingerprints.c["fingerprint", "image_validators", "text_validators"],
            page_fingerprints.c.revision.label("image_revision"),
        )
        .select_from(pages.join(page_sources).outerjoin(page_fingerprints))
        .where(pages.c.volume_id == volume_id)
        .where(~exists().where(page_redirects.c.page_id == pages.c.id))
        .order_by(pages.c.position.nulls_last(), pages.c.number.desc())
    )
    return build_structs(StoredPage, connection.execute(query))


def has_unfinished_pages(connection: Connection, volume_id: str) -> bool:
    """Return whether a current page has failed, is outdated, or has never been processed."""
    steps, warnings = (type_coerce(column, Text) for column in pages.c["steps", "notes"])
    is_unprocessed = (steps == "{}") & ~warnings.contains('"source":')
    query = select(pages.c.id).where(
        pages.c.volume_id == volume_id,
        pages.c.position.is_not(None),
        pages.c.error.is_not(None) | steps.contains(f'"{OUTDATED}"') | is_unprocessed,
    )
    return connection.scalar(query.limit(1)) is not None


def count_unplaced_pages(connection: Connection, volume_ids: Select[Any]) -> dict[str, int]:
    """Return, by volume id, the number of pages that have work and that the source has removed."""
    query = select(pages.c.volume_id, func.count()).group_by(pages.c.volume_id)
    query = query.where(pages.c.volume_id.in_(volume_ids), pages.c.position.is_(None), HAS_WORK)
    return dict(connection.execute(query).all())


def list_unused_local_images(connection: Connection, image_ids: Iterable[str]) -> set[str]:
    unused_ids = set(image_ids)
    for batch in batched(list(unused_ids), SQL_BATCH_SIZE, strict=False):
        query = select(pages.c.local_image).where(pages.c.local_image.in_(batch))
        unused_ids.difference_update(connection.scalars(query))
    return unused_ids


def save_page_fingerprint(connection: Connection, page_id: int, **values: Any) -> None:
    statement = update(page_fingerprints).where(page_fingerprints.c.page_id == page_id)
    if not connection.execute(statement, values).rowcount:
        connection.execute(insert(page_fingerprints), {"page_id": page_id, **values})


def get_image_key(page: SourcePage) -> str | None:
    """Return `page.key` without the suffix that makes it unique among pages with one image."""
    return page.key.partition("-")[0] if page.images else None


def build_signals(
    source_pages: Sequence[SourcePage], fingerprints: Sequence[bytes | None], count: int
) -> list[PageSignals]:
    """The first `count` of `source_pages` are current, and the rest were removed."""
    from models.identity.page_matching import PageSignals  # It imports NumPy.

    key_counts = Counter(map(get_image_key, source_pages[:count]))
    signals = []
    for index, page in enumerate(source_pages):
        key = get_image_key(page)
        is_shared = key_counts[key] > 1 or key != page.key
        is_placeholder = is_shared and not page.key.startswith(LOCAL_PREFIX)
        signals.append(
            PageSignals(
                index if index < count else None,
                None if is_shared else key,
                page.canvas_id and strip_scheme(page.canvas_id),
                page.label,
                page.size,
                None if is_placeholder else fingerprints[index],
            )
        )
    return signals
