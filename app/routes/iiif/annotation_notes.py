"""W3C Web Annotation Protocol routes for user annotations (notes), stored as submitted."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from app.context import AppContext
from app.routes.iiif.annotation_protocol import (
    ANNOTATION_REQUEST_BODY,
    CANVAS_CONTAINER_PATH,
    VOLUME_CONTAINER_PATH,
    AnnotationBodyDep,
    build_read_response,
    build_write_response,
    require_current_annotation,
)
from app.routes.parameters import IfMatchHeader, PathNumber
from app.server.auth import AppContextDep, EditorDep, PrincipalDep
from app.services.annotations import build_canvas
from app.services.editing import begin_indexed_write, get_visible_page
from manifests.iiif.parsing.annotations import get_target_url
from manifests.iiif.source import Json
from manifests.iiif.user_annotations import (
    get_canvas_ids,
    move_id_to_via,
    prepare_for_storage,
    preserve_external_ids,
)
from models.errors import BadInputError
from store.corrections.user_annotations import (
    add_user_annotation,
    get_user_annotation,
    replace_user_annotation,
)
from store.pages import Page, list_pages
from store.volumes import get_volume

router = APIRouter(tags=["Annotations"])

_NOTE_PATH = CANVAS_CONTAINER_PATH + "{note}"


@router.post(VOLUME_CONTAINER_PATH, status_code=201, openapi_extra=ANNOTATION_REQUEST_BODY)
def annotate_volume(
    volume: str, context: AppContextDep, editor: EditorDep, submitted: AnnotationBodyDep
) -> Response:
    """Add a note to the canvas that it targets."""
    with begin_indexed_write(context) as connection:
        get_volume(connection, volume, include_private=True)
        target = get_target_url(submitted)
        for page in list_pages(connection, volume):
            if target in get_canvas_ids(build_canvas(context.urls, page)):
                return _create_note(connection, context, page, submitted, editor.name)
        raise BadInputError(
            "The annotation's first target must be a canvas of this volume, "
            f"but is {target[:200]!r}."
        )


@router.post(CANVAS_CONTAINER_PATH, status_code=201, openapi_extra=ANNOTATION_REQUEST_BODY)
def annotate_canvas(
    volume: str,
    page: PathNumber,
    context: AppContextDep,
    editor: EditorDep,
    submitted: AnnotationBodyDep,
) -> Response:
    """Add a note to this canvas."""
    with begin_indexed_write(context) as connection:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        return _create_note(connection, context, stored_page, submitted, editor.name)


@router.options(_NOTE_PATH, include_in_schema=False)
@router.get(_NOTE_PATH)
def read_note(
    volume: str,
    page: PathNumber,
    note: PathNumber,
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get a note as it was submitted."""
    with context.database.read() as connection:
        stored_page = get_visible_page(connection, volume, page, principal.can_view_private)
        return build_read_response(
            request, _load_annotation(connection, context, stored_page, note)
        )


@router.put(_NOTE_PATH, openapi_extra=ANNOTATION_REQUEST_BODY)
def put_note(
    volume: str,
    page: PathNumber,
    note: PathNumber,
    context: AppContextDep,
    editor: EditorDep,
    submitted: AnnotationBodyDep,
    if_match: IfMatchHeader = None,
) -> Response:
    """Replace a note."""
    with begin_indexed_write(context) as connection:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        current = _load_annotation(connection, context, stored_page, note)
        require_current_annotation(current, if_match, submitted)
        document = prepare_for_storage(
            preserve_external_ids(current, submitted), build_canvas(context.urls, stored_page)
        )
        replace_user_annotation(connection, stored_page, note, document, editor.name)
        return build_write_response(_load_annotation(connection, context, stored_page, note))


@router.delete(_NOTE_PATH, status_code=204)
def delete_note(
    volume: str,
    page: PathNumber,
    note: PathNumber,
    context: AppContextDep,
    editor: EditorDep,
    if_match: IfMatchHeader = None,
) -> None:
    """Delete a note. The deletion can be undone."""
    with begin_indexed_write(context) as connection:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        require_current_annotation(
            _load_annotation(connection, context, stored_page, note), if_match
        )
        replace_user_annotation(connection, stored_page, note, None, editor.name)


def _create_note(
    connection: Connection, context: AppContext, page: Page, submitted: Json, author: str
) -> Response:
    document = prepare_for_storage(move_id_to_via(submitted), build_canvas(context.urls, page))
    note = add_user_annotation(connection, page, document, author)
    return build_write_response(_load_annotation(connection, context, page, note), 201)


def _load_annotation(connection: Connection, context: AppContext, page: Page, note: int) -> Json:
    return get_user_annotation(connection, page.id, note).build_annotation(
        build_canvas(context.urls, page)
    )
