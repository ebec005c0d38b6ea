"""Follow an ingest in a terminal: progress goes to stderr, and manifest URLs to stdout."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from app.cli.output import format_progress, print_message
from app.context import AppContext
from app.lifecycle import create_executor, run_background_tasks
from app.services.webhooks import send_due_webhooks
from models.errors import BadInputError
from models.text.pluralization import format_count
from store.ingest.ingests import (
    Ingest,
    IngestedVolume,
    get_ingest,
    list_ingest_errors,
    list_ingested_collections,
    list_ingested_volumes,
)
from store.ingest.unread_pages import count_unread_pages
from workers.ingest.failures import is_outage

_POLL_INTERVAL_SECONDS = 0.1
_POLL_SECONDS_PER_SOURCE = 2e-5  # Each poll aggregates all sources, so large ingests poll less.
_LOG_INTERVAL_SECONDS = 15


@contextmanager
def show_file_import_status(file_errors: Sequence[str]) -> Iterator[None]:
    """Show a spinner while local files are imported. If the import fails, print `file_errors`."""
    try:
        with Console(stderr=True).status("Reading files"):
            yield
    except BadInputError:
        for error in file_errors:
            print_message(f"Error: {error}")
        raise


async def run_ingest(context: AppContext, ingest_id: str, file_errors: Sequence[str]) -> bool:
    """Run and watch the ingest. This process becomes the runner unless another one already is.

    Return whether it finished without errors.
    """
    try:
        async with run_background_tasks(
            context, create_executor(context.settings), is_server=False
        ):
            has_succeeded = await watch_ingest(context, ingest_id, file_errors)
            await send_due_webhooks(context)
            return has_succeeded
    except asyncio.CancelledError:
        print_message(
            "Stopped. To resume the ingest, run `rubricator serve` or repeat this command."
        )
        raise


async def watch_ingest(
    context: AppContext, ingest_id: str, file_errors: Sequence[str] = ()
) -> bool:
    """Show progress until the ingest ends, and return whether it finished without errors."""
    ingest = await _show_progress(context, ingest_id)
    with context.database.read() as connection:
        volumes = list_ingested_volumes(connection, ingest_id)
        errors = [*file_errors, *list_ingest_errors(connection, ingest_id, include_private=True)]
        collections = list_ingested_collections(connection, ingest_id)
        unread_counts = count_unread_pages(connection, ingest_id)
    for error in errors:
        print_message(f"Error: {error}")
    if ingest.options.sync:
        _print_sync_summary(ingest, volumes)
    elif volumes:
        _print_summary(ingest, volumes)
    for reason, count in unread_counts.most_common():
        print_message(f"Unread: {format_count(count, 'page')}. {reason}")
    if unplaced_count := sum(volume.unplaced for volume in volumes):
        print_message(
            f"Pages with corrections or annotations that match no canvas: {unplaced_count:,}. "
            f"Attach them at {context.urls.base_url}/review/unplaced"
        )
    for volume in volumes:
        print(context.urls.build_manifest_url(volume.id), flush=True)
    for collection_id, label in collections.items() if volumes and not ingest.options.sync else ():
        print_message(f"The collection {label}: {context.urls.build_collection_url(collection_id)}")
    return ingest.state == "done" and not errors


async def _show_progress(context: AppContext, ingest_id: str) -> Ingest:
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("pages  {task.description}"))
    announced_hosts: set[str] = set()
    poll_interval, last_report_time = _POLL_INTERVAL_SECONDS, time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        while True:
            await asyncio.sleep(poll_interval)
            if (ingest := await asyncio.to_thread(_poll_ingest, context, ingest_id)) is None:
                continue
            poll_interval = max(_POLL_INTERVAL_SECONDS, ingest.sources * _POLL_SECONDS_PER_SOURCE)
            if ingest.state != "running":
                return ingest
            counts, description = ingest.pages, format_progress(ingest)
            bar.update(
                task,
                total=counts.total or None,
                completed=counts.finished_count,
                description=description,
            )
            if (
                not console.is_terminal
                and time.monotonic() - last_report_time > _LOG_INTERVAL_SECONDS
            ):
                last_report_time = time.monotonic()
                print_message(f"{counts.finished_count:,}/{counts.total:,} pages  {description}")
            for host in ingest.estimate.hosts if ingest.estimate else ():
                if host.host not in announced_hosts and not ingest.sources_waiting:
                    announced_hosts.add(host.host)
                    duration = timedelta(seconds=host.seconds)
                    print_message(
                        f"{host.host} is rate-limited: "
                        f"its {host.pages:,} pages need about {duration}."
                    )


def _poll_ingest(context: AppContext, ingest_id: str) -> Ingest | None:
    """Return the current state of the ingest, or `None` during a database outage."""
    try:
        with context.database.read() as connection:
            return get_ingest(connection, ingest_id)
    except Exception as error:
        if is_outage(error):
            return None
        raise


def _print_sync_summary(ingest: Ingest, volumes: Sequence[IngestedVolume]) -> None:
    changed = [volume for volume in volumes if volume.change]
    for volume in changed:
        print_message(f"{volume.label}: {volume.change}{' (private)' if volume.private else ''}")
    outcome = "Cancelled" if ingest.state == "cancelled" else "Finished"
    print_message(
        f"{outcome}. Sources checked: {ingest.sources - ingest.sources_waiting:,}. "
        f"Volumes changed: {len(changed):,}. {format_progress(ingest)}"
    )


def _print_summary(ingest: Ingest, volumes: Sequence[IngestedVolume]) -> None:
    for volume in volumes:
        print_message(f"{volume.label}{' (private)' if volume.private else ''}. {volume.note}")
    counts = ingest.pages
    outcome = "Cancelled" if ingest.state == "cancelled" else "Finished"
    print_message(
        f"{outcome}: {counts.done:,} of {counts.total:,} pages done. {format_progress(ingest)}"
    )
    if counts.failed or ingest.sources_failed:
        print_message(f"To retry the failures: rubricator steer retry {ingest.id}")
    if any(volume.private for volume in volumes):
        print_message(
            "A private volume opens only after signing in. To publish it, repeat with --public."
        )
    print_message("These URLs work while `rubricator serve` is running:")
