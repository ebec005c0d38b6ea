"""Attach the work on a page that its source removed to a current page of the same volume."""

from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace
from sqlalchemy import Connection, delete, insert, select, update

from manifests.iiif.source import Json
from manifests.iiif.user_annotations import transform_targets
from models.corrections.types import ClassCorrection, Correction, LineCorrection, NoteChange
from models.geometry import compute_iou, rescale_box
from models.identity.text_alignment import PageTransform, estimate_transform
from models.page import Box, CanvasText, PageContent, Size
from models.sections.contents import SectionCorrection
from store.entities.resolution import record_mentions
from store.ingest.stored_pages import StoredPage
from store.page_contents import (
    get_machine_content,
    get_next_line_id,
    reapply_class_corrections,
    save_machine_content,
)
from store.pages import update_page
from store.schema.annotation_tables import corrections, notes
from store.schema.core_tables import page_contents
from store.schema.source_tables import page_redirects

_MIN_LINE_IOU = 0.3


def attach_page(connection: Connection, removed: StoredPage, target: StoredPage) -> None:
    """Move the corrections and notes of `removed` to `target`, which also takes its URLs.

    The number that `target` had still finds it. The caller must resolve the volume's entities.
    """
    old_content, new_content = (get_machine_content(connection, p.id) for p in (removed, target))
    if old_content and new_content:
        transform = estimate_transform(old_content.text, new_content.text)
        if transform and transform != PageTransform():
            _transform_work(connection, removed.id, transform)
        _renumber_corrected_lines(connection, target.id, removed.id)
    if old_content:
        # Line and name ids are inherited from the stored content.
        connection.execute(delete(page_contents).where(page_contents.c.page_id == target.id))
    for table in (corrections, notes, page_contents):
        statement = update(table).where(table.c.page_id == removed.id)
        connection.execute(statement.values(page_id=target.id))
    if old_content:
        scaled = replace(old_content, text=old_content.text.map_to_canvas(target.size))
        save_machine_content(connection, target.id, new_content or scaled)
    record_mentions(connection, removed.id, reapply_class_corrections(connection, target.id), ())
    reapply_class_corrections(connection, removed.id)

    # Numbers are unique, so the swap needs a temporary one.
    for page, number in ((removed, 0), (target, removed.number), (removed, target.number)):
        update_page(connection, page.id, number=number)
    redirected = update(page_redirects).where(page_redirects.c.target_id == removed.id)
    connection.execute(redirected.values(target_id=target.id))
    connection.execute(insert(page_redirects), {"page_id": removed.id, "target_id": target.id})


def _transform_work(connection: Connection, page_id: int, transform: PageTransform) -> None:
    """Move everything on the page to where it is on a scan with another crop."""
    for row in connection.execute(
        select(corrections).where(corrections.c.page_id == page_id)
    ).all():
        _save_correction(connection, row.id, _transform_correction(row.correction, transform))
    for row in connection.execute(select(notes).where(notes.c.page_id == page_id)).all():
        document = _transform_note(row.document, row.size, transform)
        connection.execute(update(notes).where(notes.c.id == row.id).values(document=document))
    is_page = page_contents.c.page_id == page_id
    row = connection.execute(select(*page_contents.c["content", "machine"]).where(is_page)).one()
    values = {
        name: content and _transform_content(content, transform)
        for name, content in row._asdict().items()
    }
    connection.execute(update(page_contents).where(is_page), values)


def _transform_content(content: PageContent, transform: PageTransform) -> PageContent:
    size = content.text.size
    text = content.text.transform_boxes(partial(transform.map_box, size=size), size)
    return replace(content, text=CanvasText(text))


def _transform_note(document: Json | None, size: Size, transform: PageTransform) -> Json | None:
    return document and transform_targets(document, size, partial(transform.map_box, size=size))


def _transform_correction(correction: Correction, transform: PageTransform) -> Correction:
    if isinstance(correction, ClassCorrection | SectionCorrection):
        return correction
    size = correction.size
    if isinstance(correction, NoteChange):
        old, new = (_transform_note(x, size, transform) for x in (correction.old, correction.new))
        return replace(correction, old=old, new=new)

    def transform_boxes(value: Any) -> Any:
        if isinstance(value, Box):
            return transform.map_box(value, size)
        if isinstance(value, Struct):
            return replace(value, **{key: transform_boxes(x) for key, x in asdict(value).items()})
        return tuple(map(transform_boxes, value)) if isinstance(value, tuple) else value

    transformed: Correction = transform_boxes(correction)
    return transformed


def _renumber_corrected_lines(connection: Connection, page_id: int, reference_id: int) -> None:
    """Make the corrections of `page_id` use the line ids of the page `reference_id`."""
    reference = get_machine_content(connection, reference_id)
    assert reference
    next_id = get_next_line_id(connection, reference_id, reference)
    unused_boxes = {line.id: line.box for line in reference.text.lines}
    new_ids: dict[int, int] = {}
    query = select(corrections).where(corrections.c.page_id == page_id).order_by(corrections.c.id)
    for row in connection.execute(query).all():
        if not isinstance(correction := row.correction, LineCorrection):
            continue
        if correction.line not in new_ids:
            box = rescale_box(correction.box, correction.size, reference.text.size)
            overlaps = ((compute_iou(box, other), key) for key, other in unused_boxes.items())
            overlap, line_id = max(overlaps, default=(0, 0))
            if overlap < _MIN_LINE_IOU:
                line_id, next_id = next_id, next_id + 1
            unused_boxes.pop(line_id, None)
            new_ids[correction.line] = line_id
        _save_correction(connection, row.id, replace(correction, line=new_ids[correction.line]))


def _save_correction(connection: Connection, row_id: int, correction: Correction) -> None:
    statement = update(corrections).where(corrections.c.id == row_id)
    connection.execute(statement.values(correction=correction))
