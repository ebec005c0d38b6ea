import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.pages import WORDS, render_word_pages
from tests.support.ports import find_free_port
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess, wait_until

ENGLISH_PRINT = {"material": "print", "languages": ["eng"]}


def fetch_published_documents(server, progress):
    """Return a search total, the manifests and their annotations, with the base URL removed."""
    documents = [server.client.get("/api/search?q=London&limit=100").json()["total"]]
    for volume in progress["volumes"]:
        manifest = server.client.get(volume["manifest"])
        layer_urls = (
            page["id"] for canvas in manifest.json()["items"] for page in canvas["annotations"]
        )
        responses = (manifest, *map(server.client.get, layer_urls))
        documents += [response.text.replace(server.url, "") for response in responses]
    return documents


def test_results_are_identical_after_server_worker_and_database_crashes(library, tmp_path):
    sources = [library.add_volume(name, render_word_pages(16)) for name in ("a", "b")]
    with ServerProcess(data_dir=tmp_path / "baseline") as baseline_server:
        expected = fetch_published_documents(
            baseline_server, baseline_server.run_ingest(*sources, **ENGLISH_PRINT)
        )
    assert expected[0] == 32

    library.latency = 0.6
    rng = random.Random(os.environ.get("SOAK_SEED", "1"))
    with (
        PostgresCluster() as postgres,
        ServerProcess(database_url=postgres.create_database()) as server,
    ):

        def kill_server():
            os.kill(server.process.pid, signal.SIGKILL)
            server.process.wait()
            server.start_process()

        def kill_worker():
            os.kill(rng.choice(wait_until(server.list_worker_pids)), signal.SIGKILL)

        def kill_database():
            postgres.crash_server()
            postgres.start_server()

        def get_done_count():
            return server.get_progress(ingest_id).get("pages", {}).get("done", 0)

        ingest_id = server.submit_ingest(*sources, **ENGLISH_PRINT)
        for fault in rng.sample([kill_server, kill_worker, kill_database], 3):
            previous_count = get_done_count()
            wait_until(lambda previous_count=previous_count: get_done_count() > previous_count)
            time.sleep(rng.uniform(0, 0.2))
            assert get_done_count() < 32, "The run ended prior to the last fault"
            fault()
        progress = server.wait_for_ingest(ingest_id)
        assert progress["pages"] == {"total": 32, "done": 32, "failed": 0, "skipped": 0}
        assert fetch_published_documents(server, progress) == expected


def test_two_servers_on_one_database_share_one_runner(library, database_url):
    library.latency = 0.3
    with (
        ServerProcess(database_url=database_url) as first,
        ServerProcess(database_url=database_url) as second,
    ):
        ingest_id = second.submit_ingest(
            library.add_volume("v", render_word_pages(16)), steps=["classify"], material="print"
        )
        wait_until(lambda: second.get_progress(ingest_id)["pages"]["done"])
        assert (bool(first.list_worker_pids()), second.list_worker_pids()) == (True, [])
        first.kill_process_group()
        assert second.wait_for_ingest(ingest_id)["pages"]["done"] == 16


@pytest.mark.may_skip_in_ci
def test_ingest_resumes_after_full_disk(library, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk]).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    with ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", disk])
        server = stack.enter_context(ServerProcess(data_dir=disk))
        library.latency = 0.5
        ingest_id = server.submit_ingest(
            library.add_volume("v", render_word_pages(16)), **ENGLISH_PRINT
        )
        wait_until(lambda: server.get_progress(ingest_id)["pages"]["done"])
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(48 * 2**20))
        time.sleep(6)
        assert server.get_progress(ingest_id)["state"] == "running"
        (disk / "filler").unlink()
        progress = server.wait_for_ingest(ingest_id)
        assert progress["pages"] == {"total": 16, "done": 16, "failed": 0, "skipped": 0}
        assert server.client.get("/api/search?q=London").json()["total"] == 16


def test_dask_ingest_finishes_after_worker_is_killed(library, tmp_path):
    dask, port = Path(sys.executable).with_name("dask"), find_free_port()
    scheduler_address = f"tcp://127.0.0.1:{port}"
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with ExitStack() as stack:

        def start_dask(*arguments):
            process = subprocess.Popen(
                [dask, *arguments, *loopback_options], cwd=tmp_path, process_group=0
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            return process

        start_dask("scheduler", "--port", str(port))
        killed_worker, _ = (
            start_dask("worker", scheduler_address, "--nthreads", "1") for _ in range(2)
        )
        server = stack.enter_context(ServerProcess(scheduler=scheduler_address))
        library.latency = 0.3
        ingest_id = server.submit_ingest(
            library.add_volume("v", render_word_pages(16)), **ENGLISH_PRINT
        )
        wait_until(lambda: server.get_progress(ingest_id)["pages"]["done"])
        os.killpg(killed_worker.pid, signal.SIGKILL)
        assert server.get_progress(ingest_id)["pages"]["done"] < 16
        progress = server.wait_for_ingest(ingest_id)
        texts = server.get_page_texts(progress["volumes"][0]["manifest"])
        assert [lines[-1].split()[0] for lines in texts] == list(WORDS)
        assert server.list_worker_pids() == []
