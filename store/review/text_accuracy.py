"""The estimated word accuracy of pages, after corrections."""

from msgspec import Struct
from sqlalchemy import Connection, func, select

from models.page import PageContent
from store.db.rows import build_structs
from store.review.quality import TEXT_ACCURACY, build_page_filters
from store.schema.annotation_tables import corrections
from store.schema.core_tables import page_contents, pages, volumes


class PageAccuracy(Struct, frozen=True):
    number: int
    label: str
    accuracy: float
    content: PageContent


class CorrectedVolume(Struct, frozen=True):
    id: str
    label: str
    page_count: int


def get_page_accuracy(connection: Connection, page_id: int) -> float | None:
    accuracy: float | None = connection.scalar(select(TEXT_ACCURACY).where(pages.c.id == page_id))
    return accuracy


def list_least_accurate_pages(
    connection: Connection, volume_id: str, offset: int, limit: int
) -> tuple[int, list[PageAccuracy]]:
    """Return the number of the volume's pages that may have errors, and `limit` of the worst."""
    conditions = *build_page_filters(volume_id), TEXT_ACCURACY < 1, pages.c.word_count > 0
    total = connection.execute(select(func.count()).where(*conditions)).scalar_one()
    order = TEXT_ACCURACY, pages.c.position
    page_ids = select(pages.c.id).where(*conditions).order_by(*order).offset(offset).limit(limit)
    query = select(
        *pages.c["number", "label"], TEXT_ACCURACY.label("accuracy"), page_contents.c.content
    )
    query = query.join(page_contents).where(pages.c.id.in_(list(connection.scalars(page_ids))))
    return total, build_structs(PageAccuracy, connection.execute(query.order_by(*order)))


def list_corrected_manuscripts(connection: Connection) -> list[CorrectedVolume]:
    """Return the manuscripts that have corrected text, the most corrected first."""
    page_count = func.count().label("page_count")
    corrected_ids = select(corrections.c.page_id).where(corrections.c.undone.is_(None))
    query = (
        select(*volumes.c["id", "label"], page_count)
        .select_from(pages.join(volumes).join(page_contents))
        .where(pages.c.id.in_(corrected_ids), page_contents.c.machine.is_not(None))
        .where(*build_page_filters(), volumes.c.material == "manuscript")
        .group_by(*volumes.c["id", "label"])
    )
    return build_structs(CorrectedVolume, connection.execute(query.order_by(page_count.desc())))
