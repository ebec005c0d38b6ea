"""Add `pages.error_share`, so that accuracy estimates follow corrections."""

import sqlalchemy as sa
from alembic import op

from models.corrections.accuracy import compute_error_share
from store.db.content_codec import decompress_columns

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("pages", sa.Column("error_share", sa.Float(), server_default="1"))
    connection = op.get_bind()
    corrected = "SELECT page_id FROM page_contents WHERE machine IS NOT NULL"
    query = sa.text("SELECT machine, content FROM page_contents WHERE page_id = :id")
    statement = sa.text("UPDATE pages SET error_share = :share WHERE id = :id")
    for page_id in connection.scalars(sa.text(corrected)).all():
        row = connection.execute(query, {"id": page_id}).one()
        share = compute_error_share(*(decompress_columns(value).to_content().text for value in row))
        connection.execute(statement, {"id": page_id, "share": share})
    op.execute(
        "UPDATE volumes SET text_quality = ("
        "SELECT SUM((1 - (1 - quality) * error_share) * word_count) / NULLIF(SUM(word_count), 0) "
        "FROM pages WHERE volume_id = volumes.id AND position IS NOT NULL AND quality IS NOT NULL"
        f") WHERE id IN (SELECT volume_id FROM pages WHERE id IN ({corrected}))"
    )
