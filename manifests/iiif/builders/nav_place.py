"""The navPlace extension: the places that a volume mentions, as GeoJSON."""

from collections.abc import Iterable
from typing import Protocol

from manifests.iiif.source import Json


class Place(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def uri(self) -> str: ...
    @property
    def latitude(self) -> float: ...
    @property
    def longitude(self) -> float: ...


def add_nav_place(description: Json, places: Iterable[Place]) -> Json:
    """Return `description` with `places` after the features that the library published."""
    features = [
        {
            "type": "Feature",
            "properties": {"label": {"none": [place.name]}, "authority": place.uri},
            "geometry": {"type": "Point", "coordinates": [place.longitude, place.latitude]},
        }
        for place in places
    ]
    published = description.get("navPlace", {"features": []})
    # A referenced collection has no features here, and cannot be extended.
    if not features or not isinstance(published, dict) or "features" not in published:
        return description
    collection = {"type": "FeatureCollection", "features": [*published["features"], *features]}
    return description | {"navPlace": collection}
