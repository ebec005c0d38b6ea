"""The CSV writer. It escapes text cells against formula injection in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

type CsvCell = str | int | float | None

CSV_MEDIA_TYPE = "text/csv; charset=utf-8"

# Where the list separator is a semicolon or a tab, a spreadsheet starts a cell after each one.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[ "\x00\xa0]*[-=+@－＝＋＠])""")


def escape_formulas(text: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could start to parse a formula."""
    return _FORMULA_START.sub(r"\1'", text)


def stream_csv(header: Sequence[str], rows: Iterable[Sequence[CsvCell]]) -> Iterator[bytes]:
    """Yield the UTF-8 byte order mark, which Excel requires, and then one row at a time."""
    yield "\ufeff".encode()
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line).writerow(
            escape_formulas(cell) if isinstance(cell, str) else cell for cell in row
        )
        yield line.getvalue().encode()


def write_csv(header: Sequence[str], rows: Iterable[Sequence[CsvCell]]) -> bytes:
    return b"".join(stream_csv(header, rows))
