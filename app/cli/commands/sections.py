"""The `sections` command."""

import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from models.errors import BadInputError
from models.sections.analysis import Analysis, analyze_lines
from models.sections.references import BUNDLED_SET_NAME, ReferenceSet


def identify_sections(
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="UTF-8 text, a line for each line; - is stdin.")
    ],
    references: Annotated[
        list[str] | None, typer.Option(help="Also look for the texts of this reference set.")
    ] = None,
) -> None:
    try:
        # `str.splitlines` would also split at form feeds, and add rows.
        lines = [line.decode("utf-8-sig") for line in file.read().splitlines()]
    except UnicodeDecodeError as error:
        raise BadInputError(f"{file.name} is not UTF-8 text: {error.reason}.") from error
    if any("\0" in line for line in lines):
        raise BadInputError(f"{file.name} is not UTF-8 text: it contains NUL characters.")
    names = [name for name in references or () if name != BUNDLED_SET_NAME]
    analysis = analyze_lines(lines, _load_user_sets(names) if names else ())
    sys.stdout.buffer.write("".join("\t".join(row) + "\n" for row in build_rows(analysis)).encode())


def build_rows(analysis: Analysis) -> Iterator[tuple[str, str, str, str]]:
    """Yield the header, and a row for each line. A user's text hides a bundled one's title."""
    psalms, titles = [""] * len(analysis.labels), [""] * len(analysis.labels)
    for match in sorted(analysis.occurrences, key=lambda match: match.text.genre == "work"):
        for index in range(match.first_line, match.last_line + 1):
            titles[index] = match.text.title
            if match.text.psalm:
                psalms[index] = str(match.text.psalm)
    yield "section", "hour", "psalm", "text"
    for (section, hour), psalm, title in zip(analysis.labels, psalms, titles, strict=True):
        yield section, hour, psalm, title


def _load_user_sets(names: Sequence[str]) -> list[ReferenceSet]:
    """The database is opened only here, so the bundled set needs no data directory."""
    from app.context import AppContext
    from store.sections.references import get_reference_set

    with AppContext().database.read() as connection:
        return [get_reference_set(connection, name) for name in dict.fromkeys(names)]
