"""An in-memory cache of volume metadata and visibility, validated on every search."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct
from sqlalchemy import Connection, select

from store.db.rows import build_structs
from store.schema.core_tables import volumes
from store.search.documents import hash_value


class VolumeRecord(Struct, frozen=True):
    id: str
    label: str
    shelfmark: str
    institution: str
    private: bool
    deleted: bool

    def is_visible(self, include_private: bool) -> bool:
        return not self.deleted and (include_private or not self.private)


@dataclass(frozen=True)
class VolumeRecords:
    by_id: dict[str, VolumeRecord] = field(default_factory=dict)

    @cached_property
    def ids_by_hash(self) -> dict[int, str]:
        return {hash_value(volume_id): volume_id for volume_id in self.by_id}

    @cached_property
    def deleted_ids(self) -> list[str]:
        return [record.id for record in self.by_id.values() if record.deleted]

    @cached_property
    def non_public_ids(self) -> list[str]:
        return [record.id for record in self.by_id.values() if not record.is_visible(False)]


@dataclass(frozen=True)
class VolumeCache:
    revision: int = -1
    records: VolumeRecords = field(default_factory=VolumeRecords)

    def advance_to_revision(self, connection: Connection, revision: int) -> VolumeCache:
        """Return the cache for `revision`, reading only the volumes that changed."""
        if revision == self.revision:
            return self
        base = self if self.revision < revision else VolumeCache()
        query = select(*volumes.c[VolumeRecord.__struct_fields__])
        rows = connection.execute(query.where(volumes.c.revision > base.revision))
        previous_records = base.records.by_id
        # Most volume revisions only change pages, so the cached properties stay valid.
        changed = {
            record.id: record
            for record in build_structs(VolumeRecord, rows)
            if previous_records.get(record.id) != record
        }
        return VolumeCache(
            revision, VolumeRecords(previous_records | changed) if changed else base.records
        )
