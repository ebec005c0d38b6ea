"""Web Annotations created by users."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, func, insert, select, update

from manifests.iiif.source import Json
from manifests.iiif.user_annotations import Note
from models.corrections.types import NoteChange
from models.errors import GoneError, NotFoundError
from store.corrections.history import list_active_corrections, record_change
from store.db.column_types import get_utc_now
from store.db.rows import build_struct
from store.pages import Page, update_page
from store.schema.annotation_tables import notes
from store.schema.core_tables import pages

_SELECT_ANNOTATIONS = select(*notes.c[Note.__struct_fields__])
_NOT_DELETED = notes.c.document.is_not(None)


def get_user_annotation(connection: Connection, page_id: int, annotation_id: int) -> Note:
    query = _SELECT_ANNOTATIONS.where(notes.c.page_id == page_id, notes.c.id == annotation_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError(f"Annotation {annotation_id} was not found on this page.")
    if row.document is None:
        raise GoneError(f"Annotation {annotation_id} was deleted.")
    return build_struct(Note, row)


def get_user_annotations_by_page(
    connection: Connection, page_ids: Sequence[int]
) -> dict[int, list[Note]]:
    """Return annotations by page id, oldest first. Missing keys default to an empty list."""
    query = _SELECT_ANNOTATIONS.add_columns(notes.c.page_id).where(
        notes.c.page_id.in_(page_ids), _NOT_DELETED
    )
    annotations_by_page: dict[int, list[Note]] = defaultdict(list)
    for row in connection.execute(query.order_by(notes.c.id)):
        annotations_by_page[row.page_id].append(build_struct(Note, row))
    return annotations_by_page


def count_user_annotations_by_page(connection: Connection, volume_id: str) -> dict[int, int]:
    """Return the annotation count by page id, omitting pages without annotations."""
    query = select(notes.c.page_id, func.count()).join(pages).group_by(notes.c.page_id)
    rows = connection.execute(query.where(pages.c.volume_id == volume_id, _NOT_DELETED))
    return dict(rows.all())


def add_user_annotation(connection: Connection, page: Page, document: Json, author: str) -> int:
    row = {"page_id": page.id, "document": document, "size": page.size, "author": author}
    annotation_id: int = connection.execute(insert(notes).returning(notes.c.id), row).scalar_one()
    record_change(connection, page.id, NoteChange(page.size, annotation_id, None, document), author)
    update_page(connection, page.id)
    return annotation_id


def replace_user_annotation(
    connection: Connection, page: Page, annotation_id: int, document: Json | None, author: str
) -> None:
    """Replace the annotation with `document`, or delete it if `document` is `None`."""
    previous_document = get_user_annotation(connection, page.id, annotation_id).document
    record_change(
        connection,
        page.id,
        NoteChange(page.size, annotation_id, previous_document, document),
        author,
    )
    reapply_annotation_changes(connection, page.id, annotation_id)


def reapply_annotation_changes(connection: Connection, page_id: int, annotation_id: int) -> None:
    """Set the annotation to its latest active change, or delete it if all are undone."""
    values: Json = {"document": None, "modified": get_utc_now()}
    for change, _ in list_active_corrections(connection, page_id):
        if isinstance(change, NoteChange) and change.note == annotation_id:
            values |= {"document": change.new, "size": change.size}
    connection.execute(update(notes).where(notes.c.id == annotation_id), values)
    update_page(connection, page_id)
