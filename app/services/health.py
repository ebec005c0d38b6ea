"""Whether the server can store changes, and the handling of failures that follow a commit."""

import logging
import shutil

from app.context import AppContext
from models.errors import OutageError
from store.db.database import get_latest_revision

MIN_FREE_BYTES = 32 * 2**20

log = logging.getLogger(__name__)


def check_health(context: AppContext) -> None:
    """Raise unless the database answers, the disk has space and no write failed just now."""
    with context.database.read() as connection:
        get_latest_revision(connection)
    free_bytes = shutil.disk_usage(context.settings.data_dir).free
    if free_bytes < MIN_FREE_BYTES:
        raise OutageError(
            f"The disk of the data directory is full: {free_bytes >> 20} MB are free."
        )
    if failure := context.database.storage_failures.get_recent_failure():
        raise OutageError(failure)


def wait_for_index(context: AppContext) -> None:
    """Wait until committed changes are searchable. If indexing fails, the write still succeeded.

    The background sync retries, and `check_health` reports the failure meanwhile.
    """
    try:
        context.search_index.wait_until_current()
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException:  # Rust panics do not derive from Exception.
        log.exception("A change was stored, but the search index could not be updated.")
        context.database.storage_failures.record_failure(
            "The search index cannot be updated, so the disk may be full. See the server log."
        )
