"""Entity queries. Names, spellings and counts come only from volumes visible to the caller."""

from collections import Counter, defaultdict
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Select,
    cast,
    exists,
    func,
    literal,
    select,
)

from models.entities.resolution import select_preferred_name
from models.entities.sort_names import build_sort_name
from models.errors import NotFoundError
from models.page import EntityType, PageContent
from models.text.normalization import extract_terms
from store.db.rows import build_struct, build_structs
from store.entities.edited_entities import MENTION_VARIANT_JOIN, get_edited_entities_by_page
from store.schema.core_tables import pages, volumes
from store.schema.entity_tables import entities, mentions, variants
from store.schema.entity_tables import entity_listings as listings
from store.volumes import build_volume_filter, get_volume

EntityOrder = Literal["mentions", "name"]

_MAX_REDIRECTS = 10


class Entity(Struct, frozen=True):
    id: int
    type: EntityType
    name: str
    authority: str | None
    mentions: int
    volumes: int


class Variant(Struct, frozen=True):
    """One spelling in one volume."""

    id: int
    text: str
    mentions: int
    volume: str
    label: str


class EntityIndexEntry(Struct, frozen=True):
    """An entity with its name and mentions in one volume."""

    id: int
    type: EntityType
    name: str
    authority: str | None
    locations: list[tuple[int, int]]
    """The page number and first word index of each mention, in reading order."""

    @property
    def pages(self) -> list[int]:
        return list(dict.fromkeys(page for page, _ in self.locations))


def get_entity(connection: Connection, entity_id: int, include_private: bool) -> Entity:
    """Return the entity, or the one that it was merged into or that took its last mention."""
    has_mentions = exists().where(listings.c.entity_id == entities.c.id)
    redirect = select(func.coalesce(entities.c.merged_into, entities.c.successor_id))
    resolved_id = entity_id if 0 < entity_id < 2**31 else None
    for _ in range(_MAX_REDIRECTS):
        if resolved_id is None:
            break
        query = _select_entities(include_private).where(listings.c.entity_id == resolved_id)
        if row := connection.execute(query).first():
            return build_struct(Entity, row)
        resolved_id = connection.scalar(redirect.where(entities.c.id == resolved_id, ~has_mentions))
    raise NotFoundError(f"Entity {entity_id} was not found.")


def list_entities(
    connection: Connection,
    include_private: bool,
    *,
    q: str = "",
    type: EntityType | None = None,
    volume_id: str | None = None,
    order: EntityOrder = "mentions",
    offset: int = 0,
    limit: int = 50,
) -> tuple[int, list[Entity]]:
    """Return the total count and one page of entities.

    Each word of `q` must be a prefix of a word in one of the entity's spellings. With `volume_id`,
    `Entity.mentions` counts that volume only.
    """
    conditions = [listings.c.with_private == include_private]
    if q or volume_id is not None:
        # The cast keeps the query planner from scanning a whole index with a lookup per row.
        conditions = [cast(listings.c.with_private, Integer) == int(include_private)]
    conditions += [
        listings.c.terms.contains(f" {term}", autoescape=True) for term in extract_terms(q)[:8]
    ]
    if type:
        conditions.append(listings.c.type == type)
    mention_count: ColumnElement[int] = listings.c.mentions
    source: Any = listings
    if volume_id is not None:
        get_volume(connection, volume_id, include_private)
        volume_counts = (
            select(variants.c.entity_id, func.sum(variants.c.mentions).label("mentions"))
            .where(variants.c.volume_id == volume_id, variants.c.mentions > 0)
            .group_by(variants.c.entity_id)
            .subquery()
        )
        mention_count = volume_counts.c.mentions
        source = volume_counts.join(listings, listings.c.entity_id == volume_counts.c.entity_id)
    total = connection.scalar(select(func.count()).select_from(source).where(*conditions)) or 0
    by_count = mention_count.desc(), listings.c.entity_id.desc()
    query = (
        select(*_build_entity_columns(mention_count))
        .select_from(source.join(entities, entities.c.id == listings.c.entity_id))
        .where(*conditions)
        .order_by(
            *(by_count if order == "mentions" else (listings.c.sort_name, listings.c.entity_id))
        )
    )
    return total, build_structs(Entity, connection.execute(query.offset(offset).limit(limit)))


