import os

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from store.tokens import create_token
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.postgres import PostgresCluster
from tests.support.server import TOKEN
from workers.http import client as http_client

pytest_plugins = ["tests.support.skip_policy"]


@pytest.fixture(autouse=True)
def _isolate_settings(monkeypatch, tmp_path):
    """Isolate each test from the developer's settings and data directory."""
    for name in Settings.model_fields:
        monkeypatch.delenv(f"RUBRICATOR_{name.upper()}", raising=False)
    monkeypatch.setenv("RUBRICATOR_DATA_DIR", os.fspath(tmp_path / "data"))


@pytest.fixture(scope="session")
def postgres():
    with PostgresCluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").create_database()
    return None


@pytest.fixture
def context(database_url):
    """An application context with an empty database, once per database backend."""
    app_context = AppContext(Settings(database_url=database_url, token=TOKEN))
    app_context.set_listen_url("http://testserver")
    yield app_context
    app_context.database.close()


@pytest.fixture
def client(context):
    """An unauthenticated client of the application, without an ingest runner."""
    with TestClient(create_app(context)) as client:
        yield client


@pytest.fixture
def admin_headers():
    return {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def editor_headers(context):
    with context.database.write() as connection:
        return {"Authorization": f"Bearer {create_token(connection, 'cataloguer', 'editor')}"}


@pytest.fixture
def library():
    with MockIiifServer() as iiif_server:
        yield iiif_server


@pytest.fixture
def server(database_url, monkeypatch):
    monkeypatch.setattr(
        http_client, "RETRY_DELAYS_SECONDS", (0.005,) * len(http_client.RETRY_DELAYS_SECONDS)
    )
    with InProcessServer(database_url=database_url) as in_process_server:
        yield in_process_server
