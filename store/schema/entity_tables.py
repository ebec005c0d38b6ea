"""Tables for mentions, entities and their edit history."""

from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    UniqueConstraint,
    false,
)

from store.db.column_types import CompressedJson, JsonText, SafeText, UtcDateTime, get_utc_now
from store.schema.core_tables import build_cascade_column, metadata

# An index of the mentions in page_contents.
mentions = Table(
    "mentions",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    # The index of the mention's first word on the page.
    Column("start", Integer, primary_key=True),
    Column("volume_id", SafeText, nullable=False),
    Column("type", SafeText, nullable=False),
    Column("text", SafeText, nullable=False),
    # NULL after a user has reviewed the mention.
    Column("confidence", Integer),
    Index(None, "volume_id", "type", "text"),
    Index(None, "confidence", "page_id", "start"),
    sqlite_with_rowid=False,
)

entities = Table(
    "entities",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("type", SafeText, nullable=False),
    # Set by a user. If NULL, the preferred spelling is displayed.
    Column("name", SafeText),
    # A URI, or an empty string if a user removed the link, which prevents automatic relinking.
    Column("authority", SafeText),
    # Deferred, so that a restore can insert the rows in any order.
    Column(
        "merged_into",
        ForeignKey("entities.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED"),
        index=True,
    ),
    # The entity that took this one's last mention in a correction. Ignored while this has mentions.
    Column("successor_id", Integer),
    # The revision at which a user last set `type`.
    Column("type_revision", BigInteger, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

# Maps name keys to entities. A key prefixed with a volume id applies to that volume only.
entity_keys = Table(
    "entity_keys",
    metadata,
    Column("key", SafeText, primary_key=True),
    build_cascade_column("entity_id", "entities.id", index=True),
    sqlite_with_rowid=False,
)

# One spelling in one volume: the unit of entity resolution, merging and splitting.
variants = Table(
    "variants",
    metadata,
    Column("id", Integer, primary_key=True),
    build_cascade_column("volume_id", "volumes.id"),
    Column("type", SafeText, nullable=False),
    Column("text", SafeText, nullable=False),
    Column("key", SafeText, nullable=False),
    build_cascade_column("entity_id", "entities.id"),
    Column("mentions", Integer, nullable=False),
    # Pinned by a user edit: reprocessing neither reassigns nor deletes the row.
    Column("settled", Boolean, nullable=False, default=False),
    # See `compute_variant_family`. NULL in rows of release 0.1.0, until the volume is resolved.
    Column("family", SafeText),
    # The volume's visibility as `entity_listings` counts it.
    Column("private", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("volume_id", "type", "text"),
    Index(None, "entity_id", "volume_id"),
    Index(None, "volume_id", "family"),
    sqlite_autoincrement=True,
)


class EntityState(Struct, frozen=True):
    """A snapshot of an entity before an edit."""

    type: str
    name: str | None = None
    authority: str | None = None
    merged_into: int | None = None
    """For an entity created by a split, the id of the original entity."""
    variants: dict[int, bool] = {}
    """The `settled` flag of each variant, by variant id."""
    keys: tuple[str, ...] = ()
    aliases: tuple[int, ...] = ()


# One row for each entity that an edit affected.
entity_changes = Table(
    "entity_changes",
    metadata,
    # The revision of the edit.
    Column("change", BigInteger, primary_key=True),
    build_cascade_column("entity_id", "entities.id", primary_key=True, index=True),
    Column("before", CompressedJson(EntityState), nullable=False),
    Column("summary", SafeText, nullable=False),
    Column("author", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("undone_by", SafeText),
    Column("undone", UtcDateTime),
)

# Authority records that may match an entity. Shown while `entities.authority` is NULL.
link_suggestions = Table(
    "link_suggestions",
    metadata,
    build_cascade_column("entity_id", "entities.id", primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("uri", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("description", SafeText, nullable=False),
    Column("doubt", SafeText, nullable=False),
)

# The location of an authority record, by the URI in `entities.authority`.
place_coordinates = Table(
    "place_coordinates",
    metadata,
    Column("uri", SafeText, primary_key=True),
    Column("latitude", Float, nullable=False),
    Column("longitude", Float, nullable=False),
)

# Aggregates over variants: per entity, one row including private volumes and one excluding them.
entity_listings = Table(
    "entity_listings",
    metadata,
    build_cascade_column("entity_id", "entities.id", primary_key=True),
    Column("with_private", Boolean, primary_key=True),
    Column("type", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("sort_name", SafeText, nullable=False),
    # The search terms of every spelling, each preceded by a space.
    Column("terms", SafeText, nullable=False),
    Column("mentions", Integer, nullable=False),
    Column("volumes", Integer, nullable=False),
    # Mention counts by spelling. NULL in rows of release 0.1.0, until they are next written.
    Column("spellings", JsonText(dict[str, int])),
    Index(None, "with_private", "mentions", "entity_id", "type"),
    Index(None, "with_private", "sort_name", "entity_id", "type"),
    sqlite_with_rowid=False,
)
