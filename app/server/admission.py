"""Queue every anonymous read, cancel it if its client disconnects, and cache the reports."""

import asyncio
import re
from contextlib import suppress
from typing import NamedTuple

import anyio
from cachetools import LRUCache
from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import SQLAlchemyError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.context import AppContext
from app.server.auth import authenticate_request
from app.server.error_handlers import handle_error
from app.server.work_queue import WorkCategory, WorkQueue, WorkTicket
from store.db.database import get_latest_revision

_UNQUEUED_PATH = re.compile(r"/static/|/(health|robots\.txt)$")
# The responses of these routes depend only on their URL, the database and the principal.
_CACHED_PATH = re.compile(r"/(summary(\.csv)?|similar)$|^/(quality|api/review/volumes)$")
_CATEGORY_PATTERNS: dict[WorkCategory, re.Pattern[str]] = {
    "pdf": re.compile(r"/export/pdf$"),
    "report": re.compile(rf"/export/|\.csv$|{_CACHED_PATH.pattern}"),
    "search": re.compile(r"/(search|autocomplete)(/|$)"),
    "manifest": re.compile(r"/manifest$|^/iiif/collection/"),
}
_CACHE_BYTES, _MAX_CACHED_BODY_BYTES, _CACHE_ENTRY_OVERHEAD_BYTES = 32_000_000, 8_000_000, 1000
# A client that takes longer to accept a chunk gives up its slot until it has.
_BLOCKED_SEND_SECONDS = 0.02
_TICKET_KEY = "work_ticket"
_CLIENT_CLOSED_REQUEST = 499


async def enter_work_category(request: Request, category: WorkCategory) -> None:
    """Move an anonymous request to `category`, once its route has found no cached result."""
    if ticket := request.scope.get(_TICKET_KEY):
        await ticket.enter_category(category)


def get_work_category(request: Request) -> WorkCategory:
    if request.query_params.get("format") == "csv":
        return "report"
    path = request.scope["path"]
    matches = (name for name, pattern in _CATEGORY_PATTERNS.items() if pattern.search(path))
    return next(matches, "page")


class _CachedResponse(NamedTuple):
    revision: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


class AdmissionMiddleware:
    def __init__(self, app: ASGIApp, context: AppContext) -> None:
        self.app, self._context, self._queue = app, context, WorkQueue()
        self._cache: LRUCache[str, _CachedResponse] = LRUCache(
            _CACHE_BYTES, getsizeof=lambda entry: len(entry.body) + _CACHE_ENTRY_OVERHEAD_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or _UNQUEUED_PATH.match(scope["path"]):
            await self.app(scope, receive, send)
            return
        request = Request(scope)
        exchange = _Exchange(self._queue.create_ticket(_get_client(request)), receive, send)
        try:
            if (await authenticate_request(request)).can_view_private:
                await self.app(scope, receive, send)
            else:
                await self._serve_anonymous(request, exchange)
        except (HTTPException, SQLAlchemyError) as error:
            if exchange.status:
                raise
            await (await handle_error(request, error))(scope, receive, send)

    async def _serve_anonymous(self, request: Request, exchange: _Exchange) -> None:
        scope = request.scope
        scope[_TICKET_KEY] = exchange.ticket
        # Unlike `Task.cancel`, this waits for a running thread, which therefore keeps its slot.
        with anyio.CancelScope() as cancel_scope:
            watcher = asyncio.create_task(exchange.cancel_on_disconnect(cancel_scope))
            try:
                if _CACHED_PATH.search(scope["path"]):
                    await self._serve_cached(request, exchange)
                else:
                    await exchange.ticket.enter_category(get_work_category(request))
                    await self.app(scope, exchange.receive, exchange.send)
            finally:
                exchange.ticket.close()
                watcher.cancel()
        if not exchange.status:  # Only the metrics see this status.
            await Response(status_code=_CLIENT_CLOSED_REQUEST)(
                scope, exchange.receive, exchange.send
            )

    async def _serve_cached(self, request: Request, exchange: _Exchange) -> None:
        """Any write invalidates the cache, so it never outlives a change of visibility."""
        key = f"{request.url} {(await authenticate_request(request)).rejection}"
        categories: tuple[WorkCategory, ...] = "page", "report"
        for category in categories:  # An identical request may fill the cache during the wait.
            await exchange.ticket.enter_category(category)
            revision = await run_in_threadpool(self._read_revision)
            if (cached := self._cache.get(key)) and cached.revision == revision:
                response = Response(cached.body)
                response.raw_headers = list(cached.headers)
                await response(request.scope, exchange.receive, exchange.send)
                return
        headers: list[tuple[bytes, bytes]] | None = None

        async def cache_and_send(message: Message) -> None:
            nonlocal headers
            if message.get("status") == 200:
                headers = list(message["headers"])
            elif headers and not message.get("more_body"):
                if len(body := message.get("body", b"")) <= _MAX_CACHED_BODY_BYTES:
                    self._cache[key] = _CachedResponse(revision, headers, body)
            else:
                headers = None
            await exchange.send(message)

        await self.app(request.scope, exchange.receive, cache_and_send)

    def _read_revision(self) -> int:
        with self._context.database.read() as connection:
            return get_latest_revision(connection)


class _Exchange:
    """The ASGI channels of one queued request."""

    def __init__(self, ticket: WorkTicket, receive: Receive, send: Send) -> None:
        self.ticket, self._receive, self._send = ticket, receive, send
        self.status: int | None = None
        self._is_complete = self._has_received = False
        self._disconnected = asyncio.Event()

    async def cancel_on_disconnect(self, cancel_scope: anyio.CancelScope) -> None:
        with suppress(HTTPException):  # The request has a body above the limit.
            while (await self._receive())["type"] != "http.disconnect":
                pass
            self._disconnected.set()
            if not self._is_complete:
                cancel_scope.cancel()

    async def receive(self) -> Message:
        """Replay an empty request body, since `cancel_on_disconnect` consumes the real one."""
        if not self._has_received:
            self._has_received = True
            return {"type": "http.request"}
        await self._disconnected.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        has_more_body = message.get("more_body", False)
        self._is_complete = message["type"] == "http.response.body" and not has_more_body
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_BLOCKED_SEND_SECONDS, self.ticket.release_slot)
        try:
            await self._send(message)
        finally:
            timer.cancel()
        if has_more_body:
            await self.ticket.renew_slot()


def _get_client(request: Request) -> str:
    """Uvicorn takes the address from X-Forwarded-For if the peer is a trusted proxy."""
    return request.client.host if request.client else ""
