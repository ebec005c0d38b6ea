"""The page editor's API: corrections to lines, names and classes, their history, and undo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request
from msgspec import Struct
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.routes.parameters import IfMatchHeader, PathNumber
from app.schemas import (
    ChangeIdResponse,
    ChangeListResponse,
    ClassificationResponse,
    KeyedMentionResponse,
    LineResponse,
    PageTextResponse,
)
from app.server.auth import AppContextDep, EditorDep
from app.server.edit_conflicts import PagePrecondition, format_page_etag, require_expected_labels
from app.server.etags import require_etag_match
from app.server.responses import JsonResponse, TypedRoute
from app.server.uploads import describe_upload_body, read_uploaded_image
from app.services.editing import (
    begin_indexed_write,
    get_mention,
    get_visible_page,
    write_with_tagger,
)
from app.services.text_uploads import prepare_page_upload, prepare_volume_upload
from manifests.iiif.json_access import MAX_DIMENSION
from models.corrections.line_etags import compute_names_etags
from models.corrections.mention_ids import get_mentions_by_id
from models.page import Box, EntityType, Mention
from store.corrections import operations, undo
from store.corrections.history import list_changes
from store.corrections.operations import MentionTagger
from store.corrections.text_uploads import save_uploaded_texts
from store.entities.queries import apply_entity_metadata
from store.pages import Page, get_page

router = APIRouter(prefix="/api", tags=["Corrections"], route_class=TypedRoute)

MAX_PAGES_RELABELLED = 10_000
_PAGE_PATH = "/volumes/{volume}/pages/{page}"

Coordinate = Annotated[int, Field(ge=0, le=MAX_DIMENSION)]
Length = Annotated[int, Field(ge=1, le=MAX_DIMENSION)]
Rectangle = Annotated[
    tuple[Coordinate, Coordinate, Length, Length],
    Field(description="x, y, width and height, in canvas coordinates."),
]


class AddLineRequest(BaseModel):
    text: str
    box: Rectangle


class UpdateLineRequest(BaseModel):
    text: str
    box: Rectangle | None = None


class MentionRequest(BaseModel):
    type: EntityType
    start: Coordinate = Field(description="Index of the first word, among the page's words.")
    end: Coordinate = Field(description="Index after the last word.")
    text: str | None = Field(None, description="Defaults to the text of the words.")
    line: Coordinate | None = Field(None, description="Count `start` and `end` from this line.")


class PageLocator(BaseModel):
    volume: str
    page: int
    expected_label: str | None = Field(
        None,
        description="The label that a user had given the page when it was read, or null. If this "
        "is sent and a user has set another label since, the request fails with 412.",
    )


class RelabelRequest(BaseModel):
    label: str
    pages: list[PageLocator] = Field(min_length=1, max_length=MAX_PAGES_RELABELLED)


@dataclass
class _PageEditSession:
    """The parameters that all page corrections share."""

    volume: str
    page: PathNumber
    context: AppContextDep
    editor: EditorDep
    if_match: IfMatchHeader = None

    def apply_correction(
        self, correct: Callable[[Connection, Page, PagePrecondition], int]
    ) -> JsonResponse[PageTextResponse]:
        """Call `correct`, which returns a change id, and respond with the page's new state."""
        with begin_indexed_write(self.context) as connection:
            return self._correct_page(connection, correct)

    def apply_line_correction(
        self, correct: Callable[..., int], line_id: int | None = None
    ) -> JsonResponse[PageTextResponse]:
        """Call `correct(connection, page, author=, tag_mentions=)` if `line_id` is current."""

        def write(
            connection: Connection, tag_mentions: MentionTagger
        ) -> JsonResponse[PageTextResponse]:
            def correct_line(_: Connection, page: Page, precondition: PagePrecondition) -> int:
                if line_id is not None:
                    precondition.require_current_line(line_id)
                return correct(connection, page, author=self.editor.name, tag_mentions=tag_mentions)

            return self._correct_page(connection, correct_line)

        return write_with_tagger(self.context, self.volume, self.page, write)

    def _correct_page(
        self, connection: Connection, correct: Callable[[Connection, Page, PagePrecondition], int]
    ) -> JsonResponse[PageTextResponse]:
        page = get_visible_page(connection, self.volume, self.page, include_private=True)
        content = operations.get_content_or_blank(connection, page)
        change_id = correct(connection, page, PagePrecondition(self.if_match, page, content))
        updated_page = get_page(connection, self.volume, self.page)
        return build_page_response(connection, updated_page, change_id)


