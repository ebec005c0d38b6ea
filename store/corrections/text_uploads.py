"""Uploads that replace the whole text of pages."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from models.corrections.line_matching import assign_line_ids
from models.corrections.types import TextUpload
from models.page import PageContent
from store.corrections.history import record_change
from store.db.database import get_transaction_revision
from store.page_contents import (
    create_blank_content,
    get_next_line_id,
    reapply_page_corrections,
    save_machine_content,
)
from store.pages import Page, get_content


def save_uploaded_texts(
    connection: Connection, uploads: Sequence[tuple[Page, PageContent]], author: str
) -> int:
    """Replace the content of each page, as one change. Return the change id."""
    for page, content in uploads:
        if (previous := get_content(connection, page.id)) is None:
            save_machine_content(connection, page.id, previous := create_blank_content(page))
        next_line_id = get_next_line_id(connection, page.id, previous)
        content = assign_line_ids(content, previous.text, (), next_line_id)
        upload = TextUpload(replace(content, reader=f"{author} (uploaded text)"))
        record_change(connection, page.id, upload, author)
    reapply_page_corrections(connection, [page.id for page, _ in uploads])
    return get_transaction_revision(connection)
