"""The `regions` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from app.cli.output import print_message
from app.settings import load_settings
from models.errors import RubricatorError
from workers.execution.parallel_map import map_files
from workers.standalone.regions import detect_file_regions


def print_regions(
    images: Annotated[list[Path], typer.Argument(help="Image files.")],
    reader: Annotated[str, typer.Option(help="The HTR model that finds the lines.")] = "medieval",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
) -> None:
    settings, has_failures = load_settings(), False
    detect = partial(detect_file_regions, model=settings.model_registry.get_model("reader", reader))
    for file, pages in map_files(detect, images, settings.workers):
        if isinstance(pages, RubricatorError):
            print_message(f"Error: {file}: {pages}")
            has_failures = True
            continue
        for index, regions in enumerate(pages):
            name = typer.format_filename(file) + (f"#{index + 1}" if index else "")
            if as_json:
                records = [msgspec.structs.asdict(region) for region in regions]
                typer.echo(msgspec.json.encode({"file": name, "regions": records}))
            else:
                for region in regions:
                    typer.echo(f"{name}\t{region.type}\t{region.box.xywh}\t{region.score:.2f}")
    if has_failures:
        raise typer.Exit(1)
