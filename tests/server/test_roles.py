"""The reader and ingester roles, and the expiry and revocation of tokens."""

from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.server.auth import AUTH_COOKIE_NAME
from app.settings import Settings
from store import tokens
from tests.support.routes import fill_path, list_write_routes
from tests.support.volumes import LIBRARY_URL, add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def create_token(client, admin_headers):
    def create_token(name, role, **options):
        body = {"name": name, "role": role, **options}
        return client.post("/api/tokens", json=body, headers=admin_headers).json()["token"]

    return create_token


def build_bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@sqlite_only
def test_reader_sees_private_volumes_and_writes_nothing(context, client, create_token):
    volume = add_volume(context, ["one"], private=True)
    headers = build_bearer(create_token("reading room", "reader"))
    for path in ("/", "/api/search?q=one", f"/iiif/{volume}/manifest", f"/volumes/{volume}"):
        text = client.get(path, headers=headers).text
        assert volume in text and "/review" not in text and "/ingests/" not in text, path
    for method, path in list_write_routes(client):
        assert client.request(method, fill_path(path), headers=headers).status_code == 403, path


@sqlite_only
def test_ingester_controls_only_its_own_ingests(context, client, admin_headers, create_token):
    """No runner is active, so the source is never requested."""
    volume, secret = add_volume(context, ["one"], private=True), create_token("cron", "ingester")
    headers = build_bearer(secret)

    def submit_ingest(name, headers, **options):
        body = {"sources": [f"{LIBRARY_URL}/{name}"], "steps": ["entities"], **options}
        return client.post("/api/ingests", json=body, headers=headers)

    assert submit_ingest("a", headers, public=True).status_code == 403
    for name, author_headers, status in (("a", headers, 200), ("b", admin_headers, 403)):
        ingest = submit_ingest(name, author_headers).json()["id"]
        assert client.post(f"/api/ingests/{ingest}/cancel", headers=headers).status_code == status
    assert client.get(f"/iiif/{volume}/manifest", headers=headers).status_code == 404
    for method, path in list_write_routes(client):
        if not path.startswith("/api/ingests"):
            assert client.request(method, fill_path(path), headers=headers).status_code == 403, path
    client.get("/sign-in", params={"token": secret})
    assert AUTH_COOKIE_NAME not in client.cookies


def test_user_is_told_that_the_token_was_revoked_or_has_expired(
    client, admin_headers, create_token, monkeypatch
):
    secrets = {
        "was revoked": create_token("former", "editor"),
        "has expired": create_token("intern", "editor", expires_in_days=2),
    }
    assert client.get("/api/ingests", headers=build_bearer(secrets["has expired"])).is_success
    client.delete("/api/tokens/former", headers=admin_headers).raise_for_status()
    later = tokens.get_utc_now() + timedelta(days=3)
    monkeypatch.setattr(tokens, "get_utc_now", lambda: later)
    for message, secret in secrets.items():
        response = client.get("/api/volumes", headers=build_bearer(secret))
        assert response.status_code == 401 and message in response.json()["detail"]
        page = client.get("/quality", headers={"Cookie": f"{AUTH_COOKIE_NAME}={secret}"})
        assert page.status_code == 200 and message in page.text
        assert message not in client.get("/quality").text
    assert "expired" in client.get("/tokens", headers=admin_headers).text


def test_last_admin_token_cannot_be_revoked():
    context = AppContext(Settings())
    with context.database.write() as connection:
        headers = build_bearer(tokens.create_token(connection, "first", "admin"))
        tokens.create_token(connection, "second", "admin")
    client = TestClient(create_app(context), headers=headers)
    assert client.delete("/api/tokens/second").status_code == 204
    assert "last admin token" in client.delete("/api/tokens/first").json()["detail"]
    assert [token["name"] for token in client.get("/api/tokens").json()] == ["first"]
