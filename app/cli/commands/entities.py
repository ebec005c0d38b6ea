"""The `entities` command."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from app.settings import load_settings
from models.entities.page_tagging import resolve_tagger, tag_text
from models.entities.tagger import load_tagger
from workers.training.tagger.conll import read_utf8_file, tag_conll_lines


def tag_entities(
    file: Annotated[Path, typer.Argument(help="UTF-8 text; a blank line ends a paragraph.")],
    lang: Annotated[str | None, typer.Option(help="A Tesseract code, such as fra.")] = None,
    tagger: Annotated[str | None, typer.Option(help="Default: the tagger for --lang.")] = None,
    conll: Annotated[
        bool, typer.Option("--conll", help="Read one token per line; print token<TAB>IOB2.")
    ] = False,
) -> None:
    model = resolve_tagger(load_settings().model_registry, lang, tagger)
    text = read_utf8_file(file)
    if conll:
        lines = [line.encode() for line in tag_conll_lines(text, load_tagger(model))]
    else:
        lines = [msgspec.json.encode(mention) for mention in tag_text(text, model)]
    typer.echo(b"".join(line + b"\n" for line in lines), nl=False)
