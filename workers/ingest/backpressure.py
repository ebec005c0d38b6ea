"""Concurrency limits that bound the runner's memory use."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST

MAX_VOLUMES_PER_HOST = 6
_MAX_PLANNERS_PER_HOST = 2
_MAX_BACKLOG_BYTES = 64_000_000


class HostSemaphores:
    """The limits on one host's work, which all ingests share."""

    def __init__(self, max_concurrent_pages: int) -> None:
        self.pages = asyncio.Semaphore(max_concurrent_pages)
        self.planners = asyncio.Semaphore(_MAX_PLANNERS_PER_HOST)
        self.volumes = asyncio.Semaphore(MAX_VOLUMES_PER_HOST)
        self.documents = asyncio.Semaphore(2 * MAX_CONCURRENT_REQUESTS_PER_HOST)


class WorkerBacklog:
    """Delays downloads so that fast hosts cannot fill memory with images waiting for a worker."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._job_sizes: list[int] = []
        self._admission_lock = asyncio.Lock()

    @contextmanager
    def track_job(self, byte_count: int) -> Iterator[None]:
        """Count a job that holds `byte_count` bytes of images for the duration of the block."""
        self._job_sizes.append(byte_count)
        try:
            yield
        finally:
            self._job_sizes.remove(byte_count)

    async def wait_for_capacity(self) -> None:
        """Wait until a download may start.

        An image's size is known only after its download, so downloads are already spaced out once
        the backlog reaches a quarter of `_MAX_BACKLOG_BYTES`.
        """
        async with self._admission_lock:
            if self._exceeds_limits(self._worker_count, _MAX_BACKLOG_BYTES // 4):
                await asyncio.sleep(0.2 / self._worker_count)
            while self._exceeds_limits(2 * self._worker_count, _MAX_BACKLOG_BYTES):
                await asyncio.sleep(0.1)

    def _exceeds_limits(self, max_jobs: int, max_bytes: int) -> bool:
        return len(self._job_sizes) > max_jobs and sum(self._job_sizes) > max_bytes
