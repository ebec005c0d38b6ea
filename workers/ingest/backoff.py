"""Track the host queues and sources that the runner must not retry yet."""

import time
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from store.ingest.task_queue import HostQueue

_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 2.0, 300.0
_BACKOFF_RESET_SECONDS = 600.0
_MAX_DELAYED_SOURCES = 200


@dataclass
class _QueueBackoff:
    resume_time: float = float("-inf")
    backoff_seconds: float = 0.0
    source_resume_times: dict[int, float] = field(default_factory=dict)


class BackoffTracker:
    def __init__(self) -> None:
        self._queues: defaultdict[HostQueue, _QueueBackoff] = defaultdict(_QueueBackoff)

    def is_in_backoff(self, queue: HostQueue) -> bool:
        return self._queues[queue].resume_time > time.monotonic()

    def list_delayed_sources(self, queue: HostQueue) -> list[int]:
        """Return the ids of the sources whose delay has not expired."""
        backoff, now = self._queues[queue], time.monotonic()
        backoff.source_resume_times = {
            source_id: resume_time
            for source_id, resume_time in backoff.source_resume_times.items()
            if resume_time > now
        }
        return list(backoff.source_resume_times)

    def delay_queue(self, queue: HostQueue, seconds: float) -> None:
        self._queues[queue].resume_time = time.monotonic() + seconds

    def delay_source(self, queue: HostQueue, source_id: int, seconds: float) -> None:
        """Delay one source, or the whole `queue` if `_MAX_DELAYED_SOURCES` are already delayed."""
        if len(self.list_delayed_sources(queue)) < _MAX_DELAYED_SOURCES:
            self._queues[queue].source_resume_times[source_id] = time.monotonic() + seconds
        else:
            self.delay_queue(queue, seconds)

    def record_outage(self, queue: HostQueue) -> None:
        """Apply exponential backoff to `queue`: 2 s, times 1.5 per failure, up to 300 s.

        Without it, a long outage such as a full disk would download the same images repeatedly.
        """
        backoff = self._queues[queue]
        if self.is_in_backoff(queue):
            return
        is_same_outage = time.monotonic() - backoff.resume_time < _BACKOFF_RESET_SECONDS
        seconds = 1.5 * backoff.backoff_seconds if is_same_outage else 0
        backoff.backoff_seconds = min(max(seconds, _INITIAL_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS)
        self.delay_queue(queue, backoff.backoff_seconds)

    def retain_ingests(self, ingest_ids: Container[str]) -> None:
        """Drop the state of all other ingests, so that pausing and resuming resets the backoff."""
        for queue in [queue for queue in self._queues if queue.ingest_id not in ingest_ids]:
            del self._queues[queue]
