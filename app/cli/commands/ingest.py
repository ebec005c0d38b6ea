"""The `ingest` command."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.progress import run_ingest, show_file_import_status
from app.context import AppContext
from app.logging_config import configure_logging
from models.ingest_options import IngestOptions, ProcessingOptions
from models.ocr.tesseract.language_packs import parse_language_codes
from workers.http.ssrf_guard import extract_hosts
from workers.ingest.submission import validate_options
from workers.pipeline.classification_step import resolve_classifier
from workers.pipeline.steps import list_step_names, normalize_step_names
from workers.sources.parser import parse_source_argument
from workers.sources.url_lists import parse_url_list

_ALL_STEPS = ",".join(list_step_names())


def ingest_sources(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Manifests, collections, viewer links, directories, PDFs or images."),
    ] = None,
    list_files: Annotated[
        list[Path] | None, typer.Option("--list", help="A text, CSV or Excel list of URLs.")
    ] = None,
    steps: Annotated[str, typer.Option(help="Comma-separated steps.")] = _ALL_STEPS,
    lang: Annotated[
        list[str] | None, typer.Option(help="Such as eng, or fra+lat. Detected by default.")
    ] = None,
    material: Annotated[
        Literal["manuscript", "print", "office"] | None, typer.Option(help="Detected by default.")
    ] = None,
    classifier: Annotated[
        str | None, typer.Option(help="A trained classifier, or a TOML file of document types.")
    ] = None,
    reader: Annotated[str | None, typer.Option(help="A trained HTR model.")] = None,
    tagger: Annotated[str | None, typer.Option(help="A trained tagger.")] = None,
    collection: Annotated[
        str | None, typer.Option(help="Add the sources to this collection; Outer/Inner nests.")
    ] = None,
    max_size: Annotated[
        int | None, typer.Option(help="Maximum length of an image's longer side, in pixels.")
    ] = None,
    own_ocr: Annotated[
        bool | None,
        typer.Option("--own-ocr/--library-text", help="Run OCR even if the source provides text."),
    ] = None,
    correct_spelling: Annotated[
        bool | None, typer.Option(help="Correct words that are not names. Off by default.")
    ] = None,
    reprocess: Annotated[
        bool, typer.Option("--reprocess", help="Repeat the steps, resetting omitted options.")
    ] = False,
    public: Annotated[
        bool | None, typer.Option("--public/--private", help="Default: the source's visibility.")
    ] = None,
) -> None:
    selected_steps = normalize_step_names(steps.replace(",", " ").lower().split())
    configure_logging("warning")
    context = AppContext()
    if classifier:
        classifier = resolve_classifier(classifier, context.model_registry).name
    languages = parse_language_codes(lang or ()) or None
    processing_options = ProcessingOptions(
        languages, material, classifier, reader, tagger, max_size, own_ocr, correct_spelling
    )
    # Validate before importing local files, which can take hours.
    validate_options(IngestOptions(selected_steps, processing_options), context.model_registry)
    file_errors: list[str] = []
    listed_urls = [
        url
        for file in list_files or ()
        for url in parse_url_list(file.read_bytes(), file.name, file_errors.append)
    ]
    with show_file_import_status(file_errors):
        argument_sources = [
            parse_source_argument(source, context.settings.data_dir, file_errors.append)
            for source in sources or ()
        ]
    all_sources = [*argument_sources, *listed_urls]
    allowed_hosts = extract_hosts(source for source in all_sources if isinstance(source, str))
    options = IngestOptions(
        selected_steps, processing_options, reprocess, public, tuple(sorted(allowed_hosts))
    )
    ingest_id = context.submit_ingest(all_sources, options, "command line", collection)
    if not asyncio.run(run_ingest(context, ingest_id, file_errors)):
        raise typer.Exit(1)
