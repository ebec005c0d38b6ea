"""The server and its ingest runner in the test's process: fast to start, and easy to patch."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient

from app.context import AppContext
from app.lifecycle import run_background_tasks
from app.server.application import create_app
from app.settings import Settings
from tests.support.server import TOKEN, ServerProcess

_THREAD = ThreadPoolExecutor(1)


class InProcessServer(ServerProcess):
    """Also acts as the executor: it records each call in `calls` and passes it to `before_call`."""

    worker_count = 2

    def __init__(self, **settings):
        self.url = "http://testserver"
        self.context = AppContext(Settings(token=TOKEN, allow_hosts="127.0.0.1", **settings))
        self.context.set_listen_url(self.url)
        app = create_app(self.context, lambda _: run_background_tasks(self.context, self))
        self.client = TestClient(app, headers={"Authorization": f"Bearer {TOKEN}"})
        self.calls = []
        self.before_call = lambda function, *arguments: None

    def __enter__(self):
        self.client.__enter__()
        return self

    def __exit__(self, *error):
        self.client.__exit__(*error)
        self.context.database.close()

    def get_anonymously(self, url):
        return self.client.get(url, headers={"Authorization": ""})

    async def run_in_worker(self, function, *arguments):
        self.calls.append((function.__name__, *arguments))
        await asyncio.to_thread(self.before_call, function.__name__, *arguments)
        return await asyncio.wrap_future(_THREAD.submit(function, *arguments))

    async def close(self):
        pass

    def pop_page_jobs(self):
        """Return the page jobs that were run since the previous call."""
        calls, self.calls = self.calls, []
        return [call[1] for call in calls if call[0] == "run_page_pipeline"]
