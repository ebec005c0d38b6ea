"""Recognize a full disk, and remember the latest storage failure for the health check."""

import errno
import math
import sqlite3
import time

from sqlalchemy.exc import DBAPIError

DISK_FULL_MESSAGE = "The server's disk is full or cannot be written, so the change was not stored."
_RETENTION_SECONDS = 60
_POSTGRES_DISK_FULL = "53100"
# Out of space, SQLite reports a failed write or a failure to grow its WAL index as an I/O error.
_SQLITE_DISK_FULL = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, DBAPIError):
        return (
            getattr(error.orig, "sqlite_errorcode", None) in _SQLITE_DISK_FULL
            or getattr(error.orig, "sqlstate", None) == _POSTGRES_DISK_FULL
        )
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class StorageFailureLog:
    """A failure expires, because a load balancer sends an unhealthy server no write to clear it."""

    def __init__(self) -> None:
        self._latest_failure = -math.inf, ""

    def record_failure(self, message: str) -> None:
        self._latest_failure = time.monotonic(), message

    def get_recent_failure(self) -> str | None:
        failure_time, message = self._latest_failure
        return message if time.monotonic() - failure_time < _RETENTION_SECONDS else None
