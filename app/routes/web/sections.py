"""A volume's contents and their editor, the comparison of volumes, and the reference sets."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from app.server.auth import EditorDep
from app.services.comparison import MAX_COMPARED_VOLUMES, compare_volumes
from app.web import csp
from app.web.assets import get_package_url
from app.web.rendering import FilterQuery, RendererDep
from models.sections.contents import find_entry
from models.sections.vocabulary import HOURS, SECTION_TITLES
from store.corrections.history import list_changes
from store.pages import get_page
from store.sections.queries import get_page_labels, get_volume_contents, list_similar_volumes
from store.sections.references import list_reference_sets
from store.volumes import get_volume, list_volumes

router = APIRouter()

_MAX_SIMILAR_VOLUMES = 7
_MAX_SUGGESTED_VOLUMES = 10
_MAX_CHANGES = 200


def load_contents_values(connection: Connection, volume_id: str) -> dict[str, Any]:
    """Return the template values that partials/contents.html needs."""
    contents = get_volume_contents(connection, volume_id)
    page_labels = get_page_labels(connection, volume_id) if contents.entries else {}
    return {"contents": contents, "page_labels": page_labels}


@router.get("/volumes/{volume_id}/contents")
def show_contents(renderer: RendererDep, volume_id: str, edit: str = "") -> Response:
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        contents = get_volume_contents(connection, volume.id)
        changes = (
            list_changes(connection, volume_id=volume.id, limit=_MAX_CHANGES)
            if renderer.can_edit
            else []
        )
        edited_section, edited = find_entry(contents.entries, edit) or (None, None)
        return renderer.render_template(
            "contents",
            volume=volume,
            contents=contents,
            page_labels=get_page_labels(connection, volume.id),
            edited=edited,
            edited_section=edited_section,
            section_titles=SECTION_TITLES,
            hours=HOURS,
            similar_volumes=list_similar_volumes(
                connection, volume.id, renderer.signed_in, _MAX_SIMILAR_VOLUMES
            ),
            changes=[change for change in changes if change.kind == "section"],
        )


@router.get("/compare")
def show_comparison(
    renderer: RendererDep,
    volume: Annotated[list[str], Query(default_factory=list)],
    differences: bool = False,
    add: FilterQuery = "",
) -> Response:
    with renderer.context.database.read() as connection:
        volumes, rows = compare_volumes(connection, volume, renderer.signed_in)
        found = list_volumes(connection, renderer.signed_in, add) if add else []
        return renderer.render_template(
            "comparison",
            volumes=volumes,
            rows=rows,
            page_labels=[get_page_labels(connection, volume.id) for volume in volumes],
            differences=differences,
            add=add,
            can_add=len(volumes) < MAX_COMPARED_VOLUMES,
            suggestions=[other for other in found if other.id not in volume][
                :_MAX_SUGGESTED_VOLUMES
            ],
        )


@router.get("/compare/view")
def show_pages_side_by_side(
    renderer: RendererDep,
    volume: Annotated[list[str], Query(min_length=1, max_length=MAX_COMPARED_VOLUMES)],
    page: Annotated[list[int], Query(min_length=1, max_length=MAX_COMPARED_VOLUMES)],
    title: FilterQuery = "Side by side",
) -> Response:
    urls, windows = renderer.context.urls, []
    with renderer.context.database.read() as connection:
        for volume_id, number in zip(volume, page, strict=False):
            get_volume(connection, volume_id, renderer.signed_in)
            canvas_id = get_page(connection, volume_id, number).canvas_id
            window = {
                "manifestId": urls.build_manifest_url(volume_id),
                "canvasId": urls.build_canvas_id(volume_id, number, canvas_id),
            }
            windows.append(window)
    package = get_package_url("mirador", renderer.root)
    return renderer.render_template(
        "side_by_side",
        policy=csp.build_viewer_policy(package),
        package=package,
        title=title,
        windows=windows,
    )


@router.get("/references")
def show_references(renderer: RendererDep, _: EditorDep) -> Response:
    with renderer.context.database.read() as connection:
        return renderer.render_template("references", sets=list_reference_sets(connection))
