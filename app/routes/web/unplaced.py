"""The review page on which an editor attaches unplaced work."""

from fastapi import APIRouter, Response

from app.routes.web.review import VolumeFilterDep
from app.web.pagination import Paginated
from app.web.rendering import OffsetQuery, RendererDep
from store.corrections.unplaced import list_unplaced_pages
from store.pages import list_pages

router = APIRouter()

_LIST_SIZE = 10


@router.get("/review/unplaced")
def show_unplaced_work(
    renderer: RendererDep, volume: VolumeFilterDep, offset: OffsetQuery = 0
) -> Response:
    with renderer.context.database.read() as connection:
        total, items = list_unplaced_pages(
            connection, volume.id if volume else None, offset, _LIST_SIZE
        )
        volume_ids = {item.volume for item in items}
        targets = {volume_id: list_pages(connection, volume_id) for volume_id in volume_ids}
    return renderer.render_template(
        "review/unplaced",
        volume=volume,
        unplaced=Paginated(items, total, offset, _LIST_SIZE),
        targets=targets,
    )
