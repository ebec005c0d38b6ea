"""The write transactions that store the results of pages and volumes. They run no model."""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from manifests.iiif.source import SourcePage
from models.errors import GoneError
from models.page import Classification, Size
from models.plan import VolumePlan
from models.registry import ModelArtifact
from models.visibility import Restriction
from store.entities.resolution import resolve_entities
from store.ingest import task_queue
from store.ingest.page_upsert import invalidate_changed_steps
from store.ingest.stored_pages import save_page_fingerprint
from store.ingest.task_queue import IngestSource
from store.page_contents import (
    get_machine_content,
    save_machine_classification,
    save_machine_content,
)
from store.pages import Page, find_page_with_source, page_exists, update_page
from store.review.features import get_machine_classifications, save_page_features
from store.review.quality import update_volume_quality
from store.visibility import record_restrictions
from store.volumes import get_volume, update_volume
from workers.pipeline.step import PageResult, PageStep, VolumeStep


@dataclass
class PageUpdate:
    """The outcome of one pass over one page."""

    page: Page
    source_page: SourcePage
    canvas_size: Size
    step_versions: dict[PageStep, str] = field(default_factory=dict)
    """The steps that ran, each with the version to store."""
    notes: dict[str, str | None] = field(default_factory=dict)
    """None removes a stored note."""
    restrictions: set[Restriction] = field(default_factory=set)
    """Why the image or text is not public."""
    identity: dict[str, object] = field(default_factory=dict)
    """Values for `page_fingerprints`."""
    result: PageResult = field(default_factory=PageResult)


def commit_page(
    connection: Connection, source: IngestSource, update: PageUpdate, is_last_pass: bool
) -> None:
    """Store a page's results and task state atomically, so a restart repeats and loses nothing."""
    if not _is_task_pending(connection, source, update.page):
        return
    # Reload the page: another ingest may have harvested its volume during processing.
    if not (current := find_page_with_source(connection, update.page.id)):
        return
    page, source_page = current
    result, canvas_size = update.result, update.canvas_size
    versions = {step.name: version for step, version in update.step_versions.items()}
    if source_page != update.source_page:
        versions = invalidate_changed_steps(update.source_page, source_page, versions)
    elif update.identity:
        save_page_fingerprint(connection, page.id, **update.identity)
    record_restrictions(connection, page.volume_id, update.restrictions, source.visibility_choice)

    notes = {name: note for name, note in (page.notes | update.notes).items() if note}
    values: dict[str, Any] = {"steps": page.steps | versions, "notes": notes, "error": None}
    if "ocr" in versions:
        values["quality"] = result.quality
    content = result.content
    if canvas_size != page.size:
        values |= {"width": canvas_size.width, "height": canvas_size.height}
        values["canvas_id"] = source_page.get_reusable_canvas_id(canvas_size)
        content = content or get_machine_content(connection, page.id)
    update_page(connection, page.id, **values)

    if content:
        if content.text.size != canvas_size:
            content = replace(content, text=content.text.map_to_canvas(canvas_size))
        save_machine_content(connection, page.id, content)
    if result.features:
        save_page_features(connection, page.id, result.features)
    if result.classification:
        save_machine_classification(connection, page.id, result.classification)
    for step in update.step_versions:
        if step.name in result.outputs:
            step.save_output(connection, page.id, result.outputs[step.name])
    if is_last_pass:
        task_queue.complete_tasks(connection, source.id, [page.id], "done")


def fail_page(connection: Connection, source: IngestSource, page: Page, reason: str) -> None:
    if _is_task_pending(connection, source, page):
        task_queue.fail_tasks(connection, source.id, page.id, reason)
        update_page(connection, page.id, error=reason)


def save_smoothed_classifications(
    connection: Connection,
    volume_id: str,
    original: dict[int, Classification],
    smoothed: dict[int, Classification],
) -> None:
    """Store `smoothed`, except on pages that were reclassified since `original` was read."""
    current = get_machine_classifications(connection, volume_id)
    for page_id, classification in smoothed.items():
        if current.get(page_id) == original[page_id]:
            save_machine_classification(connection, page_id, classification)


def commit_volume_step(
    connection: Connection, volume_id: str, step: VolumeStep[Any, Any], version: str, output: object
) -> None:
    plan = get_volume(connection, volume_id, include_private=True).plan or VolumePlan()
    step.save_output(connection, volume_id, output)
    versions = plan.step_versions | {step.name: version}
    update_volume(connection, volume_id, plan=replace(plan, step_versions=versions))


def finish_volume(
    connection: Connection, source: IngestSource, volume_id: str, classifier: ModelArtifact | None
) -> None:
    """Resolve the volume's entities, update its quality metrics and close `source`."""
    get_volume(connection, volume_id, include_private=True)  # Raises if it was deleted.
    resolve_entities(connection, volume_id)
    update_volume_quality(connection, volume_id, classifier)
    task_queue.close_source(connection, source.id)


def _is_task_pending(connection: Connection, source: IngestSource, page: Page) -> bool:
    """Raises `GoneError` if the volume was deleted, which stops the download of its other pages."""
    if task_queue.is_task_pending(connection, source.id, page.id):
        return True
    if not page_exists(connection, page.id):
        raise GoneError(f"Volume {page.volume_id} was deleted.")
    return False
