"""Connections and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError

from models.errors import SetupError
from store.db import postgres
from store.db.storage_failures import DISK_FULL_MESSAGE, StorageFailureLog, is_disk_full
from store.schema.core_tables import clock

SQLITE_FILENAME = "rubricator.db"
_SQLITE_POOL_SIZE = 50


class Database:
    def __init__(self, data_dir: Path, url: str | None = None, max_connections: int = 15) -> None:
        """`max_connections` applies to PostgreSQL, whose connections all servers share."""
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database_url = (
            _parse_database_url(url)
            if url
            else URL.create("sqlite", database=str(data_dir / SQLITE_FILENAME))
        )
        self.is_sqlite = database_url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            database_url,
            pool_size=_SQLITE_POOL_SIZE if self.is_sqlite else max_connections,
            max_overflow=0,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 60} if self.is_sqlite else postgres.CONNECT_ARGUMENTS,
            hide_parameters=True,
        )
        configure = _configure_sqlite if self.is_sqlite else postgres.configure_connection
        event.listen(self.engine, "connect", configure)
        # SQLite's busy handler polls, so threads of this process wait on a lock instead.
        self._write_lock = threading.Lock()
        self.storage_failures = StorageFailureLog()

    def __str__(self) -> str:
        """Return the database URL without its password and query string."""
        return str(self.engine.url.set(query={}))

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open a write transaction with the next revision number.

        Updating the `clock` row serializes writers. Revisions therefore commit in order, writers
        cannot deadlock, and data read in the transaction stays valid until it commits.
        """
        try:
            with self._write_lock, self.engine.begin() as connection:
                start_revision(connection)
                yield connection
        except Exception as error:
            if is_disk_full(error):
                self.storage_failures.record_failure(DISK_FULL_MESSAGE)
            raise

    def close(self) -> None:
        self.engine.dispose()


def start_revision(connection: Connection) -> None:
    """Assign the next revision number to the open transaction."""
    increment = update(clock).values(revision=clock.c.revision + 1).returning(clock.c.revision)
    connection.info["revision"] = connection.execute(increment).scalar_one()


def get_transaction_revision(connection: Connection) -> int:
    """Return the revision of the open write transaction, for stamping changed rows."""
    return int(connection.info["revision"])


def get_latest_revision(connection: Connection) -> int:
    return int(connection.execute(select(clock.c.revision)).scalar_one())


def _parse_database_url(url: str) -> URL:
    try:
        parsed_url = make_url(url)
    except ArgumentError, ValueError:
        parsed_url = URL.create("unknown")
    if parsed_url.get_backend_name() in ("postgres", "postgresql"):
        return parsed_url.set(drivername="postgresql+psycopg")
    if parsed_url.drivername != "sqlite" or parsed_url.database in (None, "", ":memory:"):
        # The value is omitted because it may contain a password.
        raise SetupError(
            "RUBRICATOR_DATABASE_URL must have the form postgresql://USER:PASSWORD@HOST/DATABASE."
        )
    return parsed_url


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # With the default 4 kB, rows of page text or features waste a quarter of the space.
    connection.execute("PRAGMA page_size = 16384")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
