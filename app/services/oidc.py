"""The OpenID Connect authorization code flow, with PKCE."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from app.settings import Settings
from models.errors import TransientError

_TIMEOUT_SECONDS = 15

log = logging.getLogger(__name__)


class OidcClient:
    """The operator configures the provider, so the SSRF guard does not apply to it."""

    def __init__(self, settings: Settings, redirect_url: str) -> None:
        self._redirect_url = redirect_url
        issuer = str(settings.oidc_issuer).rstrip("/")
        self._client: Any = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    async def start_sign_in(self) -> dict[str, str]:
        """Return the provider's `url`, and the flow's `state`, `nonce` and `code_verifier`."""
        with _translate_errors():
            metadata = await self._client.load_server_metadata()
            has_groups = "groups" in metadata.get("scopes_supported", ())
            scope = "openid profile email" + " groups" * has_groups
            return dict(
                await self._client.create_authorization_url(self._redirect_url, scope=scope)
            )

    async def fetch_claims(self, code: str, nonce: str, code_verifier: str) -> dict[str, Any]:
        """Redeem `code`, validate the ID token, and merge its claims with those of UserInfo."""
        with _translate_errors():
            token = await self._client.fetch_access_token(
                self._redirect_url, code=code, code_verifier=code_verifier
            )
            # With `userinfo` set, Authlib checks that UserInfo has the same subject.
            claims = token["userinfo"] = await self._client.parse_id_token(token, nonce)
            if not claims:
                raise ValueError("The token response has no id_token.")
            if "userinfo_endpoint" not in self._client.server_metadata:
                return dict(claims)
            return {**await self._client.userinfo(token=token), **claims}


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, httpx2.HTTPError, ValueError, RuntimeError) as error:
        log.error("OpenID Connect sign-in failed: %r", error)
        raise TransientError(
            "The sign-in service is unavailable or rejected the request. "
            "Try again; the server log has the cause."
        ) from error