class VolumeTextUploadResponse(Struct):
    """`pages` lists the numbers of the pages whose text was replaced by change `change`."""

    change: int
    pages: list[int]


async def _read_upload(request: Request, _: EditorDep) -> bytes:
    return (await read_uploaded_image(request))[0]


UploadDep = Annotated[bytes, Depends(_read_upload)]
PageEditDep = Annotated[_PageEditSession, Depends()]


@router.get(f"{_PAGE_PATH}/text")
def get_page_text(
    volume: str, page: PathNumber, context: AppContextDep, _: EditorDep
) -> JsonResponse[PageTextResponse]:
    """Get a page's lines, names and latest changes. Every correction returns the same type."""
    with context.database.read() as connection:
        stored_page = get_visible_page(connection, volume, page, include_private=True)
        return build_page_response(connection, stored_page)


@router.put(f"{_PAGE_PATH}/text", openapi_extra=describe_upload_body("application/xml"))
def upload_page_text(
    volume: str,
    page: PathNumber,
    context: AppContextDep,
    editor: EditorDep,
    data: UploadDep,
    if_match: IfMatchHeader = None,
) -> JsonResponse[PageTextResponse]:
    """Replace the page's text with an ALTO, hOCR or PAGE file, as a change that can be undone."""
    uploads = prepare_page_upload(context, volume, page, data)
    with begin_indexed_write(context) as connection:
        current = get_visible_page(connection, volume, page, include_private=True)
        require_etag_match(if_match, format_page_etag(current))
        change_id = save_uploaded_texts(connection, uploads, editor.name)
        updated = get_visible_page(connection, volume, page, include_private=True)
        return build_page_response(connection, updated, change_id)


@router.put("/volumes/{volume}/text", openapi_extra=describe_upload_body("application/zip"))
def upload_volume_text(
    volume: str, context: AppContextDep, editor: EditorDep, data: UploadDep
) -> JsonResponse[VolumeTextUploadResponse]:
    """Replace the text of many pages with a ZIP of ALTO, hOCR or PAGE files, as one change."""
    uploads = prepare_volume_upload(context, volume, data)
    with begin_indexed_write(context) as connection:
        # The volume or a page may have been removed during tagging.
        page_numbers = [
            get_visible_page(connection, volume, page.number, include_private=True).number
            for page, _ in uploads
        ]
        change_id = save_uploaded_texts(connection, uploads, editor.name)
    return JsonResponse(VolumeTextUploadResponse(change_id, page_numbers))


@router.post(f"{_PAGE_PATH}/lines")
def add_line(body: AddLineRequest, edit: PageEditDep) -> JsonResponse[PageTextResponse]:
    return edit.apply_line_correction(
        partial(operations.add_line, text=body.text, box=Box(*body.box))
    )


@router.put(f"{_PAGE_PATH}/lines/{{line}}")
def update_line(
    line: PathNumber, body: UpdateLineRequest, edit: PageEditDep
) -> JsonResponse[PageTextResponse]:
    box = Box(*body.box) if body.box else None
    return edit.apply_line_correction(
        partial(operations.correct_line, line_id=line, text=body.text, box=box), line
    )


@router.delete(f"{_PAGE_PATH}/lines/{{line}}")
def remove_line(line: PathNumber, edit: PageEditDep) -> JsonResponse[PageTextResponse]:
    def remove(connection: Connection, page: Page, precondition: PagePrecondition) -> int:
        precondition.require_current_line(line)
        return operations.remove_line(connection, page, line, edit.editor.name)

    return edit.apply_correction(remove)


