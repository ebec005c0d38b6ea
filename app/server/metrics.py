"""Request metrics for Prometheus, and the request log."""

import logging
import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_REQUEST_DURATION = Histogram(
    "rubricator_request_seconds", "Request duration in seconds.", ("method", "route", "status")
)
_KNOWN_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")

log = logging.getLogger("rubricator.requests")


class MetricsMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def send_and_capture_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_and_capture_status)
        finally:
            if scope["type"] == "http":
                _record_request(scope, status, time.perf_counter() - start)


def _record_request(scope: Scope, status: int, seconds: float) -> None:
    """Label by route template: a URL may contain a token, a query or a private volume's id."""
    method = scope["method"] if scope["method"] in _KNOWN_METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    _REQUEST_DURATION.labels(method, route, status).observe(seconds)
    fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
    log.debug("%s %s %s", method, route, status, extra={"fields": fields})
