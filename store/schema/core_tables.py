"""The core tables. A change here requires a migration: see CONTRIBUTING.md."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    UniqueConstraint,
    false,
)

from manifests.iiif.source import SourcePage, SourceVolume
from models.corrections.mention_ids import RetiredIds
from models.ingest_options import IngestEstimate, IngestOptions
from models.page import Classification
from models.plan import VolumePlan
from models.visibility import VisibilityState
from store.db.column_types import CompressedJson, JsonText, SafeText, UtcDateTime, get_utc_now
from store.db.content_codec import CompressedContent

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
    }
)


def build_cascade_column(column: str, target: str, **options: Any) -> Column[Any]:
    """Return a non-null foreign key column with ON DELETE CASCADE."""
    return Column(column, ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _build_visibility_columns() -> list[Column[Any]]:
    """Return the input and the results of `decide_visibility`: see store/visibility.py."""
    return [
        Column("visibility", JsonText(VisibilityState), nullable=False, server_default="{}"),
        Column("private", Boolean, nullable=False),
        Column("privacy_reason", SafeText),
    ]


clock = Table(
    "clock",
    metadata,
    # A random id with which caches detect that the database was replaced.
    Column("installation", SafeText, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("role", SafeText, nullable=False),
    Column("digest", SafeText, nullable=False, unique=True),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("expires", UtcDateTime),
)

# Kept so that whoever still uses a revoked token is told so.
revoked_tokens = Table("revoked_tokens", metadata, Column("digest", SafeText, primary_key=True))

# Sign-ins through OpenID Connect.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", SafeText, primary_key=True),
    Column("name", SafeText, nullable=False),
    Column("role", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("expires", UtcDateTime, nullable=False),
)

volumes = Table(
    "volumes",
    metadata,
    Column("id", SafeText, primary_key=True),
    Column("source", SafeText, nullable=False),
    # The id computed from the source URL after redirects.
    Column("final_key", SafeText, nullable=False, index=True),
    Column("label", SafeText, nullable=False),
    Column("shelfmark", SafeText, nullable=False, default=""),
    Column("institution", SafeText, nullable=False, default=""),
    *_build_visibility_columns(),
    # Whether `visibility` has a restriction.
    Column("restricted", Boolean, nullable=False, default=False),
    # A deleted volume keeps only this row, as a tombstone for HTTP 410.
    Column("deleted", Boolean, nullable=False, default=False),
    Column("allowed_hosts", JsonText(tuple[str, ...]), nullable=False, default=()),
    Column("page_count", Integer, nullable=False, default=0),
    Column("plan", JsonText(VolumePlan)),
    Column("material", SafeText),
    Column("mean_score", Float),
    Column("class_distance", Float),
    Column("text_quality", Float),
    # The revision of the last change to the volume or to any of its pages.
    Column("revision", BigInteger, nullable=False, index=True),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("updated", UtcDateTime, nullable=False, default=get_utc_now),
)

volume_sources = Table(
    "volume_sources",
    metadata,
    build_cascade_column("volume_id", "volumes.id", primary_key=True),
    Column("final_url", SafeText, nullable=False),
    # Excludes the pages, which are in page_sources.
    Column("source", CompressedJson(SourceVolume), nullable=False),
)

# Large values are in separate tables, so that scans of this table are fast.
pages = Table(
    "pages",
    metadata,
    Column("id", Integer, primary_key=True),
    build_cascade_column("volume_id", "volumes.id"),
    # Identifies the page in URLs: assigned once, starting at 1, and stable across reordering.
    Column("number", Integer, nullable=False),
    # Zero-based. NULL if the source removed the image; corrections are kept in case it returns.
    Column("position", Integer),
    Column("label", SafeText, nullable=False),
    # The image id, if this server hosts the image.
    Column("local_image", SafeText),
    # The source's canvas id, if the published manifest reuses it.
    Column("canvas_id", SafeText),
    # The published canvas size: the full image's size in pixels, once known.
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    # For each finished step, the options and model version that it ran with.
    Column("steps", JsonText(dict[str, str]), nullable=False, default={}),
    Column("page_class", SafeText),
    Column("score", Float),
    Column("classification", JsonText(Classification)),
    Column("machine_classification", JsonText(Classification)),
    Column("word_count", Integer),
    Column("quality", Float),
    # Warnings keyed by "source", "image" or step name: why processing was skipped or degraded.
    Column("notes", JsonText(dict[str, str]), nullable=False, default={}),
    Column("error", SafeText),
    Column("revision", BigInteger, nullable=False, index=True),
    # Whether `classification` has a `creator`.
    Column("has_user_label", Boolean, nullable=False, server_default=false()),
    # The fraction of the model's estimated error rate that corrections leave. NULL for an upload.
    Column("error_share", Float, server_default="1"),
    UniqueConstraint("volume_id", "number"),
    Index(None, "volume_id", "position"),
    Index(None, "score"),
    Index(None, "page_class", "score"),
    Index(None, "local_image"),
    sqlite_autoincrement=True,
)

page_sources = Table(
    "page_sources",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    Column("source", CompressedJson(SourcePage), nullable=False),
)

page_contents = Table(
    "page_contents",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    # With corrections applied.
    Column("content", CompressedContent, nullable=False),
    # Without corrections. NULL if identical to `content`.
    Column("machine", CompressedContent),
    # NULL until the page loses a line or a mention.
    Column("retired_ids", JsonText(RetiredIds)),
)

page_features = Table(
    "page_features",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    Column("features", LargeBinary, nullable=False),
)

collections = Table(
    "collections",
    metadata,
    Column("id", SafeText, primary_key=True),
    # NULL for a user-created collection.
    Column("source", SafeText),
    Column("label", SafeText, nullable=False),
    Column("description", CompressedJson(dict[str, Any]), nullable=False, default={}),
    *_build_visibility_columns(),
    Column("revision", BigInteger, nullable=False),
)

members = Table(
    "members",
    metadata,
    build_cascade_column("collection_id", "collections.id", primary_key=True),
    # A volume's or a collection's id, which is known before that member is harvested.
    Column("member_id", SafeText, primary_key=True, index=True),
    Column("position", Integer, nullable=False),
)

ingests = Table(
    "ingests",
    metadata,
    Column("id", SafeText, primary_key=True),
    Column("state", SafeText, nullable=False, index=True),
    Column("paused", Boolean, nullable=False, default=False),
    Column("options", JsonText(IngestOptions), nullable=False),
    Column("author", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False, default=get_utc_now),
    Column("finished", UtcDateTime),
    Column("estimate", JsonText(IngestEstimate)),
    # The revision at which a user chose `options.public`.
    Column("choice_revision", BigInteger, nullable=False, server_default="0"),
)

sources = Table(
    "sources",
    metadata,
    Column("id", Integer, primary_key=True),
    build_cascade_column("ingest_id", "ingests.id"),
    Column("address", SafeText, nullable=False),
    # The id computed from `address`. Unique per ingest, so that cyclic collections terminate.
    Column("key", SafeText, nullable=False, index=True),
    Column("depth", Integer, nullable=False, default=0),
    # See SourceState.
    Column("state", SafeText, nullable=False, default="queued"),
    Column("error", SafeText),
    Column("volume_id", SafeText),
    # The host of the next request: first the document's host, then the image host.
    Column("host", SafeText, nullable=False),
    Column("total", Integer, nullable=False, default=0),
    Column("done", Integer, nullable=False, default=0),
    Column("failed", Integer, nullable=False, default=0),
    Column("skipped", Integer, nullable=False, default=0),
    # Replaces the ingest's options. In a sync, each source has its own.
    Column("options", JsonText(IngestOptions)),
    # The volume or collection, even if it was skipped. `volume_id` is set once pages are queued.
    Column("resource_id", SafeText),
    # See SourceChange.
    Column("change", SafeText),
    UniqueConstraint("ingest_id", "key"),
    Index(None, "ingest_id", "state", "host"),
    sqlite_autoincrement=True,
)

# A page awaiting processing. The row is deleted in the transaction that stores its results.
tasks = Table(
    "tasks",
    metadata,
    build_cascade_column("source_id", "sources.id", primary_key=True),
    build_cascade_column("page_id", "pages.id", primary_key=True, index=True),
    Column("error", SafeText),
)
