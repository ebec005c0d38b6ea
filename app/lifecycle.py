"""Background tasks of a server or a waiting command: the ingest runner and search indexing."""

import asyncio
import ctypes
import importlib
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager

from app.context import AppContext
from app.settings import Settings
from models.errors import RubricatorError, SetupError
from workers.execution.executor import Executor, LocalExecutor

_DEFAULT_DASK_SLOTS = 32
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


@asynccontextmanager
async def run_background_tasks(
    context: AppContext, executor: Executor | None, is_server: bool = True
) -> AsyncIterator[None]:
    """Keep the search index in sync and, unless `executor` is `None`, run queued ingests.

    A server also starts scheduled syncs and sends webhooks.
    """
    _configure_malloc()
    runner_task = (
        start_critical_task(_run_ingest_runner(context, executor, is_server)) if executor else None
    )
    context.search_index.start_background_sync()
    try:
        yield
    finally:
        if runner_task:
            runner_task.cancel()
            await asyncio.wait([runner_task])
        await context.http_client.aclose()
        await asyncio.to_thread(context.search_index.close)


def _configure_malloc() -> None:
    """Stop glibc from retaining, per thread, the memory of its largest image or manifest."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_ARENA_MAX, 2)


def start_critical_task(coroutine: Coroutine[None, None, None]) -> asyncio.Task[None]:
    """Start a task whose failure terminates the process, which would otherwise look healthy."""

    def terminate_on_failure(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            cause = None if isinstance(error, RubricatorError) else error
            logging.getLogger(__name__).critical("Stopping: %s", error, exc_info=cause)
            signal.raise_signal(signal.SIGTERM)

    task = asyncio.create_task(coroutine)
    task.add_done_callback(terminate_on_failure)
    return task


async def _run_ingest_runner(context: AppContext, executor: Executor, is_server: bool) -> None:
    # The runner is slow to import, so do that in a thread while requests are served.
    module = await asyncio.to_thread(importlib.import_module, "app.services.ingest_runner")
    await module.run_ingest_runner(context, executor, is_server)


def create_executor(settings: Settings) -> Executor:
    if not settings.scheduler:
        return LocalExecutor(settings.workers or os.process_cpu_count() or 1, settings.page_seconds)
    try:
        from workers.execution.dask_executor import DaskExecutor
    except ModuleNotFoundError as error:
        raise SetupError(
            "RUBRICATOR_SCHEDULER is set, but Dask is not installed. "
            "Install Rubricator with its `cluster` extra."
        ) from error
    slots = settings.workers or _DEFAULT_DASK_SLOTS
    return DaskExecutor(settings.scheduler, slots, settings.page_seconds)
