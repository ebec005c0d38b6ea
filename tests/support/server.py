"""Run Rubricator in a subprocess, as a server or as a single command."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import httpx

from tests.support.ports import find_free_port

TOKEN = "the-admin-token"
PROGRAM = (sys.executable, "-m", "app.cli")


def build_environment(**settings):
    overrides = {
        f"RUBRICATOR_{name.upper()}": str(value) for name, value in settings.items() if value
    }
    return os.environ | overrides


def run_rubricator(*arguments, **settings):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.run(
        command, env=build_environment(**settings), capture_output=True, text=True
    )


def wait_until(condition, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError(f"Timed out after {timeout_seconds} s waiting for {condition}")


class ServerProcess:
    def __init__(self, *arguments, **settings):
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60
        )
        self._command = [*PROGRAM, "serve", "--port", str(port), *arguments]
        self._environment = build_environment(
            **{"token": TOKEN, "allow_hosts": "127.0.0.1"} | settings
        )

    def __enter__(self):
        self.start_process()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill_process_group()

    def start_process(self):
        self.process = subprocess.Popen(self._command, env=self._environment, process_group=0)
        wait_until(self._is_ready)

    def kill_process_group(self):
        """Kill the server and its worker processes."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def list_worker_pids(self):
        command = ["pgrep", "-P", str(self.process.pid), "-f", "spawn_main"]
        return list(map(int, subprocess.run(command, capture_output=True).stdout.split()))

    def submit_ingest(self, *sources, **options):
        response = self.client.post("/api/ingests", json={"sources": sources, **options})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def get_progress(self, ingest):
        return self.client.get(f"/api/ingests/{ingest}").json()

    def wait_for_ingest(self, ingest, timeout_seconds=180):
        wait_until(
            lambda: self.get_progress(ingest).get("state", "running") != "running", timeout_seconds
        )
        return self.get_progress(ingest)

    def run_ingest(self, *sources, **options):
        return self.wait_for_ingest(self.submit_ingest(*sources, **options))

    def get_page_texts(self, manifest_url):
        """Return each canvas's lines, following the manifest's links as a viewer does."""
        canvases = self.client.get(manifest_url).json()["items"]
        annotation_pages = (
            self.client.get(canvas["annotations"][0]["id"]).json() for canvas in canvases
        )
        return [
            [line["body"]["value"] for line in annotation_page["items"]]
            for annotation_page in annotation_pages
        ]

    def _is_ready(self):
        assert self.process.poll() is None, f"The server exited with {self.process.returncode}"
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success
        return False
