"""The builders' input: a stored volume and its pages."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from manifests.iiif.source import SourcePage, SourceVolume
from models.page import Classification, EntityType, Size
from models.sections.contents import ContentsEntry


class PublishedPage(Struct, frozen=True):
    number: int
    source: SourcePage
    size: Size
    """The size of the published canvas."""
    source_canvas_id: str | None = None
    classification: Classification | None = None
    word_count: int | None = None
    """None until OCR has run on the page."""
    processing_note: str | None = None
    """Why the page is skipped or unread."""
    has_notes: bool = False
    imported: bool = False
    """Whether the text was imported from the source."""
    has_identified_texts: bool = False


class IndexedName(Struct, frozen=True):
    type: EntityType
    label: str
    pages: Sequence[int]
    """The numbers of the pages that mention the name."""


class ResourceReference(Struct, frozen=True):
    """A reference to a published volume or collection."""

    kind: Literal["volume", "collection"]
    id: str
    label: str


class PublishedVolume(Struct, frozen=True):
    id: str
    source: SourceVolume
    """Its `pages` are not used."""
    source_url: str = ""
    """Published only if it is an HTTP(S) URL, so that local paths stay private."""
    names: Sequence[IndexedName] = ()
    contents: Sequence[ContentsEntry] = ()
