from contextlib import ExitStack

import pytest
from sqlalchemy import delete

from store.schema.core_tables import collections, ingests, volumes
from store.schema.source_tables import source_records, source_urls
from tests.support.changing_library import ChangingLibrary
from tests.support.in_process_server import InProcessServer
from workers.http import client, ssrf_guard
from workers.ingest import runner


@pytest.fixture
def library(monkeypatch):
    """A library whose loopback address counts as public, so that its volumes are public."""
    monkeypatch.setattr(ssrf_guard, "is_public_address", lambda address: address == "127.0.0.1")
    monkeypatch.setattr(client, "RETRY_DELAYS_SECONDS", (0.005,))
    monkeypatch.setattr(runner, "_POLL_SECONDS", 0.05)
    with ChangingLibrary() as changing_library:
        yield changing_library


@pytest.fixture(scope="module")
def get_shared_server(tmp_path_factory):
    """One server per database backend, because starting it costs more than most of these tests."""
    servers = {}

    def get_server(database_url):
        if (is_sqlite := database_url is None) not in servers:
            settings = {"database_url": database_url, "data_dir": tmp_path_factory.mktemp("data")}
            servers[is_sqlite] = stack.enter_context(InProcessServer(**settings))
        return servers[is_sqlite]

    with ExitStack() as stack:
        yield get_server


@pytest.fixture
def server(get_shared_server, database_url):
    shared_server = get_shared_server(database_url)
    context = shared_server.context
    for volume in shared_server.client.get("/api/volumes").json()["volumes"]:
        shared_server.client.delete(f"/api/volumes/{volume['id']}").raise_for_status()
    context.search_index.wait_until_current()
    with context.database.write() as connection:
        for table in (ingests, collections, volumes, source_records, source_urls):
            connection.execute(delete(table))
    context.image_fetcher.cache._evict_to_size(0)
    shared_server.calls.clear()
    return shared_server
