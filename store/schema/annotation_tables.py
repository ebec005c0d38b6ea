"""Tables for corrections, user annotations and publication times."""

from typing import Any

from sqlalchemy import BigInteger, Column, Integer, Table

from models.corrections.types import Correction
from models.page import Size
from store.db.column_types import JsonText, SafeText, UtcDateTime, get_utc_now
from store.schema.core_tables import build_cascade_column, metadata

corrections = Table(
    "corrections",
    metadata,
    Column("id", Integer, primary_key=True),
    build_cascade_column("page_id", "pages.id", index=True),
    # The revision that created the row. Rows of one action share it and are undone together.
    Column("change", BigInteger, nullable=False, index=True),
    Column("correction", JsonText(Correction), nullable=False),
    Column("author", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("undone_by", SafeText),
    Column("undone", UtcDateTime),
    sqlite_autoincrement=True,
)

notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    build_cascade_column("page_id", "pages.id", index=True),
    # The annotation as submitted, without its id. NULL after deletion, for HTTP 410.
    Column("document", JsonText(dict[str, Any])),
    # The canvas size at the time of submission.
    Column("size", JsonText(Size), nullable=False),
    Column("author", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("modified", UtcDateTime),
    sqlite_autoincrement=True,
)

# One row for each volume that has ever been public.
publications = Table(
    "publications",
    metadata,
    build_cascade_column("volume_id", "volumes.id", primary_key=True),
    # When the volume last became public or stopped being public.
    Column("changed", UtcDateTime, nullable=False, default=get_utc_now),
)
