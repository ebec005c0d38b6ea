"""The `steer` command."""

import asyncio
from typing import Annotated, Literal

import typer

from app.cli.progress import run_ingest
from app.context import AppContext
from app.logging_config import configure_logging
from store.ingest.ingests import INGEST_ACTIONS


def control_ingest(
    action: Literal["pause", "resume", "cancel", "retry"],
    ingest: Annotated[str, typer.Argument(help="An id from `rubricator status`.")],
) -> None:
    configure_logging("warning")
    context = AppContext()
    with context.database.write() as connection:
        INGEST_ACTIONS[action](connection, ingest)
    if action in ("resume", "retry") and not asyncio.run(run_ingest(context, ingest, ())):
        raise typer.Exit(1)
