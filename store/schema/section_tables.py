"""Tables for volumes' tables of contents and for users' reference texts."""

from sqlalchemy import BigInteger, Column, Integer, Table

from models.sections.contents import ContentsEntry, DetectedContents
from models.sections.overlay import PageContents
from models.sections.references import ReferenceSet
from store.db.column_types import CompressedJson, JsonText, SafeText, UtcDateTime, get_utc_now
from store.schema.core_tables import build_cascade_column, metadata

volume_sections = Table(
    "volume_sections",
    metadata,
    build_cascade_column("volume_id", "volumes.id", primary_key=True),
    # The ids of its texts in order, one per line, for comparing volumes.
    Column("text_ids", SafeText, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("detected", CompressedJson(DetectedContents), nullable=False),
    # With corrections applied.
    Column("entries", CompressedJson(tuple[ContentsEntry, ...]), nullable=False),
)

# Derived from volume_sections. Pages without a section or a text have no row.
page_sections = Table(
    "page_sections",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    Column("contents", JsonText(PageContents), nullable=False),
)

reference_sets = Table(
    "reference_sets",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("text_count", Integer, nullable=False),
    Column("character_count", Integer, nullable=False),
    Column("author", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("texts", CompressedJson(ReferenceSet), nullable=False),
)
