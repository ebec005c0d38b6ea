"""The `ocr` command."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.output import print_message
from app.exports.formats import PageFormatName
from app.settings import load_settings
from manifests.export_formats import get_export_format
from models.errors import BadInputError, RubricatorError
from models.ocr.tesseract.language_packs import check_languages, parse_language_codes
from models.text.pluralization import format_count
from workers.execution.parallel_map import map_files
from workers.standalone.ocr import recognize_file, serialize_ocr_result


def recognize_images(
    images: Annotated[list[Path], typer.Argument(help="Image files.")],
    output_directory: Annotated[
        Path, typer.Option("--out", help="Output directory. Files are named after the images.")
    ],
    lang: Annotated[
        list[str] | None, typer.Option(help="Such as eng, or fra+lat. Detected by default.")
    ] = None,
    material: Annotated[
        Literal["manuscript", "print", "office"],
        typer.Option(
            help="Selects the engine for ambiguous pages. "
            "Office pages never use the medieval HTR model."
        ),
    ] = "print",
    format: PageFormatName = "text",
    reader: Annotated[str | None, typer.Option(help="A trained HTR model.")] = None,
) -> None:
    settings, languages = load_settings(), parse_language_codes(lang or ())
    check_languages(languages)
    if reader:
        settings.model_registry.get_model("reader", reader)  # Raises if it does not exist.
    files = list(dict.fromkeys(images))
    _check_output_collisions(files)
    output_directory.mkdir(parents=True, exist_ok=True)
    recognize = partial(
        recognize_file,
        material=material,
        languages=languages,
        registry=settings.model_registry,
        htr_model=reader,
    )
    suffix, note_counts, has_failures = get_export_format(format).suffix, Counter[str](), False
    for file, pages in map_files(recognize, files, settings.workers):
        if isinstance(pages, RubricatorError):
            print_message(f"Error: {file}: {pages}")
            has_failures = True
            continue
        documents = [serialize_ocr_result(result, format, file.name) for result, _ in pages]
        if format == "text":
            documents = [b"\f".join(documents)]
        for index, document in enumerate(documents):
            page_suffix = f"#{index + 1}" if index else ""
            (output_directory / f"{file.stem}{page_suffix}{suffix}").write_bytes(document)
        for result, plan in pages:
            if result.warning:
                print_message(f"Warning: {file}: {result.warning}")
            if result.unread:
                print_message(f"Unread: {file}: {result.unread}")
            else:
                note_counts[plan.note if result.text.lines else "No text."] += 1
    for note, count in note_counts.most_common():
        print_message(f"{format_count(count, 'page')}: {note}")
    if has_failures:
        raise typer.Exit(1)


def _check_output_collisions(files: list[Path]) -> None:
    files_by_stem: dict[str, Path] = {}
    for file in files:
        if (other := files_by_stem.setdefault(file.stem.casefold(), file)) != file:
            raise BadInputError(
                f"{other} and {file} would be written to the same file. "
                "Process them separately, with different --out directories."
            )
