"""Build structs from result rows by column name, so that column order never matters."""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import Result, Row

type AnyRow = Row[*tuple[Any, ...]]


def build_struct[T: Struct](struct_type: type[T], row: AnyRow) -> T:
    """Fill each field of `struct_type` from the column of the same name. Ignore other columns."""
    return struct_type(*_compile_getter(struct_type.__struct_fields__, row._fields)(row))


def build_structs[T: Struct](struct_type: type[T], result: Result[*tuple[Any, ...]]) -> list[T]:
    """Apply `build_struct` to every row, resolving the column names only once."""
    get_values = _compile_getter(struct_type.__struct_fields__, tuple(result.keys()))
    return [struct_type(*get_values(row)) for row in result]


@cache
def _compile_getter(
    field_names: tuple[str, ...], column_names: tuple[str, ...]
) -> Callable[[AnyRow], tuple[Any, ...]]:
    """Return a function that reads a row's values in the order of `field_names`."""
    if missing := [name for name in field_names if name not in column_names]:
        raise KeyError(f"Fields {missing} are not among the selected columns {column_names}.")
    indices = [column_names.index(name) for name in field_names]
    # With a single index, itemgetter returns a scalar instead of a tuple.
    return itemgetter(*indices) if len(indices) > 1 else lambda row: (row[indices[0]],)
