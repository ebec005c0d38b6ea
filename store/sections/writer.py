"""The single write path for a volume's table of contents. It applies corrections."""

from sqlalchemy import Connection, delete, insert, select

from models.sections.contents import DetectedContents, SectionCorrection
from models.sections.layout import VolumeLayout, VolumeLine, VolumePage
from models.sections.overlay import CorrectedContents, PageContents
from store.db.database import get_transaction_revision
from store.pages import update_page
from store.schema.annotation_tables import corrections
from store.schema.core_tables import page_contents, pages
from store.schema.section_tables import page_sections, volume_sections
from store.volumes import update_volume


def load_volume_pages(connection: Connection, volume_id: str) -> list[VolumePage]:
    """Return the corrected lines and the class of each page, in order."""
    query = (
        select(pages.c.number, pages.c.page_class, page_contents.c.content)
        .outerjoin(page_contents)
        .where(pages.c.volume_id == volume_id, pages.c.position.is_not(None))
        .order_by(pages.c.position)
    )
    return [
        VolumePage(
            number,
            page_class or "",
            tuple(
                VolumeLine(line.id, line.text, line.box, line.block)
                for line in (content.text.lines if content else ())
            ),
        )
        for number, page_class, content in connection.execute(query)
    ]


def save_detected_contents(
    connection: Connection, volume_id: str, detected: DetectedContents
) -> None:
    section_corrections = _list_section_corrections(connection, volume_id)
    is_empty = not (detected.spans or detected.texts or section_corrections)
    layout = VolumeLayout([] if is_empty else load_volume_pages(connection, volume_id))
    contents = CorrectedContents(layout, detected, section_corrections)
    row = {
        "volume_id": volume_id,
        "text_ids": "\n".join(text.id for text in contents.list_texts()),
        "revision": get_transaction_revision(connection),
        "detected": detected,
        "entries": contents.build_entries(),
    }
    connection.execute(delete(volume_sections).where(volume_sections.c.volume_id == volume_id))
    connection.execute(insert(volume_sections), row)
    _save_page_contents(connection, volume_id, contents.build_page_contents())
    update_volume(connection, volume_id)


def reapply_section_corrections(connection: Connection, page_id: int) -> None:
    """Recompute the contents of the page's volume after a correction was added or undone."""
    query = select(pages.c.volume_id, volume_sections.c.detected).outerjoin(
        volume_sections, volume_sections.c.volume_id == pages.c.volume_id
    )
    volume_id, detected = connection.execute(query.where(pages.c.id == page_id)).one()
    save_detected_contents(connection, volume_id, detected or DetectedContents())


def _list_section_corrections(
    connection: Connection, volume_id: str
) -> list[tuple[SectionCorrection, str]]:
    query = (
        select(corrections.c.correction, corrections.c.author)
        .join(pages)
        .where(pages.c.volume_id == volume_id, corrections.c.undone.is_(None))
        .order_by(corrections.c.id)
    )
    return [
        (correction, author)
        for correction, author in connection.execute(query)
        if isinstance(correction, SectionCorrection)
    ]


def _save_page_contents(
    connection: Connection, volume_id: str, contents_by_number: dict[int, PageContents]
) -> None:
    """Write only the pages that changed, since each of them is indexed again."""
    query = select(pages.c.id, pages.c.number, page_sections.c.contents).outerjoin(page_sections)
    for page_id, number, stored in connection.execute(
        query.where(pages.c.volume_id == volume_id)
    ).all():
        if (contents := contents_by_number.get(number)) != stored:
            connection.execute(delete(page_sections).where(page_sections.c.page_id == page_id))
            if contents:
                connection.execute(
                    insert(page_sections), {"page_id": page_id, "contents": contents}
                )
            update_page(connection, page_id)
