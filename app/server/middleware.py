"""ASGI middleware for security headers, body size limits, HEAD requests and path prefixes."""

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.server.auth import AUTH_COOKIE_NAME, authenticate_request

MAX_BODY_BYTES = 100_000_000
MAX_ANONYMOUS_BODY_BYTES = 100_000

_RESERVED_PATH_SEGMENTS = (
    *("iiif", "api", "static", "view", "search", "volumes", "collections", "docs"),
    *("entities", "quality", "review", "ingests", "tokens", "sample"),
)

# Applies to everything except the HTML pages, which set their own policy.
_DEFAULT_CSP = "default-src 'none'; frame-ancestors 'none'"


class SecurityMiddleware:
    """Limit request body size, set security headers, and keep private responses out of caches."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request_headers = Headers(scope=scope)
        has_credentials = (
            "authorization" in request_headers
            or f"{AUTH_COOKIE_NAME}=" in request_headers.get("cookie", "")
        )
        content_length = request_headers.get("content-length", "")
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            if content_length.isdecimal():
                await _check_body_size(scope, int(content_length))
            message = await receive()
            received_bytes += len(message.get("body", b""))
            await _check_body_size(scope, received_bytes)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Access-Control-Allow-Origin", "*")
                headers.setdefault("Content-Security-Policy", _DEFAULT_CSP)
                if message["status"] >= 400:  # Browsers would otherwise keep a 410 forever.
                    headers["Cache-Control"] = "no-store"
                elif has_credentials:
                    cache_control = headers.get("Cache-Control", "no-cache").replace(
                        "public", "private"
                    )
                    headers["Cache-Control"] = (
                        cache_control if "private" in cache_control else f"private, {cache_control}"
                    )
            await send(message)

        await self.app(scope, receive_within_limit, send_with_headers)


async def _check_body_size(scope: Scope, byte_count: int) -> None:
    if byte_count <= MAX_ANONYMOUS_BODY_BYTES:
        return
    if (await authenticate_request(Request(scope))).role in (None, "reader"):
        raise HTTPException(
            401,
            f"A request body over {MAX_ANONYMOUS_BODY_BYTES:,} bytes needs a token that can write.",
            {"WWW-Authenticate": "Bearer"},
        )
    if byte_count > MAX_BODY_BYTES:
        raise HTTPException(413, f"The request body exceeds {MAX_BODY_BYTES // 1_000_000} MB.")


class HeadRequestMiddleware:
    """Route HEAD, which link checkers and IIIF validators send, as GET. Uvicorn drops the body.

    An expensive route can skip its work when `scope["head"]` is set.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "HEAD":
            scope = {**scope, "method": "GET", "head": True}
        await self.app(scope, receive, send)


class StripPrefixMiddleware:
    """Strip the base URL's path from requests, unless the reverse proxy already has."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app = app
        # A prefix such as /iiif is ambiguous with the routes, so the proxy must strip it.
        self.prefix = "" if prefix.removeprefix("/") in _RESERVED_PATH_SEGMENTS else prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if self.prefix and f"{path}/".startswith(f"{self.prefix}/"):
            scope = {**scope, "path": path.removeprefix(self.prefix) or "/"}
        await self.app(scope, receive, send)
