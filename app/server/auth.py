"""Authentication and authorization, as FastAPI dependencies."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param

from app.context import AppContext
from store.tokens import Role, find_token, is_revoked

AUTH_COOKIE_NAME = "rubricator"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Principal:
    """The sender of a request. `role` is `None` without a valid token."""

    name: str = ""
    role: Role | None = None
    rejection: str | None = None
    """Why a token that used to be valid no longer is."""

    @property
    def can_view_private(self) -> bool:
        return self.role in ("admin", "editor", "reader")

    @property
    def is_editor(self) -> bool:
        return self.role in ("admin", "editor")


async def _get_app_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


AppContextDep = Annotated[AppContext, Depends(_get_app_context)]
_BearerDep = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def authenticate_token(context: AppContext, secret: str) -> Principal:
    admin_token = context.settings.token
    if admin_token and secrets.compare_digest(secret.encode(), admin_token.encode()):
        return Principal("admin", "admin")
    with context.database.read() as connection:
        token = find_token(connection, secret)
        if token is None and is_revoked(connection, secret):
            return Principal(
                rejection="Your token was revoked. Ask an administrator for a new one."
            )
    if token and token.is_expired:
        return Principal(rejection="Your session or token has expired. Sign in again.")
    return Principal(token.name, token.role) if token else Principal()


def require_same_origin(request: Request, context: AppContext) -> None:
    """Reject a cross-origin request (CSRF), to which the browser would attach the auth cookie."""
    base_url = urlsplit(context.urls.base_url)
    fetch_site = request.headers.get("sec-fetch-site")
    if fetch_site is None:  # Browsers send it only over HTTPS and to localhost.
        is_same_origin = request.headers.get("origin") == f"{base_url.scheme}://{base_url.netloc}"
    else:
        is_same_origin = fetch_site == "same-origin"
    if not is_same_origin:
        raise HTTPException(
            403,
            "A write that is authenticated by cookie must come from the origin "
            f"{base_url.scheme}://{base_url.netloc}.",
        )


async def authenticate_request(request: Request) -> Principal:
    """Check the bearer token or, without one, the cookie. The result is cached for the request."""
    if "principal" not in request.scope:
        scheme, bearer_secret = get_authorization_scheme_param(request.headers.get("authorization"))
        has_bearer = scheme.lower() == "bearer" and bearer_secret
        secret = bearer_secret if has_bearer else request.cookies.get(AUTH_COOKIE_NAME)
        request.scope["principal"] = (
            await run_in_threadpool(authenticate_token, request.app.state.context, secret)
            if secret
            else Principal()
        )
    principal: Principal = request.scope["principal"]
    return principal


async def _get_principal(request: Request, context: AppContextDep, bearer: _BearerDep) -> Principal:
    if not bearer and request.cookies.get(AUTH_COOKIE_NAME) and request.method not in SAFE_METHODS:
        require_same_origin(request, context)
    principal = await authenticate_request(request)
    if bearer and principal.rejection:  # A script would otherwise get only public data, unnoticed.
        raise _build_unauthorized_error(principal)
    return principal


PrincipalDep = Annotated[Principal, Depends(_get_principal)]


def _build_unauthorized_error(principal: Principal) -> HTTPException:
    if principal.rejection:
        challenge = 'Bearer error="invalid_token"'
        return HTTPException(401, principal.rejection, {"WWW-Authenticate": challenge})
    detail = "A valid token is required. Sign in, or send Authorization: Bearer TOKEN."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _require_role(role: Role) -> Callable[..., Awaitable[Principal]]:
    """Return a dependency that admits `role` and every role that includes it."""
    accepted_roles = {role, "admin", *(["editor"] if role == "reader" else [])}

    async def check_role(
        request: Request, context: AppContextDep, principal: PrincipalDep
    ) -> Principal:
        if principal.role is None:
            raise _build_unauthorized_error(principal)
        if context.read_only and request.method not in SAFE_METHODS:
            detail = f"This server is read-only and rejects {request.method} requests."
            raise HTTPException(403, detail)
        if principal.role not in accepted_roles:
            raise HTTPException(403, f"The {role} role is required, but yours is {principal.role}.")
        return principal

    return check_role


ReaderDep = Annotated[Principal, Depends(_require_role("reader"))]
"""May see private volumes."""

EditorDep = Annotated[Principal, Depends(_require_role("editor"))]
"""May also correct, annotate and review."""

IngesterDep = Annotated[Principal, Depends(_require_role("ingester"))]
"""May start ingests and control its own, but neither publish nor see private volumes."""

AdminDep = Annotated[Principal, Depends(_require_role("admin"))]
"""May do all of that, and publish, delete, retrain and manage tokens."""
