"""Parsing of images, audio, text and links of any version into sanitized Presentation 3."""

import re
from typing import Any

from manifests.iiif.html_sanitizer import (
    build_text_body,
    html_to_text,
    is_html,
    sanitize_html,
    strip_angle_brackets,
    to_plain_label,
)
from manifests.iiif.json_access import (
    as_objects,
    as_string,
    get_first_object,
    get_id,
    get_type,
    omit_empty,
    parse_language,
    parse_language_map,
    parse_media_type,
    parse_number,
    parse_size,
)
from manifests.iiif.parsing import services
from manifests.iiif.source import Json
from manifests.iiif.url_normalization import resolve_url

_TYPES = {
    **{name.lower(): name for name in ("Image", "Sound", "Video", "Text", "Dataset", "Model")},
    **{name.lower(): name for name in ("Manifest", "Collection", "Canvas")},
    **{"stillimage": "Image", "audio": "Sound", "movingimage": "Video", "document": "Text"},
}
_WEB_IMAGE = re.compile(r"\.(?:jpe?g|png|gif|webp)(?:$|\?)", re.IGNORECASE)
_SCALED = re.compile(r"/(?:!?\d*,\d*|pct:(?!100/)[\d.]+)/!?\d+/\w+(?:\.\w+)?$")
_IMAGE_REQUEST = re.compile(r"/((?:pct:)?[\d.,]+|square|full)/[^/]+/(!?[\d.]+)/\w+\.\w+")
_MAX_DEPTH = 4


def infer_resource_type(node: Json, default_type: str) -> str:
    kind = parse_media_type(node) or ""
    if kind == "application/pdf":
        return "Text"
    if declared_type := _TYPES.get(get_type(node)) or (kind and _TYPES.get(kind.partition("/")[0])):
        return declared_type
    return default_type


def parse_links(
    value: Any, base_url: str, default_type: str, default_label: str | None = None
) -> list[Json]:
    """`default_type` and `default_label` apply to links that declare none."""
    parsed_links = []
    for node in as_objects(value):
        if url := resolve_url(get_id(node), base_url):
            name = parse_language_map(node.get("label")) or (
                default_label and {"en": [default_label]}
            )
            profile = to_plain_label(as_string(node.get("profile")))
            details = omit_empty(label=name, format=parse_media_type(node), profile=profile)
            # A page's image may also be linked as a download, and a URL must have one type.
            is_image = details.get("format", "").startswith("image/")
            declared = "Image" if is_image else _TYPES.get(get_type(node))
            parsed_links.append({"id": url, "type": declared or default_type, **details})
    return parsed_links


def parse_images(value: Any, base_url: str) -> list[Json]:
    return [image for node in as_objects(value) if (image := _parse_file(node, base_url, "Image"))]


def parse_body(
    node: Json, base_url: str, default_type: str, *, is_tag: bool = False, depth: int = 0
) -> Json | None:
    """Parse an annotation body. A file whose type cannot be inferred gets `default_type`."""
    if depth > _MAX_DEPTH:
        return None
    if get_type(node) == "choice" or "default" in node:
        options = [
            option for key in ("default", "item", "items") for option in as_objects(node.get(key))
        ]
        parsed = [
            parse_body(option, base_url, default_type, is_tag=is_tag, depth=depth + 1)
            for option in options
        ]
        items = [item for item in parsed if item]
        return {"type": "Choice", "items": items} if items else None
    if "source" in node or "full" in node:
        return _parse_specific_resource(node, base_url, default_type, depth)
    if (text := get_body_text(node)) is not None:
        return _parse_textual_body(node, text, is_tag or get_type(node) == "tag")
    return _parse_file(node, base_url, default_type)


def get_body_text(node: Json) -> str | None:
    """Return a textual body's value, which may be HTML."""
    value = node.get("value", node.get("chars", node.get("cnt:chars")))
    return as_string(value) if isinstance(value, str) else None


def has_markup(node: Json, text: str) -> bool:
    declared = parse_media_type(node)
    return declared == "text/html" if declared else is_html(text)


def extract_plain_text(node: Json) -> str:
    """Return a textual body's value without markup."""
    text = get_body_text(node) or ""
    return html_to_text(text) if has_markup(node, text) else text


def _parse_textual_body(node: Json, text: str, is_tag: bool) -> Json:
    purpose = strip_angle_brackets(as_string(node.get("purpose")))
    if is_tag or purpose == "tagging":
        body = {
            "type": "TextualBody",
            "value": strip_angle_brackets(extract_plain_text(node)),
            "format": "text/plain",
        }
    elif has_markup(node, text):
        body = {"type": "TextualBody", "value": sanitize_html(text), "format": "text/html"}
    else:
        body = build_text_body(text)
    return body | omit_empty(language=parse_language(node.get("language")), purpose=purpose)


def _parse_specific_resource(
    node: Json, base_url: str, default_type: str, depth: int
) -> Json | None:
    source = parse_body(
        get_first_object(node.get("source") or node.get("full")),
        base_url,
        default_type,
        depth=depth + 1,
    )
    if source is None or "id" not in source:
        return source
    selector = get_first_object(node.get("selector"))
    fragment = as_string(selector.get("value")).partition("xywh=")[2]
    region = as_string(selector.get("region")) or fragment.replace("percent:", "pct:")
    rotation = selector.get("rotation")
    selector_properties = omit_empty(
        region=strip_angle_brackets(region.removeprefix("pixel:")),
        rotation=strip_angle_brackets(
            str(rotation) if isinstance(rotation, int) else as_string(rotation)
        ),
    )
    return {"type": "SpecificResource", "source": source} | omit_empty(
        id=resolve_url(get_id(node), base_url),
        selector=selector_properties and {"type": "ImageApiSelector", **selector_properties},
        styleClass=strip_angle_brackets(as_string(node.get("styleClass") or node.get("style"))),
        purpose=strip_angle_brackets(as_string(node.get("purpose"))),
    )


def _parse_file(node: Json, base_url: str, default_type: str) -> Json | None:
    url = resolve_url(get_id(node), base_url)
    kind, format_name, size = (
        infer_resource_type(node, default_type),
        parse_media_type(node),
        parse_size(node),
    )
    citations = services.parse_auth_services(node.get("service"), base_url)
    if kind == "Image" and (service_match := services.find_image_service(node, base_url)):
        service, service_node = service_match
        version = services.infer_image_api_version(service, url or "")
        if url is None or url.rstrip("/") == service.id or not _WEB_IMAGE.search(url):
            url, format_name = services.build_full_image_url(service, version), "image/jpeg"
        full_size = parse_size(service_node)
        details = omit_empty(
            width=full_size and full_size.width,
            height=full_size and full_size.height,
            sizes=services.parse_sizes(service_node),
            service=services.parse_auth_services(service_node.get("service"), base_url),
        )
        citations.insert(0, services.build_service_reference(service, version) | details)
    if url is None:
        return None
    duration = parse_number(node.get("duration"))
    return {"id": url, "type": kind} | omit_empty(
        format=format_name,
        width=size and size.width,
        height=size and size.height,
        duration=duration and max(0, duration),
        label="label" in node and parse_language_map(node["label"]),
        service=citations,
    )


def is_scaled(url: str) -> bool:
    """Return whether an Image API URL requests less than the full size."""
    return _SCALED.search(url) is not None


def parse_region_and_rotation(url: str, service_id: str) -> tuple[str, str]:
    """Return the region and rotation parameters of an Image API URL, or empty strings."""
    match = _IMAGE_REQUEST.fullmatch(url.removeprefix(service_id))
    return (match[1], match[2]) if match else ("", "")
