"""The annotation pages that viewers fetch for a canvas."""

from typing import get_args

from fastapi import APIRouter, Request, Response

from app.routes.parameters import PathNumber
from app.server.auth import AppContextDep, PrincipalDep
from app.server.responses import build_conditional_response
from app.services.annotations import build_layer_page
from app.services.editing import get_visible_page
from manifests.iiif.url_builder import AnnotationLayer
from store.pages import get_content

router = APIRouter(tags=["Annotations"])


def _add_route(layer: AnnotationLayer) -> None:
    @router.get(f"/iiif/{{volume}}/canvas/{{page}}/{layer}", name=f"canvas_{layer}")
    def get_annotation_page(
        volume: str,
        page: PathNumber,
        request: Request,
        context: AppContextDep,
        principal: PrincipalDep,
    ) -> Response:
        """Get a Presentation 3 annotation page. Text layers are empty until OCR has run."""
        with context.database.read() as connection:
            stored_page = get_visible_page(connection, volume, page, principal.can_view_private)
            content = get_content(connection, stored_page.id)
            document = build_layer_page(connection, context.urls, stored_page, content, layer)
        response = build_conditional_response(request, document)
        container_url = context.urls.build_container_url(volume, page)
        response.headers["Link"] = (
            f'<{container_url}>; rel="http://www.w3.org/ns/oa#annotationService"'
        )
        return response


for _layer in get_args(AnnotationLayer):
    _add_route(_layer)
