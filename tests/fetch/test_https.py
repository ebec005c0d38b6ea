import ssl
import subprocess

import pytest

from models.errors import PermanentError
from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from workers.http.client import HttpClient

pytestmark = pytest.mark.anyio


def create_certificate(directory, name, *extensions, issuer=None):
    """Write NAME.pem and NAME.key. The empty config keeps OpenSSL's default extensions out."""
    (directory / "empty.cnf").touch()
    command = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        f" -config empty.cnf -subj /CN={name} -out {name}.pem -keyout {name}.key"
    ).split()
    for extension in ("subjectKeyIdentifier=hash", *extensions):
        command += ["-addext", extension]
    if issuer:
        command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"]
        command += ["-addext", "authorityKeyIdentifier=keyid"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


@pytest.fixture
def ca_extensions():
    return ["keyUsage=critical,keyCertSign"]


@pytest.fixture
def https_server(tmp_path, ca_extensions):
    """A server whose certificate, issued by `ca.pem`, is valid only for 127.0.0.1."""
    create_certificate(tmp_path, "ca", "basicConstraints=critical,CA:TRUE", *ca_extensions)
    create_certificate(tmp_path, "server", "subjectAltName=IP:127.0.0.1", issuer="ca")
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ssl_context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with MockIiifServer(tls=ssl_context) as server:
        yield server


async def test_https_verifies_the_host_name(library, https_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    url = https_server.add_document("m", b"manifest")
    http_url = library.add_document("m", lambda _: MockResponse(301, headers={"Location": url}))
    async with HttpClient(allow_hosts=["127.0.0.1", "localhost"]) as http_client:
        result = await http_client.get_document(http_url)
        assert (result.url, result.data, result.is_private) == (url, b"manifest", True)
        with pytest.raises(PermanentError, match="invalid TLS certificate: Hostname mismatch"):
            await http_client.get_document(url.replace("127.0.0.1", "localhost"))


async def test_untrusted_certificate_is_rejected(https_server, http_client):
    with pytest.raises(PermanentError, match="invalid TLS certificate"):
        await http_client.get_document(https_server.add_document("m", b"manifest"))
    assert https_server.requests == []


@pytest.mark.parametrize("ca_extensions", [[]])
async def test_error_names_authority_without_key_usage(https_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    async with HttpClient(allow_hosts=["127.0.0.1"]) as http_client:
        with pytest.raises(PermanentError, match="authority without a key-usage extension"):
            await http_client.get_document(https_server.add_document("m", b"manifest"))
    assert https_server.requests == []
