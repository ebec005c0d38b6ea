"""Alembic's entry point, for `migrate_database` and `alembic revision --autogenerate`."""

import os
from pathlib import Path
from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from store.db.database import Database
from store.schema.all_tables import metadata


def _render_plain_type(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """Render custom column types as their storage types, which cannot change later."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


def _run_migrations(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, render_item=_render_plain_type, render_as_batch=True
    )
    with context.begin_transaction():
        context.run_migrations()


if shared_connection := context.config.attributes.get("connection"):
    _run_migrations(shared_connection)
else:
    with Database(Path(os.environ["RUBRICATOR_DATA_DIR"])).engine.begin() as new_connection:
        _run_migrations(new_connection)
