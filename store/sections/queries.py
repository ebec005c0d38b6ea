"""Read stored tables of contents."""

import heapq
from collections.abc import Iterable
from itertools import batched

from msgspec import Struct
from sqlalchemy import Connection, select

from models.sections.comparison import PlacedText, compute_similarity, list_placed_texts
from models.sections.contents import ContentsEntry
from models.sections.overlay import PageContents
from store.collections import list_descendant_volume_ids
from store.schema.core_tables import pages, volumes
from store.schema.section_tables import page_sections, volume_sections
from store.volumes import build_volume_filter

_MIN_SIMILARITY = 0.1
_BATCH_SIZE = 1000


class VolumeContents(Struct, frozen=True):
    revision: int = 0
    entries: tuple[ContentsEntry, ...] = ()


class SimilarVolume(Struct, frozen=True):
    id: str
    label: str
    similarity: float
    """The share of both volumes' texts that they have in the same order."""


class VolumeTextIds(Struct, frozen=True):
    id: str
    label: str
    shelfmark: str
    text_ids: list[str]


def get_volume_contents(connection: Connection, volume_id: str) -> VolumeContents:
    query = select(*volume_sections.c["revision", "entries"])
    row = connection.execute(query.where(volume_sections.c.volume_id == volume_id)).first()
    return VolumeContents(row.revision, row.entries) if row else VolumeContents()


def get_page_labels(connection: Connection, volume_id: str) -> dict[int, str]:
    """Return the label of each page by its number, in the order of the volume."""
    query = select(pages.c.number, pages.c.label).where(
        pages.c.volume_id == volume_id, pages.c.position.is_not(None)
    )
    return dict(connection.execute(query.order_by(pages.c.position)).all())


def list_volume_texts(connection: Connection, volume_id: str) -> list[PlacedText]:
    positions = {
        number: index for index, number in enumerate(get_page_labels(connection, volume_id))
    }
    return list_placed_texts(get_volume_contents(connection, volume_id).entries, positions)


def get_contents_by_page(
    connection: Connection, page_ids: Iterable[int]
) -> dict[int, PageContents]:
    """Return the sections, hours and texts of those of `page_ids` that have any."""
    query = select(page_sections).where(page_sections.c.page_id.in_(list(page_ids)))
    return {row.page_id: row.contents for row in connection.execute(query)}


def get_sections_by_page(connection: Connection, page_ids: Iterable[int]) -> dict[int, list[str]]:
    contents = get_contents_by_page(connection, page_ids)
    return {page_id: list(page.sections) for page_id, page in contents.items()}


def get_hours_by_page(connection: Connection, page_ids: Iterable[int]) -> dict[int, list[str]]:
    contents = get_contents_by_page(connection, page_ids)
    return {page_id: list(page.hours) for page_id, page in contents.items()}


def get_psalms_by_page(connection: Connection, page_ids: Iterable[int]) -> dict[int, list[str]]:
    return {
        page_id: list(dict.fromkeys(str(text.psalm) for text in page.texts if text.psalm))
        for page_id, page in get_contents_by_page(connection, page_ids).items()
    }


def list_similar_volumes(
    connection: Connection, volume_id: str, include_private: bool, limit: int
) -> list[SimilarVolume]:
    """Return the visible volumes whose sequence of texts is closest to that of `volume_id`."""
    own_ids = connection.scalar(
        select(volume_sections.c.text_ids).where(volume_sections.c.volume_id == volume_id)
    )
    if not own_ids:
        return []
    query = (
        select(volumes.c.id, volumes.c.label, volume_sections.c.text_ids)
        .join(volume_sections)
        .where(build_volume_filter(include_private), volumes.c.id != volume_id)
        .where(volume_sections.c.text_ids != "")
        .order_by(volumes.c.id)
    )
    sequence = own_ids.split("\n")
    candidates = (
        SimilarVolume(other_id, label, round(similarity, 3))
        for other_id, label, text_ids in connection.execute(query)
        if (similarity := compute_similarity(sequence, text_ids.split("\n"))) >= _MIN_SIMILARITY
    )
    return heapq.nlargest(limit, candidates, key=lambda volume: volume.similarity)


def list_collection_text_ids(
    connection: Connection, collection_id: str, include_private: bool
) -> list[VolumeTextIds]:
    """Return the collection's visible volumes at any depth, ordered by label."""
    volume_ids = list_descendant_volume_ids(connection, collection_id, include_private)
    query = select(*volumes.c["id", "label", "shelfmark"], volume_sections.c.text_ids).outerjoin(
        volume_sections
    )
    found = [
        VolumeTextIds(row.id, row.label, row.shelfmark, (row.text_ids or "").splitlines())
        for batch in batched(volume_ids, _BATCH_SIZE, strict=False)
        for row in connection.execute(query.where(volumes.c.id.in_(batch)))
    ]
    return sorted(found, key=lambda volume: (volume.label, volume.id))
