"""Editors' corrections of a table of contents. Each operation returns its change id."""

from typing import NamedTuple

from sqlalchemy import Connection

from manifests.iiif.html_sanitizer import strip_unstorable
from models.errors import BadInputError, NotFoundError
from models.sections.contents import ContentsEntry, SectionCorrection, SectionSpan, find_entry
from models.sections.layout import VolumeLayout
from models.sections.vocabulary import HOURS, OFFICE_HOURS, SECTION_TITLES
from store.corrections.history import record_change
from store.db.database import get_transaction_revision
from store.pages import get_page
from store.sections.queries import get_volume_contents
from store.sections.writer import load_volume_pages, reapply_section_corrections


class SectionInput(NamedTuple):
    section: str
    hour: str
    title: str
    first_page: int
    first_line: int | None
    last_page: int
    last_line: int | None


def add_section(connection: Connection, volume_id: str, values: SectionInput, author: str) -> int:
    """Add a section, which takes its lines from any section that had them."""
    new = _build_span(connection, volume_id, values)
    return _apply_correction(connection, volume_id, new, SectionCorrection(None, new), author)


def update_section(
    connection: Connection, volume_id: str, entry_id: str, values: SectionInput, author: str
) -> int:
    entry, old = _get_entry(connection, volume_id, entry_id)
    new = _build_span(connection, volume_id, values)
    correction = SectionCorrection(old, new, keeps_hours=bool(entry.hours) and not new.hour)
    return _apply_correction(connection, volume_id, new, correction, author)


def remove_section(connection: Connection, volume_id: str, entry_id: str, author: str) -> int:
    """Remove a section. If `entry_id` is an hour, its lines stay in their office."""
    _, old = _get_entry(connection, volume_id, entry_id)
    new = SectionSpan(old.section, "", old.first, old.last, old.title) if old.hour else None
    return _apply_correction(connection, volume_id, old, SectionCorrection(old, new), author)


def _get_entry(
    connection: Connection, volume_id: str, entry_id: str
) -> tuple[ContentsEntry, SectionSpan]:
    if not (found := find_entry(get_volume_contents(connection, volume_id).entries, entry_id)):
        raise NotFoundError(f"Section {entry_id[:80]!r} was not found in volume {volume_id}.")
    section, entry = found
    title = _normalize_title(section.title, section.section)
    return entry, SectionSpan(entry.section, entry.hour, entry.first, entry.last, title)


def _normalize_title(title: str, section: str) -> str:
    """Return an empty string for the section's standard title."""
    title = " ".join(strip_unstorable(title).split())
    return "" if title == SECTION_TITLES[section] else title


def _build_span(connection: Connection, volume_id: str, values: SectionInput) -> SectionSpan:
    if values.section not in SECTION_TITLES:
        raise BadInputError(
            f"Unknown section {values.section[:80]!r}. Choose from: {', '.join(SECTION_TITLES)}."
        )
    if values.hour and values.hour not in HOURS:
        raise BadInputError(f"Unknown hour {values.hour[:80]!r}. Choose from: {', '.join(HOURS)}.")
    if values.hour and values.section not in (*OFFICE_HOURS, "other"):
        raise BadInputError(
            f"Section {values.section!r} has no hours, but hour is {values.hour!r}."
        )
    layout = VolumeLayout(load_volume_pages(connection, volume_id))
    first = layout.validate_anchor(values.first_page, values.first_line)
    last = layout.validate_anchor(values.last_page, values.last_line)
    if not layout.find_range(first, last):
        raise BadInputError("The section's last line comes before its first line.")
    title = _normalize_title(values.title, values.section)
    return SectionSpan(values.section, values.hour, first, last, title)


def _apply_correction(
    connection: Connection,
    volume_id: str,
    span: SectionSpan,
    correction: SectionCorrection,
    author: str,
) -> int:
    """Record `correction` in the history of the first page of `span`."""
    page = get_page(connection, volume_id, span.first.page)
    record_change(connection, page.id, correction, author)
    reapply_section_corrections(connection, page.id)
    return get_transaction_revision(connection)
