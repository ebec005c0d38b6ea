"""Count the pages that contain text which OCR could not recognize."""

from collections import Counter

from sqlalchemy import Connection, select

from store.schema.core_tables import pages, sources


def count_unread_pages(connection: Connection, ingest_id: str) -> Counter[str]:
    """Return the number of unread pages in the ingest's volumes, by reason."""
    volume_ids = select(sources.c.volume_id).where(sources.c.ingest_id == ingest_id)
    query = select(pages.c.notes).where(
        pages.c.volume_id.in_(volume_ids), pages.c.position.is_not(None), pages.c.word_count == 0
    )
    return Counter(notes["ocr"] for notes in connection.scalars(query) if "ocr" in notes)
