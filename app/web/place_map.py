"""Lay out places for an SVG map that needs no tiles. The backdrop is GeoNames' towns, as dots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from models.errors import SetupError
from store.entities.places import LocatedPlace

MAP_WIDTH, MAP_HEIGHT = 960, 540
_MIN_LATITUDE_SPAN = 12
_PADDING_FACTOR = 1.25
_DOT_SPACING = 4
_LABEL_WIDTH, _LABEL_HEIGHT = 110, 18


@dataclass(frozen=True)
class MapMarker:
    place: LocatedPlace
    x: float
    y: float
    radius: float
    has_label: bool


def build_map(places: Sequence[LocatedPlace]) -> tuple[list[MapMarker], str]:
    """Return markers for `places`, most mentioned first, and the path data of the backdrop."""
    latitudes, longitudes = [p.latitude for p in places], [p.longitude for p in places]
    middle_y, middle_x = ((min(values) + max(values)) / 2 for values in (latitudes, longitudes))
    aspect = max(0.4, math.cos(math.radians(middle_y)))
    degrees_per_unit = _PADDING_FACTOR * max(
        max(max(latitudes) - min(latitudes), _MIN_LATITUDE_SPAN) / MAP_HEIGHT,
        (max(longitudes) - min(longitudes)) * aspect / MAP_WIDTH,
    )

    def project_point(latitude: float, longitude: float) -> tuple[float, float]:
        x = MAP_WIDTH / 2 + (longitude - middle_x) * aspect / degrees_per_unit
        return round(x, 1), round(MAP_HEIGHT / 2 - (latitude - middle_y) / degrees_per_unit, 1)

    markers, labels = [], list[tuple[float, float]]()
    for place in places:
        x, y = project_point(place.latitude, place.longitude)
        has_label = all(abs(x - a) > _LABEL_WIDTH or abs(y - b) > _LABEL_HEIGHT for a, b in labels)
        labels += [(x, y)] * has_label
        radius = round(4 + 8 * math.sqrt(place.mentions / places[0].mentions), 1)
        markers.append(MapMarker(place, x, y, radius, has_label))
    dots = {
        (round(x / _DOT_SPACING) * _DOT_SPACING, round(y / _DOT_SPACING) * _DOT_SPACING)
        for x, y in (project_point(*point) for point in _load_town_coordinates())
        if 0 <= x <= MAP_WIDTH and 0 <= y <= MAP_HEIGHT
    }
    return markers, "".join(f"M{x} {y}h0" for x, y in sorted(dots))


@cache
def _load_town_coordinates() -> list[tuple[float, float]]:
    from workers.authority.geonames import load_geonames  # Too slow to import at startup.

    try:
        return [(t["latitude"], t["longitude"]) for t in load_geonames().get_cities().values()]
    except SetupError:
        return []
