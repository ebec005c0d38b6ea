"""The coordinates of authority records, and the located places of volumes."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import batched

from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select

from store.entities.aggregates import SQL_BATCH_SIZE
from store.schema.entity_tables import entities, place_coordinates, variants


class LocatedPlace(Struct, frozen=True):
    entity_id: int
    name: str
    uri: str
    latitude: float
    longitude: float
    mentions: int


def save_coordinates(connection: Connection, by_uri: Mapping[str, tuple[float, float]]) -> None:
    rows = [{"uri": uri, "latitude": y, "longitude": x} for uri, (y, x) in by_uri.items()]
    if rows:
        connection.execute(delete(place_coordinates).where(place_coordinates.c.uri.in_(by_uri)))
        connection.execute(insert(place_coordinates), rows)


def list_located_places(connection: Connection, volume_ids: Collection[str]) -> list[LocatedPlace]:
    """Return one place per record, most mentioned first, named as `volume_ids` spell it most."""
    name = func.coalesce(entities.c.name, variants.c.text)
    query = (
        select(
            entities.c.id,
            name,
            place_coordinates.c.uri,
            place_coordinates.c.latitude,
            place_coordinates.c.longitude,
            variants.c.mentions,
        )
        .join_from(variants, entities, entities.c.id == variants.c.entity_id)
        .join(place_coordinates, place_coordinates.c.uri == entities.c.authority)
        .where(entities.c.type == "LOC", variants.c.mentions > 0)
    )
    spellings: dict[tuple[str, float, float], Counter[tuple[int, str]]] = {}
    for batch in batched(volume_ids, SQL_BATCH_SIZE, strict=False):
        rows = connection.execute(
            query.where(variants.c.volume_id.in_(batch)).order_by(variants.c.id)
        )
        for entity_id, text, uri, latitude, longitude, mention_count in rows:
            counts = spellings.setdefault((uri, latitude, longitude), Counter())
            counts[entity_id, text] += mention_count
    places = [
        LocatedPlace(entity_id, text, uri, latitude, longitude, counts.total())
        for (uri, latitude, longitude), counts in spellings.items()
        for (entity_id, text), _ in counts.most_common(1)
    ]
    return sorted(places, key=lambda place: (-place.mentions, place.uri))
