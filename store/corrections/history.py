"""The correction history. A correction is active until it is undone."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select

from manifests.iiif.user_annotations import extract_note_text
from models.corrections.types import (
    AuthoredCorrection,
    Correction,
    LineCorrection,
    NameCorrection,
    NoteChange,
    TextUpload,
)
from models.sections.contents import SectionCorrection
from models.text.pluralization import format_count
from store.db.database import get_transaction_revision
from store.schema.annotation_tables import corrections
from store.schema.core_tables import pages, volumes

ChangeKind = Literal["line", "name", "class", "note", "text", "section"]


class Change(Struct, frozen=True):
    """One user action. If it affects several pages, the page fields describe the first."""

    id: int
    author: str
    created: datetime
    undone_by: str | None
    undone: datetime | None
    volume: str
    volume_label: str
    page: int
    """The page number."""
    page_label: str
    pages: int
    kind: ChangeKind
    old: str | None
    new: str | None


def record_change(
    connection: Connection, page_id: int, correction: Correction, author: str
) -> None:
    """Record a correction. All corrections of one transaction form one change."""
    row = {"page_id": page_id, "correction": correction, "author": author}
    connection.execute(insert(corrections), row | {"change": get_transaction_revision(connection)})


def list_active_corrections(connection: Connection, page_id: int) -> list[AuthoredCorrection]:
    """Return the page's active corrections with their authors, oldest first."""
    query = select(corrections.c.correction, corrections.c.author).where(
        corrections.c.page_id == page_id, corrections.c.undone.is_(None)
    )
    return [(row.correction, row.author) for row in connection.execute(query.order_by("id"))]


def list_changes(
    connection: Connection,
    *,
    volume_id: str | None = None,
    page_id: int | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[Change]:
    """Return the last `limit` changes whose id is below `before`, newest first."""
    conditions: list[ColumnElement[bool]] = []
    if volume_id is not None:
        conditions.append(pages.c.volume_id == volume_id)
    if page_id is not None:
        conditions.append(corrections.c.page_id == page_id)
    if before is not None:
        conditions.append(corrections.c.change < before)
    change, sibling_rows = corrections.c.change, corrections.alias()
    first_row_ids = (
        select(func.min(corrections.c.id)).join(pages).where(*conditions).group_by(change)
    )
    row_ids = list(connection.scalars(first_row_ids.order_by(change.desc()).limit(limit)))
    page_count = (
        select(func.count()).select_from(sibling_rows).where(sibling_rows.c.change == change)
    )
    query = select(
        corrections,
        *pages.c["volume_id", "number", "label"],
        page_count.scalar_subquery().label("pages"),
        volumes.c.label.label("volume_label"),
    ).select_from(corrections.join(pages).join(volumes))
    rows = connection.execute(query.where(corrections.c.id.in_(row_ids)).order_by(change.desc()))
    return [_build_change(row) for row in rows]


def _build_change(row: Row[*tuple[Any, ...]]) -> Change:
    kind, old, new = summarize_correction(row.correction)
    return Change(
        id=row.change,
        author=row.author,
        created=row.created,
        undone_by=row.undone_by,
        undone=row.undone,
        volume=row.volume_id,
        volume_label=row.volume_label,
        page=row.number,
        page_label=row.label,
        pages=row.pages,
        kind=kind,
        old=old,
        new=new,
    )


def summarize_correction(correction: Correction) -> tuple[ChangeKind, str | None, str | None]:
    """Return the kind of `correction` and its old and new values as text."""
    if isinstance(correction, LineCorrection):
        old, new = (
            " ".join(word.text for word in words) or None
            for words in (correction.old, correction.new)
        )
        return "line", old, new
    if isinstance(correction, NameCorrection):
        old, new = (str(name) if name else None for name in (correction.old, correction.new))
        return "name", old, new
    if isinstance(correction, NoteChange):
        old, new = (
            None if note is None else extract_note_text(note)
            for note in (correction.old, correction.new)
        )
        return "note", old, new
    if isinstance(correction, SectionCorrection):
        old, new = (str(span) if span else None for span in (correction.old, correction.new))
        return "section", old, new
    if isinstance(correction, TextUpload):
        lines = correction.content.text.lines
        return "text", None, f"{format_count(len(lines), 'line')}: {lines[0].text[:80]}…"
    return "class", correction.old, correction.new
