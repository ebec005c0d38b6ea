"""Connect the ingest runner to the application context."""

from app.context import AppContext
from app.services.sync_schedule import run_sync_schedule
from app.services.webhooks import run_webhook_sender
from workers.execution.executor import Executor
from workers.ingest.context import IngestContext
from workers.ingest.failures import gather_or_cancel
from workers.ingest.runner import IngestRunner


async def run_ingest_runner(context: AppContext, executor: Executor, is_server: bool) -> None:
    ingest_context = IngestContext(
        context.database,
        context.model_registry,
        context.http_client,
        context.image_fetcher,
        executor,
    )
    loops = [IngestRunner(ingest_context, context.search_index.wait_until_current).run_forever()]
    if is_server and context.settings.sync_hours:
        loops.append(run_sync_schedule(ingest_context, context.settings.sync_hours))
    if is_server and context.settings.webhook_url:
        loops.append(run_webhook_sender(context))
    await gather_or_cancel(loops)
