"""Page class review: volume quality, the review queue, clusters, similarity and retraining."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from app.context import AppContext
from app.schemas import (
    ClassificationResponse,
    ClassifierListResponse,
    ClassifierResponse,
    ClusterListResponse,
    ClusterResponse,
    RetrainingResponse,
    ReviewPageListResponse,
    ReviewPageResponse,
    SimilarPageListResponse,
    SimilarPageResponse,
    VolumeQualityListResponse,
)
from app.server.auth import AdminDep, AppContextDep, EditorDep, PrincipalDep
from app.server.responses import JsonResponse, TypedRoute
from app.services.similarity import find_similar_pages
from models.classification.metadata import get_classifier_metadata
from models.fine_tuning_result import FineTuningResult
from store.pages import get_page
from store.review.quality import ReviewPage, list_review_queue, list_volumes_by_quality
from store.volumes import get_volume

router = APIRouter(prefix="/api", tags=["Review"], route_class=TypedRoute)

Limit = Annotated[int, Query(ge=1, le=500)]
PageClass = Annotated[str | None, Query(alias="class")]

_retraining_lock = threading.Lock()


class RetrainRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    classifier: str = Field(description="For example, manuscript.")


class FineTuneRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    volume: str


@router.get("/review/volumes")
def list_volume_quality(
    context: AppContextDep, principal: PrincipalDep
) -> JsonResponse[VolumeQualityListResponse]:
    """List the quality metrics of classified volumes, lowest mean score first."""
    with context.database.read() as connection:
        volumes = list_volumes_by_quality(connection, principal.can_view_private)
    return JsonResponse(VolumeQualityListResponse(volumes))


@router.get("/review/pages")
def list_pages_to_review(
    context: AppContextDep,
    _: EditorDep,
    volume: str | None = None,
    page_class: PageClass = None,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Limit = 50,
) -> JsonResponse[ReviewPageListResponse]:
    """List unlabelled pages, lowest score first. Label them with `POST /api/labels`."""
    with context.database.read() as connection:
        pages = list_review_queue(
            connection, volume_id=volume, page_class=page_class, offset=offset, limit=limit
        )
    responses = [_serialize_page(ReviewPageResponse, context, page) for page in pages]
    return JsonResponse(ReviewPageListResponse(responses))


@router.get("/review/clusters")
def list_page_clusters(
    context: AppContextDep,
    _: EditorDep,
    count: Annotated[int, Query(ge=1, le=50)] = 12,
    volume: str | None = None,
    page_class: PageClass = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Pages listed per cluster.")] = 48,
) -> JsonResponse[ClusterListResponse]:
    """List clusters of visually similar unlabelled pages, for bulk labelling."""
    clusters = context.inference.cluster_unlabelled_pages(
        cluster_count=count, volume_id=volume, page_class=page_class, limit=limit
    )
    responses = [
        ClusterResponse(
            cluster.size,
            cluster.classes,
            [_serialize_page(ReviewPageResponse, context, page) for page in cluster.pages],
        )
        for cluster in clusters
    ]
    return JsonResponse(ClusterListResponse(responses))


@router.get("/volumes/{volume}/pages/{page}/similar")
def list_similar_pages(
    volume: str, page: int, context: AppContextDep, principal: PrincipalDep, limit: Limit = 24
) -> JsonResponse[SimilarPageListResponse]:
    """List the pages, from any volume, that are visually most similar to this one."""
    with context.database.read() as connection:
        get_volume(connection, volume, principal.can_view_private)
        page_id = get_page(connection, volume, page).id
        matches = find_similar_pages(connection, page_id, principal.can_view_private, limit)
    responses = [
        _serialize_page(SimilarPageResponse, context, match, similarity=similarity)
        for match, similarity in matches
    ]
    return JsonResponse(SimilarPageListResponse(responses))


@router.get("/classifiers")
def list_classifiers(context: AppContextDep, _: EditorDep) -> JsonResponse[ClassifierListResponse]:
    """List the classifiers. A document types file has neither `architecture` nor `classes`."""
    classifiers = []
    for name in context.model_registry.list_model_names("classifier"):
        model = context.model_registry.get_model("classifier", name)
        classifier = ClassifierResponse(name, model.version)
        if metadata := get_classifier_metadata(model):
            classifier.architecture = metadata.architecture
            classifier.classes = list(metadata.classes)
        classifiers.append(classifier)
    return JsonResponse(ClassifierListResponse(classifiers))


@router.post("/review/retrain")
async def retrain_classifier(
    body: RetrainRequest, context: AppContextDep, _: AdminDep
) -> JsonResponse[RetrainingResponse]:
    """Retrain on manual labels and reclassify from stored features. Labels are preserved."""
    with _hold_retraining_lock():
        return JsonResponse(await context.inference.retrain_classifier(body.classifier))


@router.post("/review/fine-tune")
async def fine_tune_reader(
    body: FineTuneRequest, context: AppContextDep, _: AdminDep
) -> JsonResponse[FineTuningResult]:
    """Fine-tune the HTR model on a volume's corrected lines, and save it under a new name."""
    with _hold_retraining_lock():
        return JsonResponse(await context.inference.fine_tune_reader(body.volume))


@contextmanager
def _hold_retraining_lock() -> Iterator[None]:
    if not _retraining_lock.acquire(blocking=False):
        raise HTTPException(409, "A model is being retrained. Retry when it has finished.")
    try:
        yield
    finally:
        _retraining_lock.release()


def _serialize_page[T: ReviewPageResponse](
    response_type: type[T], context: AppContext, page: ReviewPage, **extra_fields: Any
) -> T:
    return response_type(
        volume=page.volume,
        volume_label=page.volume_label,
        page=page.page,
        label=page.label,
        thumbnail=f"{context.urls.build_page_url(page.volume, page.page)}/image",
        classification=ClassificationResponse.from_classification(page.classification)
        if page.classification
        else None,
        **extra_fields,
    )
