"""The reader of the CSV and Excel tables that users supply: URL lists, authority files, labels."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from models.errors import BadInputError, LimitError

CSV_DELIMITERS = "\t;,|"
"""In order of preference. Spreadsheets choose the delimiter by locale."""
MAX_WORKBOOK_BYTES = 32 * 2**20
"""The limit on the decompressed size of a workbook."""
_MAX_HEADER_COLUMNS = 256
_LINK_COLUMNS = ("uri", "url")
_HYPERLINK_FORMULA = re.compile(r'=HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)


class Cell(NamedTuple):
    """A non-empty cell. `row` and `column` are 1-based."""

    sheet: str
    row: int
    column: int
    text: str
    link: str | None = None
    """The target of a hyperlink whose text is not itself a URL."""


@dataclass(frozen=True, slots=True)
class Table:
    header: list[str]
    """The column names, in lower case."""
    rows: list[tuple[int, list[str]]]
    """The rows below the header, each with its 1-based row number in the file."""


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """Read a UTF-8 CSV file or an Excel workbook, skipping any rows above its header.

    The header is the first row whose lower-cased cells satisfy `is_header`. Returns `None` if no
    delimiter or sheet yields such a row.
    """
    try:
        data = path.read_bytes()
        if is_workbook(data):
            return _find_workbook_table(read_workbook_cells(data, str(path)), is_header)
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise build_encoding_error(str(path)) from error
    for delimiter in CSV_DELIMITERS:
        rows = enumerate(parse_csv_rows(io.StringIO(text, newline=None), delimiter, str(path)), 1)
        for _, cells in rows:
            if is_header(header := [cell.lower() for cell in cells]):
                return Table(header, list(rows))
    return None


def parse_csv_rows(lines: Iterable[str], delimiter: str, filename: str) -> list[list[str]]:
    """Split `lines` into rows of cells, without the whitespace around each cell."""
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error as error:
        raise BadInputError(f"{filename} is not a valid CSV file: {error}.") from error


def build_encoding_error(filename: str) -> BadInputError:
    return BadInputError(f"{filename} is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.")


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def read_workbook_cells(data: bytes, filename: str) -> Iterator[Cell]:
    """Yield the cells of the visible sheets, row by row."""
    import openpyxl  # Slow to import, and needed only for workbooks.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise LimitError(
                    f"{filename} is larger than the limit of {MAX_WORKBOOK_BYTES // 2**20} MB "
                    "when decompressed. Save it as CSV UTF-8."
                )
        with warnings.catch_warnings(action="ignore"):  # They concern styles, which are unused.
            values = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
            formulas = openpyxl.load_workbook(io.BytesIO(data))
    except LimitError:
        raise
    except Exception as error:  # openpyxl has no exception type for a corrupt file.
        message = f"{filename} is not an Excel workbook. Save it as .xlsx or CSV."
        raise BadInputError(message) from error
    for sheet in formulas.worksheets:
        if sheet.sheet_state != "visible":
            continue
        # `iter_rows` would create every empty cell up to the last styled one.
        for (row, column), cell in sorted(sheet._cells.items()):
            text = _format_value(values[sheet.title].cell(row, column).value)
            formula = _HYPERLINK_FORMULA.match(str(cell.value))
            link = formula[1] if formula else cell.hyperlink and cell.hyperlink.target
            if "://" in text or not re.match("https?://", link or "", re.IGNORECASE):
                link = None
            if text or link:
                yield Cell(sheet.title, row, column, text, link)


def _format_value(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()


def _find_workbook_table(
    cells: Iterable[Cell], is_header: Callable[[list[str]], bool]
) -> Table | None:
    """Join the sheets that have a header. Their columns are matched by name to the first's."""
    table: Table | None = None
    for _, sheet_cells in groupby(cells, key=lambda cell: cell.sheet):
        header: list[str] | None = None
        for row_number, row_cells in groupby(sheet_cells, key=lambda cell: cell.row):
            row = {cell.column: cell for cell in row_cells if cell.column <= _MAX_HEADER_COLUMNS}
            if header is None:
                columns = range(1, max(row, default=0) + 1)
                names = [row[column].text.lower() if column in row else "" for column in columns]
                if is_header(names):
                    header, table = names, table or Table(names, [])
            elif table:
                values = {
                    name: (name in _LINK_COLUMNS and cell.link) or cell.text
                    for column, name in enumerate(header, 1)
                    if (cell := row.get(column))
                }
                table.rows.append((row_number, [values.get(name, "") for name in table.header]))
    return table
