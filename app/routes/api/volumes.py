"""List, publish, reprocess and delete volumes."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from msgspec.structs import asdict
from pydantic import BaseModel, Field

from app.context import AppContext
from app.routes.api.ingests import IngestCreatedResponse
from app.server.auth import AdminDep, AppContextDep, EditorDep, Principal, PrincipalDep
from models.page import Material
from models.visibility import PrivacyReason, describe_privacy
from store import volumes
from store.ingest.source_records import find_resource_id
from store.pages import list_unshared_local_images

router = APIRouter(prefix="/api/volumes", tags=["Volumes"])


class VolumeResponse(BaseModel):
    id: str
    manifest: str
    source: str | None = Field(description="Null without a token, since it may be a local path.")
    label: str
    shelfmark: str
    institution: str
    private: bool
    privacy_reason: PrivacyReason | None
    privacy_note: str | None = Field(description="`privacy_reason` as a sentence.")
    page_count: int
    material: Material | None
    mean_score: float | None = Field(description="Mean classification score of the pages.")
    class_distance: float | None = Field(
        description="Kullback-Leibler divergence from the expected class distribution."
    )
    text_quality: float | None = Field(description="Estimated fraction of correct words.")
    updated: datetime


class VolumeListResponse(BaseModel):
    total: int
    volumes: list[VolumeResponse]


class UpdateVolumeRequest(BaseModel):
    public: bool


@router.get("")
def list_volumes(
    context: AppContextDep,
    principal: PrincipalDep,
    q: Annotated[
        str, Query(max_length=200, description="Matches title, shelfmark or institution.")
    ] = "",
    source: Annotated[str, Query(description="Any URL that the volume's source has had.")] = "",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> VolumeListResponse:
    """List volumes, ordered by title."""
    with context.database.read() as connection:
        matches = volumes.list_volumes(connection, principal.can_view_private, q)
        if source:
            volume_id = find_resource_id(connection, source)
            matches = [volume for volume in matches if volume.id == volume_id]
    responses = [
        _serialize_volume(volume, context, principal) for volume in matches[offset : offset + limit]
    ]
    return VolumeListResponse(total=len(matches), volumes=responses)


@router.get("/{volume}")
def get_volume(volume: str, context: AppContextDep, principal: PrincipalDep) -> VolumeResponse:
    with context.database.read() as connection:
        return _serialize_volume(
            volumes.get_volume(connection, volume, principal.can_view_private), context, principal
        )


@router.get("/{volume}/repairs")
def list_source_repairs(volume: str, context: AppContextDep, _: EditorDep) -> list[str]:
    """List the defects of the source manifest, and how each was repaired."""
    with context.database.read() as connection:
        volumes.get_volume(connection, volume, include_private=True)
        return list(volumes.get_volume_source(connection, volume).repairs)


@router.patch("/{volume}")
def update_volume(
    volume: str, body: UpdateVolumeRequest, context: AppContextDep, admin: AdminDep
) -> VolumeResponse:
    """Publish a volume, or make it private."""
    with context.database.write() as connection:
        volumes.set_volume_private(connection, volume, not body.public)
    return get_volume(volume, context, admin)


@router.post("/{volume}/reprocess", status_code=202)
def start_reprocessing(
    volume: str, context: AppContextDep, admin: AdminDep
) -> IngestCreatedResponse:
    """Run every pipeline step again. Corrections are preserved."""
    from workers.ingest.submission import reprocess_volume  # Too slow to import at startup.

    with context.database.write() as connection:
        return IngestCreatedResponse(id=reprocess_volume(connection, volume, admin.name))


@router.delete("/{volume}", status_code=204)
def delete_volume(volume: str, context: AppContextDep, _: AdminDep) -> None:
    """Delete a volume, its corrections, annotations and local images. Its URLs then return 410."""
    with context.database.write() as connection:
        image_ids = list_unshared_local_images(connection, volume)
        volumes.delete_volume(connection, volume)
    for image_id in image_ids:
        context.image_fetcher.local_images.remove_image(image_id)


def _serialize_volume(
    volume: volumes.Volume, context: AppContext, principal: Principal
) -> VolumeResponse:
    fields = asdict(volume)
    fields["privacy_note"] = describe_privacy(volume.privacy_reason, volume.visibility)
    if not principal.can_view_private:
        fields["source"] = None
    return VolumeResponse(**fields, manifest=context.urls.build_manifest_url(volume.id))
