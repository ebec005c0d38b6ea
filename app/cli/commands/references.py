"""The `references` commands."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_message, print_table
from app.cli.progress import run_ingest
from app.context import AppContext
from app.logging_config import configure_logging
from app.services.references import (
    MAX_FILE_BYTES,
    add_reference_set,
    parse_reference_set,
    remove_reference_set,
)
from models.text.pluralization import format_count
from store.sections.references import list_reference_sets

_AUTHOR = "command line"


def add_references(
    name: Annotated[str, typer.Argument(help="A set of the same name is replaced.")],
    directory: Annotated[
        Path,
        typer.Argument(
            exists=True, file_okay=False, help="One UTF-8 .txt file for each text, named after it."
        ),
    ],
) -> None:
    reference_set = parse_reference_set(name, _read_text_files(directory))
    context = AppContext()
    ingest_id = add_reference_set(context, reference_set, _AUTHOR)
    print_message(f"Added {name}, with {format_count(len(reference_set.texts), 'text')}.")
    _wait_for_ingest(context, ingest_id)


def show_references() -> None:
    with AppContext().database.read() as connection:
        rows = [
            (summary.name, summary.text_count, summary.character_count, summary.created.date())
            for summary in list_reference_sets(connection)
        ]
    print_table(("Name", "Texts", "Characters", "Added"), rows)


def remove_references(name: str) -> None:
    context = AppContext()
    _wait_for_ingest(context, remove_reference_set(context, name, _AUTHOR))


def _read_text_files(directory: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(directory.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if is_hidden or not path.is_file():
            continue
        if path.suffix.lower() not in (".txt", ""):
            print_message(f"Skipped {path}, which is not a .txt file.")
            continue
        with path.open("rb") as file:
            yield path.name, file.read(MAX_FILE_BYTES)


def _wait_for_ingest(context: AppContext, ingest_id: str | None) -> None:
    configure_logging("warning")
    if ingest_id and not asyncio.run(run_ingest(context, ingest_id, [])):
        raise typer.Exit(1)
