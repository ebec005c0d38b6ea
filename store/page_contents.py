"""The single write path for a page's text, mentions and class. It applies corrections."""

from collections.abc import Collection
from itertools import takewhile

from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, select

from models.corrections.accuracy import compute_error_share
from models.corrections.line_matching import assign_line_ids
from models.corrections.mention_ids import RetiredIds, assign_mention_ids
from models.corrections.overlay import apply_class_corrections, apply_content_corrections
from models.corrections.types import AuthoredCorrection, LineCorrection, TextUpload
from models.page import CanvasText, Classification, PageContent, PageText
from store.corrections.history import list_active_corrections
from store.entities.incremental_resolution import resolve_corrected_mentions
from store.entities.resolution import record_mentions, resolve_entities
from store.pages import Page, update_page
from store.review.quality import update_volume_quality
from store.schema.annotation_tables import corrections
from store.schema.core_tables import page_contents, pages


def create_blank_content(page: Page) -> PageContent:
    """Return empty content for a page that has no recognized text."""
    return PageContent(CanvasText(PageText(page.size, ())))


def get_machine_content(connection: Connection, page_id: int) -> PageContent | None:
    """Return the page's text and mentions without corrections."""
    query = select(page_contents).where(page_contents.c.page_id == page_id)
    row = connection.execute(query).first()
    return (row.machine or row.content) if row else None


def save_machine_content(
    connection: Connection, page_id: int, machine_content: PageContent
) -> None:
    """Store model output, keeping line ids stable and reapplying active corrections."""
    previous_content = get_machine_content(connection, page_id)
    # A page without a content row has no text corrections.
    active_corrections = list_active_corrections(connection, page_id) if previous_content else []
    # Line corrections that follow an upload apply to its lines, not to the models'.
    before_upload = takewhile(
        lambda entry: not isinstance(entry[0], TextUpload), active_corrections
    )
    line_corrections = [
        correction for correction, _ in before_upload if isinstance(correction, LineCorrection)
    ]
    next_line_id = (
        get_next_line_id(connection, page_id, previous_content) if previous_content else 1
    )
    machine_content = assign_line_ids(
        machine_content,
        previous_content.text if previous_content else None,
        line_corrections,
        next_line_id,
    )
    _save_content(connection, page_id, machine_content, active_corrections, is_correction=False)


def save_machine_classification(
    connection: Connection, page_id: int, prediction: Classification | None
) -> None:
    classification = apply_class_corrections(
        prediction, list_active_corrections(connection, page_id)
    )
    update_page(connection, page_id, **build_classification_columns(prediction, classification))


def build_classification_columns(
    prediction: Classification | None, effective: Classification | None
) -> dict[str, object]:
    """Return the `pages` columns for a `prediction` and the class in effect after corrections."""
    return {
        "machine_classification": prediction,
        "classification": effective,
        "page_class": effective and effective.label,
        "score": effective and effective.score,
        "has_user_label": effective is not None and effective.creator is not None,
    }


def reapply_content_corrections(connection: Connection, page_id: int) -> None:
    """Recompute the content after a line or mention correction was added or undone."""
    if machine_content := get_machine_content(connection, page_id):
        active_corrections = list_active_corrections(connection, page_id)
        _save_content(connection, page_id, machine_content, active_corrections, is_correction=True)


def reapply_page_corrections(connection: Connection, page_ids: Collection[int]) -> None:
    """Like `reapply_content_corrections`, but resolve entities only once for many pages."""
    if len(page_ids) == 1:
        return reapply_content_corrections(connection, *page_ids)
    volume_ids = {
        _save_content(
            connection,
            page_id,
            machine_content,
            list_active_corrections(connection, page_id),
            is_correction=False,
        )
        for page_id in page_ids
        if (machine_content := get_machine_content(connection, page_id))
    }
    for volume_id in volume_ids:
        resolve_entities(connection, volume_id)
        update_volume_quality(connection, volume_id)
    return None


def reapply_class_corrections(connection: Connection, page_id: int) -> str:
    """Recompute the class after a label was added or undone. Return the volume id."""
    query = select(pages.c.machine_classification, pages.c.volume_id).where(pages.c.id == page_id)
    prediction, volume_id = connection.execute(query).one()
    save_machine_classification(connection, page_id, prediction)
    return str(volume_id)


def get_next_line_id(connection: Connection, page_id: int, machine_content: PageContent) -> int:
    """Return an id above all line ids ever used, including removed and undone lines."""
    all_corrections = connection.scalars(
        select(corrections.c.correction).where(corrections.c.page_id == page_id)
    )
    corrected_line_ids = [
        correction.line
        if isinstance(correction, LineCorrection)
        else _get_max_line_id(correction.content)
        for correction in all_corrections
        if isinstance(correction, LineCorrection | TextUpload)
    ]
    query = select(page_contents.c.retired_ids).where(page_contents.c.page_id == page_id)
    retired: RetiredIds = connection.scalar(query) or RetiredIds()
    return max(retired.max_line_id, _get_max_line_id(machine_content), *corrected_line_ids) + 1


def _get_max_line_id(content: PageContent) -> int:
    return max((line.id for line in content.text.lines), default=0)


def _save_content(
    connection: Connection,
    page_id: int,
    machine_content: PageContent,
    active_corrections: list[AuthoredCorrection],
    *,
    is_correction: bool,
) -> str:
    """Store the content and its mentions, resolved if `is_correction`. Return the volume id."""
    corrected = apply_content_corrections(machine_content, active_corrections)
    statement = delete(page_contents).where(page_contents.c.page_id == page_id)
    old_row = connection.execute(
        statement.returning(*page_contents.c["content", "retired_ids"])
    ).first()
    previous: PageContent | None = old_row.content if old_row else None
    retired: RetiredIds = (old_row and old_row.retired_ids) or RetiredIds()
    assignment = assign_mention_ids(corrected, previous, retired.mentions)
    content, retired = assignment.content, replace(retired, mentions=assignment.retired)
    if previous and _get_max_line_id(previous) > max(
        retired.max_line_id, _get_max_line_id(content)
    ):
        retired = replace(retired, max_line_id=_get_max_line_id(previous))
    row = {
        "page_id": page_id,
        "content": content,
        "machine": None if corrected is machine_content else machine_content,
        "retired_ids": None if retired == RetiredIds() else retired,
    }
    connection.execute(insert(page_contents), row)
    error_share: float | None = 1.0
    if any(isinstance(correction, TextUpload) for correction, _ in active_corrections):
        error_share = None
    elif corrected is not machine_content:
        error_share = compute_error_share(machine_content.text, content.text)
    volume_id = update_page(
        connection, page_id, word_count=len(content.text.words), error_share=error_share
    )
    record_mentions(connection, page_id, volume_id, content.mentions)
    if is_correction and previous:
        resolve_corrected_mentions(
            connection, volume_id, previous.mentions, content.mentions, assignment.matches
        )
        update_volume_quality(connection, volume_id)
    return volume_id
