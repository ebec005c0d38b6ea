"""Per-host rate limiting: published limits, adaptive slowdown, and pauses after throttling.

A general-purpose limiter enforces a fixed rate for each key. Here one request is subject to a limit
by domain and request kind, a concurrency cap, an interval that adapts to 429 and 503 responses, and
a pause that survives restarts. A long wait must also raise, so that the page is requeued.
"""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from models.atomic_write import write_bytes_atomic
from workers.http.errors import HostPausedError

type RequestKind = Literal["documents", "images", "large"]
"""An image is "large" if requested at full size, or above `LARGE_IMAGE_SIDE` pixels a side."""

LARGE_IMAGE_SIDE = 1000
MAX_CONCURRENT_REQUESTS_PER_HOST = 4
BUILT_IN_LIMITS = {"gallica.bnf.fr/large": 5.0, "loc.gov/documents": 20.0, "loc.gov/images": 150.0}
"""Requests per minute. A domain includes its subdomains."""
_BLOCK_SECONDS_BY_DOMAIN = {"gallica.bnf.fr": 60.0, "loc.gov": 3600.0}
"""How long the domain blocks a client after a 429."""
_WINDOW_SECONDS = 61  # One minute, plus a margin for network jitter.
_MAX_WAIT_SECONDS = 50  # For a longer wait, the page is requeued instead of held in memory.
_FAILURES_BEFORE_PAUSE = 3
_MAX_PAUSES_PER_URL = 3
_INITIAL_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 60, 3600
_MAX_OUTAGE_SECONDS = 24 * 3600  # After a longer outage, the host's pages fail.


def get_host(url: str) -> str:
    """Return the host and port of `url`, the rate limiter's key, or "" for a local image."""
    authority = url.partition("://")[2].partition("/")[0]
    return authority.partition("?")[0].partition("#")[0].rpartition("@")[2].lower()


