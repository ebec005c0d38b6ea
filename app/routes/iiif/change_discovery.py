"""IIIF Change Discovery: which manifests were created, updated and deleted."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from app.server.auth import AppContextDep, PrincipalDep
from app.server.responses import build_conditional_response
from manifests.iiif.builders import change_discovery
from models.errors import NotFoundError
from store.change_discovery import count_activities, list_activities

router = APIRouter(tags=["Change Discovery"])

_MEDIA_TYPE = f'application/ld+json;profile="{change_discovery.DISCOVERY_CONTEXT}"'


@router.get("/iiif/changes")
def get_activity_stream(
    request: Request, context: AppContextDep, principal: PrincipalDep
) -> Response:
    """Get the activity stream. Start at `last` and follow `prev` until a known activity."""
    with context.database.read() as connection:
        total = count_activities(connection, principal.can_view_private)
    return build_conditional_response(
        request, change_discovery.build_stream(total, context.urls), _MEDIA_TYPE
    )


@router.get("/iiif/changes/{page}")
def get_activity_page(
    page: Annotated[int, Path(ge=0)],
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get one page of activities, oldest first."""
    size = change_discovery.PAGE_SIZE
    with context.database.read() as connection:
        total = count_activities(connection, principal.can_view_private)
        if page > (last_page := change_discovery.get_last_page_number(total)):
            raise NotFoundError(f"Activity page {page} was not found. The last is {last_page}.")
        activities = list_activities(connection, principal.can_view_private, page * size, size)
    document = change_discovery.build_stream_page(page, total, activities, context.urls)
    return build_conditional_response(request, document, _MEDIA_TYPE)
