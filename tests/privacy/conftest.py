import pytest

from workers.http import ssrf_guard


@pytest.fixture
def public_library(library, monkeypatch):
    """The mock IIIF server, whose loopback address counts as public."""
    monkeypatch.setattr(ssrf_guard, "is_public_address", lambda address: address == "127.0.0.1")
    return library


@pytest.fixture
def anyio_backend():
    return "asyncio"
