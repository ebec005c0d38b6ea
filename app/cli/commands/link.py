"""The `link` command."""

import asyncio
from typing import Annotated

import typer

from app.context import AppContext
from models.errors import BadInputError
from workers.authority.linking import LinkingResult, link_unlinked_entities, open_authority


def link_entities(
    authority: Annotated[
        str | None,
        typer.Argument(
            help="A CSV or Excel file with name and uri columns, the URL of a reconciliation "
            "service, or `geonames`. Default: RUBRICATOR_AUTHORITY."
        ),
    ] = None,
) -> None:
    context = AppContext()
    if not (source := authority or context.settings.authority):
        raise BadInputError(
            "No authority. Pass a CSV file or a service URL, or set RUBRICATOR_AUTHORITY."
        )

    async def link_to_authority() -> LinkingResult:
        async with context.http_client as client:
            return await link_unlinked_entities(context.database, open_authority(source, client))

    result = asyncio.run(link_to_authority())
    typer.echo(f"Linked {result.linked_count} of {result.attempted_count} entities.")
    if result.queued_count:
        typer.echo(f"Queued for review at /review/links: {result.queued_count}.", err=True)
    if result.refused_names:
        typer.echo(f"The service refused to look up: {'; '.join(result.refused_names)}", err=True)
        raise typer.Exit(1)
