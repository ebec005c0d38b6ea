"""List the work on pages that a source no longer has, and attach it to a current page."""

from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field

from app.routes.parameters import PathNumber
from app.server.auth import AppContextDep, EditorDep
from app.server.responses import JsonResponse, TypedRoute
from store.corrections import unplaced
from store.corrections.unplaced import UnplacedPage
from store.volumes import get_volume

router = APIRouter(prefix="/api", tags=["Corrections"], route_class=TypedRoute)


class UnplacedListResponse(Struct):
    total: int
    unplaced: list[UnplacedPage]


class AttachRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    page: int = Field(ge=1, lt=2**31, description="The number of a current page of the volume.")


@router.get("/unplaced")
def list_unplaced_pages(
    context: AppContextDep,
    _: EditorDep,
    volume: str | None = None,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> JsonResponse[UnplacedListResponse]:
    """List the pages that have corrections or annotations and match no canvas of their source."""
    with context.database.read() as connection:
        if volume:
            get_volume(connection, volume, include_private=True)
        total, pages = unplaced.list_unplaced_pages(connection, volume, offset, limit)
    return JsonResponse(UnplacedListResponse(total, pages))


@router.post("/volumes/{volume}/unplaced/{page}/attach", status_code=204)
def attach_unplaced_page(
    volume: str, page: PathNumber, body: AttachRequest, context: AppContextDep, _: EditorDep
) -> None:
    """Move the page's work to a current page, which then answers at both pages' URLs."""
    with context.database.write() as connection:
        get_volume(connection, volume, include_private=True)
        unplaced.attach_unplaced_page(connection, volume, page, body.page)
