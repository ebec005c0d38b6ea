"""Copy all rows from one database to another. Each may be SQLite or PostgreSQL."""

import secrets

from sqlalchemy import (
    Column,
    Connection,
    Table,
    TableClause,
    cast,
    column,
    delete,
    func,
    insert,
    select,
    table,
    update,
)
from sqlalchemy.dialects.postgresql import REGCLASS

from models.errors import BadInputError
from store.db.column_types import CompressedJson, JsonText
from store.db.content_codec import CompressedContent
from store.db.database import Database
from store.schema.all_tables import metadata
from store.schema.annotation_tables import notes
from store.schema.core_tables import clock, collections, volumes
from store.schema.entity_tables import entities, variants

_BATCH_SIZE = 1000
_SQLITE_SEQUENCES = table("sqlite_sequence", column("name"), column("seq"))
RESTORE_ID_GAP = 1_000_000
"""The ids and revisions that a restore skips, since they may have been issued after the backup."""
_TABLES_WITH_PUBLISHED_IDS = (entities, variants, notes)


def copy_database(source: Database, target: Database, id_gap: int = 0) -> None:
    """Atomically copy a consistent snapshot of `source` into `target`, which must be empty.

    `target` issues none of the ids that `source` has issued, nor the next `id_gap` published ones.
    """
    with source.read() as source_connection, target.write() as target_connection:
        require_empty_database(target_connection)
        if source.is_sqlite:
            source_connection.exec_driver_sql("BEGIN")
        else:
            source_connection.execution_options(isolation_level="REPEATABLE READ")
        for source_table in reversed(metadata.sorted_tables):
            target_connection.execute(delete(source_table))
        for source_table in metadata.sorted_tables:
            raw_table = _build_raw_table(source_table)
            rows = source_connection.execute(
                select(raw_table), execution_options={"yield_per": _BATCH_SIZE}
            )
            for batch in rows.mappings().partitions():
                target_connection.execute(insert(raw_table), list(map(dict, batch)))
            if (key_column := source_table.autoincrement_column) is not None:
                last_id = _get_last_issued_id(source_connection, key_column)
                gap = id_gap if source_table in _TABLES_WITH_PUBLISHED_IDS else 0
                _set_last_issued_id(target_connection, key_column, last_id + gap)
        # The databases diverge from here. A new id invalidates search indexes built from `source`.
        target_connection.execute(
            update(clock).values(
                installation=secrets.token_hex(8), revision=clock.c.revision + id_gap
            )
        )


def require_empty_database(connection: Connection) -> None:
    if any(
        connection.scalar(select(checked_table.c.id).limit(1))
        for checked_table in (volumes, collections)
    ):
        raise BadInputError(
            "The database already contains volumes or collections. Restore into an empty one: "
            "set RUBRICATOR_DATA_DIR, and RUBRICATOR_DATABASE_URL if you use PostgreSQL."
        )


def _build_raw_table(source_table: Table) -> TableClause:
    """Return `source_table` with its storage types, so that values are copied undecoded."""
    encoded_types = JsonText | CompressedJson | CompressedContent
    columns = (
        column(
            source_column.name,
            source_column.type.impl_instance
            if isinstance(source_column.type, encoded_types)
            else source_column.type,
        )
        for source_column in source_table.columns
    )
    return table(source_table.name, *columns)


def _get_last_issued_id(connection: Connection, key_column: Column[int]) -> int:
    """Return the highest id that `key_column` has had, including those of deleted rows."""
    if connection.dialect.name == "sqlite":
        query = select(_SQLITE_SEQUENCES.c.seq).where(
            _SQLITE_SEQUENCES.c.name == key_column.table.name
        )
    else:
        sequence = func.pg_get_serial_sequence(key_column.table.name, key_column.name)
        query = select(func.pg_sequence_last_value(cast(sequence, REGCLASS)))
    max_id = connection.scalar(select(func.max(key_column)))
    return max(connection.scalar(query) or 0, max_id or 0)


def _set_last_issued_id(connection: Connection, key_column: Column[int], last_id: int) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(
            delete(_SQLITE_SEQUENCES).where(_SQLITE_SEQUENCES.c.name == key_column.table.name)
        )
        connection.execute(
            insert(_SQLITE_SEQUENCES).values(name=key_column.table.name, seq=last_id)
        )
    else:
        sequence = func.pg_get_serial_sequence(key_column.table.name, key_column.name)
        connection.execute(select(func.setval(sequence, last_id + 1, False)))
