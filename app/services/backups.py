"""Backup and restore. A backup is a ZIP of a SQLite copy of the database and irreplaceable files.

The copy is an ordinary database, so the normal migrations upgrade an old backup.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.context import AppContext
from app.services.staging import create_staging_directory
from migrations import migrate_database
from models.errors import BadInputError
from store.db.database import SQLITE_FILENAME, Database
from store.db.database_copy import RESTORE_ID_GAP, copy_database, require_empty_database

_BACKUP_DIRECTORIES = ("images", "models", "sample")


def write_backup(context: AppContext, file: Path) -> None:
    if file.exists():
        raise BadInputError(f"The backup file {file} exists already. Choose another name.")
    if not file.parent.is_dir():
        raise BadInputError(f"The output directory {file.parent} does not exist.")
    data_dir = context.settings.data_dir
    with create_staging_directory(file.parent) as temp_directory:
        temp_file = temp_directory / "backup.zip"
        with _open_database(temp_directory) as database_copy:
            copy_database(context.database, database_copy)
        temp_file.touch(0o600)  # The backup contains private volumes.
        with zipfile.ZipFile(temp_file, "w", strict_timestamps=False) as archive:
            archive.write(
                temp_directory / SQLITE_FILENAME, SQLITE_FILENAME, zipfile.ZIP_DEFLATED, 1
            )
            for source_path in (
                path for name in _BACKUP_DIRECTORIES for path in (data_dir / name).rglob("*")
            ):
                # Temporary files and the images of deleted volumes may disappear meanwhile.
                with suppress(FileNotFoundError):
                    archive.write(source_path, source_path.relative_to(data_dir))
        temp_file.replace(file)


def restore_backup(context: AppContext, file: Path) -> None:
    with context.database.read() as connection:
        require_empty_database(connection)
    data_dir = context.settings.data_dir
    with create_staging_directory(data_dir) as temp_directory:
        try:
            with zipfile.ZipFile(file) as archive:
                archive.extract(SQLITE_FILENAME, temp_directory)
                member_names = [
                    name
                    for name in archive.namelist()
                    if name.partition("/")[0] in _BACKUP_DIRECTORIES
                ]
                archive.extractall(data_dir, member_names)
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise BadInputError(f"{file} is not a Rubricator backup, or is damaged.") from error
        with _open_database(temp_directory) as database_copy:
            copy_database(database_copy, context.database, RESTORE_ID_GAP)


@contextmanager
def _open_database(directory: Path) -> Iterator[Database]:
    database = Database(directory)
    try:
        migrate_database(database)
        yield database
    finally:
        database.close()
