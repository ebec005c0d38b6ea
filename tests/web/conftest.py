import socket
import threading

import pytest
import uvicorn

from app.context import AppContext
from app.server.application import create_app
from app.server.auth import AUTH_COOKIE_NAME
from app.settings import Settings
from tests.support.browser import open_chromium_tab
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.seed_data import seed_database
from tests.support.server import TOKEN


@pytest.fixture(scope="module")
def _shared_tab():
    """Module-scoped: Playwright runs an event loop, which would break other modules' tests."""
    with open_chromium_tab() as tab:
        yield tab


@pytest.fixture
def browser(_shared_tab):
    """A browser tab. The test fails if the console logs an error."""
    _shared_tab.errors.clear()
    yield _shared_tab
    errors = list(_shared_tab.errors)
    _shared_tab.goto("about:blank")
    assert errors == []


@pytest.fixture
def library():
    with MockIiifServer() as server:
        yield server


@pytest.fixture
def served_context():
    """An `AppContext` served from a thread, without an ingest runner."""
    context = AppContext(Settings(token=TOKEN))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        context.set_listen_url(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(uvicorn.Config(create_app(context), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield context
        server.should_exit = True
        thread.join()
    context.database.close()


@pytest.fixture
def seeded(served_context, library):
    return seed_database(served_context, library)


@pytest.fixture
def tab(served_context, seeded, browser):
    """A tab signed in as an admin. `tab.open_path(path)` navigates relative to the base URL."""
    base_url = served_context.urls.base_url
    browser.context.add_cookies([{"name": AUTH_COOKIE_NAME, "value": TOKEN, "url": base_url}])
    browser.open_path = lambda path: browser.goto(base_url + path)
    return browser