def list_unlinked_entities(connection: Connection, include_private: bool) -> list[Entity]:
    """Return the entities that were never linked to an authority, most mentioned first."""
    query = _select_entities(include_private).where(entities.c.authority.is_(None))
    return build_structs(Entity, connection.execute(query.order_by(listings.c.mentions.desc())))


def list_variants(connection: Connection, entity_id: int, include_private: bool) -> list[Variant]:
    query = (
        select(*variants.c["id", "text", "mentions"], variants.c.volume_id.label("volume"))
        .add_columns(volumes.c.label)
        .join(volumes)
        .where(
            variants.c.entity_id == entity_id,
            variants.c.mentions > 0,
            build_volume_filter(include_private),
        )
        .order_by(variants.c.mentions.desc(), variants.c.id)
    )
    return build_structs(Variant, connection.execute(query))


def build_entity_index(connection: Connection, volume_id: str) -> list[EntityIndexEntry]:
    """Return a volume's entities in alphabetical order, named by that volume's spellings."""
    query = (
        select(variants.c.entity_id, variants.c.text, pages.c.number, mentions.c.start)
        .join_from(variants, mentions, MENTION_VARIANT_JOIN)
        .join(pages, pages.c.id == mentions.c.page_id)
        .where(variants.c.volume_id == volume_id, pages.c.position.is_not(None))
        .order_by(pages.c.position, mentions.c.start)
    )
    spellings: dict[int, Counter[str]] = defaultdict(Counter)
    locations: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for entity_id, text, page, start in connection.execute(query):
        spellings[entity_id][text] += 1
        locations[entity_id].append((page, start))
    entity_ids = select(variants.c.entity_id).where(variants.c.volume_id == volume_id)
    entries = [
        EntityIndexEntry(
            id=row.id,
            type=row.type,
            name=row.name or select_preferred_name(row.type, spellings[row.id]),
            authority=row.authority or None,
            locations=locations[row.id],
        )
        for row in connection.execute(select(entities).where(entities.c.id.in_(entity_ids)))
        if row.id in locations
    ]
    return sorted(entries, key=lambda entry: (build_sort_name(entry.type, entry.name), entry.id))


def apply_entity_metadata(
    connection: Connection, page_id: int, content: PageContent
) -> tuple[PageContent, dict[int, str]]:
    """Return `content` with entity types applied, and the authorities by `Mention.start`."""
    edited = get_edited_entities_by_page(connection, [page_id])[page_id]
    typed_mentions = tuple(
        replace(mention, type=edited[mention.start].type) if mention.start in edited else mention
        for mention in content.mentions
    )
    query = _select_page_entities(page_id, entities.c.authority).where(entities.c.authority != "")
    return replace(content, mentions=typed_mentions), dict(connection.execute(query).all())


def list_curated_mention_starts(connection: Connection, page_id: int) -> set[int]:
    """Return the `start` of each mention on the page whose entity was edited or linked."""
    is_curated = variants.c.settled | (entities.c.authority != "") | entities.c.name.is_not(None)
    return set(connection.scalars(_select_page_entities(page_id).where(is_curated)))


def _select_page_entities(page_id: int, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    return (
        select(mentions.c.start, *columns)
        .join_from(mentions, variants, MENTION_VARIANT_JOIN)
        .join(entities, entities.c.id == variants.c.entity_id)
        .where(mentions.c.page_id == page_id)
    )


def _build_entity_columns(mention_count: ColumnElement[int]) -> tuple[ColumnElement[Any], ...]:
    return (
        listings.c.entity_id.label("id"),
        *listings.c["type", "name", "volumes"],
        func.nullif(entities.c.authority, literal("")).label("authority"),
        mention_count.label("mentions"),
    )


def _select_entities(include_private: bool) -> Select[*tuple[Any, ...]]:
    query = select(*_build_entity_columns(listings.c.mentions)).join_from(listings, entities)
    return query.where(listings.c.with_private == include_private)


def get_entity_ids_by_mention(connection: Connection, page_id: int) -> dict[int, int]:
    """Return the entity id of each mention on the page, by `Mention.start`."""
    query = select(mentions.c.start, variants.c.entity_id).join_from(
        mentions, variants, MENTION_VARIANT_JOIN
    )
    return dict(connection.execute(query.where(mentions.c.page_id == page_id)).all())
