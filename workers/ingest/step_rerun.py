"""Queue one volume step for stored volumes, without requesting a manifest or an image."""

from collections.abc import Sequence

from sqlalchemy import Connection

from models.ingest_options import IngestOptions
from store.ingest import task_queue
from store.ingest.ingests import create_ingest
from store.volumes import get_volume


def submit_volume_step(
    connection: Connection, step_name: str, volume_ids: Sequence[str], author: str
) -> str:
    """Return the id of a new ingest that brings `step_name` up to date on `volume_ids`."""
    ingest_id = create_ingest(connection, IngestOptions(steps=(step_name,)), author)
    volumes = [get_volume(connection, volume_id, include_private=True) for volume_id in volume_ids]
    task_queue.add_sources(connection, ingest_id, {volume.source: "" for volume in volumes})
    for volume in volumes:
        source = task_queue.get_source(connection, ingest_id, volume.source)
        task_queue.enqueue_pages(connection, source, volume.id, host="")
    return ingest_id
