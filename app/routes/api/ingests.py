"""Create, monitor and control ingests."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, File, Form, HTTPException, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field, Json

from app.context import AppContext
from app.server.auth import AppContextDep, EditorDep, IngesterDep, Principal, PrincipalDep
from models.ingest_options import IngestOptions, ProcessingOptions
from models.page import Material
from models.text.operator_advice import strip_shell_command
from store.ingest import ingests
from store.ingest.ingests import IngestState, SourceChange
from workers.pipeline.steps import list_step_names, normalize_step_names

router = APIRouter(prefix="/api/ingests", tags=["Ingests"])

_Name = Annotated[str, Field(min_length=1, max_length=200)]


class IngestOptionsRequest(BaseModel):
    """An omitted option is detected, or keeps its value from the volume's previous ingest."""

    model_config = ConfigDict(extra="forbid")

    steps: list[Literal[*list_step_names()]] = list(list_step_names())  # type: ignore[valid-type]
    languages: list[_Name] | None = Field(None, max_length=10, examples=[["eng"]])
    material: Material | None = None
    classifier: _Name | None = None
    reader: _Name | None = None
    tagger: _Name | None = None
    max_size: int | None = Field(None, description="Maximum image side to download, in pixels.")
    own_ocr: bool | None = Field(None, description="Run OCR even where the source provides text.")
    correct_spelling: bool | None = None
    collection: _Name | None = Field(None, description="A label, or a path such as `Outer/Inner`.")
    collection_id: _Name | None = Field(None, description="Instead of `collection`.")
    reprocess: bool = Field(False, description="Repeat the steps, resetting omitted options.")
    public: bool | None = Field(None, description="Defaults to the visibility of the source.")

    def to_ingest_options(self, author: Principal) -> IngestOptions:
        if self.public and author.role != "admin":
            raise HTTPException(403, 'The admin role is required to set "public" to true.')
        values = self.model_dump(include=set(ProcessingOptions.__struct_fields__))
        processing_options = msgspec.convert(
            values | {"languages": self.languages or None}, ProcessingOptions
        )
        steps = normalize_step_names(self.steps)
        return IngestOptions(steps, processing_options, self.reprocess, self.public)


class CreateIngestRequest(IngestOptionsRequest):
    sources: list[str] = Field(min_length=1, description="Manifest, collection or viewer URLs.")


class IngestCreatedResponse(BaseModel):
    id: str


class PageCountsResponse(BaseModel):
    total: int
    done: int
    failed: int
    skipped: int


class HostEstimateResponse(BaseModel):
    host: str
    pages: int
    seconds: int
    paused_seconds: int


class EstimateResponse(BaseModel):
    seconds: int | None
    hosts: list[HostEstimateResponse] = Field(
        description="The hosts whose rate limit or backoff determines the estimate."
    )


class IngestedVolumeResponse(BaseModel):
    id: str
    manifest: str
    label: str | None = Field(description="Null for a private volume, unless a token is sent.")
    note: str | None = Field(description="The selected material and language.")
    change: SourceChange | None = Field(description="How its source differs from the last time.")
    unplaced: int = Field(description="Pages whose corrections or annotations match no canvas.")


class IngestSummaryResponse(BaseModel):
    id: str
    state: IngestState = Field(description="`done` means searchable; pages may have failed.")
    paused: bool
    pages: PageCountsResponse
    sources_waiting: int
    sources_failed: int
    estimate: EstimateResponse | None
    created: datetime
    finished: datetime | None


class IngestProgressResponse(IngestSummaryResponse):
    volumes: list[IngestedVolumeResponse]
    errors: list[str]
    unplaced: int = Field(description="The sum of `unplaced` over `volumes`.")


@router.post("", status_code=202)
def create_ingest(
    body: CreateIngestRequest, response: Response, context: AppContextDep, ingester: IngesterDep
) -> IngestCreatedResponse:
    """Queue an ingest of manifests and collections."""
    ingest_id = context.submit_ingest(
        body.sources,
        body.to_ingest_options(ingester),
        ingester.name,
        body.collection,
        body.collection_id,
    )
    return _build_created_response(context, response, ingest_id)


@router.post("/upload", status_code=202)
def create_ingest_from_upload(
    file: Annotated[UploadFile, File(description="A manifest, or a text, CSV or Excel list.")],
    response: Response,
    context: AppContextDep,
    ingester: IngesterDep,
    options: Annotated[Json[IngestOptionsRequest], Form(description="As JSON.")] = "{}",  # type: ignore[assignment]
) -> IngestCreatedResponse:
    """Queue an ingest of an uploaded manifest, collection or URL list."""
    from workers.sources.parser import parse_upload  # Too slow to import at startup.

    sources = parse_upload(file.file.read(), file.filename or "The file")
    return _build_created_response(
        context,
        response,
        context.submit_ingest(
            sources,
            options.to_ingest_options(ingester),
            ingester.name,
            options.collection,
            options.collection_id,
        ),
    )


@router.get("")
def list_recent_ingests(
    context: AppContextDep, _: EditorDep, limit: Annotated[int, Query(ge=1, le=200)] = 20
) -> list[IngestSummaryResponse]:
    """List the running ingests, then the most recent ones."""
    with context.database.read() as connection:
        summaries = ingests.list_ingests(connection, limit)
    return [IngestSummaryResponse(**msgspec.to_builtins(ingest)) for ingest in summaries]


@router.get("/{ingest}")
def get_ingest_progress(
    ingest: str, context: AppContextDep, principal: PrincipalDep
) -> IngestProgressResponse:
    """Get the progress of an ingest. No token is required, since the id is unguessable."""
    with context.database.read() as connection:
        summary = msgspec.to_builtins(ingests.get_ingest(connection, ingest))
        is_author = principal.role == "ingester" and principal.name == summary["author"]
        include_private = principal.can_view_private or is_author
        volumes = ingests.list_ingested_volumes(connection, ingest)
        errors = ingests.list_ingest_errors(connection, ingest, include_private)
    if not principal.can_view_private:
        errors = list(map(strip_shell_command, errors))
    volume_responses = [
        IngestedVolumeResponse(
            id=volume.id,
            manifest=context.urls.build_manifest_url(volume.id),
            label=volume.label if is_visible else None,
            note=volume.note
            if principal.can_view_private
            else strip_shell_command(volume.note)
            if is_visible
            else None,
            change=volume.change if is_visible else None,
            unplaced=volume.unplaced if is_visible else 0,
        )
        for volume in volumes
        for is_visible in [include_private or not volume.private]
    ]
    unplaced = sum(volume.unplaced for volume in volume_responses)
    return IngestProgressResponse(
        **summary, volumes=volume_responses, errors=errors, unplaced=unplaced
    )


@router.post("/{ingest}/{action}")
def control_ingest(
    ingest: str,
    action: Literal["pause", "resume", "cancel", "retry"],
    context: AppContextDep,
    ingester: IngesterDep,
) -> IngestProgressResponse:
    """Pause, resume or cancel an ingest, or retry its failed and cancelled work."""
    with context.database.write() as connection:
        if (
            ingester.role != "admin"
            and ingests.get_ingest(connection, ingest).author != ingester.name
        ):
            raise HTTPException(403, f"Ingest {ingest} was started with another token.")
        ingests.INGEST_ACTIONS[action](connection, ingest)
    return get_ingest_progress(ingest, context, ingester)


def _build_created_response(
    context: AppContext, response: Response, ingest_id: str
) -> IngestCreatedResponse:
    response.headers["Location"] = f"{context.urls.base_url}/api/ingests/{ingest_id}"
    return IngestCreatedResponse(id=ingest_id)
