"""The `export` command."""

import asyncio
import re
from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import print_message
from app.context import AppContext
from app.exports.files import save_pdf, save_text
from app.exports.formats import ExportCommandFormatName
from app.exports.selection import select_volumes
from app.exports.static_site import StaticSiteWriter
from app.exports.text import TextExporter
from manifests.export_formats import get_export_format
from models.errors import BadInputError, RubricatorError


def export_volumes(
    output_directory: Annotated[Path, typer.Option("--out", help="Output directory.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[VOLUME]...",
            help="A volume or collection: its id, its URL on this server, or its source.",
        ),
    ] = None,
    export_all: Annotated[bool, typer.Option("--all", help="Export every volume.")] = False,
    format: Annotated[
        ExportCommandFormatName,
        typer.Option(help="static writes manifests and annotations for any web server."),
    ] = "text",
    base_url: Annotated[
        str | None, typer.Option(help="The URL at which a static export will be served.")
    ] = None,
    stop_words: Annotated[bool, typer.Option(help="Keep stop words in plain text.")] = True,
    punctuation: Annotated[bool, typer.Option(help="Keep punctuation in plain text.")] = True,
) -> None:
    if export_all == bool(names):
        raise BadInputError("Pass either the volumes to export or --all.")
    if (format == "static") != bool(base_url):
        raise BadInputError("--format static and --base-url must be used together.")
    if base_url and not re.fullmatch(r"https?://[^?#\s/][^?#\s]*", base_url):
        raise BadInputError(
            f"--base-url {base_url!r} is invalid. It should look like https://example.org/books."
        )
    if format != "text" and not (stop_words and punctuation):
        raise BadInputError(
            f"Only --format text supports --no-stop-words and --no-punctuation, not {format}."
        )

    context = AppContext()
    with context.database.read() as connection:
        volumes = select_volumes(connection, names or [])
    if not volumes:
        raise BadInputError("There is no volume to export.")
    error_count = 0

    def report_error(message: str) -> None:
        nonlocal error_count
        error_count += 1
        print_message(f"Error: {message}")

    # Use one event loop for all volumes, because the HTTP client's rate limiter is bound to it.
    with asyncio.Runner() as runner:
        for volume, is_named in volumes:
            try:
                if format == "pdf":
                    path, missing_images = runner.run(save_pdf(context, volume, output_directory))
                    typer.echo(path)
                    for page, reason in missing_images:
                        report_error(
                            f"{path} lacks the image of page {page.position + 1}. {reason}"
                        )
                elif format != "static":
                    exporter = TextExporter(context.database, context.urls, stop_words, punctuation)
                    export_format = get_export_format(format)
                    typer.echo(save_text(exporter, volume, export_format, output_directory))
                elif volume.private and not is_named:
                    print_message(f"{volume.id} is private. Pass its id to include it.")
                else:
                    writer = StaticSiteWriter(context, output_directory, base_url or "")
                    typer.echo(writer.write_volume(volume))
            except RubricatorError as error:
                report_error(f"{volume.id} was not exported. {error}")
        if format == "pdf":
            runner.run(context.http_client.aclose())
    raise typer.Exit(1 if error_count else 0)
