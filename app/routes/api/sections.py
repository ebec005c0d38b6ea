"""Tables of contents: reading, correcting and comparing them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from msgspec import UNSET, Struct, UnsetType
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from app.routes.parameters import IfMatchHeader
from app.server.auth import AppContextDep, EditorDep, PrincipalDep
from app.server.etags import require_etag_match
from app.server.responses import JsonResponse, TypedRoute
from app.services.comparison import compare_volumes, write_collection_texts_csv
from app.services.editing import begin_indexed_write
from manifests.csv_writer import CSV_MEDIA_TYPE
from models.sections.comparison import ComparisonRow
from models.sections.contents import ContentsEntry
from store.collections import get_collection
from store.sections import operations
from store.sections.queries import SimilarVolume, get_volume_contents, list_similar_volumes
from store.volumes import get_volume

router = APIRouter(prefix="/api", tags=["Sections"], route_class=TypedRoute)

Number = Annotated[int, Field(ge=1, lt=2**31)]


class SectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    section: str = Field(description="Such as `litany`; `other` for a section of your own.")
    hour: str = Field("", description="Such as `lauds`. If empty, an office keeps its hours.")
    title: str = Field("", max_length=200, description="Defaults to the section's usual name.")
    first_page: Number
    first_line: Number | None = Field(None, description="A line id. Defaults to the page's first.")
    last_page: Number
    last_line: Number | None = Field(None, description="A line id. Defaults to the page's last.")

    def to_input(self) -> operations.SectionInput:
        return operations.SectionInput(**self.model_dump())


class SectionListResponse(Struct):
    volume: str
    sections: tuple[ContentsEntry, ...]
    change: int | UnsetType = UNSET
    """After a correction: the id with which to undo it."""


class SimilarVolumeListResponse(Struct):
    volumes: list[SimilarVolume]


class ComparisonResponse(Struct):
    volumes: list[str]
    rows: list[ComparisonRow]


@dataclass
class _SectionEditSession:
    volume: str
    context: AppContextDep
    editor: EditorDep
    if_match: IfMatchHeader = None

    def apply_correction(self, correct: Callable[..., int]) -> JsonResponse[SectionListResponse]:
        with begin_indexed_write(self.context) as connection:
            get_volume(connection, self.volume, include_private=True)
            revision = get_volume_contents(connection, self.volume).revision
            require_etag_match(self.if_match, f'"{revision}"')
            change_id = correct(connection, self.volume, author=self.editor.name)
            return _build_sections_response(connection, self.volume, change_id)


SectionEditDep = Annotated[_SectionEditSession, Depends()]


@router.get("/volumes/{volume}/sections")
def get_sections(
    volume: str, context: AppContextDep, principal: PrincipalDep
) -> JsonResponse[SectionListResponse]:
    """Get a volume's sections, hours and texts in order, with their first and last lines."""
    with context.database.read() as connection:
        get_volume(connection, volume, principal.can_view_private)
        return _build_sections_response(connection, volume)


@router.post("/volumes/{volume}/sections")
def add_section(body: SectionRequest, edit: SectionEditDep) -> JsonResponse[SectionListResponse]:
    """Add a section or an hour, which takes its lines from any section that had them."""
    return edit.apply_correction(partial(operations.add_section, values=body.to_input()))


@router.put("/volumes/{volume}/sections/{section}")
def update_section(
    section: str, body: SectionRequest, edit: SectionEditDep
) -> JsonResponse[SectionListResponse]:
    """Move or rename a section or an hour. Its neighbours take the lines that it gives up."""
    return edit.apply_correction(
        partial(operations.update_section, entry_id=section, values=body.to_input())
    )


@router.delete("/volumes/{volume}/sections/{section}")
def remove_section(section: str, edit: SectionEditDep) -> JsonResponse[SectionListResponse]:
    """Remove a section or an hour. The texts in it stay."""
    return edit.apply_correction(partial(operations.remove_section, entry_id=section))


@router.get("/volumes/{volume}/similar")
def get_similar_volumes(
    volume: str,
    context: AppContextDep,
    principal: PrincipalDep,
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> JsonResponse[SimilarVolumeListResponse]:
    """List the volumes that have the most texts in the same order as this one."""
    with context.database.read() as connection:
        get_volume(connection, volume, principal.can_view_private)
        volumes = list_similar_volumes(connection, volume, principal.can_view_private, limit)
    return JsonResponse(SimilarVolumeListResponse(volumes))


@router.get("/comparison")
def get_comparison(
    volume: Annotated[list[str], Query(min_length=2, description="Repeat it for each volume.")],
    context: AppContextDep,
    principal: PrincipalDep,
) -> JsonResponse[ComparisonResponse]:
    """Align the texts of two or more volumes."""
    with context.database.read() as connection:
        volumes, rows = compare_volumes(connection, volume, principal.can_view_private)
    return JsonResponse(ComparisonResponse([volume.id for volume in volumes], rows))


@router.get(
    "/collections/{collection}/texts.csv",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def get_collection_texts_csv(
    collection: str, context: AppContextDep, principal: PrincipalDep
) -> Response:
    """Get a table of how often each of the collection's volumes has each text."""
    with context.database.read() as connection:
        collection_id = get_collection(connection, collection, principal.can_view_private).id
        data = write_collection_texts_csv(connection, collection_id, principal.can_view_private)
    headers = {"Content-Disposition": f'attachment; filename="{collection_id}-texts.csv"'}
    return Response(data, media_type=CSV_MEDIA_TYPE, headers=headers)


def _build_sections_response(
    connection: Connection, volume_id: str, change_id: int | UnsetType = UNSET
) -> JsonResponse[SectionListResponse]:
    contents = get_volume_contents(connection, volume_id)
    headers = {"ETag": f'"{contents.revision}"', "Cache-Control": "no-store"}
    return JsonResponse(
        SectionListResponse(volume_id, contents.entries, change_id), headers=headers
    )
