"""The parsed form of a source manifest or collection, the same for every Presentation version.

These values are stored as JSON objects: add fields only with a default, and rename none.
"""

from typing import Any, Literal

from msgspec import Struct

from models.geometry import parse_region, rescale_box
from models.page import Box, Size

Json = dict[str, Any]
LanguageMap = dict[str, list[str]]

LOCAL_PREFIX = "local:"
"""The service id prefix of images that Rubricator serves. Their public URLs are never stored."""


class SourceValue(Struct, frozen=True, omit_defaults=True):
    """An immutable value that is stored without its defaults."""


class ImageService(SourceValue, frozen=True):
    id: str
    """Absolute, with its escapes as published and no trailing slash; or `local:ID`."""
    version: Literal[1, 2, 3] | None = None
    """None if the manifest does not declare it; info.json then does."""
    level: Literal[0, 1, 2] | None = None


class SourceImage(SourceValue, frozen=True):
    url: str
    """The URL in the manifest. It may be a scaled derivative, so prefer `service`."""
    service: ImageService | None = None
    size: Size | None = None
    """The full image's size as declared, before `crop` and `rotation`; it may be wrong."""
    region: Box | None = None
    """The painted area, in source canvas coordinates. None means the whole canvas."""
    crop: str | None = None
    """The part that is painted, as an Image API region: `x,y,w,h`, `pct:x,y,w,h` or `square`."""
    mirrored: bool = False
    """Flipped left to right, after `crop` and before `rotation`."""
    rotation: Literal[0, 90, 180, 270] = 0
    """Clockwise."""

    def get_crop_box(self, full_size: Size) -> Box:
        """Return the painted part of an image of `full_size`."""
        return parse_region(self.crop or "full", full_size)

    def get_painted_size(self, full_size: Size) -> Size:
        """Return the size of an image of `full_size` after `crop` and `rotation`."""
        box = self.get_crop_box(full_size)
        return Size(box.height, box.width) if self.rotation % 180 else Size(box.width, box.height)


class TextLink(SourceValue, frozen=True):
    """A link to a page's existing text at the source."""

    kind: Literal["alto", "hocr", "page", "annotations", "pdf"]
    url: str | None = None
    """None for annotations that are embedded in the canvas; `local:ID` for a PDF's text layer."""


class SourcePage(SourceValue, frozen=True):
    key: str
    """Identifies the page's image, so it survives insertion and reordering. Unique per volume."""
    label: str
    canvas_id: str | None = None
    """The source's id, where it is valid and unique."""
    size: Size | None = None
    """The source canvas's size."""
    images: tuple[SourceImage, ...] = ()
    """The default choice of every painted image, largest first."""
    canvas: Json = {}
    """The canvas in Presentation 3, without id and size; see `manifests.iiif.parsing.canvases`."""
    texts: tuple[TextLink, ...] = ()
    """In order of preference."""
    skip: str | None = None
    """Why the page cannot be processed."""
    repairs: tuple[str, ...] = ()

    def get_published_size(self, full_size: Size | None = None) -> Size | None:
        """Return the published canvas size, given the measured size of the first image.

        Viewers misplace highlights unless a canvas has the pixel size of the image that fills it.
        """
        if not self.images or (self.images[0].region and self.size):
            return self.size
        full_size = full_size or self.images[0].size
        return self.images[0].get_painted_size(full_size) if full_size else self.size

    def get_reusable_canvas_id(self, published_size: Size | None) -> str | None:
        """Return the source's canvas id if annotations on it also fit the published canvas."""
        return self.canvas_id if published_size == self.size else None

    def get_published_region(self, image: SourceImage, published_size: Size) -> Box | None:
        """Return the area of `image` in published canvas coordinates, or None for all of it."""
        if image.region is None or self.size is None:
            return None
        return rescale_box(image.region, self.size, published_size)


class SourceVolume(SourceValue, frozen=True):
    label: str
    pages: tuple[SourcePage, ...] = ()
    shelfmark: str | None = None
    institution: str | None = None
    declared_id: str | None = None
    description: Json = {}
    """The manifest's label, metadata, rights, links and hints, in Presentation 3."""
    ranges: tuple[Json, ...] = ()
    """Its contents in Presentation 3, citing each page as `{"type": "Canvas", "key": KEY}`."""
    restricted: bool = False
    """Whether any resource declares a IIIF authentication service."""
    repairs: tuple[str, ...] = ()


class CollectionMember(SourceValue, frozen=True):
    url: str
    kind: Literal["manifest", "collection"]
    label: str = ""
    embedded: SourceCollection | None = None
    """The member itself, if its parent contains it in full. `url` then only identifies it."""


class SourceCollection(SourceValue, frozen=True):
    label: str
    members: tuple[CollectionMember, ...] = ()
    """In source order, without duplicates."""
    next_page: str | None = None
    """Another document whose members continue this collection."""
    declared_id: str | None = None
    description: Json = {}


def build_local_page(image_id: str, label: str, size: Size) -> SourcePage:
    """A page whose image is served by our own Image API."""
    service = ImageService(LOCAL_PREFIX + image_id, version=3, level=2)
    image = SourceImage(f"{service.id}/full/max/0/default.jpg", service, size)
    return SourcePage(key=service.id, label=label, size=size, images=(image,))
