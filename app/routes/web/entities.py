"""The entity index, the mentions of an entity, and the entity editor."""

from collections import Counter, defaultdict
from typing import Literal

from fastapi import APIRouter, Response

from app.routes.parameters import PathNumber
from app.routes.web import name_lists
from app.server.auth import EditorDep
from app.server.edit_conflicts import compute_entity_etag
from app.web.pagination import Paginated
from app.web.rendering import FilterQuery, OffsetQuery, RendererDep
from models.page import EntityType
from store.entities.history import list_edits
from store.entities.mention_contexts import list_mentions
from store.entities.queries import EntityOrder, Variant, get_entity, list_entities, list_variants
from store.volumes import get_volume

router = APIRouter()
router.include_router(name_lists.router)

_ENTITIES_PER_PAGE = 90
_MENTIONS_PER_PAGE = 20
_MAX_SIDEBAR_ITEMS = 12
_MAX_MERGE_CANDIDATES = 15
_VARIANTS_PER_PAGE = 100


@router.get("/entities")
def show_entities(
    renderer: RendererDep,
    q: FilterQuery = "",
    type: Literal[EntityType, ""] = "",
    volume: str = "",
    order: EntityOrder = "mentions",
    offset: OffsetQuery = 0,
) -> Response:
    with renderer.context.database.read() as connection:
        total, entities = list_entities(
            connection,
            renderer.signed_in,
            q=q,
            type=type or None,
            volume_id=volume or None,
            order=order,
            offset=offset,
            limit=_ENTITIES_PER_PAGE,
        )
        return renderer.render_template(
            "entities",
            q=q,
            type=type,
            order=order,
            volume=volume and get_volume(connection, volume, renderer.signed_in),
            entities=Paginated(entities, total, offset, _ENTITIES_PER_PAGE),
        )


@router.get("/entities/{entity_id}")
def show_entity(
    renderer: RendererDep, entity_id: PathNumber, volume: str = "", offset: OffsetQuery = 0
) -> Response:
    with renderer.context.database.read() as connection:
        entity = get_entity(connection, entity_id, renderer.signed_in)
        variants = list_variants(connection, entity.id, renderer.signed_in)
        total, mentions = list_mentions(
            connection,
            entity.id,
            renderer.signed_in,
            volume_id=volume or None,
            offset=offset,
            limit=_MENTIONS_PER_PAGE,
        )
        spellings, volumes = Counter[str](), Counter[tuple[str, str]]()
        for variant in variants:
            spellings[variant.text] += variant.mentions
            volumes[variant.volume, variant.label] += variant.mentions
        return renderer.render_template(
            "entity",
            entity=entity,
            volume=volume and get_volume(connection, volume, renderer.signed_in),
            mentions=Paginated(mentions, total, offset, _MENTIONS_PER_PAGE),
            spellings=spellings.most_common(_MAX_SIDEBAR_ITEMS),
            volumes=volumes.most_common(_MAX_SIDEBAR_ITEMS),
        )


@router.get("/entities/{entity_id}/edit")
def show_entity_editor(
    renderer: RendererDep,
    _: EditorDep,
    entity_id: PathNumber,
    q: FilterQuery = "",
    by: Literal["text", "volume"] = "text",
    offset: OffsetQuery = 0,
) -> Response:
    """`q` searches for merge candidates, and `by` groups the variants offered for a split."""
    with renderer.context.database.read() as connection:
        entity = get_entity(connection, entity_id, include_private=True)
        q = q or entity.name.rpartition(" ")[2]
        candidates = list_entities(
            connection, include_private=True, q=q, limit=_MAX_MERGE_CANDIDATES
        )[1]
        variants = list_variants(connection, entity.id, include_private=True)
        changes, etag = (
            list_edits(connection, entity.id),
            compute_entity_etag(connection, entity.id),
        )
    groups: defaultdict[str, list[Variant]] = defaultdict(list)
    for variant in variants:
        groups[getattr(variant, by)].append(variant)
    return renderer.render_template(
        "entity_edit",
        entity=entity,
        q=q,
        candidates=[candidate for candidate in candidates if candidate.id != entity.id],
        by=by,
        changes=changes,
        etag=etag,
        groups=Paginated.from_sequence(list(groups.values()), offset, _VARIANTS_PER_PAGE),
    )
