"""The types and names that users gave to entities, as they apply to the mentions on a page."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import batched

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, and_, select, update

from models.corrections.types import NameCorrection
from models.page import EntityType
from store.db.database import get_transaction_revision
from store.entities.aggregates import SQL_BATCH_SIZE
from store.schema.annotation_tables import corrections
from store.schema.core_tables import pages
from store.schema.entity_tables import entities, mentions, variants

MENTION_VARIANT_JOIN = and_(
    *(mentions.c[name] == variants.c[name] for name in ("volume_id", "type", "text"))
)
"""The join condition between `mentions` and `variants`."""

_IS_EDITED = entities.c.name.is_not(None) | (entities.c.type != variants.c.type)


class EditedEntity(Struct, frozen=True):
    type: EntityType
    """The type in effect for the mention."""
    name: str | None
    """The name that a user gave to the entity."""


def get_edited_entities_by_page(
    connection: Connection, page_ids: Collection[int]
) -> dict[int, dict[int, EditedEntity]]:
    """Return the retyped or renamed entities by page id and `Mention.start`.

    If users set the type of both a mention and its entity, the later edit is in effect. Missing
    page ids default to an empty dict.
    """
    query = (
        select(*mentions.c["page_id", "start", "type", "text", "confidence"])
        .add_columns(entities.c.type.label("entity_type"), *entities.c["name", "type_revision"])
        .join_from(mentions, variants, MENTION_VARIANT_JOIN)
        .join(entities, entities.c.id == variants.c.entity_id)
        .where(mentions.c.page_id.in_(page_ids), _IS_EDITED)
    )

    @cache
    def list_later_spellings(page_id: int, revision: int) -> set[tuple[str, str]]:
        later = select(corrections.c.correction).where(
            corrections.c.page_id == page_id,
            corrections.c.change > revision,
            corrections.c.undone.is_(None),
        )
        return {
            (correction.new.type, correction.new.text)
            for correction in connection.scalars(later)
            if isinstance(correction, NameCorrection) and correction.new
        }

    edited: dict[int, dict[int, EditedEntity]] = defaultdict(dict)
    for row in connection.execute(query).all():
        has_own_type = (
            row.confidence is None
            and row.type != row.entity_type
            and (row.type, row.text) in list_later_spellings(row.page_id, row.type_revision)
        )
        entity_type = row.type if has_own_type else row.entity_type
        edited[row.page_id][row.start] = EditedEntity(entity_type, row.name)
    return edited


@contextmanager
def track_edited_entities(
    connection: Connection, entity_ids: Collection[int], volume_id: str | None = None
) -> Iterator[None]:
    """Bump the revision of each page on which the block changes a mention's `EditedEntity`.

    The search index follows page revisions. `entity_ids` must include every entity that the block
    edits, or moves variants to or from.
    """
    conditions = [] if volume_id is None else [variants.c.volume_id == volume_id]
    before = _list_edited_variants(connection, entity_ids, conditions)
    yield
    after = _list_edited_variants(connection, entity_ids, conditions)
    variant_ids = {variant[0] for variant in before ^ after}
    for batch in batched(variant_ids, SQL_BATCH_SIZE, strict=False):
        page_ids = select(mentions.c.page_id).join_from(variants, mentions, MENTION_VARIANT_JOIN)
        statement = update(pages).where(pages.c.id.in_(page_ids.where(variants.c.id.in_(batch))))
        connection.execute(statement.values(revision=get_transaction_revision(connection)))


def _list_edited_variants(
    connection: Connection, entity_ids: Collection[int], conditions: list[ColumnElement[bool]]
) -> set[tuple[object, ...]]:
    query = select(variants.c.id, *entities.c["type", "name"]).join_from(variants, entities)
    return {
        tuple(row)
        for batch in batched(entity_ids, SQL_BATCH_SIZE, strict=False)
        for row in connection.execute(
            query.where(variants.c.entity_id.in_(batch), _IS_EDITED, *conditions)
        )
    }
