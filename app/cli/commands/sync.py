"""The `sync` command."""

import asyncio
from typing import Annotated

import typer

from app.cli.progress import run_ingest
from app.context import AppContext
from app.logging_config import configure_logging
from workers.ingest.sync import submit_sync


def sync_sources(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="URLs or ids of ingested sources. Default: every remote source."),
    ] = None,
) -> None:
    configure_logging("warning")
    context = AppContext()
    with context.database.write() as connection:
        ingest_id = submit_sync(connection, sources or (), "command line")
    if not asyncio.run(run_ingest(context, ingest_id, ())):
        raise typer.Exit(1)
