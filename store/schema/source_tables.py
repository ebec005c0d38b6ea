"""Tables that track sources and their pages from one harvest to the next."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Table

from manifests.iiif.parsing.change_discovery import StreamCursor
from manifests.iiif.source import SourceVolume
from models.http_validator import HttpValidator
from models.ingest_options import IngestOptions
from store.db.column_types import CompressedJson, JsonText, SafeText, UtcDateTime
from store.schema.core_tables import build_cascade_column, metadata

# Every URL of a volume or collection. Rows outlive a deleted volume, so that it stays deleted.
source_urls = Table(
    "source_urls",
    metadata,
    # A hash of the URL without its scheme.
    Column("key", SafeText, primary_key=True),
    Column("resource_id", SafeText, nullable=False, index=True),
    # The URL only redirected to the resource, so a document that it serves later is another one.
    Column("is_referrer", Boolean, nullable=False, default=False),
)

# One row for each harvested volume or collection.
source_records = Table(
    "source_records",
    metadata,
    Column("resource_id", SafeText, primary_key=True),
    # Where the source was last found.
    Column("url", SafeText, nullable=False),
    # A hash of a volume's label and page count, which finds candidates for a moved manifest.
    Column("signature", SafeText, index=True),
    # The options with which a sync processes the volume, or the collection's new members.
    Column("options", JsonText(IngestOptions), nullable=False, default=IngestOptions()),
    Column("validator", JsonText(HttpValidator)),
    Column("member_urls", CompressedJson(tuple[str, ...])),
    # Not NULL for a Change Discovery stream.
    Column("cursor", JsonText(StreamCursor)),
    # A stream reported a change that no harvest has stored yet.
    Column("is_stale", Boolean, nullable=False, default=False),
)

# A parsed file or upload whose source is still queued.
pending_documents = Table(
    "pending_documents",
    metadata,
    build_cascade_column("source_id", "sources.id", primary_key=True),
    Column("volume", CompressedJson(SourceVolume), nullable=False),
)

page_fingerprints = Table(
    "page_fingerprints",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    Column("fingerprint", LargeBinary),
    Column("image_validators", JsonText(tuple[HttpValidator, ...]), nullable=False, default=()),
    Column("text_validators", JsonText(tuple[HttpValidator, ...]), nullable=False, default=()),
    # When the page was added to or removed from its volume, or got another image. 0 if unknown.
    Column("revision", BigInteger, nullable=False, default=0),
)

# The number of `page_id` now refers to `target_id`, because both were the same leaf.
page_redirects = Table(
    "page_redirects",
    metadata,
    build_cascade_column("page_id", "pages.id", primary_key=True),
    build_cascade_column("target_id", "pages.id", index=True),
)

# One row for each ended ingest, until its webhook is delivered or abandoned.
webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    Column("id", SafeText, primary_key=True),
    build_cascade_column("ingest_id", "ingests.id"),
    # Built for the first attempt, so that every retry sends the same body.
    Column("body", LargeBinary),
    Column("attempts", Integer, nullable=False, default=0),
    Column("due", UtcDateTime, nullable=False),
)
