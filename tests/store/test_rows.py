import pytest
from msgspec import Struct
from sqlalchemy import create_engine, text

from store.db.rows import build_struct, build_structs


class Interval(Struct):
    start: int
    end: int


class Start(Struct):
    start: int


@pytest.fixture
def connection():
    engine = create_engine("sqlite://")
    with engine.connect() as connection:
        yield connection
    engine.dispose()


@pytest.mark.parametrize("expected", [Interval(start=1, end=2), Start(start=1)])
@pytest.mark.parametrize("columns", ["1 AS start, 2 AS end", "2 AS end, 3 AS extra, 1 AS start"])
def test_fields_are_read_by_column_name(connection, columns, expected):
    query = text(f"SELECT {columns}")
    assert build_struct(type(expected), connection.execute(query).one()) == expected
    assert build_structs(type(expected), connection.execute(query)) == [expected]


def test_missing_column_is_reported_even_without_rows(connection):
    result = connection.execute(text("SELECT 1 AS start, 2 AS stop WHERE false"))
    with pytest.raises(KeyError, match=r"Fields \['end'\]"):
        build_structs(Interval, result)
