"""All exports share one thread, so they use at most one core and no request thread."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

_TIME_SLICE_SECONDS = 0.02
_MAX_BATCH_SIZE = 50
_executor = ThreadPoolExecutor(1, "exports")


async def run_in_export_thread[*Arguments, T](
    function: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    return await asyncio.get_running_loop().run_in_executor(_executor, function, *arguments)


async def iterate_in_export_thread[T](items: Iterator[T]) -> AsyncIterator[list[T]]:
    """Yield `items` in batches, each produced within about `_TIME_SLICE_SECONDS`."""
    while batch := await run_in_export_thread(_take_batch, items):
        yield batch


def _take_batch[T](items: Iterator[T]) -> list[T]:
    batch, deadline = [], time.monotonic() + _TIME_SLICE_SECONDS
    for item in items:
        batch.append(item)
        if time.monotonic() > deadline or len(batch) == _MAX_BATCH_SIZE:
            break
    return batch
