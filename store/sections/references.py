"""Users' reference sets."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection, delete, exists, insert, select

from models.errors import LimitError, NotFoundError
from models.sections.references import ReferenceSet
from store.db.rows import build_structs
from store.schema.core_tables import pages, volumes
from store.schema.section_tables import reference_sets
from store.volumes import build_volume_filter

MAX_SETS = 30
MAX_TOTAL_CHARACTERS = 10_000_000


class ReferenceSetSummary(Struct, frozen=True):
    name: str
    text_count: int
    character_count: int
    author: str
    created: datetime


def list_reference_sets(connection: Connection) -> list[ReferenceSetSummary]:
    query = select(*reference_sets.c[ReferenceSetSummary.__struct_fields__]).order_by("name")
    return build_structs(ReferenceSetSummary, connection.execute(query))


def load_reference_sets(connection: Connection) -> list[ReferenceSet]:
    return list(connection.scalars(select(reference_sets.c.texts).order_by(reference_sets.c.name)))


def get_reference_set(connection: Connection, name: str) -> ReferenceSet:
    query = select(reference_sets.c.texts).where(reference_sets.c.name == name)
    reference_set: ReferenceSet | None = connection.scalar(query)
    if reference_set is None:
        raise NotFoundError(f"Reference set {name[:80]!r} was not found.")
    return reference_set


def save_reference_set(connection: Connection, reference_set: ReferenceSet, author: str) -> None:
    """Add `reference_set`, or replace the set of the same name."""
    others = [
        other for other in list_reference_sets(connection) if other.name != reference_set.name
    ]
    if len(others) >= MAX_SETS:
        raise LimitError(f"At most {MAX_SETS} reference sets are allowed. Remove one first.")
    character_count = sum(len(text.text) for text in reference_set.texts)
    total = character_count + sum(other.character_count for other in others)
    if total > MAX_TOTAL_CHARACTERS:
        raise LimitError(
            f"The reference sets would have {total:,} characters, "
            f"but at most {MAX_TOTAL_CHARACTERS:,} are allowed."
        )
    row = {
        "name": reference_set.name,
        "text_count": len(reference_set.texts),
        "character_count": character_count,
        "author": author,
        "texts": reference_set,
    }
    connection.execute(delete(reference_sets).where(reference_sets.c.name == reference_set.name))
    connection.execute(insert(reference_sets), row)


def delete_reference_set(connection: Connection, name: str) -> None:
    get_reference_set(connection, name)
    connection.execute(delete(reference_sets).where(reference_sets.c.name == name))


def list_volume_ids_with_text(connection: Connection) -> list[str]:
    has_text = exists().where(pages.c.volume_id == volumes.c.id, pages.c.word_count > 0)
    query = select(volumes.c.id).where(build_volume_filter(include_private=True), has_text)
    return list(connection.scalars(query.order_by(volumes.c.id)))
