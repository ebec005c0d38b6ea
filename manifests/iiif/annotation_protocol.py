"""Documents of the W3C Web Annotation Protocol, and parsing of annotations sent with `PUT`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from manifests.iiif.builders.annotation_pages import GRANULARITY_CONTEXT, PublishedCanvas
from manifests.iiif.html_sanitizer import unescape_edited_html
from manifests.iiif.json_access import as_list, omit_empty, parse_media_type
from manifests.iiif.parsing.annotations import get_bodies
from manifests.iiif.parsing.resources import get_body_text
from manifests.iiif.selectors import get_selector_box, parse_selector
from manifests.iiif.source import Json
from manifests.iiif.user_annotations import format_timestamp, require_target
from models.errors import BadInputError, NotFoundError
from models.page import ENTITY_TYPE_NAMES, Box, EntityType

ANNOTATION_CONTEXT = "http://www.w3.org/ns/anno.jsonld"
ANNOTATION_MEDIA_TYPE = f'application/ld+json; profile="{ANNOTATION_CONTEXT}"'
PAGE_SIZE = 200

_ENTITY_TYPE_BY_TAG = {
    name: type for type, word in ENTITY_TYPE_NAMES.items() for name in (word, type.lower())
}


def add_context(annotation: Json) -> Json:
    """Add the JSON-LD context, unless `annotation` has its own."""
    has_granularity = "textGranularity" in annotation
    context = [GRANULARITY_CONTEXT, ANNOTATION_CONTEXT] if has_granularity else ANNOTATION_CONTEXT
    return {"@context": context} | annotation


@dataclass(frozen=True)
class AnnotationContainer:
    url: str
    label: str
    modified: datetime
    total: int
    load_annotations: Callable[[range], list[Json]]
    iris: bool
    """Whether pages list annotation URLs instead of whole annotations."""

    @property
    def id(self) -> str:
        return f"{self.url}?iris=1" if self.iris else self.url

    def build_description(self, minimal: bool) -> Json:
        """Build the container description, with the first page embedded unless `minimal`."""
        first = self.total and (
            self._build_page_url(0) if minimal else self._build_embedded_page(0)
        )
        return {
            "@context": [
                GRANULARITY_CONTEXT,
                ANNOTATION_CONTEXT,
                "http://www.w3.org/ns/ldp.jsonld",
            ],
            **self._build_summary(),
            "type": ["BasicContainer", "AnnotationCollection"],
            "label": self.label,
            **omit_empty(
                first=first, last=self.total and self._build_page_url(self._last_page_number)
            ),
        }

    def build_page(self, page_number: int) -> Json:
        if page_number > self._last_page_number:
            raise NotFoundError(f"Page {page_number} of the container {self.url} was not found.")
        context = [GRANULARITY_CONTEXT, ANNOTATION_CONTEXT]
        return {
            "@context": context,
            **self._build_embedded_page(page_number),
            "partOf": self._build_summary(),
        }

    @property
    def _last_page_number(self) -> int:
        return (self.total - 1) // PAGE_SIZE

    def _build_summary(self) -> Json:
        return {"id": self.id, "total": self.total, "modified": format_timestamp(self.modified)}

    def _build_page_url(self, page_number: int) -> str:
        return f"{self.url}?iris={self.iris:d}&page={page_number}"

    def _build_embedded_page(self, page_number: int) -> Json:
        start = page_number * PAGE_SIZE
        items = self.load_annotations(range(start, start + PAGE_SIZE))
        return {
            "id": self._build_page_url(page_number),
            "type": "AnnotationPage",
            "startIndex": start,
            **omit_empty(
                prev=page_number > 0 and self._build_page_url(page_number - 1),
                next=page_number < self._last_page_number and self._build_page_url(page_number + 1),
            ),
            "items": [item["id"] for item in items] if self.iris else items,
        }


def parse_submitted_text(annotation: Json) -> str:
    """Return the text of a line or mention. It is parsed as HTML only if its format says so."""
    for body in get_bodies(annotation):
        if (text := get_body_text(body)) is not None and not _is_tag(body):
            return unescape_edited_html(text) if parse_media_type(body) == "text/html" else text
    raise BadInputError('The annotation needs a body with a "value".')


def parse_submitted_type(annotation: Json) -> EntityType | None:
    for body in filter(_is_tag, get_bodies(annotation)):
        if (entity_type := _ENTITY_TYPE_BY_TAG.get((get_body_text(body) or "").lower())) is None:
            choices = ", ".join(map(str.capitalize, ENTITY_TYPE_NAMES.values()))
            raise BadInputError(f"The tag {get_body_text(body)!r} is not one of: {choices}.")
        return entity_type
    return None


def parse_submitted_box(annotation: Json, canvas: PublishedCanvas) -> Box | None:
    """Return the target's box, or None if `annotation` has no target."""
    if "target" not in annotation:
        return None
    require_target(annotation, canvas)
    if (box := get_selector_box(parse_selector(annotation["target"], None))) is None:
        raise BadInputError("The target needs a rectangle, such as #xywh=10,20,300,40.")
    return box


def _is_tag(body: Json) -> bool:
    return "tagging" in as_list(body.get("purpose"))
