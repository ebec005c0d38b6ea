"""Page queries and updates."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Select, exists, func, select, update

from manifests.iiif.source import SourcePage
from models.errors import NotFoundError
from models.page import Classification, PageContent, Size
from store.db.database import Database, get_transaction_revision
from store.db.rows import build_struct, build_structs
from store.schema.core_tables import page_contents, page_sources, pages, volumes
from store.schema.source_tables import page_redirects
from store.volumes import Volume, build_volume_filter, update_volume

OUTDATED = "outdated"
"""The step version in `Page.steps` for a step that has run and must run again."""
_BATCH_SIZE = 50


class Page(Struct, frozen=True):
    id: int
    volume_id: str
    number: int
    position: int
    label: str
    canvas_id: str | None
    width: int
    height: int
    steps: dict[str, str]
    classification: Classification | None
    word_count: int | None
    quality: float | None
    notes: dict[str, str]
    error: str | None
    revision: int

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def note(self) -> str | None:
        return " ".join(self.notes.values()) or None


class PageCounts(Struct, frozen=True):
    with_text: int
    failed: int


SELECT_PAGES: Select[*tuple[Any, ...]] = select(*pages.c[Page.__struct_fields__]).where(
    pages.c.position.is_not(None)
)


def get_page(connection: Connection, volume_id: str, number: int) -> Page:
    """Return the page that has `number`, or that the page with `number` was merged into."""
    if 0 < number < 2**31:
        has_number = (pages.c.volume_id == volume_id) & (pages.c.number == number)
        if row := connection.execute(SELECT_PAGES.where(has_number)).first():
            return build_struct(Page, row)
        redirect = select(page_redirects.c.target_id).where(page_redirects.c.page_id == pages.c.id)
        target_id = connection.scalar(redirect.where(has_number))
        if row := connection.execute(SELECT_PAGES.where(pages.c.id == target_id)).first():
            return build_struct(Page, row)
    raise NotFoundError(f"Page {number} of volume {volume_id} was not found.")


def find_page_at_position(connection: Connection, volume_id: str, position: int) -> Page | None:
    query = SELECT_PAGES.where(pages.c.volume_id == volume_id, pages.c.position == position)
    row = connection.execute(query).first()
    return build_struct(Page, row) if row else None


def list_pages(connection: Connection, volume_id: str) -> list[Page]:
    return build_structs(Page, connection.execute(_select_volume_pages(volume_id)))


def list_pages_by_class(
    connection: Connection, volume_id: str, page_class: str, offset: int, limit: int
) -> list[Page]:
    """Return `limit` pages from `offset`, in order. An empty `page_class` matches every page."""
    query = _select_volume_pages(volume_id).offset(offset).limit(limit)
    if page_class:
        query = query.where(pages.c.page_class == page_class)
    return build_structs(Page, connection.execute(query))


def count_pages(connection: Connection, volume_id: str) -> PageCounts:
    query = select(
        func.count().filter(pages.c.word_count > 0).label("with_text"),
        func.count(pages.c.error).label("failed"),
    ).where(pages.c.volume_id == volume_id, pages.c.position.is_not(None))
    return build_struct(PageCounts, connection.execute(query).one())


def get_first_page_numbers(connection: Connection, volumes: Sequence[Volume]) -> dict[str, int]:
    """Return the number of each volume's first page, by volume id."""
    query = select(pages.c.volume_id, pages.c.number).where(
        pages.c.volume_id.in_([volume.id for volume in volumes]), pages.c.position == 0
    )
    return dict(connection.execute(query).all())


def list_page_sources(connection: Connection, volume_id: str) -> list[tuple[Page, SourcePage]]:
    query = _select_volume_pages(volume_id).add_columns(page_sources.c.source).join(page_sources)
    return [(build_struct(Page, row), row.source) for row in connection.execute(query)]


def find_page_with_source(connection: Connection, page_id: int) -> tuple[Page, SourcePage] | None:
    """Return the page and its source, or `None` if it was deleted or removed from its source."""
    query = SELECT_PAGES.add_columns(page_sources.c.source).join(page_sources)
    row = connection.execute(query.where(pages.c.id == page_id)).first()
    return (build_struct(Page, row), row.source) if row else None


def page_exists(connection: Connection, page_id: int) -> bool:
    """Return whether the page has a row, even if it was removed from its source."""
    return connection.scalar(select(pages.c.id).where(pages.c.id == page_id)) is not None


def get_page_source(connection: Connection, page_id: int) -> SourcePage:
    query = select(page_sources.c.source).where(page_sources.c.page_id == page_id)
    source: SourcePage = connection.execute(query).scalar_one()
    return source


def get_content(connection: Connection, page_id: int) -> PageContent | None:
    """Return the page's corrected text and mentions, or `None` if it has no content yet."""
    query = select(page_contents.c.content).where(page_contents.c.page_id == page_id)
    content: PageContent | None = connection.scalar(query)
    return content


def stream_contents(
    database: Database, volume_id: str
) -> Iterator[tuple[Page, PageContent | None]]:
    """Yield the volume's pages in order, in batches, holding no connection between them."""
    query = (
        _select_volume_pages(volume_id)
        .add_columns(page_contents.c.content)
        .outerjoin(page_contents)
    )
    last_position = -1
    while True:
        with database.read() as connection:
            rows = connection.execute(
                query.where(pages.c.position > last_position).limit(_BATCH_SIZE)
            ).all()
        if not rows:
            return
        yield from ((build_struct(Page, row), row.content) for row in rows)
        last_position = rows[-1].position


def is_local_image_visible(connection: Connection, image_id: str, include_private: bool) -> bool:
    """Return whether a current page of any visible volume uses the local image."""
    query = (
        select(pages.c.id)
        .join(volumes)
        .where(
            pages.c.local_image == image_id,
            pages.c.position.is_not(None),
            build_volume_filter(include_private),
        )
    )
    return connection.scalar(query.limit(1)) is not None


def list_unshared_local_images(connection: Connection, volume_id: str) -> set[str]:
    """Return the ids of the volume's local images that no other volume uses."""
    other_pages = pages.alias()
    is_shared = exists().where(
        other_pages.c.local_image == pages.c.local_image, other_pages.c.volume_id != volume_id
    )
    has_local_image = (pages.c.volume_id == volume_id) & pages.c.local_image.is_not(None)
    return set(connection.scalars(select(pages.c.local_image).where(has_local_image, ~is_shared)))


def update_page(connection: Connection, page_id: int, **values: Any) -> str:
    """Set the columns in `values`, bump the page and volume revisions, return the volume id."""
    statement = update(pages).where(pages.c.id == page_id).returning(pages.c.volume_id)
    row = values | {"revision": get_transaction_revision(connection)}
    volume_id: str = connection.execute(statement, row).scalar_one()
    update_volume(connection, volume_id)
    return volume_id


def _select_volume_pages(volume_id: str) -> Select[*tuple[Any, ...]]:
    return SELECT_PAGES.where(pages.c.volume_id == volume_id).order_by(pages.c.position)
