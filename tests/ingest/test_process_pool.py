import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.server import wait_until
from workers.execution.process_pool import WorkerError, WorkerPool


@pytest.fixture
def pool():
    worker_pool = WorkerPool(2, timeout_seconds=8)
    yield worker_pool
    worker_pool.close()


def test_timeout_or_crash_fails_only_that_call(pool):
    hung, crashed = pool.submit_call(time.sleep, 60), pool.submit_call(os._exit, 9)
    assert pool.submit_call(abs, -1).result() == 1
    with pytest.raises(WorkerError, match="crashed"):
        crashed.result()
    with pytest.raises(WorkerError, match="timed out after 8 s"):
        hung.result()


def test_os_error_in_call_is_not_reported_as_crash(pool):
    with pytest.raises(FileNotFoundError):
        pool.submit_call(os.stat, "no such file").result()


@pytest.mark.parametrize("worker_state", ["idle", "receiving"])
def test_call_succeeds_after_worker_is_killed(pool, worker_state):
    worker, image = pool.submit_call(os.getpid).result(), bytes(20_000_000)
    os.kill(worker, signal.SIGKILL if worker_state == "idle" else signal.SIGSTOP)
    time.sleep(0.1)
    call = pool.submit_call(len, image)
    if worker_state == "receiving":
        time.sleep(0.2)
        os.kill(worker, signal.SIGKILL)
    assert call.result(30) == len(image)


def test_busy_worker_exits_when_parent_is_killed():
    program = (
        "import os, time; from workers.execution.process_pool import WorkerPool; "
        "pool = WorkerPool(1); "
        "worker = pool.submit_call(os.getpid).result(); pool.submit_call(time.sleep, 100); "
        "time.sleep(0.2); print(worker, flush=True); time.sleep(100)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_exited():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited, 10)
