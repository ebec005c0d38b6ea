"""The page view with its editors, and the list of visually similar pages."""

from typing import Literal

from fastapi import APIRouter, Response

from app.routes.parameters import PathNumber
from app.services.similarity import find_similar_pages
from app.web.mention_highlighting import highlight_mentions
from app.web.rendering import RendererDep
from manifests.language_tags import get_language_tag
from store.corrections.history import list_changes
from store.corrections.operations import get_content_or_blank
from store.corrections.user_annotations import get_user_annotations_by_page
from store.entities.queries import apply_entity_metadata, get_entity_ids_by_mention
from store.pages import find_page_at_position, get_page
from store.review.quality import list_user_classes
from store.review.text_accuracy import get_page_accuracy
from store.volumes import get_volume

router = APIRouter()


@router.get("/volumes/{volume_id}/pages/{number}")
def show_page(
    renderer: RendererDep,
    volume_id: str,
    number: PathNumber,
    tab: Literal["text", "lines", "names", "history"] = "text",
) -> Response:
    tab = tab if renderer.can_edit else "text"
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        page = get_page(connection, volume.id, number)
        stored = get_content_or_blank(connection, page)
        content, _ = apply_entity_metadata(connection, page.id, stored)
        return renderer.render_template(
            "page",
            volume=volume,
            page=page,
            previous=find_page_at_position(connection, volume.id, page.position - 1),
            next=find_page_at_position(connection, volume.id, page.position + 1),
            tab=tab,
            accuracy=get_page_accuracy(connection, page.id),
            user_classes=list_user_classes(connection) if renderer.can_edit else [],
            content=content,
            language=get_language_tag(content.text.language),
            highlighted_lines=highlight_mentions(content, stored=stored),
            entities=get_entity_ids_by_mention(connection, page.id),
            notes=get_user_annotations_by_page(connection, [page.id])[page.id],
            changes=list_changes(connection, page_id=page.id) if tab == "history" else [],
        )


@router.get("/volumes/{volume_id}/pages/{number}/similar")
def show_similar_pages(renderer: RendererDep, volume_id: str, number: PathNumber) -> Response:
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        page = get_page(connection, volume.id, number)
        matches = find_similar_pages(connection, page.id, renderer.signed_in)
        user_classes = list_user_classes(connection) if renderer.can_edit else []
    return renderer.render_template(
        "similar_pages",
        user_classes=user_classes,
        volume=volume,
        page=page,
        similar_pages=[match for match, _ in matches],
    )
