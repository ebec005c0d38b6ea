"""The search index: a cache of the database that any process can rebuild.

The process that holds the lock file next to the index directory is the writer. Other processes only
read, and wait for the writer's commits.
"""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, select
from tantivy import Index, Searcher

from manifests.catalog.record import CatalogRecord
from models.errors import TransientError
from store.db.database import Database
from store.schema.core_tables import clock
from store.search.catalog_documents import load_catalog_records
from store.search.index_directory import (
    IndexState,
    create_index,
    invalidate_index,
    is_index_failure,
    is_index_intact,
    open_index,
    read_state,
)
from store.search.index_writer import IndexWriter
from store.search.volume_cache import VolumeCache, VolumeRecords

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 5
_REBUILD_TIMEOUT_SECONDS = 3
_MIN_REVISIONS_TO_LOG_REBUILD = 100
_REBUILDING_MESSAGE = "The search index is being rebuilt. Try again shortly."
_SELECT_CLOCK = select(clock.c.installation, clock.c.revision)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchView:
    """The index and database state for one search, with the caller's visibility."""

    searcher: Searcher
    volumes: VolumeRecords
    catalog: Mapping[str, CatalogRecord]
    include_private: bool
    _database: Database
    _exit_stack: ExitStack

    @cached_property
    def connection(self) -> Connection:
        """Opened on first use, because most searches need only the index."""
        return self._exit_stack.enter_context(self._database.read())


class SearchIndex:
    def __init__(self, database: Database, index_directory: Path) -> None:
        self.database = database
        self._index_directory = index_directory
        self._file_lock = FileLock(index_directory.with_suffix(".lock"), thread_local=False)
        self._write_lock = threading.Lock()
        self._writer: IndexWriter | None = None
        self._sync_thread: threading.Thread | None = None
        self._stop_event = threading.Event()
        self._open_lock = threading.Lock()
        self._open_index: tuple[IndexState, Index] | None = None
        self._volume_cache = VolumeCache()
        self._catalog: Mapping[str, CatalogRecord] = {}

    def wait_until_current(self) -> None:
        """Block until everything committed before the call is searchable."""
        state = read_state(self._index_directory)
        with self.database.read() as connection:
            database_id, target_revision = connection.execute(_SELECT_CLOCK).one()
        if not _matches_database(state, database_id, target_revision):
            state = None
        while not (state and state.complete and state.revision >= target_revision):
            if self._stop_event.is_set():
                raise TransientError("The search index is closed.")
            if self._try_sync():
                state = read_state(self._index_directory)
                continue
            time.sleep(0.02)
            state = read_state(self._index_directory)
            if state and state.installation != database_id:
                state = None

    def start_background_sync(self) -> None:
        """Start a thread that applies database changes to the index until `close`."""
        if self._sync_thread is None:
            self._sync_thread = threading.Thread(
                target=self._run_sync_loop, name="index", daemon=True
            )
            self._sync_thread.start()

    def close(self) -> None:
        self._stop_event.set()
        if self._sync_thread:
            self._sync_thread.join()
        with self._write_lock:
            self._sync_thread = None
            self._release_writer()
        self._stop_event.clear()

    @contextmanager
    def open_view(self, include_private: bool) -> Iterator[SearchView]:
        if self._sync_thread is None:
            if self._open_index is None:
                self._try_sync()  # Verifies the files, unless another process is the writer.
            self.wait_until_current()
        state = self._wait_for_complete_state()
        with self._detect_corruption(), ExitStack() as exit_stack:
            searcher, catalog = self._get_searcher(state)
            # Read after the searcher is opened, so that the cache covers every indexed volume.
            with self.database.read() as connection:
                database_id, revision = connection.execute(_SELECT_CLOCK).one()
                if not _matches_database(state, database_id, revision):
                    raise TransientError(_REBUILDING_MESSAGE)
                cache = self._volume_cache.advance_to_revision(connection, revision)
            self._volume_cache = cache
            yield SearchView(
                searcher, cache.records, catalog, include_private, self.database, exit_stack
            )

    @contextmanager
    def _detect_corruption(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not is_index_failure(error) or is_index_intact(self._index_directory):
                raise
            invalidate_index(self._index_directory)
            raise TransientError(_REBUILDING_MESSAGE) from error

    def _wait_for_complete_state(self) -> IndexState:
        """Wait for the initial build, because a partial index would give wrong counts."""
        deadline = time.monotonic() + _REBUILD_TIMEOUT_SECONDS
        while not ((state := read_state(self._index_directory)) and state.complete):
            if time.monotonic() > deadline:
                raise TransientError(_REBUILDING_MESSAGE)
            time.sleep(0.02)
        return state

    def _get_searcher(self, state: IndexState) -> tuple[Searcher, Mapping[str, CatalogRecord]]:
        with self._open_lock:
            if self._open_index is None or self._open_index[0].build != state.build:
                index = open_index(self._index_directory)
                self._catalog = load_catalog_records(index.searcher(), -1)
                self._open_index = state, index
            opened_state, index = self._open_index
            if opened_state != state:
                index.reload()
                changed = load_catalog_records(index.searcher(), opened_state.revision)
                if any(self._catalog.get(key) != record for key, record in changed.items()):
                    self._catalog = {**self._catalog, **changed}
                self._open_index = state, index
            return index.searcher(), self._catalog

    def _run_sync_loop(self) -> None:
        delay_seconds = 0.0
        while not self._stop_event.wait(delay_seconds):
            try:
                self._try_sync()
                delay_seconds = _POLL_SECONDS
            except BaseException:  # Rust panics do not derive from Exception.
                log.exception("Failed to update the search index in %s.", self._index_directory)
                delay_seconds = _RETRY_SECONDS

    def _try_sync(self) -> bool:
        """Update the index. Return `False` if another process holds the writer lock."""
        with self._write_lock:
            if not self._file_lock.is_locked:
                try:
                    self._file_lock.acquire(blocking=False)
                except Timeout:
                    return False
            try:
                self._update_index()
            except BaseException:
                self._release_writer()
                raise
            if self._sync_thread is None:
                self._release_writer()
            return True

    def _update_index(self) -> None:
        state = read_state(self._index_directory)
        with self.database.read() as connection:
            database_id, target_revision = connection.execute(_SELECT_CLOCK).one()
        is_usable = _matches_database(state, database_id, target_revision) and (
            self._writer is not None or is_index_intact(self._index_directory)
        )
        if state is None or not is_usable:
            if target_revision > _MIN_REVISIONS_TO_LOG_REBUILD:
                log.warning("Building the search index in %s.", self._index_directory)
            self._close_writer()
            state = create_index(self._index_directory, database_id)
        if self._writer is None:
            self._writer = IndexWriter(self.database, self._index_directory)
        if state.revision < target_revision or not state.complete:
            self._writer.index_changes(state, target_revision, self._stop_event)

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _release_writer(self) -> None:
        try:
            self._close_writer()
        finally:
            self._file_lock.release(force=True)


def _matches_database(state: IndexState | None, database_id: str, revision: int) -> bool:
    """Return whether `state` belongs to this database and is not ahead of `revision`.

    An index that is ahead predates a restore. Read `state` before `revision`, or a concurrent
    commit can make a valid index appear to be ahead.
    """
    return state is not None and state.installation == database_id and state.revision <= revision
