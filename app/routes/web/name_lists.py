"""A volume's saints, the map of places, and the queue of doubtful authority links."""

import calendar

from fastapi import APIRouter, Response

from app.server.auth import EditorDep
from app.services.saints import list_saints_by_section
from app.web.pagination import Paginated
from app.web.place_map import MAP_HEIGHT, MAP_WIDTH, build_map
from app.web.rendering import OffsetQuery, RendererDep
from store.collections import get_collection, list_descendant_volume_ids
from store.entities.link_suggestions import list_suggestions
from store.entities.places import list_located_places
from store.volumes import get_volume

router = APIRouter()

_SUGGESTIONS_PER_PAGE = 20
_MAX_MAP_PLACES = 1000


@router.get("/volumes/{volume_id}/saints")
def show_saints(renderer: RendererDep, volume_id: str) -> Response:
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        sections, volume_count = list_saints_by_section(connection, volume.id, renderer.signed_in)
    return renderer.render_template(
        "saints",
        volume=volume,
        sections=sections,
        volume_count=volume_count,
        month_names=calendar.month_name,
    )


@router.get("/collections/{collection_id}/map")
def show_place_map(renderer: RendererDep, collection_id: str) -> Response:
    with renderer.context.database.read() as connection:
        collection = get_collection(connection, collection_id, renderer.signed_in)
        volume_ids = list_descendant_volume_ids(connection, collection.id, renderer.signed_in)
        places = list_located_places(connection, volume_ids)
    markers, backdrop = build_map(places[:_MAX_MAP_PLACES]) if places else ([], "")
    return renderer.render_template(
        "place_map",
        collection=collection,
        place_count=len(places),
        markers=markers,
        backdrop=backdrop,
        view_box=f"0 0 {MAP_WIDTH} {MAP_HEIGHT}",
    )


@router.get("/review/links")
def show_link_suggestions(renderer: RendererDep, _: EditorDep, offset: OffsetQuery = 0) -> Response:
    with renderer.context.database.read() as connection:
        total, items = list_suggestions(connection, offset, _SUGGESTIONS_PER_PAGE)
    queue = Paginated(items, total, offset, _SUGGESTIONS_PER_PAGE)
    return renderer.render_template("review/links", volume=None, queue=queue)
