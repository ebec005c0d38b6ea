"""Add the review queue for authority links and place coordinates, and sort people by surname."""

import sqlalchemy as sa
from alembic import op

from models.entities.sort_names import build_sort_name

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "link_suggestions",
        sa.Column("entity_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("position", sa.Integer(), primary_key=True, autoincrement=False),
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("uri", "name", "description", "doubt")
        ),
        sa.ForeignKeyConstraint(["entity_id"], ["entities.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "place_coordinates",
        sa.Column("uri", sa.Text(), primary_key=True),
        sa.Column("latitude", sa.Float(), nullable=False),
        sa.Column("longitude", sa.Float(), nullable=False),
    )
    connection = op.get_bind()
    query = sa.text("SELECT entity_id, name FROM entity_listings WHERE type = 'PER'")
    rows = [
        {"id": entity_id, "name": name, "sort_name": build_sort_name("PER", name)}
        for entity_id, name in connection.execute(query).all()
    ]
    if rows:
        statement = (
            "UPDATE entity_listings SET sort_name = :sort_name "
            "WHERE entity_id = :id AND name = :name"
        )
        connection.execute(sa.text(statement), rows)