@router.post(f"{_PAGE_PATH}/names")
def add_mention(body: MentionRequest, edit: PageEditDep) -> JsonResponse[PageTextResponse]:
    """Add a name, replacing any that overlaps its words."""
    return edit.apply_correction(
        partial(_set_mention, key=None, body=body, author=edit.editor.name)
    )


@router.put(f"{_PAGE_PATH}/names/{{name}}")
def update_mention(
    name: str, body: MentionRequest, edit: PageEditDep
) -> JsonResponse[PageTextResponse]:
    return edit.apply_correction(
        partial(_set_mention, key=name, body=body, author=edit.editor.name)
    )


@router.delete(f"{_PAGE_PATH}/names/{{name}}")
def remove_mention(name: str, edit: PageEditDep) -> JsonResponse[PageTextResponse]:
    def remove(connection: Connection, page: Page, precondition: PagePrecondition) -> int:
        mention = _get_current_mention(precondition, name)
        return operations.remove_mention(connection, page, mention, edit.editor.name)

    return edit.apply_correction(remove)


@router.post("/labels")
def relabel_pages(
    body: RelabelRequest, context: AppContextDep, editor: EditorDep
) -> JsonResponse[ChangeIdResponse]:
    """Set the class of one or more pages, as a single change."""
    with begin_indexed_write(context) as connection:
        pages = [
            get_visible_page(connection, locator.volume, locator.page, include_private=True)
            for locator in body.pages
        ]
        expected_labels = [
            (page, locator.expected_label)
            for page, locator in zip(pages, body.pages, strict=True)
            if "expected_label" in locator.model_fields_set
        ]
        require_expected_labels(expected_labels, body.label)
        page_ids = [page.id for page in pages]
        change_id = operations.relabel_pages(connection, page_ids, body.label, editor.name)
    return JsonResponse(ChangeIdResponse(change_id))


@router.get("/changes")
def get_change_history(
    context: AppContextDep,
    _: EditorDep,
    volume: str | None = None,
    before: Annotated[int | None, Query(ge=1, lt=2**63, description="A change id.")] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> JsonResponse[ChangeListResponse]:
    """List corrections, newest first."""
    with context.database.read() as connection:
        changes = list_changes(connection, volume_id=volume, before=before, limit=limit)
    return JsonResponse(ChangeListResponse(changes))


@router.post("/changes/{change}/undo", status_code=204)
def undo_change(
    change: Annotated[int, Path(ge=1, lt=2**63)], context: AppContextDep, editor: EditorDep
) -> None:
    """Undo a change of any age. Later changes remain in effect; if they replaced it, 400."""
    with begin_indexed_write(context) as connection:
        undo.undo_change(connection, change, editor.name)


def _get_current_mention(precondition: PagePrecondition, key: str) -> Mention:
    precondition.require_current_mention(key)
    return get_mention(precondition.content, key)


def _set_mention(
    connection: Connection,
    page: Page,
    precondition: PagePrecondition,
    key: str | None,
    body: MentionRequest,
    author: str,
) -> int:
    replaced = _get_current_mention(precondition, key) if key else None
    words = precondition.require_current_words(body.start, body.end, body.line)
    return operations.set_mention(connection, page, replaced, body.type, words, body.text, author)


def build_page_response(
    connection: Connection, page: Page, change_id: int | None = None
) -> JsonResponse[PageTextResponse]:
    stored = operations.get_content_or_blank(connection, page)
    content, names_etags = (
        apply_entity_metadata(connection, page.id, stored)[0],
        compute_names_etags(stored),
    )
    state = PageTextResponse(
        label=page.label,
        width=page.width,
        height=page.height,
        classification=ClassificationResponse.from_classification(page.classification)
        if page.classification
        else None,
        lines=[LineResponse.from_line(line, names_etags[line.id]) for line in content.text.lines],
        names=[
            KeyedMentionResponse.from_mention(mention, id=key)
            for key, mention in get_mentions_by_id(content).items()
        ],
        changes=list_changes(connection, page_id=page.id),
    )
    if change_id is not None:
        state.change = change_id
    return JsonResponse(
        state, headers={"ETag": format_page_etag(page), "Cache-Control": "no-store"}
    )
