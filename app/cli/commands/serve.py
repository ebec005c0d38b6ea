"""The `serve` command."""

import gc
from typing import Annotated

import typer

from app.context import AppContext
from app.logging_config import configure_logging
from app.server.startup import run_server

PortOption = Annotated[int, typer.Option(min=0, max=65535)]


def start_server(
    host: str = "127.0.0.1",
    port: PortOption = 8000,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Serve and search, but reject changes.")
    ] = False,
) -> None:
    gc.disable()  # `run_server` enables it after startup, of which collection would take a fifth.
    context = AppContext(read_only=read_only)
    configure_logging(context.settings.log_level)
    run_server(context, host, port)
