import pytest

from tests.support.mock_iiif_server import MockIiifServer
from workers.http import client as client_module
from workers.http.client import HttpClient


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _shorten_retry_delays(monkeypatch):
    monkeypatch.setattr(
        client_module, "RETRY_DELAYS_SECONDS", (0.005,) * len(client_module.RETRY_DELAYS_SECONDS)
    )


@pytest.fixture
def library():
    with MockIiifServer() as library:
        yield library


@pytest.fixture
async def http_client():
    async with HttpClient(allow_hosts=["127.0.0.1"]) as http_client:
        yield http_client
