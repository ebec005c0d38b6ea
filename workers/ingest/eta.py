"""Estimate the remaining time of running ingests."""

import time
from collections import deque

from models.ingest_options import HostEstimate, IngestEstimate, IngestOptions
from store.ingest import task_queue
from store.ingest.ingests import get_ingest, save_estimate
from workers.http.rate_limiter import LARGE_IMAGE_SIDE
from workers.ingest.context import IngestContext

_MIN_UPDATE_INTERVAL_SECONDS = 2.0
_UPDATE_INTERVAL_SECONDS_PER_INGEST = 0.1
_MAX_PROGRESS_SAMPLES = 60


class EtaEstimator:
    def __init__(self, context: IngestContext) -> None:
        self._context = context
        self._progress_samples: dict[str, deque[tuple[float, int]]] = {}
        self._last_update_time = 0.0

    async def update_estimates(self, ingest_ids: list[str]) -> None:
        now = time.monotonic()
        interval = len(ingest_ids) * _UPDATE_INTERVAL_SECONDS_PER_INGEST
        if now - self._last_update_time < max(interval, _MIN_UPDATE_INTERVAL_SECONDS):
            return
        self._last_update_time = now
        self._progress_samples = {
            ingest_id: self._progress_samples.get(ingest_id) or deque(maxlen=_MAX_PROGRESS_SAMPLES)
            for ingest_id in ingest_ids
        }
        for ingest_id in self._context.processed_page_counts.keys() - self._progress_samples.keys():
            del self._context.processed_page_counts[ingest_id]
        for ingest_id, progress_samples in self._progress_samples.items():
            progress_samples.append((now, self._context.processed_page_counts[ingest_id]))
            ingest = await self._context.run_query(get_ingest, ingest_id)
            remaining_pages = await self._context.run_query(
                task_queue.count_remaining_pages, ingest_id
            )
            estimate = self._compute_estimate(ingest.options, remaining_pages, progress_samples)
            if estimate != ingest.estimate:
                await self._context.run_transaction(save_estimate, ingest_id, estimate)

    def _compute_estimate(
        self,
        options: IngestOptions,
        remaining_pages: dict[str, int],
        progress_samples: deque[tuple[float, int]],
    ) -> IngestEstimate:
        """Hosts are fetched in parallel, so the slowest host or our own throughput is the limit."""
        image_size = LARGE_IMAGE_SIDE
        if "ocr" in options.steps:
            image_size = options.choices.max_size or LARGE_IMAGE_SIDE + 1
        rate_limiter = self._context.client.rate_limiter
        hosts = []
        for host, page_count in sorted(remaining_pages.items()):
            url = f"https://{host}/"
            paused_seconds = round(rate_limiter.get_pause_seconds(url))
            interval = rate_limiter.get_image_interval(url, image_size)
            if seconds := paused_seconds + round(page_count * interval):
                hosts.append(HostEstimate(host, page_count, seconds, paused_seconds))
        durations = [host.seconds for host in hosts]
        start_time, first_count = progress_samples[0]
        end_time, last_count = progress_samples[-1]
        if last_count > first_count:
            seconds_per_page = (end_time - start_time) / (last_count - first_count)
            durations.append(round(sum(remaining_pages.values()) * seconds_per_page))
        return IngestEstimate(max(durations, default=None), tuple(hosts))
