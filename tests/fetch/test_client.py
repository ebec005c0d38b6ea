import asyncio
import gzip
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from models.errors import BadInputError, LimitError, PermanentError, TransientError
from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from tests.support.ports import find_free_port
from workers.http import client as client_module
from workers.http import transport
from workers.http.client import RETRY_DELAYS_SECONDS, HttpClient
from workers.http.errors import (
    AccessRestrictedError,
    HostBusyError,
    HostPausedError,
    HostUnreachableError,
)
from workers.http.rate_limiter import RateLimiter, get_host

pytestmark = pytest.mark.anyio
LOOPBACK = ["127.0.0.1"]


async def test_request_sends_user_agent_with_contact_and_accepts_any_type(library):
    async with HttpClient(allow_hosts=LOOPBACK, contact="scans@library.example") as http_client:
        await http_client.get_document(library.add_document("m", {}))
    headers = library.requests[0].headers
    assert headers["user-agent"].startswith("Rubricator/")
    assert "scans@library.example" in headers["user-agent"]
    assert "*/*" in headers["accept"]


async def test_404_is_retried_without_json_accept_header(library, http_client):
    url = library.add_document(
        "ark",
        lambda request: MockResponse(404 if "json" in request.headers["accept"] else 200, b"{}"),
    )
    assert (await http_client.get_document(url)).data == b"{}"


async def test_redirects_keep_cookies_and_return_final_url(library, http_client):
    library.inject_fault("/a", 301, headers={"Location": "b", "Set-Cookie": "seen=1"})
    library.inject_fault("/b", 307, headers={"Location": "/c%2Fd?x=1"})
    final_url = library.add_document("c%2Fd?x=1", {})
    assert (await http_client.get_document(f" {library.url}/a#top")).url == final_url
    assert library.requests[-1].headers["cookie"] == "seen=1"


async def test_redirect_loop_raises_limit_error(library, http_client):
    library.inject_fault("/a", 302, times=None, headers={"Location": "/a"})
    with pytest.raises(LimitError, match="redirects more than 10 times"):
        await http_client.get_document(f"{library.url}/a")


@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"status": 504}, {"status": 429}, {"truncate": True}]
)
async def test_transient_failure_is_retried(library, http_client, fault):
    library.inject_fault("/m", times=2, **fault)
    assert (await http_client.get_document(library.add_document("m", b"whole"))).data == b"whole"


@pytest.mark.parametrize(
    ("status", "error", "request_count"),
    [(500, TransientError, 7), (410, PermanentError, 1), (403, AccessRestrictedError, 1)],
)
async def test_persistent_failure_has_one_line_message(
    library, http_client, status, error, request_count
):
    library.inject_fault("/m", status, times=None, body=b"<html>\nSorry")
    with pytest.raises(error, match=f"^{library.url}/m returned HTTP {status} .*\\Z"):
        await http_client.get_document(f"{library.url}/m")
    assert len(library.requests) == request_count


async def test_unreachable_host_fails_fast(http_client, monkeypatch):
    monkeypatch.setattr(client_module, "RETRY_DELAYS_SECONDS", RETRY_DELAYS_SECONDS)
    async with asyncio.timeout(5):
        with pytest.raises(HostUnreachableError, match="the connection was refused"):
            await http_client.get_document(f"http://127.0.0.1:{find_free_port()}/m")


async def test_https_to_plain_http_server_reports_handshake_failure(library, http_client):
    with pytest.raises(HostUnreachableError, match="TLS handshake failed"):
        await http_client.get_document(library.url.replace("http", "https"))


@pytest.mark.parametrize(
    "url", ["", "hours.json", "http://", "http://[", "http://127.0.0.1:99999/", "http://a\n/"]
)
async def test_invalid_url_is_bad_input(http_client, url):
    with pytest.raises(BadInputError, match="is not an http or https URL"):
        await http_client.get_document(url)


async def test_unresponsive_server_times_out(library, http_client, monkeypatch):
    monkeypatch.setattr(transport, "IDLE_TIMEOUT_SECONDS", 0.02)
    library.inject_fault("/m", times=None, delay=30)
    with pytest.raises(TransientError, match="timed out"):
        await http_client.get_document(library.add_document("m", {}))


