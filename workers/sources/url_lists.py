"""Parse lists of source URLs, as saved from a text editor or a spreadsheet."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from manifests.iiif.url_normalization import resolve_url, unwrap_viewer_url
from manifests.table_reader import (
    CSV_DELIMITERS,
    Cell,
    build_encoding_error,
    is_workbook,
    parse_csv_rows,
    read_workbook_cells,
)
from models.errors import BadInputError, LimitError

MAX_LIST_BYTES = 32 * 2**20

# A URL ends at whitespace, or at a delimiter that is followed by another URL.
_URL = re.compile(r"https?://(?:(?![,;|]https?://)[^\s\"<>\u200b\ufeff])+", re.IGNORECASE)
_URL_WITH_SPACES = re.compile(r"https?://(?!.*://).*(?:/manifest|\.json)", re.IGNORECASE)
_DELIMITER_BEFORE_URL = re.compile(r"(?:(?!://).)*?([\t;,|])[ \"]*https?:")
_MISTYPED_SCHEME = re.compile(
    r"(?<![^\s\"'(<\[,;|])(https?)(?:[:;]{1,2} ?[/\\]{1,3} ?|//|:)(?=[\w-]+[.:]\w)", re.IGNORECASE
)
_URL_FRAGMENT = re.compile(r":/|//|\bhttp|\bwww\.|\w\.json\b|/manifest|\w\.[a-z]{2,}/", re.I)
_MANIFEST_URL = r"manifest|collection\.json"
_SENTENCE_PUNCTUATION = ".,;:!?|'’”»›…"
_OPENING_BRACKETS = {")": "(", "]": "[", "}": "{"}
_MAX_TRAILING_PUNCTUATION = 8

type _Column = tuple[str, int]
"""The sheet name and the 1-based column number."""


def parse_url_list(
    data: bytes, filename: str, warn: Callable[[str], object] | None = None
) -> list[str]:
    """Return the distinct URLs in a text, CSV or Excel file, in order.

    If several columns contain URLs, use those whose heading or URLs indicate IIIF. A row that
    resembles a source but yields no URL is reported to `warn`, or without `warn` is an error.
    """
    if len(data) > MAX_LIST_BYTES:
        raise LimitError(f"{filename} is larger than the limit of {MAX_LIST_BYTES // 2**20} MB.")
    read_cells = read_workbook_cells if is_workbook(data) else _read_text_cells
    cells = [
        cell._replace(text=cell.link or _repair_schemes(cell.text))
        for cell in read_cells(data, filename)
    ]
    columns = _select_source_columns(cells, filename)
    urls, used_rows = [], set()
    for cell in cells:
        if _get_column(cell) in columns and (cell_urls := _extract_urls(cell.text)):
            if "\ufffd" in "".join(cell_urls):
                raise build_encoding_error(filename)
            urls += cell_urls
            used_rows.add((cell.sheet, cell.row))
    for cell in cells:
        if (cell.sheet, cell.row) not in used_rows and (reason := _explain_omission(cell, columns)):
            sheet = f", sheet {cell.sheet}" if cell.sheet else ""
            message = f"{filename}{sheet}, row {cell.row}: {cell.text[:200]!r} {reason}."
            if warn is None:
                raise BadInputError(message)
            warn(message)
    return list(dict.fromkeys(urls))


def _get_column(cell: Cell) -> _Column:
    return cell.sheet, cell.column


def _explain_omission(cell: Cell, source_columns: set[_Column]) -> str | None:
    """Return why `cell` yields no source, or `None` if it does not resemble one."""
    if _get_column(cell) in source_columns:
        return "is not an http or https URL" if _URL_FRAGMENT.search(cell.text) else None
    is_manifest = any(re.search(_MANIFEST_URL, url.lower()) for url in _extract_urls(cell.text))
    return "is not in the column of manifests" if is_manifest else None


def _repair_schemes(text: str) -> str:
    """Replace a mistyped `://`, as in `http:/host` and `https//host`."""
    return _MISTYPED_SCHEME.sub(r"\1://", text)


def _extract_urls(text: str) -> list[str]:
    if _URL_WITH_SPACES.fullmatch(text):
        return [unwrap_viewer_url(text)]
    if cell_urls := _URL.findall(text):
        return [unwrap_viewer_url(_strip_trailing_punctuation(url)) for url in cell_urls]
    schemeless_url = "/" in text and " " not in text and resolve_url(text, "")
    return [unwrap_viewer_url(schemeless_url)] if schemeless_url else []


def _strip_trailing_punctuation(url: str) -> str:
    """Remove the punctuation of a surrounding sentence. Balanced brackets belong to `url`."""
    for _ in range(_MAX_TRAILING_PUNCTUATION):
        opening = _OPENING_BRACKETS.get(url[-1])
        is_unbalanced = opening and url.count(opening) < url.count(url[-1])
        if url[-1] in _SENTENCE_PUNCTUATION or is_unbalanced:
            url = url[:-1]
    return url


def _select_source_columns(cells: list[Cell], filename: str) -> set[_Column]:
    headings: dict[_Column, str] = {}
    urls: dict[_Column, list[str]] = defaultdict(list)
    for cell in cells:
        if cell_urls := _extract_urls(cell.text):
            urls[_get_column(cell)] += cell_urls
        elif _get_column(cell) not in urls and not _URL_FRAGMENT.search(cell.text):
            headings[_get_column(cell)] = cell.text.lower()
    if not urls:
        raise BadInputError(f"{filename} contains no URL that starts with http:// or https://.")
    if not headings and len({cell.row for cell in cells}) == 1:
        return set(urls)

    def find_by_heading(word: str) -> set[_Column]:
        return {column for column in urls if word in headings.get(column, "")}

    def find_by_url_pattern(pattern: str) -> set[_Column]:
        return {
            column
            for column, cell_urls in urls.items()
            if 2 * sum(bool(re.search(pattern, url.lower())) for url in cell_urls) > len(cell_urls)
        }

    selected_columns = (
        find_by_heading("manifest") | find_by_url_pattern(_MANIFEST_URL)
        or find_by_heading("iiif")
        or find_by_url_pattern(r"iiif(?!.*\.(?:jpe?g|png)$)")
    )
    if not selected_columns and len({number for _, number in urls}) > 1:
        numbers = " and ".join(map(str, sorted({number for _, number in urls})))
        raise BadInputError(
            f"{filename} has URLs in columns {numbers}. "
            'Give the column to ingest the heading "manifest".'
        )
    names = {headings[column] for column in selected_columns if column in headings}
    return selected_columns | {
        column for column in urls if not selected_columns or headings.get(column) in names
    }


def _read_text_cells(data: bytes, filename: str) -> Iterator[Cell]:
    # URLs are normally ASCII, so the encoding of the other columns does not matter.
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise build_encoding_error(filename)
    lines = [
        "" if _is_comment(line) else line
        for line in io.StringIO(_repair_schemes(text), newline=None)
    ]
    rows = parse_csv_rows(lines, _detect_delimiter(lines, filename), filename)
    for row, values in enumerate(rows, 1):
        yield from (Cell("", row, column, value) for column, value in enumerate(values, 1) if value)


def _is_comment(line: str) -> bool:
    """Match "# text" and "#https://...", but not a row whose first cell is "#12"."""
    return bool(re.match(r"\s*#(?:\s|https?://)", line.replace("\t", "_")))


def _detect_delimiter(lines: list[str], filename: str) -> str:
    """Detect the delimiter from its occurrences outside URLs, which may contain commas."""
    rows = [line for line in lines if _URL.search(line)][:200]
    leading_lines = lines[: lines.index(rows[0])] if rows else []
    header = next((line for line in reversed(leading_lines) if line.strip()), None)
    delimiters_before_urls = [
        match[1] for row in rows if (match := _DELIMITER_BEFORE_URL.match(row))
    ]
    candidates = sorted(CSV_DELIMITERS, key=delimiters_before_urls.count, reverse=True)
    for delimiter in candidates:
        is_declared = delimiter in header if header else filename.lower().endswith(".csv")
        is_in_most_rows = 2 * sum(delimiter in row for row in rows) > len(rows)
        if is_in_most_rows and (
            is_declared or delimiter in delimiters_before_urls or delimiter == "\t"
        ):
            return delimiter
    return "\t"
