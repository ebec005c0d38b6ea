"""Leader election for the ingest runner. The lock is released when its process exits."""

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from store.db.database import Database

LEASE_SECONDS = 45
_ADVISORY_LOCK_KEY = int.from_bytes(b"rubricat")


class FileElection:
    def __init__(self, database: Database) -> None:
        self._lock = FileLock(f"{database.engine.url.database}.runner", thread_local=False)

    def try_acquire(self) -> bool:
        """Acquire the lock without blocking. Return whether this process holds it."""
        try:
            return self._lock.is_locked or bool(self._lock.acquire(blocking=False))
        except Timeout:
            return False

    def release_lock(self) -> None:
        self._lock.release()


class PostgresElection:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = None

    def try_acquire(self) -> bool:
        """Acquire the lock without blocking. Return whether this process holds it.

        The server is queried on every call, because a database restart releases the lock. Each
        call also renews the lease: without one for `LEASE_SECONDS`, the server ends the session.
        """
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                timeout = f"{int(LEASE_SECONDS * 1000)}ms"
                self._connection.execute(
                    select(func.set_config("idle_session_timeout", timeout, False))
                )
            return bool(
                self._connection.scalar(select(func.pg_try_advisory_lock(_ADVISORY_LOCK_KEY)))
            )
        except DBAPIError:
            self.release_lock()
            raise

    def release_lock(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()  # A pooled connection would keep the lock.
            self._connection.close()
            self._connection = None


def create_election(database: Database) -> FileElection | PostgresElection:
    return FileElection(database) if database.is_sqlite else PostgresElection(database)
