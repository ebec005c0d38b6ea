"""Parsing and sanitizing of third-party annotations, so that no viewer crashes or runs them.

A sanitized annotation has a selector (see `manifests.iiif.selectors`) under the key `place`,
instead of a `target`.
"""

from manifests.iiif.html_sanitizer import build_text_body, strip_angle_brackets
from manifests.iiif.json_access import (
    as_list,
    as_objects,
    as_string,
    get_first_object,
    get_id,
    omit_empty,
    parse_language_map,
    select_text,
)
from manifests.iiif.parsing.resources import parse_body
from manifests.iiif.selectors import build_target, parse_selector
from manifests.iiif.source import Json
from manifests.iiif.url_normalization import resolve_url
from models.page import Size

PRESENTATION_CONTEXT = "http://iiif.io/api/presentation/3/context.json"


def get_motivations(annotation: Json) -> list[str]:
    declared = (as_string(motivation) for motivation in as_list(annotation.get("motivation")))
    names = (
        strip_angle_brackets(name.removeprefix("oa:").removeprefix("sc:").lower())
        for name in declared
    )
    return list(dict.fromkeys(name for name in names if name))


def get_granularity(annotation: Json) -> str:
    # Europeana's lists predate the Text Granularity extension and use `dcType`.
    declared = as_string(annotation.get("textGranularity") or annotation.get("dcType")).lower()
    return declared if declared in ("page", "block", "paragraph", "line", "word", "glyph") else ""


def get_bodies(annotation: Json) -> list[Json]:
    if isinstance(value := annotation.get("bodyValue"), str):
        return [{"value": value, "format": "text/plain"}]
    return as_objects(annotation.get("body") or annotation.get("resource"))


def get_target(annotation: Json) -> object:
    return annotation.get("target") or annotation.get("on")


def get_target_url(annotation: Json) -> str:
    """Return the URL of the first target, without its fragment."""
    node = get_first_object(get_target(annotation))
    return get_id(get_first_object(node.get("source") or node.get("full")) or node).partition("#")[
        0
    ]


def get_annotations(page: Json) -> list[Json]:
    """Return the annotations embedded in an annotation page or a version 2 list."""
    items = as_list(page.get("items") or page.get("resources"))
    return [annotation for annotation in items if isinstance(annotation, dict)]


def sanitize_annotation(annotation: Json, base_url: str, canvas_size: Size | None) -> Json:
    # Version 2 uses `painting` for transcriptions; version 3 reserves it for canvas content.
    motivations = [
        name.replace("painting", "supplementing") for name in get_motivations(annotation)
    ]
    is_tag = motivations == ["tagging"]
    bodies = [
        parsed_body
        for node in get_bodies(annotation)
        if (parsed_body := parse_body(node, base_url, "Text", is_tag=is_tag))
    ]
    bodies = bodies or [build_text_body("")]
    # Mirador crashes on a lone tag that has no value.
    if not motivations or (is_tag and any("value" not in parsed_body for parsed_body in bodies)):
        motivations.append("commenting")
    return omit_empty(
        id=resolve_url(get_id(annotation), base_url),
        type="Annotation",
        motivation=motivations[0] if len(motivations) == 1 else motivations,
        label=parse_language_map(annotation.get("label")),
        creator=_parse_creator(annotation),
        body=bodies[0] if len(bodies) == 1 else bodies,
        place=parse_selector(get_target(annotation), canvas_size),
        textGranularity=get_granularity(annotation),
    )


def _parse_creator(annotation: Json) -> Json | None:
    people = as_list(annotation.get("creator"))
    names = [person.get("name") if isinstance(person, dict) else person for person in people]
    return build_person(name) if (name := select_text(parse_language_map(names))) else None


def build_person(name: str) -> Json:
    return {"type": "Person", "name": name}


def retarget_annotation(
    annotation: Json, canvas_id: str, old_size: Size | None, new_size: Size | None
) -> Json:
    # Only our own pages declare the context that `textGranularity` needs.
    published = {key: value for key, value in annotation.items() if key != "textGranularity"}
    published["target"] = build_target(published.pop("place", {}), canvas_id, old_size, new_size)
    return published
