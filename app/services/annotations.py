"""Build the annotations of a stored page, for routes and exports."""

from sqlalchemy import Connection

from manifests.iiif.builders import annotation_pages
from manifests.iiif.builders.annotation_pages import PublishedCanvas
from manifests.iiif.builders.contents import build_text_annotations
from manifests.iiif.source import Json
from manifests.iiif.url_builder import AnnotationLayer, UrlBuilder
from models.page import PageContent
from store.corrections.user_annotations import get_user_annotations_by_page
from store.entities.queries import apply_entity_metadata
from store.pages import Page
from store.sections.queries import get_contents_by_page


def build_canvas(urls: UrlBuilder, page: Page) -> PublishedCanvas:
    return PublishedCanvas(urls, page.volume_id, page.number, page.canvas_id, page.size)


def build_layer_page(
    connection: Connection,
    urls: UrlBuilder,
    page: Page,
    content: PageContent | None,
    layer: AnnotationLayer,
) -> Json:
    """Build the annotation page of `layer` for viewers, with user annotations sanitized."""
    canvas = build_canvas(urls, page)
    if layer == "notes":
        items = [
            note.build_sanitized_annotation(canvas)
            for note in get_user_annotations_by_page(connection, [page.id])[page.id]
        ]
    else:
        items = build_layer_annotations(connection, urls, page, content, layer)
    return annotation_pages.build_annotation_page(canvas, layer, items)


def build_layer_annotations(
    connection: Connection,
    urls: UrlBuilder,
    page: Page,
    content: PageContent | None,
    layer: AnnotationLayer,
) -> list[Json]:
    """Build `layer` for the Web Annotation Protocol, with user annotations as submitted."""
    canvas = build_canvas(urls, page)
    if layer == "notes":
        return [
            note.build_annotation(canvas)
            for note in get_user_annotations_by_page(connection, [page.id])[page.id]
        ]
    if layer == "texts":
        contents = get_contents_by_page(connection, [page.id]).get(page.id)
        return build_text_annotations(canvas, contents.texts if contents else ())
    if content is None:
        return []
    if layer == "lines":
        return annotation_pages.build_line_annotations(canvas, content)
    if layer == "words":
        return annotation_pages.build_word_annotations(canvas, content)
    return annotation_pages.build_mention_annotations(
        canvas, *apply_entity_metadata(connection, page.id, content)
    )
