"""Users' reference sets."""

from fastapi import APIRouter, UploadFile
from msgspec import Struct

from app.server.auth import AppContextDep, EditorDep
from app.server.responses import JsonResponse, TypedRoute
from app.services.references import add_reference_set, parse_reference_set, remove_reference_set
from store.sections.references import ReferenceSetSummary, list_reference_sets

router = APIRouter(prefix="/api/references", tags=["Sections"], route_class=TypedRoute)


class ReferenceSetListResponse(Struct):
    sets: list[ReferenceSetSummary]


class ReferenceChangeResponse(Struct):
    ingest: str | None
    """The ingest that repeats the `sections` step, or null if no volume has text."""


@router.get("")
def get_reference_sets(
    context: AppContextDep, _: EditorDep
) -> JsonResponse[ReferenceSetListResponse]:
    with context.database.read() as connection:
        return JsonResponse(ReferenceSetListResponse(list_reference_sets(connection)))


@router.put("/{name}")
def upload_reference_set(
    name: str, files: list[UploadFile], context: AppContextDep, editor: EditorDep
) -> JsonResponse[ReferenceChangeResponse]:
    """Add or replace a set. Each of `files` is one text in UTF-8, named after its title."""
    contents = ((file.filename or "", file.file.read()) for file in files)
    ingest_id = add_reference_set(context, parse_reference_set(name, contents), editor.name)
    return JsonResponse(ReferenceChangeResponse(ingest_id))


@router.delete("/{name}")
def delete_reference_set(
    name: str, context: AppContextDep, editor: EditorDep
) -> JsonResponse[ReferenceChangeResponse]:
    return JsonResponse(ReferenceChangeResponse(remove_reference_set(context, name, editor.name)))
