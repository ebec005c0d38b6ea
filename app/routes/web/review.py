"""The review pages: low-confidence pages and mentions, clusters, retraining and change history."""

from collections import Counter
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Response

from app.routes.parameters import PathNumber
from app.server.auth import EditorDep
from app.web.mention_highlighting import highlight_mentions
from app.web.rendering import OffsetQuery, PageClassQuery, PageRenderer, RendererDep
from models.classification.metadata import get_classifier_metadata, uses_stored_features
from models.errors import NotFoundError
from models.page import Box
from models.registry import ModelArtifact
from store.corrections.history import list_changes
from store.corrections.operations import get_content_or_blank
from store.entities.mention_contexts import list_uncertain_passages
from store.entities.queries import apply_entity_metadata
from store.pages import get_page
from store.review.features import list_user_labelled_pages
from store.review.quality import list_review_queue, list_user_classes
from store.review.text_accuracy import list_corrected_manuscripts
from store.volumes import Volume, get_volume

router = APIRouter(prefix="/review")

_UPCOMING_PAGE_COUNT = 4
_CLUSTER_COUNT, _MAX_CLUSTERED_PAGES = 10, 400
_CHANGES_PER_PAGE = 50


def _get_volume_filter(renderer: RendererDep, _: EditorDep, volume: str = "") -> Volume | None:
    with renderer.context.database.read() as connection:
        return get_volume(connection, volume, include_private=True) if volume else None


VolumeFilterDep = Annotated[Volume | None, Depends(_get_volume_filter)]
"""The volume in the `volume` query parameter, if any. Requires the editor role."""


@router.get("")
def show_review_queue(
    renderer: RendererDep,
    volume: VolumeFilterDep,
    page_class: PageClassQuery = "",
    offset: OffsetQuery = 0,
) -> Response:
    with renderer.context.database.read() as connection:
        queue = list_review_queue(
            connection,
            **_build_filters(volume, page_class),
            offset=offset,
            limit=1 + _UPCOMING_PAGE_COUNT,
        )
    return renderer.render_template(
        "review/pages",
        volume=volume,
        page_class=page_class,
        **_list_page_classes(renderer),
        queue=queue,
        offset=offset,
    )


@router.get("/clusters")
def show_page_clusters(
    renderer: RendererDep,
    volume: VolumeFilterDep,
    page_class: PageClassQuery = "",
    cluster: OffsetQuery = 0,
) -> Response:
    page_clusters = renderer.context.inference.cluster_unlabelled_pages(
        **_build_filters(volume, page_class),
        cluster_count=_CLUSTER_COUNT,
        max_pages=_MAX_CLUSTERED_PAGES,
    )
    return renderer.render_template(
        "review/clusters",
        volume=volume,
        page_class=page_class,
        **_list_page_classes(renderer),
        clusters=page_clusters,
        selected_index=min(cluster, len(page_clusters) - 1),
    )


@router.get("/names")
def redirect_to_next_sentence(
    renderer: RendererDep,
    volume: VolumeFilterDep,
    skipped: Annotated[int, Query(ge=0, le=200)] = 0,
) -> Response:
    """Redirect to the sentence's own URL, so that a refresh after a correction still shows it."""
    volume_id = volume.id if volume else None
    with renderer.context.database.read() as connection:
        contexts = list_uncertain_passages(
            connection, True, volume_id=volume_id, limit=skipped + 1
        )[skipped:]
    if not contexts:
        return renderer.render_template("review/names", volume=volume, skipped=skipped, page=None)
    (passage,) = contexts
    query = {"start": passage.start, "end": passage.end, "volume": volume_id, "skipped": skipped}
    query_string = urlencode({name: value for name, value in query.items() if value})
    return renderer.redirect_to(f"/review/names/{passage.volume}/{passage.page}?{query_string}")


@router.get("/names/{volume_id}/{number}")
def show_sentence(
    renderer: RendererDep,
    volume: VolumeFilterDep,
    volume_id: str,
    number: PathNumber,
    end: OffsetQuery,
    start: OffsetQuery = 0,
    skipped: OffsetQuery = 0,
) -> Response:
    with renderer.context.database.read() as connection:
        page_volume = get_volume(connection, volume_id, include_private=True)
        page = get_page(connection, page_volume.id, number)
        stored = get_content_or_blank(connection, page)
        content, _ = apply_entity_metadata(connection, page.id, stored)
    if not (words := content.text.words[start:end]):
        raise NotFoundError(
            f"Page {number} of volume {page_volume.id} no longer has words {start} to {end}."
        )
    return renderer.render_template(
        "review/names",
        volume=volume,
        skipped=skipped,
        page_volume=page_volume,
        page=page,
        highlighted_lines=highlight_mentions(content, start, end, stored),
        box=Box.from_boxes(word.box for word in words),
    )


@router.get("/retrain")
def show_retraining(renderer: RendererDep, volume: VolumeFilterDep) -> Response:
    with renderer.context.database.read() as connection:
        labels = list_user_labelled_pages(connection)
        manuscripts = list_corrected_manuscripts(connection)
    return renderer.render_template(
        "review/retrain",
        volume=volume,
        manuscripts=manuscripts,
        retrained=[
            name for name, model in _get_classifiers(renderer).items() if model.base_directory
        ],
        classifiers={
            name: Counter(page.label for page in labels if page.classifier == name)
            for name, model in _get_classifiers(renderer).items()
            if uses_stored_features(model)
        },
    )


@router.get("/history")
def show_change_history(
    renderer: RendererDep,
    volume: VolumeFilterDep,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> Response:
    with renderer.context.database.read() as connection:
        changes = list_changes(
            connection,
            volume_id=volume.id if volume else None,
            before=before,
            limit=_CHANGES_PER_PAGE + 1,
        )
    return renderer.render_template(
        "review/history",
        volume=volume,
        changes=changes[:_CHANGES_PER_PAGE],
        has_more=len(changes) > _CHANGES_PER_PAGE,
    )


def _build_filters(volume: Volume | None, page_class: str) -> dict[str, Any]:
    return {"volume_id": volume.id if volume else None, "page_class": page_class}


def _get_classifiers(renderer: PageRenderer) -> dict[str, ModelArtifact]:
    registry = renderer.context.model_registry
    return {
        name: registry.get_model("classifier", name)
        for name in registry.list_model_names("classifier")
    }


def _list_page_classes(renderer: PageRenderer) -> dict[str, Any]:
    """Return the template variables `classes` (all of them) and `user_classes`."""
    with renderer.context.database.read() as connection:
        user_classes = list_user_classes(connection)
    metadata_list = filter(None, map(get_classifier_metadata, _get_classifiers(renderer).values()))
    classes = {name for metadata in metadata_list for name in metadata.classes}
    return {"classes": sorted(classes.union(user_classes)), "user_classes": user_classes}
