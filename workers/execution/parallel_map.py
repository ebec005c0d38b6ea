"""Apply a function to many image files in parallel."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future

from models.errors import BadInputError, RubricatorError, SetupError
from workers.execution.process_pool import WorkerError, WorkerPool

_MAX_QUEUED_PER_WORKER = 8


def map_files[Item, Result](
    function: Callable[[Item], Result], files: Sequence[Item], workers: int | None = None
) -> Iterator[tuple[Item, Result | RubricatorError]]:
    """Yield each of `files` in order, with its result or the error that it caused.

    `function` must be picklable: a module-level function, or a `functools.partial` of one. A
    `SetupError` would recur for every file, so it is raised instead.
    """
    workers = min(workers or os.process_cpu_count() or 1, len(files))
    if workers <= 1:
        yield from ((file, _call_or_return_error(function, file)) for file in files)
        return
    pool = WorkerPool(workers)
    queued: deque[tuple[Item, Future[Result | RubricatorError]]] = deque()
    try:
        for file in files:
            queued.append((file, pool.submit_call(_call_or_return_error, function, file)))
            if len(queued) > workers * _MAX_QUEUED_PER_WORKER:
                yield _wait_for_result(*queued.popleft())
        while queued:
            yield _wait_for_result(*queued.popleft())
    finally:
        pool.close()


def _call_or_return_error[Item, Result](
    function: Callable[[Item], Result], file: Item
) -> Result | RubricatorError:
    try:
        return function(file)
    except SetupError:
        raise
    except RubricatorError as error:
        return error
    except OSError as error:
        return BadInputError(f"{error.strerror or error}.")


def _wait_for_result[Item, Result](
    file: Item, future: Future[Result | RubricatorError]
) -> tuple[Item, Result | RubricatorError]:
    try:
        return file, future.result()
    except WorkerError as error:
        return file, error
