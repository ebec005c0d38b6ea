"""The bounded queue through which all work for anonymous clients passes.

Each category has its own slots, so that a slow kind of request never delays a fast kind. Within a
category, clients take turns, so that a crawler's backlog delays a reader by one request at most.
Not thread-safe: use it on the event loop only.
"""

import asyncio
import time
from collections import Counter, deque
from typing import Literal, NamedTuple

from fastapi import HTTPException

WorkCategory = Literal[
    "search", "page", "manifest", "report", "image", "download", "pdf", "sign_in"
]


class CategoryLimits(NamedTuple):
    slots: int
    """The number of requests that run at once."""
    capacity: int
    """The number of unfinished requests above which only new clients are admitted."""


LIMITS: dict[WorkCategory, CategoryLimits] = {
    "search": CategoryLimits(4, 256),
    "page": CategoryLimits(2, 512),
    "manifest": CategoryLimits(4, 256),
    "report": CategoryLimits(1, 64),
    "image": CategoryLimits(2, 256),
    "download": CategoryLimits(4, 256),
    "pdf": CategoryLimits(4, 16),
    "sign_in": CategoryLimits(4, 64),
}
_TIME_SLICE_SECONDS = 0.25


class _FairSemaphore:
    """A semaphore that serves its waiting clients round-robin."""

    def __init__(self, limits: CategoryLimits) -> None:
        self._free_count, self._capacity = limits
        self._request_counts = Counter[str]()
        self._waiters: dict[str, deque[asyncio.Future[None]]] = {}

    def admit_request(self, client: str) -> None:
        capacity = self._capacity * (1 if client in self._request_counts else 2)
        if self._request_counts.total() >= capacity:
            detail = "The server is busy. Try again in a minute, or sign in."
            raise HTTPException(503, detail, {"Retry-After": "60"})
        self._request_counts[client] += 1

    def remove_request(self, client: str) -> None:
        self._request_counts[client] -= 1
        if not self._request_counts[client]:
            del self._request_counts[client]

    async def acquire_slot(self, client: str) -> None:
        if self._free_count:
            self._free_count -= 1
            return
        future = asyncio.get_running_loop().create_future()
        self._waiters.setdefault(client, deque()).append(future)
        try:
            await future
        except asyncio.CancelledError:
            if not future.cancelled():
                self.release_slot()
            elif future in (futures := self._waiters.get(client, deque())):
                futures.remove(future)
                if not futures:
                    del self._waiters[client]
            raise

    def release_slot(self) -> None:
        while self._waiters:
            client = next(iter(self._waiters))
            futures = self._waiters.pop(client)
            future = futures.popleft()
            if futures:
                self._waiters[client] = futures
            if not future.cancelled():
                future.set_result(None)
                return
        self._free_count += 1


class WorkQueue:
    def __init__(self) -> None:
        self._semaphores = {category: _FairSemaphore(limits) for category, limits in LIMITS.items()}

    def create_ticket(self, client: str) -> WorkTicket:
        return WorkTicket(self._semaphores, client)


class WorkTicket:
    """One request's entry in the queue. It holds one slot at most, and must be closed."""

    def __init__(self, semaphores: dict[WorkCategory, _FairSemaphore], client: str) -> None:
        self._semaphores, self._client = semaphores, client
        self._semaphore: _FairSemaphore | None = None
        self._acquired_at: float | None = None

    async def enter_category(self, category: WorkCategory) -> None:
        """Leave the current category and wait for a slot. Raises HTTP 503 if the queue is full."""
        self.close()
        self._semaphores[category].admit_request(self._client)
        self._semaphore = self._semaphores[category]
        await self.renew_slot()

    async def renew_slot(self) -> None:
        """Wait for another turn if the slot was released or its time slice has expired."""
        if self._acquired_at and time.monotonic() - self._acquired_at > _TIME_SLICE_SECONDS:
            self.release_slot()
        if self._semaphore and self._acquired_at is None:
            await self._semaphore.acquire_slot(self._client)
            self._acquired_at = time.monotonic()

    def release_slot(self) -> None:
        if self._semaphore and self._acquired_at is not None:
            self._acquired_at = None
            self._semaphore.release_slot()

    def close(self) -> None:
        self.release_slot()
        if self._semaphore:
            self._semaphore.remove_request(self._client)
            self._semaphore = None
