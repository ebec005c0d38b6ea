"""Track source URLs, page fingerprints and webhooks, starting from what past ingests stored."""

import hashlib
import json
from collections import defaultdict
from compression import zstd
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_DEFAULT_STEPS = ["classify", "ocr", "entities"]
_HARVESTED_SOURCES = """
    SELECT ingest_id, address, key, volume_id, ingests.options
    FROM sources JOIN ingests ON ingests.id = ingest_id
    WHERE volume_id IS NOT NULL OR key IN (SELECT id FROM collections) ORDER BY sources.id
"""
_PAGES_WITH_IMPORTED_TEXT = """
    SELECT id, steps, source FROM pages JOIN page_sources ON page_id = id
    WHERE steps LIKE '%"library"%'
"""


def upgrade() -> None:
    for name in ("options", "resource_id", "change"):
        op.add_column("sources", sa.Column(name, sa.Text()))
    source_urls, source_records = _create_source_tables()
    _create_other_tables()
    connection = op.get_bind()
    volumes = connection.execute(sa.text("SELECT * FROM volumes ORDER BY created, id")).all()
    records, referrers = _build_records(connection, volumes)
    url_rows: dict[str, dict[str, Any]] = {}
    owned = [(record["url"], record["resource_id"]) for record in records]
    for pairs, is_referrer in ((owned, False), (referrers, True)):
        for url, resource_id in pairs:
            row = {"key": _compute_key(url), "resource_id": resource_id, "is_referrer": is_referrer}
            url_rows.setdefault(_compute_key(url), row)
    op.bulk_insert(source_urls, list(url_rows.values()))
    op.bulk_insert(source_records, records)
    _hide_duplicates(
        connection, volumes, {key: row["resource_id"] for key, row in url_rows.items()}
    )
    _invalidate_imported_annotations(connection)


def _build_key(table: str, column: str, target: str, is_primary: bool = True) -> sa.Column[Any]:
    foreign_key = sa.ForeignKey(target, name=f"{table}_{column}_fk", ondelete="CASCADE")
    column_type = sa.Text() if target == "ingests.id" else sa.Integer()
    return sa.Column(
        column,
        column_type,
        foreign_key,
        nullable=False,
        primary_key=is_primary,
        autoincrement=False,
    )


def _create_source_tables() -> tuple[sa.Table, sa.Table]:
    source_urls = op.create_table(
        "source_urls",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("resource_id", sa.Text(), nullable=False),
        sa.Column("is_referrer", sa.Boolean(), nullable=False),
    )
    op.create_index("source_urls_resource_id_ix", "source_urls", ["resource_id"])
    source_records = op.create_table(
        "source_records",
        sa.Column("resource_id", sa.Text(), primary_key=True),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("signature", sa.Text()),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("validator", sa.Text()),
        sa.Column("member_urls", sa.LargeBinary()),
        sa.Column("cursor", sa.Text()),
        sa.Column("is_stale", sa.Boolean(), nullable=False),
    )
    op.create_index("source_records_signature_ix", "source_records", ["signature"])
    return source_urls, source_records


