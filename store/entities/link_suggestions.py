"""The queue of authority records that may match an entity."""

from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, delete, func, insert, select

from manifests.catalog.record import derive_catalog_record
from store.db.rows import build_structs
from store.entities.queries import Entity, get_entity
from store.schema.entity_tables import entities, entity_listings, link_suggestions, variants
from store.volumes import get_volume_source


class LinkSuggestion(Struct, frozen=True):
    uri: str
    name: str
    description: str
    doubt: str


def replace_suggestions(
    connection: Connection, suggestions: Mapping[int, Sequence[LinkSuggestion]]
) -> None:
    """Replace the suggestions of each entity id that still exists."""
    connection.execute(
        delete(link_suggestions).where(link_suggestions.c.entity_id.in_(suggestions))
    )
    existing_ids = connection.scalars(select(entities.c.id).where(entities.c.id.in_(suggestions)))
    rows = [
        {"entity_id": entity_id, "position": position, **asdict(suggestion)}
        for entity_id in existing_ids.all()
        for position, suggestion in enumerate(suggestions[entity_id])
    ]
    if rows:
        connection.execute(insert(link_suggestions), rows)


def list_suggestions(
    connection: Connection, offset: int, limit: int
) -> tuple[int, list[tuple[Entity, list[LinkSuggestion]]]]:
    """Return the count and one page of unlinked entities with suggestions, most mentioned first."""
    queue = (
        select(entities.c.id)
        .join(entity_listings, entity_listings.c.entity_id == entities.c.id)
        .where(entity_listings.c.with_private, entities.c.authority.is_(None))
        .where(entities.c.id.in_(select(link_suggestions.c.entity_id)))
    )
    total = connection.scalar(select(func.count()).select_from(queue.subquery())) or 0
    page = queue.order_by(entity_listings.c.mentions.desc(), entities.c.id)
    records = select(*link_suggestions.c[LinkSuggestion.__struct_fields__])
    items = []
    for entity_id in connection.scalars(page.offset(offset).limit(limit)).all():
        query = records.where(link_suggestions.c.entity_id == entity_id)
        rows = connection.execute(query.order_by(link_suggestions.c.position))
        suggestions = build_structs(LinkSuggestion, rows)
        items.append((get_entity(connection, entity_id, include_private=True), suggestions))
    return total, items


def get_mention_years(connection: Connection) -> dict[int, int]:
    """Return, for each unlinked person in a dated volume, the year by which one mentions them."""

    @cache
    def get_last_year(volume_id: str) -> int | None:
        years = derive_catalog_record(get_volume_source(connection, volume_id).description).years
        return years[1] if years else None

    query = (
        select(variants.c.entity_id, variants.c.volume_id)
        .join(entities, entities.c.id == variants.c.entity_id)
        .where(entities.c.type == "PER", entities.c.authority.is_(None), variants.c.mentions > 0)
    )
    mention_years: dict[int, int] = {}
    for entity_id, volume_id in connection.execute(query.distinct()).all():
        if year := get_last_year(volume_id):
            mention_years[entity_id] = min(year, mention_years.get(entity_id, year))
    return mention_years
