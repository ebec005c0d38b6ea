"""The IIIF Image API for local images, and thumbnails and crops of any page."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from app.context import AppContext
from app.server.admission import enter_work_category
from app.server.auth import AppContextDep, Principal, PrincipalDep
from app.server.page_images import render_page_crop
from app.server.responses import build_conditional_response
from app.services.image_api import (
    MEDIA_TYPES,
    build_image_info,
    find_cached_image,
    parse_image_request,
    parse_requested_region,
    render_image,
)
from manifests.iiif.source import SourcePage
from models.errors import BadInputError, NotFoundError
from models.page import Size
from store.pages import Page, get_page, get_page_source, is_local_image_visible
from store.volumes import Volume, get_volume
from workers.http.urls import build_crop_url

router = APIRouter(tags=["Images"])

IMAGE_3_MEDIA_TYPE = 'application/ld+json;profile="http://iiif.io/api/image/3/context.json"'
# Pixels never change, but a volume can become private again.
_CACHE_HEADERS = {"Cache-Control": "public, max-age=3600"}


@router.get("/iiif/image/{image}", status_code=303, response_class=RedirectResponse)
def redirect_to_image_info(image: str, context: AppContextDep, principal: PrincipalDep) -> Response:
    """Redirect to the image's info.json."""
    _get_visible_image_size(context, principal, image)
    return RedirectResponse(f"{context.urls.build_image_service_url(image)}/info.json", 303)


@router.get("/iiif/image/{image}/info.json")
def get_image_info(
    image: str, request: Request, context: AppContextDep, principal: PrincipalDep
) -> Response:
    """Get the Image API 3 description of an image that was ingested from a file."""
    info = build_image_info(
        context.urls.build_image_service_url(image),
        _get_visible_image_size(context, principal, image),
    )
    return build_conditional_response(request, info, IMAGE_3_MEDIA_TYPE)


@router.get("/iiif/image/{image}/{region}/{size}/{rotation}/{name}", response_class=Response)
async def get_image_region(
    image: str,
    region: str,
    size: str,
    rotation: str,
    name: str,
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get pixels by Image API 3, level 2. `name` is a quality and a format, as in `default.jpg`."""
    full_size = await run_in_threadpool(_get_visible_image_size, context, principal, image)
    image_request = parse_image_request(full_size, region, size, rotation, name)
    store, cache = context.image_fetcher.local_images, context.derivative_cache
    if not (data := await run_in_threadpool(find_cached_image, cache, image, image_request)):
        await enter_work_category(request, "image")
        data = await run_in_threadpool(render_image, store, cache, image, image_request)
    return Response(data, headers=_CACHE_HEADERS, media_type=MEDIA_TYPES[image_request.format])


@router.get("/iiif/{volume}/canvas/{page}/image", response_class=Response)
async def get_page_image(
    volume: str,
    page: int,
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
    xywh: Annotated[str, Query(description="A region, in canvas units.")] = "full",
    width: Annotated[int, Query(ge=1, le=2000)] = 300,
) -> Response:
    """Get a thumbnail or crop of a page. Redirects to the source's image service if it can crop."""
    stored_volume, stored_page, source = await run_in_threadpool(
        _load_visible_page, context, principal, volume, page
    )
    if not source.images:
        raise NotFoundError(f"Page {page} of volume {volume} has no image.")
    box = parse_requested_region(stored_page.size, xywh)
    if url := build_crop_url(source, stored_page.size, None if xywh == "full" else box, width):
        return RedirectResponse(context.urls.resolve_local_url(url), 302)
    is_anonymous = not principal.can_view_private
    try:
        data = await render_page_crop(
            request, context, stored_volume, stored_page, source, box, width, is_anonymous
        )
    except BadInputError as error:  # The request was validated above, so the source's image is bad.
        raise HTTPException(502, str(error)) from error
    return Response(data, headers=_CACHE_HEADERS, media_type="image/jpeg")


def _get_visible_image_size(context: AppContext, principal: Principal, image: str) -> Size:
    """An image is visible if any volume that contains it is visible."""
    with context.database.read() as connection:
        if not is_local_image_visible(connection, image, principal.can_view_private):
            raise NotFoundError(f"Image {image[:80]!r} was not found, or is private.")
    return context.image_fetcher.local_images.get_size(image)


def _load_visible_page(
    context: AppContext, principal: Principal, volume: str, number: int
) -> tuple[Volume, Page, SourcePage]:
    with context.database.read() as connection:
        stored_volume = get_volume(connection, volume, principal.can_view_private)
        page = get_page(connection, volume, number)
        return stored_volume, page, get_page_source(connection, page.id)
