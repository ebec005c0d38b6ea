"""W3C Web Annotation Protocol containers of the lines, names and notes of a volume or canvas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from sqlalchemy import Connection

from app.context import AppContext
from app.routes.iiif.annotation_protocol import CANVAS_CONTAINER_PATH, VOLUME_CONTAINER_PATH
from app.routes.parameters import PathNumber
from app.server.auth import AppContextDep, PrincipalDep
from app.server.responses import build_conditional_response
from app.services.annotations import build_layer_annotations
from manifests.iiif.annotation_protocol import ANNOTATION_MEDIA_TYPE, AnnotationContainer
from manifests.iiif.builders.manifest import ANNOTATION_PROTOCOL
from manifests.iiif.source import Json
from manifests.iiif.url_builder import AnnotationLayer
from store.corrections.user_annotations import count_user_annotations_by_page
from store.db.database import Database
from store.pages import Page, get_content, get_page, stream_contents
from store.volumes import Volume, get_volume

router = APIRouter(tags=["Annotations"])

_CONTAINER_LAYERS: tuple[AnnotationLayer, ...] = ("lines", "names", "notes")
_PAGE_HEADERS = {"Allow": "GET, HEAD, OPTIONS", "Vary": "Accept"}
_CONTAINER_HEADERS = {
    "Allow": "GET, HEAD, OPTIONS, POST",
    "Accept-Post": f"{ANNOTATION_MEDIA_TYPE}, application/json",
    "Vary": "Accept, Prefer",
    "Link": '<http://www.w3.org/ns/ldp#BasicContainer>; rel="type", '
    f'<{ANNOTATION_PROTOCOL}>; rel="http://www.w3.org/ns/ldp#constrainedBy"',
}


@dataclass
class _ContainerRequest:
    """The query parameters and headers that select a container's representation."""

    request: Request
    iris: Annotated[bool, Query(description="List IRIs instead of full annotations.")] = False
    index: Annotated[int | None, Query(alias="page", ge=0, description="Zero-based.")] = None
    prefer: Annotated[str, Header()] = ""

    def build_response(
        self, url: str, volume: Volume, total: int, annotations: Callable[[range], list[Json]]
    ) -> Response:
        iris = self.iris or (self.index is None and "#PreferContainedIRIs" in self.prefer)
        container = AnnotationContainer(url, volume.label, volume.updated, total, annotations, iris)
        if self.index is None:
            document = container.build_description(minimal="#PreferMinimalContainer" in self.prefer)
            headers = _CONTAINER_HEADERS | {"Content-Location": container.id}
            if "return=representation" in self.prefer:
                headers["Preference-Applied"] = "return=representation"
        else:
            document, headers = container.build_page(self.index), _PAGE_HEADERS
        response = build_conditional_response(self.request, document, ANNOTATION_MEDIA_TYPE)
        response.headers.update(headers)
        return response


ContainerRequestDep = Annotated[_ContainerRequest, Depends()]


@router.options(VOLUME_CONTAINER_PATH, include_in_schema=False)
@router.get(VOLUME_CONTAINER_PATH)
def get_volume_container(
    volume: str,
    container_request: ContainerRequestDep,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get the container of a volume's lines, names and notes, in canvas order."""
    with context.database.read() as connection:
        stored_volume = get_volume(connection, volume, principal.can_view_private)
    counts = _count_annotations(context.database, volume, stored_volume.revision)

    def load_annotations(indexes: range) -> list[Json]:
        items, start = [], 0
        with context.database.read() as connection:
            for number, count in counts.items():
                if count and start + count > indexes.start and start < indexes.stop:
                    page_items = _list_page_annotations(
                        connection, context, get_page(connection, volume, number)
                    )
                    items += page_items[max(0, indexes.start - start) : indexes.stop - start]
                start += count
        return items

    return container_request.build_response(
        context.urls.build_container_url(volume),
        stored_volume,
        sum(counts.values()),
        load_annotations,
    )


@router.options(CANVAS_CONTAINER_PATH, include_in_schema=False)
@router.get(CANVAS_CONTAINER_PATH)
def get_canvas_container(
    volume: str,
    page: PathNumber,
    container_request: ContainerRequestDep,
    context: AppContextDep,
    principal: PrincipalDep,
) -> Response:
    """Get the container of a canvas's lines, names and notes."""
    with context.database.read() as connection:
        stored_volume = get_volume(connection, volume, principal.can_view_private)
        items = _list_page_annotations(connection, context, get_page(connection, volume, page))
    url = context.urls.build_container_url(volume, page)
    return container_request.build_response(
        url, stored_volume, len(items), lambda indexes: items[indexes.start : indexes.stop]
    )


def _list_page_annotations(connection: Connection, context: AppContext, page: Page) -> list[Json]:
    content = get_content(connection, page.id)
    layers = (
        build_layer_annotations(connection, context.urls, page, content, layer)
        for layer in _CONTAINER_LAYERS
    )
    return [annotation for layer in layers for annotation in layer]


@lru_cache(maxsize=16)
def _count_annotations(database: Database, volume: str, revision: int) -> dict[int, int]:
    """Count annotations by page number. This reads every page, so it is cached per `revision`."""
    with database.read() as connection:
        note_counts = count_user_annotations_by_page(connection, volume)
    return {
        page.number: note_counts.get(page.id, 0)
        + (len(content.text.lines) + len(content.mentions) if content else 0)
        for page, content in stream_contents(database, volume)
    }