@dataclass
class _RequestQueue:
    """Serializes requests in FIFO order."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_sent_at: float = float("-inf")


@dataclass
class _HostState:
    slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MAX_CONCURRENT_REQUESTS_PER_HOST)
    )
    queue: _RequestQueue = field(default_factory=_RequestQueue)
    adaptive_interval: float = 0.0
    """Seconds between requests: doubled by a 429 or 503, reduced by 10% by a normal response."""
    last_response_at: float = float("-inf")
    consecutive_failures: int = 0
    """The number of URLs that exhausted their retries since the last normal response."""
    pause_counts: Counter[str] = field(default_factory=Counter)


class RateLimiter:
    def __init__(self, limits: Mapping[str, float], pause_file: Path | None = None) -> None:
        self._limits = limits
        self._hosts: defaultdict[str, _HostState] = defaultdict(_HostState)
        self._queues: defaultdict[str, _RequestQueue] = defaultdict(_RequestQueue)
        # Persisted, because at loc.gov a request during a block restarts the block.
        self._pause_file = pause_file
        self._paused_until: dict[str, float] = {}
        if pause_file:
            with suppress(OSError, ValueError):
                self._paused_until = json.loads(pause_file.read_bytes())

    def get_image_interval(self, url: str, max_size: int) -> float:
        """Return the seconds between requests for images of `max_size`, or 0 if unlimited."""
        _, configured_interval = self._find_limit(
            url, "large" if max_size > LARGE_IMAGE_SIDE else "images"
        )
        return max(configured_interval, self._hosts[get_host(url)].adaptive_interval)

    def get_pause_seconds(self, url: str) -> float:
        return max(0.0, self._paused_until.get(_get_pause_key(url), 0.0) - time.time())

    def has_responded_recently(self, url: str) -> bool:
        return time.monotonic() - self._hosts[get_host(url)].last_response_at < _MAX_OUTAGE_SECONDS

    @asynccontextmanager
    async def acquire_slot(self, url: str, kind: RequestKind) -> AsyncIterator[None]:
        """Wait for a request slot. Raises `HostPausedError` if paused over `_MAX_WAIT_SECONDS`."""
        host = self._hosts[get_host(url)]
        name, interval = self._find_limit(url, kind)
        queue = self._queues[name] if interval else _RequestQueue()
        async with queue.lock:
            await self._wait_for_interval(url, queue, interval)
            await host.slots.acquire()
            try:
                async with host.queue.lock:
                    await self._wait_for_interval(url, host.queue, host.adaptive_interval)
                    queue.last_sent_at = host.queue.last_sent_at = time.monotonic()
            except BaseException:
                host.slots.release()
                raise
        try:
            yield
        finally:
            host.slots.release()

    def record_response(self, url: str) -> None:
        host = self._hosts[get_host(url)]
        host.last_response_at, host.consecutive_failures = time.monotonic(), 0
        host.adaptive_interval = (
            host.adaptive_interval * 0.9 if host.adaptive_interval > 0.02 else 0.0
        )

    def increase_interval(self, url: str) -> None:
        host = self._hosts[get_host(url)]
        host.adaptive_interval = min(max(host.adaptive_interval * 2, 0.05), 15.0)

    def record_throttling(self, url: str, status: int, retry_after: float | None) -> None:
        """Pause the host for `retry_after` seconds, or else for its known block duration."""
        seconds = retry_after or (
            _BLOCK_SECONDS_BY_DOMAIN.get(_get_pause_key(url), 0.0) if status == 429 else 0.0
        )
        self._pause_host(url, seconds)
        if seconds > _MAX_WAIT_SECONDS:
            pause_counts = self._hosts[get_host(url)].pause_counts
            pause_counts[url] += 1
            # Otherwise one URL that is always throttled would keep its ingest from finishing.
            if pause_counts[url] <= _MAX_PAUSES_PER_URL:
                raise HostPausedError(get_host(url), seconds)
            del pause_counts[url]

    def record_exhausted_retries(self, url: str) -> None:
        """Pause the host, with exponential backoff, after `_FAILURES_BEFORE_PAUSE` failed URLs."""
        host = self._hosts[get_host(url)]
        host.consecutive_failures += 1
        if host.consecutive_failures >= _FAILURES_BEFORE_PAUSE and not self.get_pause_seconds(url):
            doublings = min(host.consecutive_failures - _FAILURES_BEFORE_PAUSE, 10)
            self._pause_host(url, min(_INITIAL_PAUSE_SECONDS * 2**doublings, _MAX_PAUSE_SECONDS))

    async def _wait_for_interval(self, url: str, queue: _RequestQueue, interval: float) -> None:
        while (pause_seconds := self.get_pause_seconds(url)) <= _MAX_WAIT_SECONDS:
            seconds = max(pause_seconds, queue.last_sent_at + interval - time.monotonic())
            if seconds <= 0:
                return
            await asyncio.sleep(seconds)
        raise HostPausedError(get_host(url), pause_seconds)

    def _pause_host(self, url: str, seconds: float) -> None:
        if seconds <= self.get_pause_seconds(url):
            return
        now = time.time()
        self._paused_until = {key: end for key, end in self._paused_until.items() if end > now}
        self._paused_until[_get_pause_key(url)] = now + seconds
        if self._pause_file and seconds > _MAX_WAIT_SECONDS:
            with suppress(OSError):
                write_bytes_atomic(self._pause_file, json.dumps(self._paused_until).encode())

    def _find_limit(self, url: str, kind: RequestKind) -> tuple[str, float]:
        """Return the most specific limit's name and interval. Settings override built-in limits."""
        suffixes = ("/large", "/images", "") if kind == "large" else (f"/{kind}", "")
        names = [domain + suffix for domain in _list_domains(url) for suffix in suffixes]
        for limits in (self._limits, BUILT_IN_LIMITS):
            for name in names:
                if name in limits:
                    return name, limits[name] and _WINDOW_SECONDS / limits[name]
        return "", 0.0


def _list_domains(url: str) -> list[str]:
    """Return the host with its port, the host alone, and then each parent domain."""
    host = get_host(url)
    labels = host.partition(":")[0].rstrip(".").split(".")
    return [host, *(".".join(labels[start:]) for start in range(len(labels)))]


def _get_pause_key(url: str) -> str:
    """Return the host, or its parent domain if a block there applies to all subdomains."""
    return next(
        (domain for domain in _list_domains(url) if domain in _BLOCK_SECONDS_BY_DOMAIN),
        get_host(url),
    )
