"""Check ingested sources for changes, and list the volumes that have been withdrawn."""

from fastapi import APIRouter
from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field

from app.routes.api.ingests import IngestCreatedResponse
from app.server.auth import AdminDep, AppContextDep
from app.server.responses import JsonResponse, TypedRoute
from store.ingest.syncs import WithdrawnVolume, find_latest_sync, list_withdrawn_volumes

router = APIRouter(prefix="/api/sync", tags=["Ingests"], route_class=TypedRoute)


class SyncRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sources: list[str] = Field(
        [], max_length=10_000, description="URLs or ids. By default, every remote source."
    )


class SyncStatusResponse(Struct):
    interval_hours: float | None
    latest: str | None
    """The ingest id of the latest sync."""
    withdrawn: list[WithdrawnVolume]


@router.post("", status_code=202)
def start_sync(
    context: AppContextDep, admin: AdminDep, body: SyncRequest | None = None
) -> IngestCreatedResponse:
    """Queue a sync. It is followed and controlled as an ingest."""
    from workers.ingest.sync import submit_sync  # Too slow to import at startup.

    with context.database.write() as connection:
        ingest_id = submit_sync(connection, body.sources if body else (), admin.name)
    return IngestCreatedResponse(id=ingest_id)


@router.get("")
def get_sync_status(context: AppContextDep, _: AdminDep) -> JsonResponse[SyncStatusResponse]:
    """Get the schedule, the latest sync, and the volumes that their sources refuse."""
    with context.database.read() as connection:
        latest, withdrawn = find_latest_sync(connection), list_withdrawn_volumes(connection)
    return JsonResponse(
        SyncStatusResponse(context.settings.sync_hours, latest.id if latest else None, withdrawn)
    )
