"""A process pool in which a crash or a timeout fails only one call.

Each worker has its own pipe. The standard library's pools share one pipe under a lock, so they
deadlock if a worker is killed while receiving an image, and they have no per-call timeout.
"""

import multiprocessing
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from models.errors import PermanentError

# Retrying distinguishes a worker that was killed externally from a page that always crashes it.
_MAX_ATTEMPTS = 3
_THREAD_LIMIT_VARIABLES = ("OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_SPAWN_CONTEXT = multiprocessing.get_context("spawn")


class WorkerError(PermanentError):
    """A call crashed its worker process or timed out."""


class WorkerPool:
    """Processes start on demand. Functions, arguments and results must be picklable."""

    def __init__(
        self, worker_count: int, timeout_seconds: float | None = None, niceness: int = 0
    ) -> None:
        for name in _THREAD_LIMIT_VARIABLES:
            os.environ.setdefault(name, "1")
        self._timeout_seconds, self._niceness = timeout_seconds, niceness
        self._threads = ThreadPoolExecutor(worker_count, "worker")
        self._processes: dict[Connection, BaseProcess] = {}
        self._idle_pipes: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._lock = threading.Lock()
        self._closed = False

    def submit_call[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Future[Result]:
        return self._threads.submit(self._call_with_retries, function, arguments)

    def close(self) -> None:
        """Cancel queued calls and kill all workers, without waiting for running calls."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown()
        for pipe in list(self._processes):
            self._terminate_worker(pipe)

    def _call_with_retries[Result](self, function: Callable[..., Result], arguments: Any) -> Result:
        for _ in range(_MAX_ATTEMPTS):
            pipe = self._acquire_worker()
            try:
                pipe.send((function, arguments))
                if not pipe.poll(self._timeout_seconds):
                    raise WorkerError(
                        f"Page processing timed out after {self._timeout_seconds:g} s. "
                        "Increase RUBRICATOR_PAGE_SECONDS to allow more time."
                    )
                outcome: CallOutcome = pipe.recv()
            except BaseException as error:
                self._terminate_worker(pipe)
                if isinstance(error, EOFError | OSError):
                    continue
                raise
            self._idle_pipes.put(pipe)
            result: Result = outcome.get_result()
            return result
        raise WorkerError(f"Page processing crashed its worker process {_MAX_ATTEMPTS} times.")

    def _acquire_worker(self) -> Connection:
        with self._lock:
            if self._closed:
                raise WorkerError("The worker pool is closed.")
            while not self._idle_pipes.empty():
                if not (pipe := self._idle_pipes.get()).poll():
                    return pipe
                self._processes.pop(pipe).join()  # EOF on an idle pipe: the process has died.
                pipe.close()
            pipe, child_pipe = _SPAWN_CONTEXT.Pipe()
            with child_pipe:
                process = _SPAWN_CONTEXT.Process(
                    target=_serve_calls, args=(child_pipe, self._niceness), daemon=True
                )
                process.start()
            self._processes[pipe] = process
            return pipe

    def _terminate_worker(self, pipe: Connection) -> None:
        with self._lock:
            process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()


class CallOutcome:
    """Wraps a call's result or exception, so that neither is mistaken for a transport error."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._result = self._error = None
        try:
            self._result = function(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())
            self._error = error

    def get_result(self) -> Any:
        if self._error is not None:
            raise self._error
        return self._result


def _serve_calls(pipe: Connection, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(niceness)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            pipe.send(CallOutcome(function, *arguments))


def _exit_with_parent() -> None:
    """Exit when the parent dies, even during a call, since nothing else enforces the timeout."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
