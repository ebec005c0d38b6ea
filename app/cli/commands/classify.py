"""The `classify` command."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from app.settings import load_settings
from models.errors import RubricatorError
from workers.standalone.classification import classify_files


def classify_images(
    images: Annotated[list[Path], typer.Argument(help="Image files.")],
    classifier: Annotated[
        str | None,
        typer.Option(
            help="A classifier name, or a TOML file of document types. "
            "Default: the classifier for the detected material."
        ),
    ] = None,
    lang: Annotated[
        list[str] | None, typer.Option(help="OCR language for document types, such as eng.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
) -> None:
    settings, has_failures = load_settings(), False
    results = classify_files(
        images, classifier, lang or (), settings.model_registry, settings.workers
    )
    for file, result in results:
        file_name = typer.format_filename(file)
        if isinstance(result, RubricatorError):
            typer.echo(f"Error: {file_name}: {result}", err=True)
            has_failures = True
        elif as_json:
            fields = {
                key: value
                for key, value in msgspec.structs.asdict(result).items()
                if value is not None
            }
            typer.echo(msgspec.json.encode({"file": file_name} | fields))
        else:
            halves = f" ({' | '.join(result.halves)})" if result.halves else ""
            typer.echo(f"{file_name}\t{result.label}{halves}\t{result.score:.2f}")
    if has_failures:
        raise typer.Exit(1)
