"""Add token expiry, revoked tokens and sessions. Remove query strings from fallback labels."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("expires", sa.DateTime()))
    op.create_table(
        "revoked_tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="revoked_tokens_pk"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created", sa.DateTime(), nullable=False),
        sa.Column("expires", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="sessions_pk"),
    )
    # Release 0.1.0 used the source URL, with any API key, for a document that had no label.
    connection = op.get_bind()
    for name in ("volumes", "collections"):
        table = sa.table(name, sa.column("id"), sa.column("label"), sa.column("revision"))
        query = sa.select(table).where(table.c.label.like("http%://%?%"))
        for row in connection.execute(query).all():
            increment = sa.text("UPDATE clock SET revision = revision + 1 RETURNING revision")
            values = {
                "label": row.label.partition("?")[0],
                "revision": connection.scalar(increment),
            }
            connection.execute(table.update().where(table.c.id == row.id).values(values))
