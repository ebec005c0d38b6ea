"""W3C Web Annotation Protocol routes for lines, words and names. A write is a correction."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Request, Response
from sqlalchemy import Connection

from app.context import AppContext
from app.routes.iiif.annotation_protocol import (
    ANNOTATION_REQUEST_BODY,
    AnnotationBodyDep,
    build_read_response,
    build_write_response,
    require_current_annotation,
)
from app.routes.parameters import IfMatchHeader, PathNumber
from app.server.auth import AppContextDep, EditorDep, PrincipalDep
from app.services.annotations import build_canvas, build_layer_annotations
from app.services.editing import (
    begin_indexed_write,
    get_mention,
    get_visible_page,
    write_with_tagger,
)
from manifests.iiif.annotation_protocol import (
    parse_submitted_box,
    parse_submitted_text,
    parse_submitted_type,
)
from manifests.iiif.source import Json
from models.errors import BadInputError, NotFoundError
from store.corrections.operations import (
    MentionTagger,
    correct_line,
    get_content_or_blank,
    remove_line,
    remove_mention,
    set_mention,
)
from store.pages import Page, get_content

router = APIRouter(tags=["Annotations"])

_ANNOTATION_PATH = "/iiif/{volume}/canvas/{page}/{layer}/{key}"
_READ_ONLY_HEADERS = {"Allow": "GET, HEAD, OPTIONS"}

TextLayer = Literal["lines", "names", "words"]
AnnotationKey = Annotated[str, Path(pattern=r"^[1-9][0-9]{0,8}(-[0-9]{1,6}){0,2}$")]


@router.options(_ANNOTATION_PATH, include_in_schema=False)
@router.get(_ANNOTATION_PATH)
def get_annotation(
    volume: str,
    page: PathNumber,
    layer: TextLayer,
    key: AnnotationKey,
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get the annotation of a line, word or name."""
    with context.database.read() as connection:
        stored_page = get_visible_page(connection, volume, page, principal.can_view_private)
        annotation = _load_annotation(connection, context, stored_page, layer, key)
    response = build_read_response(request, annotation)
    if layer == "words":
        response.headers.update(_READ_ONLY_HEADERS)
    return response


@router.put(_ANNOTATION_PATH, openapi_extra=ANNOTATION_REQUEST_BODY)
def put_annotation(
    volume: str,
    page: PathNumber,
    layer: TextLayer,
    key: AnnotationKey,
    context: AppContextDep,
    editor: EditorDep,
    submitted: AnnotationBodyDep,
    if_match: IfMatchHeader = None,
) -> Response:
    """Correct a line's text and box, or a name's text and type."""

    def apply_correction(connection: Connection, tag_mentions: MentionTagger) -> Response:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        current = _load_editable_annotation(connection, context, stored_page, layer, key)
        require_current_annotation(current, if_match, submitted)
        canvas = build_canvas(context.urls, stored_page)
        text, box = parse_submitted_text(submitted), parse_submitted_box(submitted, canvas)
        if layer == "lines":
            correct_line(connection, stored_page, int(key), text, box, editor.name, tag_mentions)
        else:
            if box and box != parse_submitted_box(current, canvas):
                raise BadInputError(
                    f"The target of name {key} cannot be moved to {box.xywh}. "
                    "Delete the name and create another."
                )
            mention = get_mention(get_content_or_blank(connection, stored_page), key)
            entity_type = (
                parse_submitted_type(submitted) or parse_submitted_type(current) or mention.type
            )
            words = range(mention.start, mention.end)
            set_mention(connection, stored_page, mention, entity_type, words, text, editor.name)
        return build_write_response(_load_annotation(connection, context, stored_page, layer, key))

    return write_with_tagger(context, volume, page, apply_correction)


@router.delete(_ANNOTATION_PATH, status_code=204)
def delete_annotation(
    volume: str,
    page: PathNumber,
    layer: TextLayer,
    key: AnnotationKey,
    context: AppContextDep,
    editor: EditorDep,
    if_match: IfMatchHeader = None,
) -> None:
    """Delete a line or a name. The deletion can be undone."""
    with begin_indexed_write(context) as connection:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        require_current_annotation(
            _load_editable_annotation(connection, context, stored_page, layer, key), if_match
        )
        if layer == "lines":
            remove_line(connection, stored_page, int(key), editor.name)
        else:
            mention = get_mention(get_content_or_blank(connection, stored_page), key)
            remove_mention(connection, stored_page, mention, editor.name)


def _load_annotation(
    connection: Connection, context: AppContext, page: Page, layer: TextLayer, key: str
) -> Json:
    content = get_content(connection, page.id)
    for annotation in build_layer_annotations(connection, context.urls, page, content, layer):
        if annotation["id"].endswith(f"/{key}"):
            return annotation
    raise NotFoundError(f"Annotation {layer}/{key} was not found on page {page.number}.")


def _load_editable_annotation(
    connection: Connection, context: AppContext, page: Page, layer: TextLayer, key: str
) -> Json:
    if layer == "words":
        raise HTTPException(
            405, f"Word {key} is read-only. Correct its line instead.", _READ_ONLY_HEADERS
        )
    return _load_annotation(connection, context, page, layer, key)
