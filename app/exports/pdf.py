"""Export a volume as a searchable PDF, with images from the cache or their server."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator

from app.context import AppContext
from app.exports.executor import iterate_in_export_thread, run_in_export_thread
from app.exports.jpeg_encoding import convert_to_jpeg, render_placeholder
from app.exports.rate_limiter import estimate_download_seconds
from app.exports.text import iterate_volume_pages
from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.json_access import select_text
from manifests.iiif.rights import is_in_copyright
from manifests.iiif.source import Json, SourcePage
from manifests.pdf.writer import JpegImage, PdfWriter
from models.errors import NotFoundError, PermanentError, RubricatorError
from models.page import PageText
from models.plan import VolumePlan
from store.pages import Page, get_page_source
from store.volumes import Volume, get_volume_source
from workers.http.errors import HostPausedError

_DEFAULT_IMAGE_SIZE = 2000
_PREFETCH_PAGE_COUNT = 3


class PdfExporter:
    def __init__(self, context: AppContext, volume: Volume, is_anonymous: bool = False) -> None:
        """If `is_anonymous`, a placeholder replaces each image that is in copyright or private."""
        self._context, self._volume, self._is_anonymous = context, volume, is_anonymous
        self._allowed_hosts = frozenset(volume.allowed_hosts)
        self._max_size = _get_ocr_image_size(volume)
        self.missing_images: list[tuple[Page, str]] = []
        """The pages whose image could not be fetched, each with the error message."""

    async def estimate_download_seconds(self) -> float:
        """Estimate the load that the uncached images put on their server."""
        images = self._context.image_fetcher
        cache_statuses = (
            (source, images.is_cached(source, self._max_size, self._allowed_hosts))
            for _, _, source in self._iterate_pages()
        )
        seconds = 0.0
        async for batch in iterate_in_export_thread(cache_statuses):
            for source in (source for source, is_cached in batch if not is_cached):
                seconds += estimate_download_seconds(self._context, source, self._max_size)
        return seconds

    async def stream_chunks(self) -> AsyncGenerator[bytes]:
        """Yield the PDF. The first chunk needs an image, so an outage gives an error response."""
        writer = PdfWriter()
        pending: deque[tuple[Page, PageText, asyncio.Task[JpegImage]]] = deque()

        async def write_next_page() -> bytes:
            page, text, image_task = pending.popleft()
            return await run_in_export_thread(writer.write_page, text, await image_task, page.label)

        try:
            async for batch in iterate_in_export_thread(self._iterate_pages()):
                for page, text, source in batch:
                    pending.append(
                        (page, text, asyncio.create_task(self._fetch_jpeg(page, source)))
                    )
                    if len(pending) > _PREFETCH_PAGE_COUNT:
                        yield await write_next_page()
            while pending:
                yield await write_next_page()
            yield await run_in_export_thread(self._write_trailer, writer)
        finally:
            for _, _, image_task in pending:
                if not image_task.cancel():
                    image_task.exception()

    def _iterate_pages(self) -> Iterator[tuple[Page, PageText, SourcePage]]:
        for page, content in iterate_volume_pages(self._context.database, self._volume):
            with self._context.database.read() as connection:
                source = get_page_source(connection, page.id)
            yield page, content.text, source

    async def _fetch_jpeg(self, page: Page, source: SourcePage) -> JpegImage:
        try:
            if self._is_anonymous and is_in_copyright(source.canvas):
                raise NotFoundError(f"The image of page {page.number} is in copyright.")
            image = await self._context.image_fetcher.fetch_page_image(
                source, self._max_size, self._volume.id, self._allowed_hosts
            )
            visibility = self._volume.visibility
            if self._is_anonymous and not visibility.includes_restrictions(image.restrictions):
                raise NotFoundError(f"The image of page {page.number} is private.")
            return await run_in_export_thread(convert_to_jpeg, image.data, 2 * self._max_size)
        except RubricatorError as error:
            # A page that also failed at ingest would otherwise block the volume's PDF forever.
            is_permanent = isinstance(error, PermanentError) or page.error is not None
            if not is_permanent or isinstance(error, HostPausedError):
                raise
            if source.images:
                self.missing_images.append((page, str(error)))
            return await run_in_export_thread(render_placeholder, page.size)

    def _write_trailer(self, writer: PdfWriter) -> bytes:
        with self._context.database.read() as connection:
            description = get_volume_source(connection, self._volume.id).description
        return writer.write_trailer(self._volume.label, _format_attribution(description))


def _get_ocr_image_size(volume: Volume) -> int:
    """Return the image size used for OCR, which is legible and already in the cache."""
    plan = volume.plan or VolumePlan()
    return plan.options.max_size or (
        plan.ocr_plan.max_size if plan.ocr_plan else _DEFAULT_IMAGE_SIZE
    )


def _format_attribution(description: Json) -> str:
    """Return the source manifest's `requiredStatement` and `rights` as one line."""
    statement = to_plain_label(
        select_text(description.get("requiredStatement", {}).get("value", {}))
    )
    return " ".join(filter(None, (statement, description.get("rights"))))
