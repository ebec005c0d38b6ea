"""Undo of changes to pages."""

from sqlalchemy import Connection, select, update

from models.corrections.types import (
    ClassCorrection,
    Correction,
    LineCorrection,
    NoteChange,
    TextUpload,
)
from models.errors import BadInputError, NotFoundError
from models.sections.contents import SectionCorrection
from store.corrections.history import summarize_correction
from store.corrections.operations import reapply_page_labels
from store.corrections.user_annotations import reapply_annotation_changes
from store.db.column_types import get_utc_now
from store.db.rows import AnyRow
from store.page_contents import reapply_page_corrections
from store.pages import get_content
from store.schema.annotation_tables import corrections
from store.sections.writer import reapply_section_corrections

_IS_ACTIVE = corrections.c.undone.is_(None)


def undo_change(connection: Connection, change: int, author: str) -> None:
    """Undo change `change`. Later changes stay in effect, and a repeated undo is a no-op.

    Raise `BadInputError` if later changes have replaced all of it, so that nothing would change,
    or if it uploaded a text whose lines were corrected later.
    """
    rows = connection.execute(select(corrections).where(corrections.c.change == change)).all()
    if not rows:
        raise NotFoundError(f"Change {change} was not found.")
    if rows[0].undone:
        return
    replacements = [_find_replacement(connection, row) for row in rows]
    if replacements[0] and all(replacements):
        raise _build_replaced_error(replacements[0])
    for row in rows:
        if isinstance(row.correction, TextUpload):
            for later in _list_later_rows(connection, row):
                if isinstance(later.correction, LineCorrection):
                    raise _build_replaced_error(later)
    statement = update(corrections).where(corrections.c.change == change)
    connection.execute(statement.values(undone=get_utc_now(), undone_by=author))

    reapply_page_labels(
        connection, [row.page_id for row in rows if isinstance(row.correction, ClassCorrection)]
    )
    for row in rows:
        if isinstance(row.correction, NoteChange):
            reapply_annotation_changes(connection, row.page_id, row.correction.note)
        elif isinstance(row.correction, SectionCorrection):
            reapply_section_corrections(connection, row.page_id)
    page_ids = {row.page_id for row in rows if _is_content_correction(row.correction)}
    previous = {page_id: get_content(connection, page_id) for page_id in page_ids}
    reapply_page_corrections(connection, page_ids)
    # Whether a name was replaced depends on its words' boxes, so it shows only in the result.
    if previous and all(
        get_content(connection, page_id) == content for page_id, content in previous.items()
    ):
        for later in _list_later_rows(connection, rows[0]):
            if _is_content_correction(later.correction):
                raise _build_replaced_error(later)


def _is_content_correction(correction: Correction) -> bool:
    return not isinstance(correction, ClassCorrection | NoteChange | SectionCorrection)


def _list_later_rows(connection: Connection, row: AnyRow) -> list[AnyRow]:
    """Return the active corrections of later changes on the same page, newest first."""
    query = select(corrections).where(
        corrections.c.page_id == row.page_id, corrections.c.change > row.change, _IS_ACTIVE
    )
    return list(connection.execute(query.order_by(corrections.c.id.desc())))


def _find_replacement(connection: Connection, row: AnyRow) -> AnyRow | None:
    """Return the newest later correction of the same line, note or page class."""
    if (target := _get_target(row.correction)) is None:
        return None
    later_rows = _list_later_rows(connection, row)
    return next((later for later in later_rows if _get_target(later.correction) == target), None)


def _get_target(correction: Correction) -> tuple[str, int] | None:
    match correction:
        case LineCorrection():
            return "line", correction.line
        case NoteChange():
            return "note", correction.note
        case ClassCorrection():
            return "class", 0
    return None


def _build_replaced_error(later: AnyRow) -> BadInputError:
    kind, _, new = summarize_correction(later.correction)
    action = f"set the {kind} to “{new[:200]}”" if new else f"removed the {kind}"
    return BadInputError(
        f"Nothing was undone, because {later.author} later {action}. "
        f"Undo that change (number {later.change}) first."
    )
