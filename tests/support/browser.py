"""Browser test helpers: Chromium restricted to loopback, and a reverse proxy."""

import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

WIDE_VIEWPORT, NARROW_VIEWPORT = {"width": 1280, "height": 800}, {"width": 320, "height": 640}

_TIMEOUT_MILLISECONDS = 90_000
_FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_AXE_OPTIONS = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
    "resultTypes": ["violations"],
    "preload": False,
}


@contextmanager
def open_chromium_tab():
    """Yield a browser tab whose console errors are collected in its `errors` attribute."""
    expect.set_options(timeout=_TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        tab = browser.new_page(viewport=WIDE_VIEWPORT)
        tab.set_default_timeout(_TIMEOUT_MILLISECONDS)
        tab.errors = []

        def record_console_error(message):
            if message.type == "error":
                tab.errors.append(f"{message.text} {message.location['url']}")

        tab.on("console", record_console_error)
        tab.on("pageerror", lambda error: tab.errors.append(f"{error} {tab.url}"))
        yield tab


def find_accessibility_violations(tab):
    """Return axe-core's WCAG 2.1 AA violations, of any severity."""
    violations = Axe().run(tab, options=_AXE_OPTIONS).response["violations"]
    return [(tab.url, violation["id"], violation["nodes"][0]["html"]) for violation in violations]


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).first.click()


def follow_link(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("link", name=name).first.click()


def expect_toast(tab, message):
    """Wait for a toast with `message`, then clear it so that it cannot match a later assertion."""
    status = tab.locator("#toast [role=status]")
    expect(status).to_contain_text(message)
    status.evaluate("status => status.textContent = ''")


@contextmanager
def run_reverse_proxy(prefix):
    """Forward paths under `prefix`, with it stripped, to `proxy.upstream`; others get 404."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = [(name, value) for name, value in self.headers.items() if name != "Host"]
            url = proxy.upstream + self.path.removeprefix(prefix)
            with suppress(ConnectionError, httpx.TransportError):
                request = httpx.Request(self.command, url, headers=headers, content=body)
                response = transport.handle_request(request)
                content = b"".join(response.iter_raw())
                self.send_response_only(response.status_code)
                for name, value in response.headers.multi_items():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)
            return None

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with (
        httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0)) as transport,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy,
    ):
        proxy.url = f"http://127.0.0.1:{proxy.server_port}{prefix}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        proxy.shutdown()
