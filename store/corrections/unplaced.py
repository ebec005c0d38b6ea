"""List unplaced work, and attach it where an editor chooses."""

from msgspec import Struct
from sqlalchemy import Connection, func, select

from models.errors import NotFoundError
from store.corrections.history import Change, list_changes
from store.corrections.placement import place_work
from store.ingest.stored_pages import HAS_WORK, StoredPage, list_stored_pages
from store.pages import get_content, get_page
from store.schema.core_tables import pages, volumes

_MAX_CHANGES_SHOWN = 20
_EXCERPT_LENGTH = 400


class UnplacedPage(Struct, frozen=True):
    """A page that has corrections or notes, and that no canvas of its source matches."""

    volume: str
    volume_label: str
    page: int
    """The number that it had."""
    label: str
    excerpt: str
    changes: list[Change]
    """The latest ones that are in effect."""
    suggested_page: int | None
    """The current page with its canvas id or, failing that, its label."""


def list_unplaced_pages(
    connection: Connection, volume_id: str | None, offset: int, limit: int
) -> tuple[int, list[UnplacedPage]]:
    """Return their total number, and `limit` of them from `offset`."""
    query = select(*pages.c["id", "volume_id"], volumes.c.label).join(volumes)
    query = query.where(pages.c.position.is_(None), HAS_WORK)
    if volume_id:
        query = query.where(pages.c.volume_id == volume_id)
    total = connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()
    query = query.order_by(volumes.c.label, pages.c.volume_id, pages.c.number)
    rows = connection.execute(query.offset(offset).limit(limit)).all()
    pages_by_volume = {
        key: {page.id: page for page in list_stored_pages(connection, key)}
        for key in {row.volume_id for row in rows}
    }
    items = []
    for row in rows:
        page, content = pages_by_volume[row.volume_id][row.id], get_content(connection, row.id)
        changes = list_changes(connection, page_id=row.id, limit=_MAX_CHANGES_SHOWN)
        items.append(
            UnplacedPage(
                row.volume_id,
                row.label,
                page.number,
                page.source.label,
                content.text.plain_text[:_EXCERPT_LENGTH] if content else "",
                [change for change in changes if not change.undone],
                _suggest_page(page, list(pages_by_volume[row.volume_id].values())),
            )
        )
    return total, items


def attach_unplaced_page(
    connection: Connection, volume_id: str, number: int, target_number: int
) -> None:
    target = get_page(connection, volume_id, target_number)
    query = select(pages.c.id).where(pages.c.volume_id == volume_id, pages.c.number == number)
    if (page_id := connection.scalar(query.where(pages.c.position.is_(None), HAS_WORK))) is None:
        raise NotFoundError(
            f"Page {number} of volume {volume_id} has no unplaced work. "
            "It may already have been attached."
        )
    place_work(connection, volume_id, {page_id: target.id})


def _suggest_page(page: StoredPage, volume_pages: list[StoredPage]) -> int | None:
    candidates = (
        other.number
        for name in ("canvas_id", "label")
        if (value := getattr(page.source, name))
        for other in volume_pages
        if other.position is not None and getattr(other.source, name) == value
    )
    return next(candidates, None)
