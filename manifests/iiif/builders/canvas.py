"""The published canvas of a page: the source's images and metadata, at the image's pixel size."""

import re

from manifests.iiif.html_sanitizer import escape_if_needed, to_plain_label
from manifests.iiif.json_access import omit_empty
from manifests.iiif.parsing.annotations import retarget_annotation
from manifests.iiif.parsing.resources import is_scaled
from manifests.iiif.parsing.services import build_service_reference, infer_image_api_version
from manifests.iiif.parsing.source_text import is_transcription, is_translation
from manifests.iiif.published import PublishedPage
from manifests.iiif.selectors import build_target, get_selector_box
from manifests.iiif.source import ImageService, Json, SourceImage, TextLink
from manifests.iiif.url_builder import UrlBuilder
from models.page import Classification

_TRANSCRIPTION = re.compile(r"text|ocr|transcri|djvu|\b(?:line|word)s?\b", re.IGNORECASE)
_ALTO = {
    "type": "Dataset",
    "label": {"en": ["Text of this page (ALTO)"]},
    "format": "application/alto+xml",
    "profile": "http://www.loc.gov/standards/alto/ns-v4#",
}


def build_canvas(volume_id: str, page: PublishedPage, urls: UrlBuilder) -> Json:
    page_url = urls.build_page_url(volume_id, page.number)
    canvas_id = urls.build_canvas_id(volume_id, page.number, page.source_canvas_id)
    canvas: Json = {"id": canvas_id, "type": "Canvas", **page.source.canvas}
    if "label" not in canvas:
        canvas["label"] = {"none": [to_plain_label(page.source.label)]}
    if page.source.size or "duration" not in canvas:
        canvas |= {"width": page.size.width, "height": page.size.height}
    paintings = canvas.pop("paintings", None) or [
        {"body": _build_local_image_body(image, urls)} for image in page.source.images
    ]
    items = [
        _build_painting(painting, f"{page_url}/painting/{number}", canvas_id, page)
        for number, painting in enumerate(paintings, 1)
    ]
    canvas["items"] = [{"id": f"{page_url}/painting", "type": "AnnotationPage", "items": items}]
    if "thumbnail" not in canvas and page.source.images and not page.source.images[0].service:
        # Universal Viewer cannot derive a thumbnail from an image without a service.
        canvas["thumbnail"] = [{"id": page.source.images[0].url, "type": "Image"}]
    displayed, linked = _copy_source_annotations(page, page_url, canvas_id)
    canvas["annotations"] = [
        # A reference must have no `items`, or viewers do not fetch it.
        {"id": urls.build_layer_url(volume_id, page.number, layer), "type": "AnnotationPage"}
        for layer in ("lines", "names", "notes", "texts")
        if {"notes": page.has_notes, "texts": page.has_identified_texts}.get(layer, True)
    ] + displayed
    # mirador-textoverlay uses the first ALTO file, and only ours has this canvas's coordinates.
    alto = [{"id": urls.build_alto_url(volume_id, page.number), **_ALTO}] if page.word_count else []
    return canvas | omit_empty(
        metadata=_build_metadata(page) + canvas.get("metadata", []),
        seeAlso=alto + canvas.get("seeAlso", []) + linked,
        rendering=alto + canvas.get("rendering", []),
    )


def build_metadata_entry(label: str, value: str) -> Json:
    return {"label": {"en": [label]}, "value": {"en": [escape_if_needed(value)]}}


def _build_local_image_body(image: SourceImage, urls: UrlBuilder) -> Json:
    body: Json = {"id": urls.resolve_local_url(image.url), "type": "Image"}
    if image.size:
        body |= {"width": image.size.width, "height": image.size.height}
    if service := image.service:
        public_service = ImageService(
            urls.resolve_local_url(service.id), service.version, service.level
        )
        citation = build_service_reference(
            public_service, infer_image_api_version(service, image.url)
        )
        body |= {"format": "image/jpeg", "service": [citation]}
    return body


def _build_painting(
    painting: Json, annotation_id: str, canvas_id: str, page: PublishedPage
) -> Json:
    annotation = {"id": annotation_id, "type": "Annotation", "motivation": "painting", **painting}
    selector, body = annotation.pop("place", {}), painting["body"]
    annotation["target"] = build_target(selector, canvas_id, page.source.size, page.size)
    if len(page.source.images) == 1 and body.get("id") == (image := page.source.images[0]).url:
        declared = (body.get("width"), body.get("height"))
        measured = (page.size.width, page.size.height)
        if declared != measured and not (selector or image.crop or is_scaled(image.url)):
            annotation["body"] = body | {"width": page.size.width, "height": page.size.height}
    return annotation


def _copy_source_annotations(
    page: PublishedPage, page_url: str, canvas_id: str
) -> tuple[list[Json], list[Json]]:
    """Return the source's annotation pages as two lists: to display, and to link in `seeAlso`."""
    displayed, linked = [], []
    # Viewers would list imported lines twice, once without their corrections.
    imported = page.source.texts[:1] if page.imported else ()
    for number, source_page in enumerate(page.source.canvas.get("annotations", ()), 1):
        if "items" in source_page:
            is_imported = TextLink("annotations") in imported and not is_translation(source_page)
            items = [
                retarget_annotation(item, canvas_id, page.source.size, page.size)
                | {"id": f"{page_url}/source/{number}/{index}", **omit_empty(via=item.get("id"))}
                for index, item in enumerate(source_page["items"], 1)
                if not (
                    is_imported
                    and is_transcription(item)
                    and get_selector_box(item.get("place", {}))
                )
            ]
            if items:
                displayed.append(
                    source_page | {"id": f"{page_url}/source/{number}", "items": items}
                )
        elif (
            page.source_canvas_id is None
            or TextLink("annotations", source_page["id"]) in imported
            or (page.word_count and _is_transcription_page(source_page))
        ):
            # The page targets the source's canvas, or would duplicate the published lines.
            linked.append({"label": {"en": ["Annotations"]}, **source_page, "type": "Dataset"})
        else:
            displayed.append(source_page)
    return displayed, linked


def _is_transcription_page(page: Json) -> bool:
    return _TRANSCRIPTION.search(f"{page['id']} {page.get('label')}") is not None


def _build_metadata(page: PublishedPage) -> list[Json]:
    entries = _build_class_entries(page.classification) if page.classification else []
    if processing_note := page.processing_note or page.source.skip:
        entries.append(build_metadata_entry("Processing note", processing_note))
    return entries


def _build_class_entries(classification: Classification) -> list[Json]:
    entries = [build_metadata_entry("Page class", classification.label)]
    if classification.creator:
        return [*entries, build_metadata_entry("Class chosen by", classification.creator)]
    entries.append(build_metadata_entry("Class score", f"{classification.score:.2f}"))
    if classification.halves:
        entries.append(
            build_metadata_entry("Left and right page", ", ".join(classification.halves))
        )
    if classification.explanation:
        entries.append(build_metadata_entry("Evidence", classification.explanation))
    return entries
