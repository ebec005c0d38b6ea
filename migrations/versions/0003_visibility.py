"""Store the inputs of `decide_visibility`, inferred from the visibility that each row has."""

import json
from compression import zstd
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_DEGRADED_IMAGE_VOLUMES = "SELECT volume_id FROM pages WHERE notes LIKE '%sent a degraded copy%'"
_VOLUMES_PUBLISHED_BY_INGEST = """
    SELECT volume_id FROM sources JOIN ingests ON ingests.id = ingest_id
    WHERE options LIKE '%"public"\\:true%'
"""
_NONEMPTY_COLLECTIONS = """
    WITH RECURSIVE ancestors(id) AS (
        SELECT collection_id FROM members JOIN volumes ON volumes.id = member_id
        UNION SELECT collection_id FROM members JOIN ancestors ON ancestors.id = member_id
    )
    SELECT id FROM ancestors
"""


def upgrade() -> None:
    for table in ("volumes", "collections"):
        op.add_column(
            table, sa.Column("visibility", sa.Text(), nullable=False, server_default="{}")
        )
        op.add_column(table, sa.Column("privacy_reason", sa.Text()))
    op.add_column(
        "ingests", sa.Column("choice_revision", sa.BigInteger(), nullable=False, server_default="0")
    )
    connection = op.get_bind()
    latest_revision = connection.scalar(sa.text("SELECT revision FROM clock"))
    _migrate_volumes(connection, latest_revision)
    _migrate_collections(connection, latest_revision)
    # Every other ingest precedes the inferred choices, so that its retry publishes nothing.
    statement = "UPDATE ingests SET choice_revision = :revision WHERE options LIKE :pattern"
    connection.execute(
        sa.text(f"{statement} AND state = 'running'"),
        {"revision": latest_revision, "pattern": '%"public":false%'},
    )


def _migrate_volumes(connection: sa.Connection, latest_revision: int) -> None:
    degraded_ids = set(connection.scalars(sa.text(_DEGRADED_IMAGE_VOLUMES)))
    published_ids = set(connection.scalars(sa.text(_VOLUMES_PUBLISHED_BY_INGEST)))
    for row in connection.execute(sa.text("SELECT id, private, restricted FROM volumes")).all():
        state: dict[str, Any] = {}
        restrictions = {"authentication"} if row.id in degraded_ids else set()
        if not row.private and (row.restricted or row.id in published_ids):
            state["choice"] = {"public": True, "revision": latest_revision}
        if row.restricted:
            declares_auth = _declares_auth(connection, row.id)
            if declares_auth:
                restrictions.add("authentication")
            if not (declares_auth and row.private):
                restrictions.add("private_source")
        elif row.private:
            state["choice"] = {"public": False, "revision": latest_revision}
        state["restrictions"] = dict.fromkeys(restrictions, latest_revision)
        _save_state(connection, "volumes", row.id, state)


def _declares_auth(connection: sa.Connection, volume_id: str) -> bool:
    query = sa.text("SELECT source FROM volume_sources WHERE volume_id = :id")
    source = connection.scalar(query, {"id": volume_id})
    return bool(source and json.loads(zstd.decompress(source)).get("restricted"))


def _migrate_collections(connection: sa.Connection, latest_revision: int) -> None:
    """No row says whether `--collection` created it, so assume that for all that have volumes."""
    nonempty_ids = set(connection.scalars(sa.text(_NONEMPTY_COLLECTIONS)))
    for row in connection.execute(sa.text("SELECT id, source, private FROM collections")).all():
        state = {
            "choice": {"public": not row.private, "revision": latest_revision},
            "follows_volumes": row.source is not None or row.id in nonempty_ids,
        }
        _save_state(connection, "collections", row.id, state)


def _save_state(connection: sa.Connection, table: str, row_id: str, state: dict[str, Any]) -> None:
    statement = sa.text(f"UPDATE {table} SET visibility = :state WHERE id = :id")
    connection.execute(statement, {"state": json.dumps(state), "id": row_id})
