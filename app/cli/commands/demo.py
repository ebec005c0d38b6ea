"""The `demo` command."""

import asyncio

from app.cli.commands.serve import PortOption
from app.cli.output import print_message
from app.cli.progress import watch_ingest
from app.context import AppContext
from app.demo import get_sample_directory
from app.demo.sample_volume import write_sample_volume
from app.logging_config import configure_logging
from app.server.startup import run_server
from app.settings import load_settings
from models.errors import RubricatorError
from models.ingest_options import IngestOptions
from store.ingest.ingests import list_ingested_volumes


def start_demo(port: PortOption = 8000) -> None:
    context = AppContext(load_settings().model_copy(update={"proxy": None, "base_url": None}))
    configure_logging("warning")
    run_server(context, "127.0.0.1", port, _ingest_sample)


async def _ingest_sample(context: AppContext) -> None:
    """Publish the sample volume on this server, then ingest it over IIIF like any other source."""
    base_url = f"{context.urls.base_url}/sample"
    print_message("Generating and ingesting a sample volume. The first run downloads a model.")
    options = IngestOptions(public=True, allowed_hosts=("127.0.0.1",))
    try:
        await asyncio.to_thread(write_sample_volume, get_sample_directory(context), base_url)
        ingest_id = await asyncio.to_thread(
            context.submit_ingest, [f"{base_url}/manifest.json"], options, "demo"
        )
    except (RubricatorError, OSError) as error:
        print_message(f"Error: {error}")
        return
    await watch_ingest(context, ingest_id)
    with context.database.read() as connection:
        for volume in list_ingested_volumes(connection, ingest_id):
            print(f"Open {context.urls.build_viewer_url(volume.id, q='Gutenberg')}", flush=True)
