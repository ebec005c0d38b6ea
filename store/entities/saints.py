"""The saints of a volume, and how many volumes have each."""

from msgspec import Struct
from sqlalchemy import Connection, func, select

from models.saints.gazetteer import load_saints
from store.db.rows import build_structs
from store.entities.edited_entities import MENTION_VARIANT_JOIN
from store.schema.core_tables import pages, volumes
from store.schema.entity_tables import entity_listings, mentions, variants
from store.volumes import build_volume_filter


class SaintMention(Struct, frozen=True):
    entity_id: int
    text: str
    page_id: int
    page_number: int
    page_label: str
    start: int
    volume_count: int
    """The number of visible volumes that mention the saint."""


def list_saint_mentions(
    connection: Connection, volume_id: str, include_private: bool
) -> list[SaintMention]:
    """Return the mentions in reading order."""
    query = (
        select(variants.c.entity_id, variants.c.text, mentions.c.page_id)
        .add_columns(pages.c.number.label("page_number"), pages.c.label.label("page_label"))
        .add_columns(mentions.c.start, entity_listings.c.volumes.label("volume_count"))
        .join_from(variants, mentions, MENTION_VARIANT_JOIN)
        .join(pages, pages.c.id == mentions.c.page_id)
        .join(entity_listings, entity_listings.c.entity_id == variants.c.entity_id)
        .where(variants.c.volume_id == volume_id, variants.c.text.in_(load_saints()))
        .where(pages.c.position.is_not(None), entity_listings.c.with_private == include_private)
        .order_by(pages.c.position, mentions.c.start)
    )
    return build_structs(SaintMention, connection.execute(query))


def count_volumes_with_saints(connection: Connection, include_private: bool) -> int:
    query = (
        select(func.count(variants.c.volume_id.distinct()))
        .join_from(variants, volumes)
        .where(variants.c.text.in_(load_saints()), variants.c.mentions > 0)
        .where(build_volume_filter(include_private))
    )
    return connection.scalar(query) or 0
