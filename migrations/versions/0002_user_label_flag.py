"""Add `pages.has_user_label`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "pages",
        sa.Column("has_user_label", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    # Release 0.1.0 stored user labels, and nothing else, with a score of 1.
    pages = sa.table(
        "pages", sa.column("score", sa.Float()), sa.column("has_user_label", sa.Boolean())
    )
    op.execute(pages.update().where(pages.c.score >= 1).values(has_user_label=True))
