"""Migrate a database to the current schema."""

from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text
from sqlalchemy.exc import DatabaseError

from models.errors import SetupError
from store.db.database import Database, start_revision
from store.db.postgres import reject_transaction_pooler
from store.visibility import refresh_all_visibility

_MIGRATIONS_DIRECTORY = Path(__file__).parent
_ADVISORY_LOCK_KEY = int.from_bytes(b"migrate")


def migrate_database(database: Database) -> None:
    """Apply pending migrations atomically. Safe to call from concurrent processes."""
    known_versions = sorted(
        file.name.partition("_")[0] for file in _MIGRATIONS_DIRECTORY.glob("versions/[0-9]*.py")
    )
    try:
        if not database.is_sqlite:
            reject_transaction_pooler(database.engine)
        with database.read() as connection:
            version = _get_schema_version(connection)
        if version not in (None, *known_versions):
            raise SetupError(
                f"{database} has schema version {version}, from a newer Rubricator. "
                "Upgrade to use it."
            )
        if version != known_versions[-1]:
            _upgrade_schema(database)
    except DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(f"Cannot use the database {database}: {cause}") from error


def _get_schema_version(connection: Connection) -> str | None:
    """Read the version without Alembic, whose import would slow down every command."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return version


def _upgrade_schema(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    from store.corrections.placement import place_all_work

    with database.engine.begin() as connection:
        if database.is_sqlite:
            # SQLite alters a table by replacing it, and dropping the old one must not cascade.
            connection.detach()
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK_KEY)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS_DIRECTORY).replace("%", "%%"))
        is_new = _get_schema_version(connection) is None
        command.upgrade(config, "head")
        if not is_new:  # These use the current tables, so they cannot run inside a migration.
            start_revision(connection)
            refresh_all_visibility(connection)
            place_all_work(connection)
