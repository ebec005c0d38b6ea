"""The queue, cache and limits for anonymous requests."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from fastapi import HTTPException

from app.routes.api import entities
from app.server import work_queue
from app.server.application import create_app
from app.server.work_queue import CategoryLimits, WorkQueue
from tests.support.volumes import add_volume

pytestmark = pytest.mark.anyio
sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def summary_builds(monkeypatch):
    """Counts the summaries that are built. Each blocks until `may_finish` is set."""
    builds = SimpleNamespace(count=0, started=threading.Event(), may_finish=threading.Event())
    build_summary = entities.build_entity_summary

    def build_when_allowed(*arguments):
        builds.count += 1
        builds.started.set()
        assert builds.may_finish.wait(60)
        return build_summary(*arguments)

    monkeypatch.setattr(entities, "build_entity_summary", build_when_allowed)
    return builds


def start_request(app, url, *, is_reading=True):
    """Return the task of an anonymous GET, which gives its status, and a disconnect event."""
    disconnect, statuses = asyncio.Event(), []
    path, _, query = url.partition("?")
    scope = {"type": "http", "method": "GET", "path": path, "query_string": query.encode()}
    scope |= {"headers": [(b"host", b"testserver")], "client": ("127.0.0.1", 1), "scheme": "http"}

    async def receive():
        await disconnect.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        statuses.append(message.get("status"))
        if not is_reading:
            await disconnect.wait()

    async def get_status():
        await app(scope, receive, send)
        return statuses[0]

    return asyncio.create_task(get_status()), disconnect


@sqlite_only
async def test_abandoned_requests_are_dropped_and_block_no_reader(context, summary_builds):
    volume, app = add_volume(context, ["one"]), create_app(context)
    requests = [start_request(app, f"/api/volumes/{volume}/summary.csv?n={n}") for n in range(60)]
    assert await asyncio.to_thread(summary_builds.started.wait, 60)
    for url in ("/api/search?q=one", f"/volumes/{volume}", f"/iiif/{volume}/manifest"):
        assert await start_request(app, url)[0] == 200
    for _, disconnect in requests:
        disconnect.set()
    await asyncio.sleep(0.05)
    summary_builds.may_finish.set()
    assert (await asyncio.gather(*(task for task, _ in requests))).count(499) >= 59
    assert summary_builds.count == 1
    assert await start_request(app, f"/api/volumes/{volume}/summary")[0] == 200


@sqlite_only
async def test_client_that_stops_reading_releases_its_slot(context):
    volume, app = add_volume(context, ["one"]), create_app(context)
    stalled, disconnect = start_request(app, f"/iiif/{volume}/export/text", is_reading=False)
    await asyncio.sleep(0)
    async with asyncio.timeout(60):
        assert await start_request(app, f"/iiif/{volume}/export/text")[0] == 200
    assert not stalled.done()
    disconnect.set()
    await stalled


def test_report_is_cached_until_the_next_write(context, client, admin_headers, summary_builds):
    summary_builds.may_finish.set()
    path = f"/api/volumes/{add_volume(context, ['one'])}"
    first, second = (client.get(f"{path}/summary.csv") for _ in range(2))
    assert (second.content, second.headers) == (first.content, first.headers)
    assert summary_builds.count == 1
    client.patch(path, json={"public": False}, headers=admin_headers).raise_for_status()
    assert client.get(f"{path}/summary.csv", headers=admin_headers).status_code == 200
    assert client.get(f"{path}/summary.csv").status_code == 404


async def test_clients_take_turns_and_a_full_queue_admits_only_new_clients(monkeypatch):
    monkeypatch.setitem(work_queue.LIMITS, "report", CategoryLimits(slots=1, capacity=5))
    queue, order = WorkQueue(), []

    async def run_request(client):
        ticket = queue.create_ticket(client)
        await ticket.enter_category("report")
        order.append(client)
        await asyncio.sleep(0)
        ticket.close()

    results = await asyncio.gather(
        *map(run_request, ["crawler"] * 6 + ["reader"]), return_exceptions=True
    )
    assert isinstance(results[5], HTTPException) and results[5].status_code == 503
    assert order == ["crawler", "crawler", "reader", "crawler", "crawler", "crawler"]


@sqlite_only
def test_invalid_token_does_not_lift_the_body_limit(client):
    received_chunks = []

    def generate_chunks():
        received_chunks.append(b" " * 200_000)
        yield received_chunks[-1]

    headers = {"Authorization": "Bearer wrong", "Content-Type": "application/json"}
    response = client.post(
        "/api/ingests", content=generate_chunks(), headers=headers | {"Content-Length": "200000"}
    )
    assert (response.status_code, received_chunks) == (401, [])
    response = client.post("/api/ingests", content=generate_chunks(), headers=headers)
    assert "100,000 bytes" in response.json()["detail"]


@sqlite_only
def test_robots_txt_disallows_costly_routes(client):
    lines = client.get("/robots.txt").text.splitlines()
    assert {"User-agent: *", "Disallow: /api/", "Disallow: /iiif/*/export/"} <= set(lines)
