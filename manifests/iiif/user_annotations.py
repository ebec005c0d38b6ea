"""User annotations (notes): returned verbatim to protocol clients, and sanitized for viewers."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import DecodeError, Struct, json

from manifests.iiif.builders.annotation_pages import PublishedCanvas
from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.json_access import as_list, as_objects, get_id, get_type, omit_empty
from manifests.iiif.parsing.annotations import (
    build_person,
    get_bodies,
    get_motivations,
    get_target,
    get_target_url,
    retarget_annotation,
    sanitize_annotation,
)
from manifests.iiif.parsing.resources import extract_plain_text
from manifests.iiif.selectors import build_target, get_selector_box, parse_selector
from manifests.iiif.source import Json
from models.errors import BadInputError, LimitError
from models.geometry import rescale_box
from models.page import Box, Size

MAX_ANNOTATION_BYTES = 1_000_000
MAX_ANNOTATION_DEPTH = 50

_CANVAS_PLACEHOLDER = "urn:rubricator:canvas"
"""Replaces the canvas id in a stored target, since public URLs are never stored."""


class Note(Struct, frozen=True):
    id: int
    document: Json
    size: Size
    """The canvas size when the annotation was submitted."""
    author: str
    created: datetime
    modified: datetime | None

    @property
    def text(self) -> str:
        return extract_note_text(self.document)

    @property
    def motivations(self) -> tuple[str, ...]:
        return tuple(get_motivations(self.document)) or ("commenting",)

    def get_box(self, size: Size) -> Box:
        """Return the target's box on a canvas of `size`, or the whole canvas if it has none."""
        box = get_selector_box(parse_selector(get_target(self.document), self.size))
        return rescale_box(box, self.size, size) if box else Box(0, 0, size.width, size.height)

    def build_annotation(self, canvas: PublishedCanvas) -> Json:
        """Return the annotation as submitted, plus the properties that the server adds."""
        document = (
            self._build_server_properties(canvas)
            | self.document
            | omit_empty(modified=format_timestamp(self.modified))
        )
        targets = _replace_url(document["target"], _CANVAS_PLACEHOLDER, canvas.id)
        if canvas.size != self.size:
            rescaled_targets = [self._rescale_target(target, canvas) for target in as_list(targets)]
            targets = rescaled_targets if isinstance(targets, list) else rescaled_targets[0]
        return document | {"target": targets}

    def _rescale_target(self, target: Any, canvas: PublishedCanvas) -> Any:
        if get_target_url({"target": target}) != canvas.id:
            return target
        return build_target(parse_selector(target, self.size), canvas.id, self.size, canvas.size)

    def build_sanitized_annotation(self, canvas: PublishedCanvas) -> Json:
        annotation = retarget_annotation(
            sanitize_annotation(self.document, "", self.size), canvas.id, self.size, canvas.size
        )
        # Mirador before 4.1 shows no other motivation.
        if {"commenting", "tagging"}.isdisjoint(
            annotation_motivations := as_list(annotation["motivation"])
        ):
            annotation["motivation"] = [*annotation_motivations, "commenting"]
        return self._build_server_properties(canvas) | annotation

    def _build_server_properties(self, canvas: PublishedCanvas) -> Json:
        return {
            "id": canvas.urls.build_note_url(canvas.volume_id, canvas.number, self.id),
            "creator": build_person(to_plain_label(self.author)),
            "created": format_timestamp(self.created),
        }


def extract_note_text(annotation: Json) -> str:
    """Return the plain text of all bodies, for display and indexing."""
    parts = [
        part for body in get_bodies(annotation) for part in (body, *as_objects(body.get("items")))
    ]
    return "\n".join(filter(None, map(extract_plain_text, parts)))


def format_timestamp(time: datetime | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def parse_annotation(data: bytes) -> Json:
    """Parse and validate an annotation that a client submitted."""
    if len(data) > MAX_ANNOTATION_BYTES:
        raise LimitError(f"An annotation can have at most {MAX_ANNOTATION_BYTES:,} bytes.")
    try:
        document = json.decode(data.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise _build_depth_error() from None
    except (DecodeError, UnicodeDecodeError) as error:
        raise BadInputError(f"The annotation is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or not _is_annotation(document):
        raise BadInputError('An annotation is a JSON object with "type": "Annotation".')
    if not _is_within_depth(document, MAX_ANNOTATION_DEPTH):
        raise _build_depth_error()
    return document


def _build_depth_error() -> LimitError:
    return LimitError(f"An annotation can be nested at most {MAX_ANNOTATION_DEPTH} deep.")


def get_canvas_ids(canvas: PublishedCanvas) -> set[str]:
    return {canvas.id, canvas.urls.build_page_url(canvas.volume_id, canvas.number)}


def require_target(annotation: Json, canvas: PublishedCanvas) -> None:
    if not annotation.get("target") or get_target_url(annotation) not in get_canvas_ids(canvas):
        raise BadInputError(f"The annotation's first target must be the canvas {canvas.id}.")


def move_id_to_via(annotation: Json) -> Json:
    """Keep the client's id in `via`, since the server assigns the id of a new annotation."""
    if not (client_id := get_id(annotation)):
        return annotation
    previous_ids = as_list(annotation.get("via"))
    return annotation | {"via": [*previous_ids, client_id] if previous_ids else client_id}


def preserve_external_ids(current: Json, submitted: Json) -> Json:
    """Keep `canonical` and `via` from `current`: the protocol forbids changing them."""
    external_ids = {key: current[key] for key in ("canonical", "via") if key in current}
    for key, external_id in external_ids.items():
        if as_list(submitted.get(key, external_id)) != as_list(external_id):
            raise BadInputError(f'The annotation\'s "{key}" cannot change once it is set.')
    return submitted | external_ids


def prepare_for_storage(annotation: Json, canvas: PublishedCanvas) -> Json:
    require_target(annotation, canvas)
    stored = {key: value for key, value in annotation.items() if key not in ("id", "@id")}
    for canvas_id in get_canvas_ids(canvas):
        stored["target"] = _replace_url(stored["target"], canvas_id, _CANVAS_PLACEHOLDER)
    return stored


def transform_targets(document: Json, size: Size, transform: Callable[[Box], Box]) -> Json:
    """Return a stored annotation with `transform` applied to its rectangles on the canvas."""

    def transform_target(target: Any) -> Any:
        selector = parse_selector(target, size)
        box = get_selector_box(selector)
        if (
            not box
            or "svg" in selector
            or get_target_url({"target": target}) != _CANVAS_PLACEHOLDER
        ):
            return target
        box = transform(box)
        selector |= {"xywh": [box.x, box.y, box.width, box.height]}
        return build_target(selector, _CANVAS_PLACEHOLDER, None, None)

    targets = list(map(transform_target, as_list(document["target"])))
    return document | {"target": targets if isinstance(document["target"], list) else targets[0]}


def _is_annotation(document: Json) -> bool:
    kinds = as_list(document.get("type") or document.get("@type"))
    return any(get_type({"type": kind}) == "annotation" for kind in kinds)


def _is_within_depth(value: Any, depth: int) -> bool:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_within_depth(part, depth - 1) for part in parts)
    return True


def _replace_url(value: Any, old_url: str, new_url: str) -> Any:
    if isinstance(value, dict):
        return {key: _replace_url(part, old_url, new_url) for key, part in value.items()}
    if isinstance(value, list):
        return [_replace_url(part, old_url, new_url) for part in value]
    if isinstance(value, str) and value.partition("#")[0] == old_url:
        return new_url + value.removeprefix(old_url)
    return value
