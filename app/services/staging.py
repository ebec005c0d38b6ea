"""Temporary directories that hold a copy of the database, which must not outlive its process."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from store.db.database import SQLITE_FILENAME

_PREFIXES = ".backup-", ".restore-"
_LOCK_FILENAME = "lock"


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a private directory in `parent`, after removing those that killed processes left."""
    remove_abandoned_directories(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIXES[0], dir=parent) as directory,
        FileLock(Path(directory, _LOCK_FILENAME)),
    ):
        yield Path(directory)


def remove_abandoned_directories(parent: Path) -> None:
    """The database is created after the lock is taken, so an unlocked one has no owner."""
    for prefix in _PREFIXES:
        for database in list(parent.glob(f"{prefix}????????/{SQLITE_FILENAME}")):
            # `filelock.Timeout` is an OSError.
            with suppress(OSError), FileLock(database.with_name(_LOCK_FILENAME), blocking=False):
                shutil.rmtree(database.parent)
