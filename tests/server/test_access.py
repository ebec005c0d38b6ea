import re

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.server.auth import AUTH_COOKIE_NAME
from app.settings import Settings
from tests.support.routes import fill_path, list_routes, list_write_routes
from tests.support.server import TOKEN
from tests.support.user_edits import create_user_edits
from tests.support.volumes import add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])
EDITOR_PATH_PATTERN = re.compile(
    r"/iiif/|/api/(classify|ocr|entities|labels|changes|references)"
    r"|/api/volumes/\{volume\}/(pages|unplaced|text|sections)"
)


@sqlite_only
@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": f"{AUTH_COOKIE_NAME}=x"}]
)
def test_every_write_requires_valid_token(client, headers):
    same_origin_headers = headers | {"Sec-Fetch-Site": "same-origin"}
    for method, path in list_write_routes(client):
        assert (
            client.request(method, fill_path(path), headers=same_origin_headers).status_code == 401
        ), path


@sqlite_only
def test_editor_role_allows_corrections_but_not_administration(client, editor_headers):
    for method, path in list_write_routes(client):
        is_forbidden = (
            client.request(method, fill_path(path), headers=editor_headers).status_code == 403
        )
        assert is_forbidden != bool(EDITOR_PATH_PATTERN.match(path)), path


@sqlite_only
@pytest.mark.parametrize(
    "source",
    [
        {},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other"},
    ],
)
def test_cross_origin_cookie_write_returns_403(client, source):
    for method, path in list_write_routes(client):
        headers = {"Cookie": f"{AUTH_COOKIE_NAME}={TOKEN}"} | source
        assert client.request(method, fill_path(path), headers=headers).status_code == 403, path


@sqlite_only
def test_read_only_server_rejects_every_write(context, admin_headers):
    client = TestClient(create_app(AppContext(context.settings, read_only=True)))
    for method, path in list_write_routes(client):
        assert client.request(method, fill_path(path), headers=admin_headers).status_code == 403, (
            path
        )


def test_no_route_leaks_private_volume_without_token(context, client, admin_headers):
    volume = create_user_edits(context, client, admin_headers)
    (collection,) = client.get("/api/collections").json()
    private_text = re.compile("Voyage North|voyage-north|Cook|Plymouth|Endeavour|A gloss")

    def find_revealing_paths(headers):
        paths = [
            fill_path(path, volume=volume, collection=collection["id"], format="text")
            for _, path in list_routes(client, "get")
        ]
        return {
            path
            for path in paths
            for query in ("", "?q=came", "?q=ply")
            if private_text.search(
                client.get(path + query, headers=headers, follow_redirects=False).text
            )
        }

    public_paths = find_revealing_paths({})
    assert len(public_paths) > 15
    client.patch(
        f"/api/volumes/{volume}", json={"public": False}, headers=admin_headers
    ).raise_for_status()
    assert find_revealing_paths({}) == set()
    assert find_revealing_paths(admin_headers) >= public_paths
    assert (
        "private"
        in client.get(f"/iiif/{volume}/manifest", headers=admin_headers).headers["cache-control"]
    )


def test_revoked_token_returns_401(client, admin_headers):
    token = client.post("/api/tokens", json={"name": "cataloguer"}, headers=admin_headers).json()
    bearer = {"Authorization": f"Bearer {token['token']}"}
    assert client.get("/api/ingests", headers=bearer).status_code == 200
    assert token["token"] not in client.get("/api/tokens", headers=admin_headers).text
    client.delete("/api/tokens/cataloguer", headers=admin_headers)
    assert client.get("/api/ingests", headers=bearer).status_code == 401


@sqlite_only
@pytest.mark.parametrize(
    "source", ["/etc/passwd", "file:///etc/passwd", "http://a:b@127.0.0.1/", ""]
)
def test_ingest_api_accepts_only_http_urls(client, admin_headers, source):
    assert (
        client.post("/api/ingests", json={"sources": [source]}, headers=admin_headers).status_code
        == 400
    )
    assert client.get("/api/ingests", headers=admin_headers).json() == []


@sqlite_only
def test_oversized_request_returns_413_before_body_is_read(client, admin_headers):
    headers = admin_headers | {"Content-Length": str(10**9), "Content-Type": "application/json"}
    assert client.post("/api/ingests", content=b"{}", headers=headers).status_code == 413


@pytest.mark.parametrize("prefix", ["/tools/rubricator", "/iiif"])
def test_urls_use_base_url(prefix):
    base = f"https://library.example{prefix}"
    context = AppContext(Settings(base_url=f"{base}/"))
    path = f"/iiif/{add_volume(context, ['one'])}/manifest"
    client = TestClient(create_app(context))
    assert client.get(path).json()["id"] == base + path
    assert client.get(prefix + path).status_code == (404 if prefix == "/iiif" else 200)
