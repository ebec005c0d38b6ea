"""The resources that all of a runner's tasks share."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Concatenate
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from manifests.iiif.source import SourcePage
from models.errors import SetupError
from models.registry import ModelRegistry
from store.db.database import Database
from workers.execution.executor import Executor
from workers.http.client import HttpClient
from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST
from workers.images.fetcher import ImageFetcher, PageImage
from workers.ingest.backpressure import HostSemaphores, WorkerBacklog
from workers.pipeline import classification_step

_PREPARATION_RETRY_SECONDS = 60
_LOCAL_FILES_HOST = ""


class IngestContext:
    def __init__(
        self,
        database: Database,
        registry: ModelRegistry,
        client: HttpClient,
        image_fetcher: ImageFetcher,
        executor: Executor,
    ) -> None:
        self.database = database
        self.registry = registry
        self.client = client
        self.image_fetcher = image_fetcher
        self.executor = executor
        self.backlog = WorkerBacklog(executor.worker_count)
        # Enough to saturate a host's connections and every worker at the same time.
        self.max_concurrent_pages = MAX_CONCURRENT_REQUESTS_PER_HOST + 2 * executor.worker_count + 2
        self.host_semaphores: defaultdict[str, HostSemaphores] = defaultdict(
            lambda: HostSemaphores(self.max_concurrent_pages)
        )
        # Local scans load without latency and at full size, up to hundreds of megabytes each.
        self.host_semaphores[_LOCAL_FILES_HOST] = HostSemaphores(executor.worker_count + 2)
        self.volume_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.processed_page_counts: defaultdict[str, int] = defaultdict(int)
        """By ingest id, for estimating throughput."""
        self._are_models_ready = False
        self._preparation_lock = asyncio.Lock()
        self._preparation_error = ""
        self._preparation_retry_time = float("-inf")

    async def run_query[**Arguments, Result](
        self,
        function: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Call `function` in a thread, inside a read transaction."""
        return await _call_in_transaction(self.database.read, function, args, kwargs)

    async def run_transaction[**Arguments, Result](
        self,
        function: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Call `function` in a thread, inside a write transaction. It blocks all other writers."""
        return await _call_in_transaction(self.database.write, function, args, kwargs)

    async def run_in_worker[Result](
        self, byte_count: int, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Call `function` in a worker, on `arguments` that hold `byte_count` bytes of images."""
        with self.backlog.track_job(byte_count):
            return await self.executor.run_in_worker(function, *arguments)

    async def prepare_models(self) -> None:
        """Download and convert the backbone here, where the per-page timeout does not apply.

        A failure is cached, because every volume would otherwise wait a minute for the same one.
        """
        async with self._preparation_lock:
            if self._are_models_ready:
                return
            if time.monotonic() < self._preparation_retry_time:
                raise SetupError(self._preparation_error)
            try:
                await asyncio.to_thread(classification_step.prepare_models)
            except SetupError as error:
                self._preparation_error = str(error)
                self._preparation_retry_time = time.monotonic() + _PREPARATION_RETRY_SECONDS
                raise
            self._are_models_ready = True


@dataclass(frozen=True)
class VolumeImageDownloader:
    """Downloads one volume's images, from `allowed_hosts` or public hosts, up to `max_size`."""

    context: IngestContext
    volume_id: str
    source_id: int
    allowed_hosts: frozenset[str]
    max_size: int | None

    async def fetch_image(self, page: SourcePage, size: int) -> PageImage:
        await self.context.backlog.wait_for_capacity()
        size = min(size, self.max_size or size)
        # Each ingest verifies the declared sizes anew, because a rescan may have changed them.
        sampling_key = f"{self.volume_id} {self.source_id}"
        return await self.context.image_fetcher.fetch_page_image(
            page, size, sampling_key, self.allowed_hosts
        )


async def _call_in_transaction[Result](
    begin_transaction: Callable[[], AbstractContextManager[Connection]],
    function: Callable[..., Result],
    args: Any,
    kwargs: Any,
) -> Result:
    def call_function() -> Result:
        with begin_transaction() as connection:
            return function(connection, *args, **kwargs)

    return await asyncio.to_thread(call_function)
