import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests.csv_writer import write_csv


def parse_csv(data, delimiter=","):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def test_ordinary_cells_round_trip():
    data = write_csv(["title", "pages"], [['Æsop, "Fables"\nvol. 1-2', -3], ["λόγος", None]])
    assert parse_csv(data) == [
        ["title", "pages"],
        ['Æsop, "Fables"\nvol. 1-2', "-3"],
        ["λόγος", ""],
    ]


@pytest.mark.parametrize("delimiter", ",;\t")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(cells=st.lists(st.text('=+-@;\t\r\n "a1', max_size=8), min_size=1, max_size=3))
def test_no_cell_starts_a_formula_with_any_delimiter(delimiter, cells):
    for row in parse_csv(write_csv(cells, [cells]), delimiter):
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in row)
