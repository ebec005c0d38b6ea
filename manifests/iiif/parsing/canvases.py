"""Parsing of a canvas of any Presentation version into a `SourcePage`.

`SourcePage.canvas` holds the canvas's description in Presentation 3, and:

- `paintings`: its painting annotations, each with a `body` and a selector under the key `place`;
- `annotations`: its annotation pages, with sanitized annotations as `items` if they are embedded.
"""

import hashlib
import re

from msgspec.structs import replace

from manifests.iiif.json_access import (
    as_objects,
    as_string,
    get_first_object,
    get_id,
    omit_empty,
    parse_language_map,
    parse_number,
    parse_size,
    select_text,
)
from manifests.iiif.parsing import resources
from manifests.iiif.parsing.annotations import (
    get_annotations,
    get_bodies,
    get_target,
    sanitize_annotation,
)
from manifests.iiif.parsing.metadata import parse_description
from manifests.iiif.parsing.services import find_image_service
from manifests.iiif.parsing.source_text import find_text_links
from manifests.iiif.selectors import get_selector_box, parse_selector
from manifests.iiif.source import Json, SourceImage, SourcePage
from manifests.iiif.url_normalization import resolve_url, strip_scheme
from models.page import Box, Size

_CROP = re.compile(r"square|(?:pct:)?(?:\d{1,8}(?:\.\d+)?,){3}\d{1,8}(?:\.\d+)?", re.ASCII)
_CSS_ROTATION = re.compile(r"rotate\((-?[\d.]+)deg\)")
_CSS_EXTERNAL_RESOURCE = re.compile(r"[<\\@]|url\(|image", re.IGNORECASE)
_SKIP_REASON_BY_TYPE = {
    "Sound": "It holds sound, not an image.",
    "Video": "It holds video, not an image.",
}


class _UnsupportedPaintingError(Exception):
    """The image is painted with a transform that cannot be inverted."""


def parse_canvas(node: Json, position: int, base_url: str) -> SourcePage:
    """The caller must make the result's `key` and `canvas_id` unique within the volume."""
    size, repairs = parse_size(node), []
    painted = [
        painting
        for annotation in _get_painting_annotations(node)
        for painting in _parse_paintings(annotation, base_url, size)
    ]
    paintings = [painting for painting, _ in painted]
    skip_reason = None
    try:
        parsed_images = [
            _parse_image(painting, raw_body, base_url, size) for painting, raw_body in painted
        ]
    except _UnsupportedPaintingError as error:
        parsed_images, skip_reason = [], str(error)
    images = sorted(filter(None, parsed_images), key=lambda image: -_get_area(image.region))
    if not images and skip_reason is None:
        reasons = (
            _SKIP_REASON_BY_TYPE.get(_get_default_choice(painting["body"])["type"])
            for painting in paintings
        )
        skip_reason = next(filter(None, reasons), "The canvas has no image.")
    if images and size is None:
        size = images[0].size and images[0].get_painted_size(images[0].size)
        repairs.append("The canvas has no size, so its image's is used.")
    duration = parse_number(node.get("duration"))
    canvas = parse_description(node, base_url) | omit_empty(
        duration=duration and max(0, duration),
        paintings=paintings,
        annotations=_parse_annotation_pages(node, base_url, size),
    )
    label = select_text(canvas.get("label", {})) or str(position + 1)
    declared_id = get_id(node)
    is_valid_id = "#" not in declared_id and resolve_url(declared_id, "") == declared_id
    return SourcePage(
        key=_compute_page_key(images, declared_id or label),
        label=label,
        canvas_id=declared_id if is_valid_id else None,
        size=size,
        images=tuple(images),
        canvas=canvas,
        texts=find_text_links(canvas),
        skip=skip_reason,
        repairs=tuple(repairs),
    )


def has_image(page: SourcePage) -> bool:
    """Return whether any painted body is an image, even one that cannot be processed."""
    default_bodies = (
        _get_default_choice(painting["body"]) for painting in page.canvas.get("paintings", ())
    )
    return any(body.get("source", body)["type"] == "Image" for body in default_bodies)


def _get_painting_annotations(node: Json) -> list[Json]:
    """Treat every annotation in `images` or `items` as painting, whatever its motivation."""
    annotations = as_objects(node.get("images"))
    for page in as_objects(node.get("items") or node.get("content")):
        annotations += [page] if "body" in page else get_annotations(page)
    return annotations


