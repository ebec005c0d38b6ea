"""Pages that host third-party applications: Mirador, Universal Viewer and Swagger UI."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from app.web import csp
from app.web.assets import get_package_url
from app.web.rendering import PageRenderer, RendererDep
from models.errors import NotFoundError
from store.collections import get_collection
from store.pages import get_page
from store.volumes import get_volume

router = APIRouter()

_VIEWER_PACKAGES = {"mirador": "mirador", "uv": "universalviewer"}


@router.get("/view/{shown}")
def show_viewer(
    renderer: RendererDep,
    shown: str,
    viewer: Literal["mirador", "uv"] = "mirador",
    page: int | None = None,
    q: Annotated[str, Query(max_length=1000)] = "",
) -> Response:
    """`shown` is a volume id or a collection id."""
    with renderer.context.database.read() as connection:
        try:
            config = _build_collection_config(connection, renderer, shown)
        except NotFoundError:
            config = _build_volume_config(connection, renderer, shown, page) | {"q": q}
    package = get_package_url(_VIEWER_PACKAGES[viewer], renderer.root)
    return renderer.render_template(
        "viewer",
        policy=csp.build_viewer_policy(package),
        viewer=viewer,
        package=package,
        config=config,
    )


@router.get("/docs")
def show_api_reference(renderer: RendererDep) -> Response:
    package = get_package_url("swagger-ui-dist", renderer.root)
    return renderer.render_template("docs", policy=csp.build_docs_policy(package), package=package)


def _build_collection_config(
    connection: Connection, renderer: PageRenderer, collection_id: str
) -> dict[str, Any]:
    collection = get_collection(connection, collection_id, renderer.signed_in)
    return {
        "label": collection.label,
        "details_url": f"{renderer.root}/collections/{collection.id}",
        "manifest": renderer.context.urls.build_collection_url(collection.id),
    }


def _build_volume_config(
    connection: Connection, renderer: PageRenderer, volume_id: str, number: int | None
) -> dict[str, Any]:
    urls, volume = renderer.context.urls, get_volume(connection, volume_id, renderer.signed_in)
    config: dict[str, Any] = {
        "label": volume.label,
        "details_url": f"{renderer.root}/volumes/{volume.id}",
        "manifest": urls.build_manifest_url(volume.id),
        "search": urls.build_search_url(volume.id, 1),
    }
    if number is None:
        return config
    page = get_page(connection, volume.id, number)
    canvas = urls.build_canvas_id(volume.id, page.number, page.canvas_id)
    return config | {"canvas": canvas, "position": page.position}
