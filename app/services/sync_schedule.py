"""Start a sync every `RUBRICATOR_SYNC_HOURS`."""

import asyncio

from workers.ingest.context import IngestContext
from workers.ingest.failures import log_background_error
from workers.ingest.sync import is_sync_due, submit_scheduled_sync

_MAX_POLL_SECONDS = 60


async def run_sync_schedule(context: IngestContext, interval_hours: float) -> None:
    while True:
        try:
            if await context.run_query(is_sync_due, interval_hours):
                await context.run_transaction(submit_scheduled_sync, interval_hours)
        except Exception as error:
            log_background_error("Scheduled sync", error)
        await asyncio.sleep(min(_MAX_POLL_SECONDS, interval_hours * 3600 / 10))