def _parse_paintings(
    annotation: Json, base_url: str, canvas_size: Size | None
) -> list[tuple[Json, Json]]:
    """Return (sanitized painting, raw body) for each body of `annotation`."""
    selector = parse_selector(get_target(annotation), canvas_size)
    if canvas_size and selector.get("xywh") == [0, 0, canvas_size.width, canvas_size.height]:
        del selector["xywh"]
    style = get_first_object(annotation.get("stylesheet"))
    css = as_string(style.get("value") or style.get("chars"))
    details = omit_empty(
        place=selector,
        stylesheet=not _CSS_EXTERNAL_RESOURCE.search(css)
        and css
        and {"type": "CssStylesheet", "value": css},
    )
    return [
        ({"body": body, **details}, raw_body)
        for raw_body in get_bodies(annotation)
        if (body := resources.parse_body(raw_body, base_url, "Image"))
    ]


def _get_default_choice(body: Json) -> Json:
    return _get_default_choice(body["items"][0]) if body["type"] == "Choice" else body


def _parse_image(
    painting: Json, raw_body: Json, base_url: str, canvas_size: Size | None
) -> SourceImage | None:
    default_body = _get_default_choice(painting["body"])
    file = default_body.get("source", default_body)
    if file["type"] != "Image":
        return None
    url, _, fragment = file["id"].partition("#xywh=")
    selector = default_body.get("selector", {})
    crop, rotation = selector.get("region", fragment), selector.get("rotation", "")
    if "styleClass" in default_body:
        css_rotation = _CSS_ROTATION.search(painting.get("stylesheet", {}).get("value", ""))
        rotation = css_rotation[1] if css_rotation else rotation
    service, size = None, parse_size(file)
    if citation := find_image_service(file, base_url):
        # The sanitized service has guessed defaults; the fetcher reads info.json instead.
        service = (find_image_service(raw_body, base_url) or citation)[0]
        url_region, url_rotation = resources.parse_region_and_rotation(url, service.id)
        if url_region not in ("", "full") or url_rotation not in ("", "0"):
            crop, rotation, size = crop or url_region, rotation or url_rotation, None
        elif (
            resources.is_scaled(url)
            and canvas_size
            and (not size or size.width < canvas_size.width)
        ):
            size = None
        size = parse_size(citation[1]) or size
    image = SourceImage(url, service, size, get_selector_box(painting.get("place", {})))
    return _apply_transform(image, crop, rotation) if crop or rotation else image


def _apply_transform(image: SourceImage, crop: str, rotation: str) -> SourceImage:
    if crop not in ("", "full") and not _CROP.fullmatch(crop):
        raise _UnsupportedPaintingError("The image is cropped to a region that cannot be read.")
    degrees = parse_number(rotation.removeprefix("!") or 0)
    if degrees is None or degrees % 90:
        raise _UnsupportedPaintingError("The image is rotated by other than a right angle.")
    return replace(
        image,
        crop=None if crop in ("", "full") else crop,
        mirrored=rotation.startswith("!"),
        rotation=round(degrees) % 360,
    )


def _get_area(region: Box | None) -> float:
    return region.area if region else float("inf")


def _compute_page_key(images: list[SourceImage], fallback: str) -> str:
    identity = fallback
    if images:
        image = images[0]
        identity = strip_scheme(image.service.id if image.service else image.url)
        if image.crop or image.mirrored or image.rotation:
            identity = f"{identity} {image.crop} {image.mirrored} {image.rotation}"
    return hashlib.blake2b(identity.encode(), digest_size=10).hexdigest()


def _parse_annotation_pages(node: Json, base_url: str, canvas_size: Size | None) -> list[Json]:
    pages = []
    for page in as_objects(node.get("annotations") or node.get("otherContent")):
        items = [
            sanitize_annotation(annotation, base_url, canvas_size)
            for annotation in get_annotations(page)
        ]
        url = resolve_url(get_id(page), base_url)
        if items or url:
            label = parse_language_map(page.get("label"))
            pages.append(omit_empty(id=url, type="AnnotationPage", label=label, items=items))
    return pages
