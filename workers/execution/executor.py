"""The interface through which the runner calls pure functions, and its local implementation."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from workers.execution.process_pool import WorkerPool

_WORKER_NICENESS = 5
"""Workers have a lower CPU priority than the server, so that it stays responsive."""


class Executor(Protocol):
    worker_count: int

    async def run_in_worker[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Result: ...

    async def close(self) -> None: ...


class LocalExecutor:
    def __init__(self, worker_count: int, timeout_seconds: float) -> None:
        self.worker_count = worker_count
        self._pool = WorkerPool(worker_count, timeout_seconds, _WORKER_NICENESS)

    async def run_in_worker[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        return await asyncio.wrap_future(self._pool.submit_call(function, *arguments))

    async def close(self) -> None:
        await asyncio.to_thread(self._pool.close)
