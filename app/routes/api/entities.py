"""Named entities: tagging text, browsing and editing entities, volume summaries and review."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.context import AppContext
from app.routes.parameters import IfMatchHeader
from app.schemas import (
    CandidateListResponse,
    CandidateResponse,
    ConfirmationResponse,
    EntityChangeListResponse,
    EntityDetailResponse,
    EntityListResponse,
    MentionContextListResponse,
    MentionContextResponse,
    ReviewSentenceListResponse,
    ReviewSentenceResponse,
    TaggedTextResponse,
    VolumeSummaryResponse,
)
from app.server.auth import AppContextDep, EditorDep, PrincipalDep
from app.server.edit_conflicts import PagePrecondition, compute_entity_etag, require_current_entity
from app.server.responses import JsonResponse, TypedRoute
from app.services.editing import begin_indexed_write
from app.services.entity_summary import build_entity_summary, write_summary_csv
from manifests.csv_writer import CSV_MEDIA_TYPE
from models.errors import BadInputError, LimitError, SetupError
from models.page import EntityType
from store.corrections.operations import get_content_or_blank
from store.entities.history import list_edits
from store.entities.mention_contexts import confirm_mentions, list_mentions, list_uncertain_passages
from store.entities.operations import edit_entity, merge_entities, split_entity, undo_edit
from store.entities.queries import Entity, EntityOrder, get_entity, list_entities, list_variants
from store.pages import get_page, list_pages
from store.volumes import get_volume

router = APIRouter(prefix="/api", tags=["Names"], route_class=TypedRoute)

MAX_TEXT_BYTES = 2_000_000
RowId = Annotated[int, Field(ge=1, lt=2**31)]
EntityId = Annotated[int, Path(ge=1, lt=2**31)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=500)]


class StrictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TagTextRequest(StrictRequest):
    text: str
    lang: str | None = None
    tagger: str | None = None


class UpdateEntityRequest(StrictRequest):
    name: str | None = Field(None, description="Empty to revert to the automatic name.")
    type: EntityType | None = None
    authority: str | None = Field(None, description="A URI; empty to remove the link.")


class MergeEntitiesRequest(StrictRequest):
    entities: list[RowId] = Field(min_length=1, max_length=500)


class SplitEntityRequest(StrictRequest):
    variants: list[RowId] = Field(min_length=1, max_length=5000)


class ConfirmMentionsRequest(StrictRequest):
    revision: int | None = Field(
        None, description="The page revision that the review list returned."
    )
    start: int = Field(ge=0)
    end: int = Field(ge=0)
    line: int | None = Field(None, description="Count `start` and `end` from this line.")


_FILE_FORM_SCHEMA = {
    "type": "object",
    "properties": {"file": {"type": "string", "format": "binary"}},
}
_TEXT_BODIES = {
    "text/plain": {"schema": {"type": "string"}},
    "application/json": {"schema": TagTextRequest.model_json_schema()},
    "multipart/form-data": {"schema": _FILE_FORM_SCHEMA},
}


@router.post(
    "/entities", openapi_extra={"requestBody": {"required": True, "content": _TEXT_BODIES}}
)
async def extract_entities(
    request: Request,
    context: AppContextDep,
    _: EditorDep,
    lang: str | None = None,
    tagger: str | None = None,
) -> JsonResponse[TaggedTextResponse]:
    """Find the names in a text, with their character offsets. Nothing is stored."""
    body = await _parse_text_request(request)
    return JsonResponse(
        await context.inference.tag_text(body.text, body.lang or lang, body.tagger or tagger)
    )


@router.get("/entities")
def browse_entities(
    context: AppContextDep,
    principal: PrincipalDep,
    q: Annotated[str, Query(max_length=200, description="Prefixes of words in the name.")] = "",
    type: EntityType | None = None,
    volume: str | None = None,
    order: EntityOrder = "mentions",
    offset: Offset = 0,
    limit: Limit = 50,
) -> JsonResponse[EntityListResponse]:
    with context.database.read() as connection:
        total, entities = list_entities(
            connection,
            principal.can_view_private,
            q=q,
            type=type,
            volume_id=volume,
            order=order,
            offset=offset,
            limit=limit,
        )
    return JsonResponse(EntityListResponse(total, entities))


@router.get("/entities/review")
def list_sentences_to_review(
    context: AppContextDep,
    _: EditorDep,
    volume: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> JsonResponse[ReviewSentenceListResponse]:
    """List the sentences whose names have the lowest confidence."""
    with context.database.read() as connection:
        passages = list_uncertain_passages(connection, True, volume_id=volume, limit=limit)
    sentences = [ReviewSentenceResponse.from_passage(passage) for passage in passages]
    return JsonResponse(ReviewSentenceListResponse(sentences))


@router.post("/volumes/{volume}/pages/{page}/names/confirm")
def confirm_page_mentions(
    context: AppContextDep,
    editor: EditorDep,
    volume: str,
    page: int,
    body: ConfirmMentionsRequest,
    if_match: IfMatchHeader = None,
) -> JsonResponse[ConfirmationResponse]:
    """Confirm the names in the page's words from index `start` up to, but excluding, `end`."""
    with context.database.write() as connection:
        stored_page = get_page(connection, get_volume(connection, volume, True).id, page)
        etags = if_match if body.revision is None else f'"{body.revision}"'
        content = get_content_or_blank(connection, stored_page)
        precondition = PagePrecondition(etags, stored_page, content)
        words = precondition.require_current_words(body.start, body.end, body.line)
        count = confirm_mentions(connection, stored_page, words, editor.name)
    return JsonResponse(ConfirmationResponse(count))