def _create_other_tables() -> None:
    op.create_table(
        "pending_documents",
        _build_key("pending_documents", "source_id", "sources.id"),
        sa.Column("volume", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "page_fingerprints",
        _build_key("page_fingerprints", "page_id", "pages.id"),
        sa.Column("fingerprint", sa.LargeBinary()),
        sa.Column("image_validators", sa.Text(), nullable=False),
        sa.Column("text_validators", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "page_redirects",
        _build_key("page_redirects", "page_id", "pages.id"),
        _build_key("page_redirects", "target_id", "pages.id", is_primary=False),
    )
    op.create_index("page_redirects_target_id_ix", "page_redirects", ["target_id"])
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", sa.Text(), primary_key=True),
        _build_key("webhook_deliveries", "ingest_id", "ingests.id", is_primary=False),
        sa.Column("body", sa.LargeBinary()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due", sa.DateTime(), nullable=False),
    )


def _compute_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _compute_key(url: str) -> str:
    return _compute_hash(url.removeprefix("https:").removeprefix("http:"))


def _build_records(
    connection: sa.Connection, volumes: Any
) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """Return the `source_records` rows, and (URL, id) for each URL that led to a resource."""
    urls = {volume.id: volume.source for volume in volumes}
    query = sa.text("SELECT id, source FROM collections WHERE source IS NOT NULL")
    collection_urls = {row.id: row.source for row in connection.execute(query)}
    urls |= collection_urls
    deleted_ids = {volume.id for volume in volumes if volume.deleted}
    options: dict[str, dict[str, Any]] = {}
    ingest_ids, deleted_by_ingest = defaultdict(list), defaultdict(list)
    referrers = []
    for row in connection.execute(sa.text(_HARVESTED_SOURCES)):
        resource_id, new = row.volume_id or row.key, json.loads(row.options)
        urls[resource_id] = urls.get(resource_id) or row.address  # A tombstone has no URL.
        old = options.get(resource_id, {"steps": []})
        steps = list(dict.fromkeys([*old["steps"], *new.get("steps", _DEFAULT_STEPS)]))
        kept = ("allowed_hosts",) if row.volume_id else ("allowed_hosts", "choices", "public")
        options[resource_id] = (
            old | {key: new[key] for key in kept if key in new} | {"steps": steps}
        )
        referrers.append((row.address, resource_id))
        ingest_ids[resource_id].append(row.ingest_id)
        if resource_id in deleted_ids:
            deleted_by_ingest[row.ingest_id].append(resource_id)
    query = sa.text("SELECT final_url, volume_id FROM volume_sources")
    referrers += [(row.final_url, row.volume_id) for row in connection.execute(query)]

    # A deleted volume has lost its memberships, so any collection of its ingest may have had it.
    member_ids = {
        collection_id: [key for i in ingest_ids[collection_id] for key in deleted_by_ingest[i]]
        for collection_id in collection_urls
    }
    for row in connection.execute(sa.text("SELECT * FROM members ORDER BY position")):
        member_ids.get(row.collection_id, []).append(row.member_id)
    signatures = {
        volume.id: _compute_hash(f"{volume.page_count} {volume.label}") for volume in volumes
    }
    records = [
        {
            "resource_id": resource_id,
            "url": url,
            "signature": None if resource_id in deleted_ids else signatures.get(resource_id),
            "options": json.dumps(options.get(resource_id, {})),
            "member_urls": _encode_urls(member_ids.get(resource_id), urls),
            "is_stale": False,
        }
        for resource_id, url in urls.items()
        if url
    ]
    return records, referrers


def _encode_urls(resource_ids: list[str] | None, urls: dict[str, str]) -> bytes | None:
    if resource_ids is None:
        return None
    member_urls = [urls[key] for key in dict.fromkeys(resource_ids) if urls.get(key)]
    return zstd.compress(json.dumps(member_urls).encode())


def _hide_duplicates(connection: sa.Connection, volumes: Any, owners: dict[str, str]) -> None:
    """Make a volume private if it is the other scheme's copy of a deleted or private one."""
    volumes_by_id = {volume.id: volume for volume in volumes}
    choice = {"public": False, "revision": connection.scalar(sa.text("SELECT revision FROM clock"))}
    for volume in volumes:
        original = volumes_by_id.get(owners.get(_compute_key(volume.source)), volume)
        state = json.loads(volume.visibility)
        if (
            original is not volume
            and (original.private or original.deleted)
            and "choice" not in state
        ):
            connection.execute(
                sa.text("UPDATE volumes SET visibility = :state WHERE id = :id"),
                {"state": json.dumps(state | {"choice": choice}), "id": volume.id},
            )


def _invalidate_imported_annotations(connection: sa.Connection) -> None:
    """Such a text may be one list of several, a caption or a translation, so import it again."""
    rows = [
        {"id": row.id, "steps": json.dumps(json.loads(row.steps) | {"ocr": "outdated"})}
        for row in connection.execute(sa.text(_PAGES_WITH_IMPORTED_TEXT))
        for texts in [json.loads(zstd.decompress(row.source)).get("texts")]
        if texts and texts[0]["kind"] == "annotations"
    ]
    if rows:
        connection.execute(sa.text("UPDATE pages SET steps = :steps WHERE id = :id"), rows)
