"""Volume queries and updates. A volume corresponds to one manifest."""

import hashlib
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Select, delete, select, true, update

from manifests.iiif.source import SourceVolume
from models.errors import GoneError, NotFoundError
from models.page import Material
from models.plan import VolumePlan
from models.text.normalization import normalize_text
from models.visibility import PrivacyReason, VisibilityState
from store.change_discovery import record_publication
from store.db.column_types import get_utc_now
from store.db.database import get_transaction_revision
from store.db.rows import build_struct, build_structs
from store.entities.aggregates import delete_volume_variants
from store.schema.core_tables import members, pages, volume_sources, volumes
from store.schema.section_tables import volume_sections
from store.visibility import list_ancestor_ids, record_user_choice, refresh_collections


class Volume(Struct, frozen=True):
    id: str
    source: str
    label: str
    shelfmark: str
    institution: str
    private: bool
    privacy_reason: PrivacyReason | None
    visibility: VisibilityState
    deleted: bool
    allowed_hosts: tuple[str, ...]
    page_count: int
    plan: VolumePlan | None
    material: Material | None
    mean_score: float | None
    class_distance: float | None
    text_quality: float | None
    revision: int
    created: datetime
    updated: datetime


SELECT_VOLUMES: Select[*tuple[Any, ...]] = select(*volumes.c[Volume.__struct_fields__])


def compute_resource_id(url: str) -> str:
    """Return the id of the volume or collection at `url`. It depends only on `url`."""
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]


def build_volume_filter(include_private: bool) -> ColumnElement[bool]:
    """Return the condition on `volumes` that excludes deleted and hidden private ones."""
    return ~volumes.c.deleted & (true() if include_private else ~volumes.c.private)


def get_volume(connection: Connection, volume_id: str, include_private: bool) -> Volume:
    row = connection.execute(SELECT_VOLUMES.where(volumes.c.id == volume_id)).first()
    if row is None or (row.private and not include_private):
        raise NotFoundError(f"Volume {volume_id} was not found, or is private.")
    if row.deleted:
        raise GoneError(f"Volume {volume_id} was deleted.")
    return build_struct(Volume, row)


def list_volumes(
    connection: Connection, include_private: bool, filter_text: str = ""
) -> list[Volume]:
    """Return the visible volumes, ordered by label.

    Each word of `filter_text` must occur in the label, shelfmark or institution.
    """
    query = SELECT_VOLUMES.where(build_volume_filter(include_private)).order_by(
        volumes.c.label, volumes.c.id
    )
    matches = build_structs(Volume, connection.execute(query))
    for word in normalize_text(filter_text).split():
        matches = [
            volume
            for volume in matches
            if word in normalize_text(f"{volume.label} {volume.shelfmark} {volume.institution}")
        ]
    return matches


def get_volume_source(connection: Connection, volume_id: str) -> SourceVolume:
    """Return the parsed source manifest, without its pages."""
    query = select(volume_sources.c.source).where(volume_sources.c.volume_id == volume_id)
    source: SourceVolume = connection.execute(query).scalar_one()
    return source


def update_volume(connection: Connection, volume_id: str, **values: Any) -> None:
    """Set the columns in `values` and bump the revision, which invalidates caches."""
    stamp = {"revision": get_transaction_revision(connection), "updated": get_utc_now()}
    connection.execute(update(volumes).where(volumes.c.id == volume_id), values | stamp)


def set_volume_private(connection: Connection, volume_id: str, private: bool) -> None:
    get_volume(connection, volume_id, include_private=True)
    record_user_choice(connection, volume_id, public=not private)


def delete_volume(connection: Connection, volume_id: str) -> None:
    """Delete the volume's data, leaving a tombstone row."""
    if not get_volume(connection, volume_id, include_private=True).private:
        record_publication(connection, volume_id)
    delete_volume_variants(connection, volume_id)
    connection.execute(delete(pages).where(pages.c.volume_id == volume_id))
    connection.execute(delete(volume_sections).where(volume_sections.c.volume_id == volume_id))
    connection.execute(delete(volume_sources).where(volume_sources.c.volume_id == volume_id))
    ancestor_ids = list_ancestor_ids(connection, volume_id)
    connection.execute(delete(members).where(members.c.member_id == volume_id))
    empty_values = dict.fromkeys(("source", "final_key", "label", "shelfmark", "institution"), "")
    null_values = dict.fromkeys(
        ("plan", "material", "mean_score", "class_distance", "text_quality")
    )
    update_volume(connection, volume_id, deleted=True, page_count=0, **empty_values, **null_values)
    refresh_collections(connection, ancestor_ids)
