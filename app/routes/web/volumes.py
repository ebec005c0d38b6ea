"""The volume list and the volume page."""

from fastapi import APIRouter, Response

from app.routes.web.collections import get_collection_membership
from app.routes.web.sections import load_contents_values
from app.web.pagination import Paginated
from app.web.rendering import FilterQuery, OffsetQuery, PageClassQuery, RendererDep
from store.entities.queries import list_entities
from store.ingest.volume_progress import count_pending_pages
from store.pages import count_pages, get_first_page_numbers, list_pages_by_class
from store.review.quality import count_classes
from store.volumes import get_volume, get_volume_source, list_volumes

router = APIRouter()

_VOLUME_LIST_SIZE = 36
_PAGE_GRID_SIZE = 120
_MAX_SIDEBAR_ENTITIES = 12


@router.get("/volumes")
def show_volumes(renderer: RendererDep, q: FilterQuery = "", offset: OffsetQuery = 0) -> Response:
    with renderer.context.database.read() as connection:
        paginated = Paginated.from_sequence(
            list_volumes(connection, renderer.signed_in, q), offset, _VOLUME_LIST_SIZE
        )
        return renderer.render_template(
            "volumes",
            q=q,
            volumes=paginated,
            covers=get_first_page_numbers(connection, paginated.items),
        )


@router.get("/volumes/{volume_id}")
def show_volume(
    renderer: RendererDep,
    volume_id: str,
    page_class: PageClassQuery = "",
    offset: OffsetQuery = 0,
) -> Response:
    with renderer.context.database.read() as connection:
        volume = get_volume(connection, volume_id, renderer.signed_in)
        classes = count_classes(connection, volume.id)
        total = classes.get(page_class, 0) if page_class else volume.page_count
        pages = list_pages_by_class(connection, volume.id, page_class, offset, _PAGE_GRID_SIZE)
        entity_count, entities = list_entities(
            connection, renderer.signed_in, volume_id=volume.id, limit=_MAX_SIDEBAR_ENTITIES
        )
        return renderer.render_template(
            "volume",
            volume=volume,
            source=get_volume_source(connection, volume.id),
            counts=count_pages(connection, volume.id),
            pending_page_count=count_pending_pages(connection, volume.id),
            classes=classes,
            page_class=page_class,
            pages=Paginated(pages, total, offset, _PAGE_GRID_SIZE),
            entity_count=entity_count,
            entities=entities,
            membership=get_collection_membership(connection, renderer, volume.id),
            **load_contents_values(connection, volume.id),
        )
