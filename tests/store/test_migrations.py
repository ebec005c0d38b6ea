import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from app.context import AppContext
from models.errors import SetupError
from store.schema.all_tables import metadata
from tests.support.server import PROGRAM, build_environment


def test_migrated_schema_matches_declared_schema(context):
    with context.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_concurrent_processes_migrate_new_database(database_url):
    settings = build_environment(database_url=database_url)
    processes = [subprocess.Popen([*PROGRAM, "token", "list"], env=settings) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]


def test_newer_schema_version_is_rejected(context):
    with context.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer Rubricator"):
        AppContext(context.settings)
