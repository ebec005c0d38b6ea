"""Export the text of a volume or a page."""

import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response

from app.exports.download import StreamingDownload
from app.exports.executor import iterate_in_export_thread
from app.exports.formats import VolumeFormatName
from app.exports.rate_limiter import get_download_budget
from app.exports.text import TextExporter
from app.server.auth import AppContextDep, PrincipalDep
from app.server.etags import compute_etag, is_not_modified
from manifests.export_formats import PDF_FORMAT, get_export_format, list_page_formats
from manifests.export_types import ExportFormat
from manifests.iiif.rights import is_in_copyright
from store.corrections.operations import get_content_or_blank
from store.pages import get_page
from store.volumes import Volume, get_volume, get_volume_source

router = APIRouter(tags=["Exports"])

StopWords = Annotated[bool, Query(description="For plain text: false omits stop words.")]
Punctuation = Annotated[bool, Query(description="For plain text: false omits punctuation.")]


@router.get("/iiif/{volume_id}/export/{format}", response_class=Response)
def export_volume(
    request: Request,
    context: AppContextDep,
    principal: PrincipalDep,
    volume_id: str,
    format: VolumeFormatName,
    stop_words: StopWords = True,
    punctuation: Punctuation = True,
) -> Response:
    """Export a volume, with corrections applied. `alto`, `page` and `words` are ZIP files."""
    export_format, is_anonymous = get_export_format(format), not principal.can_view_private
    with context.database.read() as connection:
        volume = get_volume(connection, volume_id, principal.can_view_private)
        if (
            is_anonymous
            and export_format is PDF_FORMAT
            and is_in_copyright(get_volume_source(connection, volume.id).description)
        ):
            raise HTTPException(403, "This volume is in copyright, so its PDF requires signing in.")
    headers = _build_cache_headers(request, volume)
    if is_not_modified(request, headers["ETag"]):
        return Response(status_code=304, headers=headers)
    headers |= {
        "Content-Disposition": _format_content_disposition(volume, export_format.volume_suffix),
        "X-Robots-Tag": "noindex",
    }
    exporter = TextExporter(context.database, context.urls, stop_words, punctuation)

    async def generate_chunks() -> AsyncGenerator[bytes]:
        if request.scope.get("head"):
            return
        if export_format is not PDF_FORMAT:
            chunks = exporter.stream_volume(volume, export_format)
            async for batch in iterate_in_export_thread(chunks):
                yield b"".join(batch)
            return
        from app.exports.pdf import PdfExporter  # Imports fontTools, which slows start-up.

        pdf = PdfExporter(context, volume, is_anonymous)
        if is_anonymous:
            get_download_budget(context).consume_seconds(await pdf.estimate_download_seconds())
        async with aclosing(pdf.stream_chunks()) as pages:
            async for chunk in pages:
                yield chunk

    return StreamingDownload(generate_chunks(), export_format.volume_media_type, headers)


def _create_page_endpoint(export_format: ExportFormat) -> Callable[..., Response]:
    def export_page(
        request: Request,
        context: AppContextDep,
        principal: PrincipalDep,
        volume_id: str,
        number: int,
        stop_words: StopWords = True,
        punctuation: Punctuation = True,
    ) -> Response:
        """Export a page, with corrections applied, in canvas coordinates."""
        with context.database.read() as connection:
            volume = get_volume(connection, volume_id, principal.can_view_private)
            page = get_page(connection, volume.id, number)
            headers = _build_cache_headers(request, volume)
            if is_not_modified(request, headers["ETag"]):
                return Response(status_code=304, headers=headers)
            content = get_content_or_blank(connection, page)
        exporter = TextExporter(context.database, context.urls, stop_words, punctuation)
        body = exporter.export_page(page, content, export_format)
        return Response(body, headers=headers, media_type=export_format.media_type)

    return export_page


# One route per format: a `{format}` parameter would also match the annotation page routes.
for _format in list_page_formats():
    router.add_api_route(
        f"/iiif/{{volume_id}}/canvas/{{number}}/{_format.name}",
        _create_page_endpoint(_format),
        name=f"export_page_as_{_format.name}",
        response_class=Response,
    )


def _build_cache_headers(request: Request, volume: Volume) -> dict[str, str]:
    """The ETag is weak, because PAGE and ZIP files contain their creation time."""
    state = f"{request.app.version} {request.url} {volume.created} {volume.revision}"
    return {"ETag": f"W/{compute_etag(state.encode())}", "Cache-Control": "no-cache"}


def _format_content_disposition(volume: Volume, suffix: str) -> str:
    name = "-".join(re.findall(r"\w+", volume.label))[:60].strip("-") or volume.id
    return f"attachment; filename=\"{volume.id}{suffix}\"; filename*=UTF-8''{quote(name)}{suffix}"