@router.get("/entities/{entity}")
def get_entity_detail(
    context: AppContextDep, principal: PrincipalDep, entity: EntityId
) -> JsonResponse[EntityDetailResponse]:
    """Get an entity with its variants, of which there is one per spelling and volume."""
    return _build_entity_response(context, entity, principal.can_view_private)


@router.get("/entities/{entity}/mentions")
def list_entity_mentions(
    context: AppContextDep,
    principal: PrincipalDep,
    entity: EntityId,
    volume: str | None = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> JsonResponse[MentionContextListResponse]:
    with context.database.read() as connection:
        total, mentions = list_mentions(
            connection,
            get_entity(connection, entity, principal.can_view_private).id,
            principal.can_view_private,
            volume_id=volume,
            offset=offset,
            limit=limit,
        )
    responses = [
        MentionContextResponse.from_context(
            mention, context.urls.build_viewer_url(mention.volume, page=mention.page)
        )
        for mention in mentions
    ]
    return JsonResponse(MentionContextListResponse(total, responses))


@router.patch("/entities/{entity}")
def update_entity(
    context: AppContextDep,
    editor: EditorDep,
    entity: EntityId,
    body: UpdateEntityRequest,
    if_match: IfMatchHeader = None,
) -> JsonResponse[EntityDetailResponse]:
    """Change an entity's name, type or authority link."""
    with begin_indexed_write(context) as connection:
        require_current_entity(connection, entity, if_match)
        edit_entity(
            connection,
            entity,
            editor.name,
            name=body.name,
            type=body.type,
            authority=body.authority,
        )
    return _build_entity_response(context, entity, include_private=True)


@router.post("/entities/{entity}/merge")
def merge_into_entity(
    context: AppContextDep,
    editor: EditorDep,
    entity: EntityId,
    body: MergeEntitiesRequest,
    if_match: IfMatchHeader = None,
) -> JsonResponse[EntityDetailResponse]:
    """Merge other entities into this one."""
    with begin_indexed_write(context) as connection:
        require_current_entity(connection, entity, if_match, body.entities)
        merge_entities(connection, entity, body.entities, editor.name)
    return _build_entity_response(context, entity, include_private=True)


@router.post("/entities/{entity}/split", status_code=201)
def split_entity_variants(
    context: AppContextDep,
    editor: EditorDep,
    entity: EntityId,
    body: SplitEntityRequest,
    if_match: IfMatchHeader = None,
) -> JsonResponse[EntityDetailResponse]:
    """Move `variants` to a new entity, and return the new entity."""
    with begin_indexed_write(context) as connection:
        require_current_entity(connection, entity, if_match)
        new_entity_id = split_entity(connection, entity, body.variants, editor.name)
    return _build_entity_response(context, new_entity_id, include_private=True, status=201)


@router.get("/entities/{entity}/changes")
def get_entity_history(
    context: AppContextDep, _: EditorDep, entity: EntityId
) -> JsonResponse[EntityChangeListResponse]:
    """List the entity's latest 50 edits, newest first."""
    with context.database.read() as connection:
        changes = list_edits(connection, get_entity(connection, entity, True).id)
    return JsonResponse(EntityChangeListResponse(changes))


@router.post("/entities/changes/{change}/undo", status_code=204)
def undo_entity_change(
    context: AppContextDep, editor: EditorDep, change: Annotated[int, Path(ge=1, lt=2**63)]
) -> None:
    """Undo an edit. Later edits to the same entities must be undone first."""
    with begin_indexed_write(context) as connection:
        undo_edit(connection, change, editor.name)


@router.get("/entities/{entity}/candidates")
async def list_authority_candidates(
    context: AppContextDep, _: EditorDep, entity: EntityId
) -> JsonResponse[CandidateListResponse]:
    """Send the entity's name to the configured authority, and list the candidates it returns."""
    from workers.authority.linking import open_authority  # Too slow to import at startup.

    def load_entity() -> Entity:
        with context.database.read() as connection:
            return get_entity(connection, entity, True)

    stored_entity = await run_in_threadpool(load_entity)
    if not (source := context.settings.authority):
        return JsonResponse(CandidateListResponse(configured=False, candidates=[]))
    try:
        authority = await run_in_threadpool(open_authority, source, context.http_client)
    except BadInputError as error:  # The file is server configuration, not the client's input.
        raise SetupError(f"RUBRICATOR_AUTHORITY is not valid: {error}") from error
    (candidates,) = await authority.find_candidates([stored_entity])
    responses = [
        CandidateResponse(c.uri, c.name, c.description, c.match and not c.doubt) for c in candidates
    ]
    return JsonResponse(CandidateListResponse(configured=True, candidates=responses))


@router.get("/volumes/{volume}/summary")
def get_volume_summary(
    context: AppContextDep, principal: PrincipalDep, volume: str
) -> JsonResponse[VolumeSummaryResponse]:
    """Get the volume's class, and its people, places, organisations and other names."""
    return JsonResponse(_load_summary(context, volume, principal.can_view_private))


@router.get(
    "/volumes/{volume}/summary.csv",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def get_volume_summary_csv(
    context: AppContextDep, principal: PrincipalDep, volume: str
) -> Response:
    summary = _load_summary(context, volume, principal.can_view_private)
    with context.database.read() as connection:
        page_labels = {
            page.number: page.label for page in list_pages(connection, summary["volume"])
        }
    headers = {"Content-Disposition": f'attachment; filename="{summary["volume"]}-names.csv"'}
    return Response(
        write_summary_csv(summary, page_labels), media_type=CSV_MEDIA_TYPE, headers=headers
    )


def _load_summary(
    context: AppContext, volume_id: str, include_private: bool
) -> VolumeSummaryResponse:
    with context.database.read() as connection:
        return build_entity_summary(connection, get_volume(connection, volume_id, include_private))


def _build_entity_response(
    context: AppContext, entity_id: int, include_private: bool, status: int = 200
) -> JsonResponse[EntityDetailResponse]:
    with context.database.read() as connection:
        entity = get_entity(connection, entity_id, include_private)
        variants = list_variants(connection, entity.id, include_private)
        # It covers users' edits, not the counts, so it is of use only to an editor's `If-Match`.
        headers = {"ETag": compute_entity_etag(connection, entity.id)} if include_private else {}
    return JsonResponse(EntityDetailResponse.from_entity(entity, variants), status, headers)


async def _parse_text_request(request: Request) -> TagTextRequest:
    content_type = request.headers.get("content-type", "").lower()
    fields: dict[str, str] = {}
    if content_type.startswith("multipart/form-data"):
        async with request.form(max_part_size=MAX_TEXT_BYTES) as form:
            fields = {
                name: value
                for name in ("lang", "tagger")
                if isinstance(value := form.get(name), str)
            }
            if (part := form.get("file", form.get("text"))) is None:
                raise BadInputError("The form must have a field named file or text.")
            data = part.encode() if isinstance(part, str) else await part.read(MAX_TEXT_BYTES + 1)
    else:
        data = await request.body()
    if len(data) > MAX_TEXT_BYTES:
        raise LimitError(f"The text may be at most {MAX_TEXT_BYTES // 1_000_000} MB.")
    try:
        text = data.decode("utf-8-sig")
        if content_type.startswith("application/json"):
            return TagTextRequest.model_validate_json(text)
        return TagTextRequest(text=text, **fields)
    except UnicodeDecodeError as error:
        raise BadInputError(f"The text is not UTF-8 at byte {error.start}.") from error
    except ValidationError as error:
        raise BadInputError(
            'The JSON body must be {"text": …}, optionally with "lang" and "tagger".'
        ) from error
