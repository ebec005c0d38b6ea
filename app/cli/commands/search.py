"""The `search` command. It works with or without a running server."""

from typing import Annotated

import msgspec
import typer

from app.cli.output import strip_control_characters
from app.context import AppContext
from app.schemas import SearchResponse
from app.services.search import export_search_csv, search_corpus
from models.text.pluralization import format_count
from store.search.corpus_search import SortOrder


def search_volumes(
    query: Annotated[
        list[str], typer.Argument(help="For example: 'person:Winston -(Germany OR France)'.")
    ],
    limit: Annotated[int, typer.Option(min=0, max=1000, help="Number of pages to show.")] = 20,
    offset: Annotated[int, typer.Option(min=0, max=10_000, help="Number of pages to skip.")] = 0,
    sort: Annotated[SortOrder, typer.Option(help="-date is newest first.")] = "relevance",
    as_json: Annotated[bool, typer.Option("--json", help="Print the API response.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every result as CSV.")] = False,
) -> None:
    if unknown := [word for word in query if word.startswith("--")]:
        raise typer.BadParameter(f"No such option: {unknown[0]}.")
    context, text = AppContext(), " ".join(query)
    if as_csv:
        for csv_line in export_search_csv(context, text, include_private=True, sort=sort):
            typer.echo(csv_line, nl=False)
        return
    response = search_corpus(
        context, text, include_private=True, offset=offset, limit=limit, sort=sort
    )
    if as_json:
        typer.echo(msgspec.json.encode(response))
    else:
        for line in _format_results(response):
            typer.echo(strip_control_characters(line))


def _format_results(response: SearchResponse) -> list[str]:
    page_total = format_count(response["total"], "page")
    lines = [f"{page_total} in {format_count(response['total_volumes'], 'volume')}"]
    if response["total_approximate"]:
        lines[0] += f", {response['total_approximate']:,} approximate"
    if response["suggestions"]:
        lines.append(f"Did you mean: {', '.join(response['suggestions'])}")
    for result in response["results"]:
        heading = f"{result['title']}, {result['label']}"
        heading += " (approximate)" * result["approximate"]
        lines += ["", heading, f"  {result['snippet']}", f"  {result['viewer']}"]
    if response["total"]:
        lines.append("")
    for facet, values in response["facets"].items():
        if counts := [
            f"{facet_value.get('label', facet_value['value'])} ({facet_value['count']:,})"
            for facet_value in values
        ]:
            lines.append(f"{facet}: {', '.join(counts[:5])}")
    if response["volumes"]:
        lines += ["", "Volumes whose catalogue record matches:"]
    for volume in response["volumes"]:
        details = filter(None, (volume["label"], volume["shelfmark"], volume["institution"]))
        lines.append(f"  {', '.join(details)}: {volume['viewer']}")
    return lines
