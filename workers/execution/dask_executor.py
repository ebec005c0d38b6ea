"""An executor that runs calls on a Dask cluster."""

import asyncio
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, KilledWorker

from models.errors import OutageError
from workers.execution.process_pool import CallOutcome, WorkerError, WorkerPool

_thread_state = threading.local()


class DaskExecutor:
    def __init__(self, scheduler_address: str, worker_count: int, timeout_seconds: float) -> None:
        self.worker_count = worker_count
        self._scheduler_address = scheduler_address
        self._timeout_seconds = timeout_seconds
        self._client: Any = None
        self._connection_lock = asyncio.Lock()

    async def run_in_worker[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        try:
            client = await self._get_client()
            call = _SubprocessCall(function, arguments, self._timeout_seconds)
            outcome = await client.submit(call, pure=False)
        except KilledWorker:
            raise WorkerError("Page processing crashed several Dask workers.") from None
        except (OSError, CancelledError) as error:
            raise OutageError(
                f"The Dask scheduler at {self._scheduler_address} did not respond."
            ) from error
        result: Result = outcome.get_result()
        return result

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def _get_client(self) -> Any:
        async with self._connection_lock:
            if self._client is None or self._client.status != "running":
                await self.close()
                self._client = None
                self._client = await Client(self._scheduler_address, asynchronous=True, timeout=10)
        return self._client


class _SubprocessCall:
    """Runs a call in a child process of the Dask worker, because Dask cannot kill a hung task."""

    def __init__(
        self, function: Callable[..., Any], arguments: Any, timeout_seconds: float
    ) -> None:
        self._function = function
        self._arguments = arguments
        self._timeout_seconds = timeout_seconds

    def __call__(self) -> CallOutcome:
        if not hasattr(_thread_state, "pool"):
            multiprocessing.current_process().daemon = False  # Daemons cannot start processes.
            _thread_state.pool = WorkerPool(1, self._timeout_seconds)
        return CallOutcome(_thread_state.pool.submit_call(self._function, *self._arguments).result)
