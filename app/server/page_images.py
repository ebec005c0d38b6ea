"""Thumbnails and crops of pages whose image service cannot crop."""

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from app.context import AppContext
from app.exports.rate_limiter import estimate_download_seconds, get_download_budget
from app.server.admission import enter_work_category
from manifests.iiif.source import SourcePage
from models.errors import NotFoundError
from models.imaging.transforms import crop_to_jpeg, get_longest_side, run_in_image_thread
from models.page import Box, Size
from store.pages import Page
from store.volumes import Volume

# Only a few sizes, so that the crops of one page share a cached download.
_FETCH_SIZES = (400, 1000, 2400)


async def render_page_crop(
    request: Request,
    context: AppContext,
    volume: Volume,
    page: Page,
    source: SourcePage,
    box: Box,
    width: int,
    is_anonymous: bool,
) -> bytes:
    """Return a JPEG of `box`, at most `width` pixels wide."""
    scale = min(1, width / box.width, _FETCH_SIZES[-1] / box.height)
    size = Size(max(1, round(box.width * scale)), max(1, round(box.height * scale)))
    cache, fetcher = context.derivative_cache, context.image_fetcher
    key = f"{volume.id} {volume.created} {page.id} {page.revision} {box} {size}"
    if cached := await run_in_threadpool(cache.get_entry, key):
        return cached
    required_side = get_longest_side(page.size) * scale
    max_size = next((side for side in _FETCH_SIZES if side >= required_side), _FETCH_SIZES[-1])
    allowed_hosts = frozenset(volume.allowed_hosts)
    if is_anonymous:
        if await run_in_threadpool(fetcher.is_cached, source, max_size, allowed_hosts):
            await enter_work_category(request, "image")
        else:
            await enter_work_category(request, "download")
            # Check again: the crops of one page are requested together, and share one download.
            if not await run_in_threadpool(fetcher.is_cached, source, max_size, allowed_hosts):
                seconds = estimate_download_seconds(context, source, max_size)
                get_download_budget(context).consume_seconds(seconds)
    image = await fetcher.fetch_page_image(source, max_size, volume.id, allowed_hosts)
    is_publishable = volume.visibility.includes_restrictions(image.restrictions)
    if is_anonymous and not is_publishable:
        raise NotFoundError(f"The page image of volume {volume.id} is private.")
    data = await run_in_image_thread(crop_to_jpeg, image.data, page.size, box, size)
    if is_publishable and not image.may_be_placeholder:
        await run_in_threadpool(cache.put_entry, key, data)
    return data
