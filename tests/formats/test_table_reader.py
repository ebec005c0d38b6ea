from datetime import date

import openpyxl
import pytest

from manifests.table_reader import CSV_DELIMITERS, Table, read_table
from models.errors import BadInputError


def has_name_column(cells):
    return "name" in cells


@pytest.mark.parametrize("delimiter", CSV_DELIMITERS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_delimiter_and_header_row_are_detected(tmp_path, delimiter, newline):
    text = '\ufeffA title\n Name #URI\n"Rome, Italy"# é \n'
    path = tmp_path / "table.csv"
    path.write_text(text.replace("#", delimiter), encoding="utf-8", newline=newline)
    expected = Table(["name", "uri"], [(3, ["Rome, Italy", "é"])])
    assert read_table(path, has_name_column) == expected


def test_missing_header_returns_none(tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    assert read_table(path, has_name_column) is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [(None, "No such file"), (b"name\n\xe9", "not UTF-8"), (b"a" * 200_000, "not a valid CSV")],
    ids=["missing", "encoding", "oversized cell"],
)
def test_unreadable_file_error_names_path_and_cause(tmp_path, data, cause):
    path = tmp_path / "table.csv"
    if data:
        path.write_bytes(data)
    with pytest.raises(BadInputError, match=f"table.csv.*{cause}"):
        read_table(path, has_name_column)


def test_workbook_sheets_are_joined_by_column_name(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    people, places, hidden = (workbook.create_sheet() for _ in range(3))
    for row in (["A title"], ["Name", "URI", "Born"], ["Hugo", "Q535", date(1802, 2, 26)]):
        people.append(row)
    people["A3"].hyperlink = people["B3"].hyperlink = "https://a.example/Q535"
    for sheet in (places, hidden):
        sheet.append(["born", None, "name"])
        sheet.append([0, "unnamed", " Rome "])
    hidden.sheet_state = "hidden"
    workbook.save(path := tmp_path / "table.xlsx")
    assert read_table(path, has_name_column) == Table(
        ["name", "uri", "born"],
        [(3, ["Hugo", "https://a.example/Q535", "1802-02-26"]), (2, ["Rome", "", "0"])],
    )
