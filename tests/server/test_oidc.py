"""Sign-in against a real OpenID Connect provider on loopback."""

import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.role_rules import parse_role_rules, select_role
from app.server.application import create_app
from app.server.auth import AUTH_COOKIE_NAME
from app.settings import Settings, load_settings
from models.errors import SetupError
from store import tokens
from tests.support.oidc_provider import CLIENT_ID, CLIENT_SECRET
from tests.support.ports import find_free_port
from tests.support.server import wait_until
from tests.support.volumes import add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])
ROLES = "reader=groups:staff; admin=groups:cn=it,ou=groups"


@pytest.fixture(scope="module")
def issuer(tmp_path_factory, pytestconfig):
    port, database_file = find_free_port(), tmp_path_factory.mktemp("oidc") / "provider.db"
    url = f"http://127.0.0.1:{port}/o"

    def is_ready():
        assert provider.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/.well-known/openid-configuration", trust_env=False)

    command = [sys.executable, "-m", "tests.support.oidc_provider", str(port), database_file]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath) as provider:
        try:
            wait_until(is_ready)
            yield url
        finally:
            provider.kill()


@pytest.fixture
def context(database_url, issuer):
    oidc = {"oidc_issuer": issuer, "oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}
    settings = Settings(
        database_url=database_url, base_url="http://testserver", oidc_roles=ROLES, **oidc
    )
    yield (app_context := AppContext(settings))
    app_context.database.close()


def start_sign_in(client, next="/volumes"):
    return client.get("/sign-in/oidc", params={"next": next}, follow_redirects=False).headers[
        "location"
    ]


def authorize_user(authorization_url, user):
    """Visit the provider as `user`, and return the callback URL."""
    response = httpx.get(
        authorization_url, headers={"Test-User": user}, timeout=60, trust_env=False
    )
    return response.headers["location"]


def test_claims_decide_the_role_and_sign_out_ends_the_session(context, client):
    volume = add_volume(context, ["one"], private=True)
    assert "/sign-in/oidc?next=" in client.get("/sign-in").text
    for subject, tokens_status in (("systems", 200), ("librarian", 403)):
        response = client.get(authorize_user(start_sign_in(client), subject))
        assert response.url.path == "/volumes" and volume in response.text
        assert ("Systems &lt;b&gt;" in response.text) == (subject == "systems")
        assert client.get("/api/tokens").status_code == tokens_status
        cookie = {"Cookie": f"{AUTH_COOKIE_NAME}={client.cookies[AUTH_COOKIE_NAME]}"}
        client.post("/sign-out", headers={"Sec-Fetch-Site": "same-origin"})
        assert client.get(f"/api/volumes/{volume}", headers=cookie).status_code == 404


@sqlite_only
def test_sign_in_redirects_only_to_this_server(client):
    callback_url = authorize_user(start_sign_in(client, next="//elsewhere.example"), "librarian")
    assert client.get(callback_url, follow_redirects=False).headers["location"] == "/"


@sqlite_only
def test_failed_sign_in_creates_no_session(context, client):
    assert client.get(authorize_user(start_sign_in(client), "student")).status_code == 403
    url = authorize_user(start_sign_in(client), "systems")
    assert client.get(url.replace("code=", "error=access_denied&x=")).status_code == 403
    other_challenge_url = start_sign_in(client).replace("code_challenge=", "code_challenge=x")
    assert client.get(authorize_user(other_challenge_url, "systems")).status_code == 503
    callback_url = authorize_user(start_sign_in(client), "systems")
    assert TestClient(create_app(context)).get(callback_url).status_code == 400
    assert client.get(callback_url.replace("state=", "state=x")).status_code == 400
    assert client.get(callback_url.replace("code=", "code=x")).status_code == 503
    other_nonce_url = start_sign_in(client).replace("nonce=", "nonce=x")
    assert client.get(authorize_user(other_nonce_url, "systems")).status_code == 503
    assert AUTH_COOKIE_NAME not in client.cookies


@sqlite_only
def test_user_is_told_that_the_session_expired(client, monkeypatch):
    monkeypatch.setattr(tokens, "SESSION_LIFETIME", timedelta(0))
    assert "has expired" in client.get(authorize_user(start_sign_in(client), "systems")).text
    assert client.get("/api/tokens").status_code == 401


@pytest.mark.parametrize(
    ("rules", "claims", "expected"),
    [
        ("editor=realm_access.roles:a;reader=*", {"realm_access": {"roles": ["a"]}}, "editor"),
        ("editor=https://x.example/r:urn:a", {"https://x.example/r": "urn:a"}, "editor"),
        ("admin=email:a@x.example", {"email": "a@x.example", "email_verified": True}, "admin"),
        ("admin=email:a@x.example;reader=*", {"email": "a@x.example"}, "reader"),
        ("admin=groups:it", {"groups": ["items"], "name": "groups:it"}, None),
    ],
)
def test_role_rules(rules, claims, expected):
    assert select_role(parse_role_rules(rules), claims) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [("CLIENT_ID", ""), ("ROLES", ""), ("ROLES", "owner=*"), ("ISSUER", "http://sso.example")],
)
def test_incomplete_settings_are_rejected(monkeypatch, name, value):
    values = {"ISSUER": "https://sso.example", "CLIENT_ID": "id", "ROLES": ROLES} | {name: value}
    for setting, text in values.items():
        monkeypatch.setenv(f"RUBRICATOR_OIDC_{setting}", text)
    with pytest.raises(SetupError, match=f"RUBRICATOR_OIDC_{name} is not valid"):
        load_settings()
