"""The runner, which executes queued ingests. Leader election allows one per database.

All durable state is in the database, so a restarted runner resumes where the last one stopped.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from store.db.leader_election import create_election
from store.ingest import task_queue
from store.ingest.task_queue import HostQueue, IngestSource
from workers.http.errors import HostPausedError
from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST
from workers.ingest.backoff import BackoffTracker
from workers.ingest.context import IngestContext
from workers.ingest.eta import EtaEstimator
from workers.ingest.failures import log_background_error
from workers.ingest.harvester import harvest_source
from workers.ingest.volume_processor import process_volume

_POLL_SECONDS, _BUSY_POLL_SECONDS, _OUTAGE_POLL_SECONDS = 0.25, 0.1, 2.0
_POLL_SECONDS_PER_SOURCE, _POLL_SECONDS_PER_QUEUE = 1e-5, 1e-3
MAX_QUEUES_PER_INGEST = 24
# Two, so that planning the next volume overlaps with the last pages of the current one.
_MAX_VOLUMES_PER_QUEUE = 2


class IngestRunner:
    def __init__(self, context: IngestContext, update_search_index: Callable[[], object]) -> None:
        self._context = context
        self._update_search_index = update_search_index
        self._election = create_election(context.database)
        self._estimator = EtaEstimator(context)
        self._queue_tasks: dict[HostQueue, set[asyncio.Task[None]]] = {}
        self._claimed_sources: dict[int, HostQueue] = {}
        self._claim_lock = asyncio.Lock()
        self._backoff = BackoffTracker()

    async def run_forever(self) -> None:
        """Run until cancelled. While another process is the leader, only poll for the lock."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        try:
            while True:
                try:
                    seconds = await self._dispatch_queues()
                except Exception as error:
                    log_background_error("Ingest", error)
                    seconds = _OUTAGE_POLL_SECONDS
                await asyncio.sleep(seconds)
        finally:
            await self._cancel_queue_tasks(list(self._queue_tasks))
            await self._context.executor.close()
            self._election.release_lock()

    async def _dispatch_queues(self) -> float:
        """Start and cancel tasks, and return the poll interval, which grows with the queue."""
        active_queues: dict[str, Counter[HostQueue]] = {}
        if await asyncio.to_thread(self._election.try_acquire):
            active_queues = await self._context.run_query(task_queue.list_active_queues)
        await self._cancel_queue_tasks(
            [queue for queue in self._queue_tasks if queue.ingest_id not in active_queues]
        )
        self._queue_tasks = {queue: tasks for queue, tasks in self._queue_tasks.items() if tasks}
        self._backoff.retain_ingests(active_queues)
        for source_counts in active_queues.values():
            self._start_queue_tasks(source_counts)
        unfinished_ids = []
        for ingest_id, source_counts in active_queues.items():
            if source_counts:
                unfinished_ids.append(ingest_id)
            else:
                await asyncio.to_thread(self._update_search_index)
                await self._context.run_transaction(task_queue.close_ingest, ingest_id)
        await self._estimator.update_estimates(unfinished_ids)
        source_count = sum(source_counts.total() for source_counts in active_queues.values())
        poll_seconds = (
            source_count * _POLL_SECONDS_PER_SOURCE
            + len(self._queue_tasks) * _POLL_SECONDS_PER_QUEUE
        )
        return max(poll_seconds, _BUSY_POLL_SECONDS if self._queue_tasks else _POLL_SECONDS)

    def _start_queue_tasks(self, source_counts: Counter[HostQueue]) -> None:
        """Start tasks for one ingest's queues, given the number of sources left in each.

        Queues in backoff get no new tasks, so a rate-limited host does not occupy one of the
        `MAX_QUEUES_PER_INGEST` slots. Harvest queues and page queues have separate slots.
        """
        running_counts = Counter(
            queue.is_harvest for queue in source_counts if queue in self._queue_tasks
        )
        for queue, source_count in source_counts.items():
            max_tasks = (
                MAX_CONCURRENT_REQUESTS_PER_HOST if queue.is_harvest else _MAX_VOLUMES_PER_QUEUE
            )
            ready_count = source_count - len(self._backoff.list_delayed_sources(queue))
            if self._backoff.is_in_backoff(queue) or ready_count < 1:
                continue
            if queue not in self._queue_tasks:
                if running_counts[queue.is_harvest] >= MAX_QUEUES_PER_INGEST:
                    continue
                running_counts[queue.is_harvest] += 1
            tasks = self._queue_tasks.setdefault(queue, set())
            for _ in range(min(max_tasks, ready_count) - len(tasks)):
                task = asyncio.create_task(self._drain_queue(queue))
                tasks.add(task)
                task.add_done_callback(tasks.discard)

    async def _drain_queue(self, queue: HostQueue) -> None:
        # All ingests share a host's semaphores, so hundreds of them keep few volumes in memory.
        semaphores = self._context.host_semaphores[queue.host]
        semaphore = semaphores.documents if queue.is_harvest else semaphores.volumes
        while True:
            source = None
            try:
                async with semaphore:
                    if self._backoff.is_in_backoff(queue):
                        return
                    if not (source := await self._claim_source(queue)):
                        return
                    if queue.is_harvest:
                        await harvest_source(self._context, source)
                    else:
                        await process_volume(self._context, source, queue.host)
            except Exception as error:
                log_background_error("Ingest", error)
                self._apply_backoff(queue, source, error)
            finally:
                if source is not None:
                    del self._claimed_sources[source.id]

    async def _claim_source(self, queue: HostQueue) -> IngestSource | None:
        async with self._claim_lock:
            # Exclude the claims of the whole ingest: a source that has moved to another queue is
            # still briefly claimed by its previous one.
            claimed_ids = [
                source_id
                for source_id, owner in self._claimed_sources.items()
                if owner.ingest_id == queue.ingest_id
            ]
            excluded_ids = [*claimed_ids, *self._backoff.list_delayed_sources(queue)]
            source = await self._context.run_query(task_queue.get_next_source, queue, excluded_ids)
            if source:
                self._claimed_sources[source.id] = queue
            return source

    def _apply_backoff(
        self, queue: HostQueue, source: IngestSource | None, error: Exception
    ) -> None:
        rate_limiter = self._context.client.rate_limiter
        if not isinstance(error, HostPausedError):
            self._backoff.record_outage(queue)
        elif source and not rate_limiter.get_pause_seconds(f"https://{queue.host}/"):
            # The paused host is only this source's redirect target or text host.
            self._backoff.delay_source(queue, source.id, error.seconds)
        else:
            self._backoff.delay_queue(queue, error.seconds)

    async def _cancel_queue_tasks(self, queues: list[HostQueue]) -> None:
        tasks = [task for queue in queues for task in self._queue_tasks.pop(queue)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
