"""Add and remove users' reference sets, and identify the volumes' texts again."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from sqlalchemy import Connection

from app.context import AppContext
from manifests.iiif.html_sanitizer import strip_unstorable
from models.errors import BadInputError, LimitError
from models.sections.references import BUNDLED_SET_NAME, ReferenceSet, build_user_set
from store.sections.references import (
    MAX_TOTAL_CHARACTERS,
    delete_reference_set,
    list_volume_ids_with_text,
    save_reference_set,
)
from workers.ingest.step_rerun import submit_volume_step

MAX_FILES = 1000
MAX_FILE_BYTES = 4 * MAX_TOTAL_CHARACTERS
MIN_LETTERS = 30
"""A shorter text cannot be told from a chance match."""

_NAME_PATTERN = re.compile(r"\w[\w .-]{0,79}")


def parse_reference_set(name: str, files: Iterable[tuple[str, bytes]]) -> ReferenceSet:
    """Build a set from `(file name, content)` pairs. A file's stem is the title of its text."""
    if not _NAME_PATTERN.fullmatch(name):
        raise BadInputError(
            f"Set name {name[:100]!r} must be 1 to 80 letters, digits, spaces, dots or hyphens."
        )
    if name == BUNDLED_SET_NAME:
        raise BadInputError(f"{name!r} is the name of the bundled set. Choose another.")
    texts: dict[str, str] = {}
    character_count = 0
    for file_name, data in files:
        title = " ".join(strip_unstorable(PurePath(file_name).stem).split())
        title = unicodedata.normalize("NFC", title)
        if not title or title in texts:
            raise BadInputError(f"Each file needs a name of its own, but {file_name!r} has none.")
        texts[title] = _decode_text(file_name, data)
        character_count += len(texts[title])
        if len(texts) > MAX_FILES or character_count > MAX_TOTAL_CHARACTERS:
            raise LimitError(
                f"A set can have at most {MAX_FILES:,} files "
                f"and {MAX_TOTAL_CHARACTERS:,} characters."
            )
    if not texts:
        raise BadInputError(f"Set {name!r} has no texts. Give one .txt file for each text.")
    return build_user_set(name, texts)


def add_reference_set(context: AppContext, reference_set: ReferenceSet, author: str) -> str | None:
    """Add or replace a set. Return the id of the ingest that applies it, if a volume has text."""
    with context.database.write() as connection:
        save_reference_set(connection, reference_set, author)
        return _submit_sections_step(connection, author)


def remove_reference_set(context: AppContext, name: str, author: str) -> str | None:
    """Return the id of the ingest that removes the set's texts, if a volume has text."""
    with context.database.write() as connection:
        delete_reference_set(connection, name)
        return _submit_sections_step(connection, author)


def _submit_sections_step(connection: Connection, author: str) -> str | None:
    volume_ids = list_volume_ids_with_text(connection)
    return submit_volume_step(connection, "sections", volume_ids, author) if volume_ids else None


def _decode_text(file_name: str, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadInputError(f"{file_name} is not plain text in UTF-8. Save it as that and retry.")
    if (letter_count := sum(map(str.isalpha, text))) < MIN_LETTERS:
        raise BadInputError(
            f"{file_name} has {letter_count} letters, but a text needs at least {MIN_LETTERS}."
        )
    return " ".join(text.split())