async def test_size_limit_applies_before_and_after_decompression(library, http_client, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_DOCUMENT_BYTES", 2**20)
    for name, size in (("fits", 2**20), ("oversized", 2**20 + 1)):
        compressed = gzip.compress(bytes(size))
        library.inject_fault(name, 200, body=compressed, headers={"Content-Encoding": "gzip"})
    assert (await http_client.get_document(f"{library.url}/fits")).data == bytes(2**20)
    for url in (f"{library.url}/oversized", library.add_document("large", bytes(2**20 + 1))):
        with pytest.raises(LimitError, match="limit of 1 MB"):
            await http_client.get_document(url)


async def test_concurrency_is_limited_to_four_per_host(library, http_client):
    with MockIiifServer(latency=60) as slow_server:
        url = slow_server.add_document("m", {})
        blocked_tasks = [asyncio.create_task(http_client.get_document(url)) for _ in range(20)]
        async with asyncio.timeout(10):
            await http_client.get_document(library.add_document("m", {}))
            while len(slow_server.requests) < 4:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        assert slow_server.max_concurrent_requests == 4
        for task in blocked_tasks:
            task.cancel()
        await asyncio.wait(blocked_tasks)
        slow_server.latency = 0
        assert (await http_client.get_document(url)).data == b"{}"


async def test_host_limit_spaces_requests(library):
    url, start = library.add_document("m", {}), time.monotonic()
    async with HttpClient(allow_hosts=LOOPBACK, host_limits={"127.0.0.1": 600}) as http_client:
        await asyncio.gather(*(http_client.get_document(url) for _ in range(4)))
    assert library.requests[-1].time - start >= 0.3


def test_settings_override_built_in_limits():
    gallica, loc = "https://gallica.bnf.fr/iiif/x", "https://tile.loc.gov/x"
    rate_limiter = RateLimiter({})
    assert rate_limiter.get_image_interval(gallica, 1001) == pytest.approx(12, rel=0.02)
    assert rate_limiter.get_image_interval(gallica, 1000) == 0
    assert (
        rate_limiter.get_image_interval(loc, 400)
        == rate_limiter.get_image_interval(loc, 4000)
        == pytest.approx(0.4, rel=0.02)
    )
    assert (
        rate_limiter.get_image_interval("https://notloc.gov/x", 400)
        == rate_limiter.get_image_interval("local:1", 400)
        == 0
    )
    rate_limiter = RateLimiter({"gallica.bnf.fr/large": 10, "loc.gov": 0})
    assert rate_limiter.get_image_interval(gallica, 2000) == pytest.approx(6, rel=0.02)
    assert rate_limiter.get_image_interval(loc, 400) == 0
    assert get_host("https://Tile.loc.gov:8443?x=/y") == "tile.loc.gov:8443"


def test_429_from_loc_pauses_all_subdomains_for_an_hour():
    rate_limiter = RateLimiter({})
    with pytest.raises(HostPausedError):
        rate_limiter.record_throttling("https://www.loc.gov/item", 429, None)
    assert rate_limiter.get_pause_seconds("https://tile.loc.gov/x") > 3590


async def test_short_retry_after_delays_the_retry(library, http_client):
    library.inject_fault("/m", 429, headers={"Retry-After": "1"})
    await http_client.get_document(library.add_document("m", {}))
    assert [b.time - a.time > 0.95 for a, b in pairwise(library.requests)] == [True]


@pytest.mark.parametrize("as_date", [False, True])
async def test_long_retry_after_pauses_host_across_restarts(library, tmp_path, as_date):
    retry_after = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    library.inject_fault("/m", 503, headers={"Retry-After": retry_after})
    for _ in range(2):
        async with HttpClient(allow_hosts=LOOPBACK, pause_file=tmp_path / "paused") as http_client:
            with pytest.raises(HostPausedError) as error_info:
                await http_client.get_document(library.add_document("m", {}))
            assert 580 < error_info.value.seconds <= 600
    assert len(library.requests) == 1


async def test_only_consecutive_failures_pause_a_host(library, http_client, monkeypatch):
    monkeypatch.setattr(client_module, "RETRY_DELAYS_SECONDS", ())
    working_url = library.add_document("good", {})
    library.inject_fault("/bad", 503, times=None)

    async def request_failing_urls(times):
        for number in range(times):
            with pytest.raises(HostBusyError):
                await http_client.get_document(f"{library.url}/bad{number}")

    await request_failing_urls(2)
    assert http_client.rate_limiter.get_image_interval(working_url, 400) > 0
    await http_client.get_document(working_url)
    await request_failing_urls(2)
    assert not http_client.rate_limiter.get_pause_seconds(working_url)
    await request_failing_urls(1)
    with pytest.raises(HostPausedError):
        await http_client.get_document(working_url)
