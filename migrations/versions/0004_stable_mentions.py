"""Add the columns for stable mention ids and for incremental entity resolution.

Stored mentions need no change: an empty `Mention.id` stands for the position that is in its URL.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("page_contents", sa.Column("retired_ids", sa.Text()))
    op.add_column("entities", sa.Column("successor_id", sa.Integer()))
    op.add_column(
        "entities", sa.Column("type_revision", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("entity_listings", sa.Column("spellings", sa.Text()))
    op.add_column("variants", sa.Column("family", sa.Text()))
    op.add_column(
        "variants", sa.Column("private", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute(
        "UPDATE variants SET private = TRUE "
        "WHERE volume_id IN (SELECT id FROM volumes WHERE private)"
    )
    op.drop_index(op.f("variants_entity_id_ix"), "variants")
    op.create_index(op.f("variants_entity_id_volume_id_ix"), "variants", ["entity_id", "volume_id"])
    op.create_index(op.f("variants_volume_id_family_ix"), "variants", ["volume_id", "family"])
