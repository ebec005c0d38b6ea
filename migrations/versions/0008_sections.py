"""Add `volume_sections`, `page_sections` and `reference_sets`."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "volume_sections",
        sa.Column("volume_id", sa.Text(), nullable=False),
        sa.Column("text_ids", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("detected", sa.LargeBinary(), nullable=False),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("volume_id", name="volume_sections_pk"),
        sa.ForeignKeyConstraint(
            ["volume_id"], ["volumes.id"], name="volume_sections_volume_id_fk", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "page_sections",
        sa.Column("page_id", sa.Integer(), nullable=False),
        sa.Column("contents", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("page_id", name="page_sections_pk"),
        sa.ForeignKeyConstraint(
            ["page_id"], ["pages.id"], name="page_sections_page_id_fk", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "reference_sets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text_count", sa.Integer(), nullable=False),
        sa.Column("character_count", sa.Integer(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created", sa.DateTime(), nullable=False),
        sa.Column("texts", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="reference_sets_pk"),
    )
