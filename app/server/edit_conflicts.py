"""Reject an edit if another user has changed what it replaces."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.server.etags import matches_etag, require_etag_match
from models.corrections.line_etags import compute_line_etag, compute_names_etags
from models.corrections.mention_ids import get_mentions_by_id
from models.errors import StaleError
from models.page import Line, PageContent
from models.text.pluralization import format_count
from store.corrections.operations import get_line
from store.entities.history import get_latest_edit
from store.entities.queries import get_entity
from store.pages import Page


def format_page_etag(page: Page) -> str:
    return f'"{page.revision}"'


class PagePrecondition:
    """An `If-Match` header with the page's ETag, or with the ETags of the lines being edited."""

    def __init__(self, if_match: str | None, page: Page, content: PageContent) -> None:
        self.content = content
        self._line_etags = if_match if if_match and _has_line_etags(if_match) else None
        if self._line_etags is None:
            require_etag_match(if_match, format_page_etag(page))

    def require_current_line(self, line_id: int) -> None:
        if self._line_etags:
            line = self._get_line(line_id)
            if not matches_etag(self._line_etags, compute_line_etag(line)):
                raise StaleError(
                    f"{line.creator or 'Reprocessing or an undo'} changed this line to "
                    f"“{line.text[:200]}” after you loaded it. Your change was not saved."
                )

    def require_current_words(self, start: int, end: int, line_id: int | None = None) -> range:
        """Return the words' indexes on the page. `start` and `end` count from line `line_id`."""
        lines = self.content.text.lines
        if line_id is not None:
            offset = sum(len(line.words) for line in lines[: lines.index(self._get_line(line_id))])
            start, end = start + offset, end + offset
        if self._line_etags:
            etags, parts = (
                compute_names_etags(self.content),
                self.content.text.split_span_by_line(start, end),
            )
            if sum(len(words) for _, words in parts) < end - start or not all(
                matches_etag(self._line_etags, etags[line.id]) for line, _ in parts
            ):
                raise StaleError(
                    "The text or the names of this line were changed after you loaded them. "
                    "Your change was not saved. Check the line and try again."
                )
        return range(start, end)

    def require_current_mention(self, mention_id: str) -> None:
        if mention := get_mentions_by_id(self.content).get(mention_id):
            # The client may display, and so have the ETag of, only one of the mention's lines.
            if self._line_etags and not any(
                matches_etag(self._line_etags, compute_names_etags(self.content)[line.id])
                for line, _ in self.content.text.split_span_by_line(mention.start, mention.end)
            ):
                raise StaleError(
                    f"The name “{mention.text}” or its line was changed after you loaded it. "
                    "Your change was not saved. Check the line and try again."
                )
        elif self._line_etags:
            raise StaleError("This name was removed after you loaded it.")

    def _get_line(self, line_id: int) -> Line:
        if self._line_etags and all(line.id != line_id for line in self.content.text.lines):
            raise StaleError(
                "This line was removed after you loaded it. Your change was not saved."
            )
        return get_line(self.content, line_id)


def require_expected_labels(pages: Sequence[tuple[Page, str | None]], new_label: str) -> None:
    """Raise if a user gave a page another label than the one paired with it, or `new_label`."""
    conflicts = [
        (page, current)
        for page, expected_label in pages
        if (current := page.classification)
        and current.creator
        and current.label != expected_label
        and current.label.casefold() != new_label.casefold()
    ]
    if conflicts:
        page, current = conflicts[0]
        others = f", and {format_count(len(conflicts) - 1, 'other page')} changed too"
        raise StaleError(
            f"{current.creator} labelled page {page.label} as “{current.label}” after you loaded "
            f"it{others if conflicts[1:] else ''}. Your label “{new_label}” was not saved."
        )


def compute_entity_etag(connection: Connection, entity_id: int) -> str:
    latest_edit = get_latest_edit(connection, entity_id)
    return f'"{entity_id}-{latest_edit.id if latest_edit else 0}"'


def require_current_entity(
    connection: Connection, entity_id: int, if_match: str | None, merged_ids: Sequence[int] = ()
) -> None:
    """With `if_match`, also raise if one of `merged_ids` was merged into a third entity."""
    if not if_match:
        return
    entity = get_entity(connection, entity_id, include_private=True)
    if not matches_etag(if_match, compute_entity_etag(connection, entity.id)):
        edit = get_latest_edit(connection, entity.id)
        latest = f" The latest edit is by {edit.author}: {edit.summary[:200]}." if edit else ""
        raise StaleError(
            f"This name was edited after you loaded it.{latest} Your change was not saved."
        )
    for merged_id in merged_ids:
        target = get_entity(connection, merged_id, include_private=True)
        if target.id not in (merged_id, entity.id):
            raise StaleError(
                f"One of the selected names was merged into “{target.name}” after you loaded it. "
                "Your change was not saved."
            )


def _has_line_etags(if_match: str) -> bool:
    return '"text-' in if_match or '"names-' in if_match
