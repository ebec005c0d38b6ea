import pytest

from models.errors import BadInputError, SetupError
from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from workers.http import ssrf_guard
from workers.http.client import HttpClient
from workers.http.errors import PrivateAddressError
from workers.http.ssrf_guard import extract_hosts, is_public_address

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1"),
        *("169.254.169.254", "192.0.0.192", "168.63.129.16", "224.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1%eth0", "fc00::1", "fec0::1", "ff02::1", "2001:db8::1"),
        *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_private_and_embedded_private_addresses_are_not_public(address):
    assert not is_public_address(address)


@pytest.mark.parametrize("address", ["11.0.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"])
def test_global_addresses_are_public(address):
    assert is_public_address(address)


def test_extract_hosts_ignores_invalid_urls():
    sources = [" http://LocalHost:81/m", "scans/hours", "http://[::1]/m", "http://a:b"]
    assert extract_hosts(sources) == {"localhost", "::1"}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1"])
async def test_loopback_is_rejected_by_default_in_any_notation(library, host):
    url = library.add_document("m", {}).replace("127.0.0.1", host)
    async with HttpClient() as http_client:
        with pytest.raises(PrivateAddressError, match="RUBRICATOR_ALLOW_HOSTS"):
            await http_client.get_document(url)
    assert not library.requests


async def test_allowlisted_connection_is_not_reused_without_allowlist(library):
    url = library.add_document("m", {})
    async with HttpClient() as http_client:
        assert (await http_client.get_document(url, extract_hosts([url]))).is_private
        with pytest.raises(PrivateAddressError):
            await http_client.get_document(url)
    assert len(library.requests) == 1


async def test_redirect_target_is_validated(library):
    with MockIiifServer() as private_server:
        library.inject_fault(
            "/m", 302, headers={"Location": private_server.add_document("secret", {})}
        )
        async with HttpClient(allow_hosts=[library.url.removeprefix("http://")]) as http_client:
            with pytest.raises(PrivateAddressError):
                await http_client.get_document(f"{library.url}/m")
        assert len(library.requests) == 1
        assert not private_server.requests


async def test_redirect_to_file_scheme_is_rejected(library, http_client, tmp_path):
    library.inject_fault("/m", 302, headers={"Location": (tmp_path / "m.json").as_uri()})
    with pytest.raises(BadInputError, match="not an http or https URL"):
        await http_client.get_document(f"{library.url}/m")


async def test_host_is_resolved_once_and_public_host_is_not_private(library, monkeypatch):
    lookups = []

    async def resolve_host(host):
        lookups.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(ssrf_guard, "resolve_host", resolve_host)
    monkeypatch.setattr(ssrf_guard, "is_public_address", lambda address: True)
    url = library.add_document("m", {}).replace("127.0.0.1", "localhost")
    async with HttpClient() as http_client:
        assert not (await http_client.get_document(url)).is_private
        assert lookups == ["localhost"]
        assert not (await http_client.get_document(url, extract_hosts([url]))).is_private


async def test_guard_applies_to_proxied_requests(library):
    target = library.add_document("m", b"direct")
    with MockIiifServer() as proxy:
        proxy.documents[target] = lambda request: MockResponse(200, b"proxied")
        async with HttpClient(proxy=proxy.url.replace("//", "//name:word@")) as http_client:
            with pytest.raises(PrivateAddressError):
                await http_client.get_document(target)
            result = await http_client.get_document(target, extract_hosts([target]))
    assert (result.data, result.is_private) == (b"proxied", True)
    assert [request.headers["proxy-authorization"] for request in proxy.requests] == [
        "Basic bmFtZTp3b3Jk"
    ]
    assert not library.requests


def test_malformed_proxy_error_names_the_setting():
    with pytest.raises(SetupError, match="RUBRICATOR_PROXY"):
        HttpClient(proxy="localhost:3128")
