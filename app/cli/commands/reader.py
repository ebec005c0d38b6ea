"""The `train reader` and `evaluate reader` commands, for HTR models."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from app.context import AppContext
from app.settings import load_settings
from models.errors import BadInputError
from models.registry import ModelArtifact
from store.volumes import get_volume
from workers.training.htr.corrections_dataset import load_corrected_pages
from workers.training.htr.ground_truth import (
    GroundTruthFile,
    GroundTruthPage,
    find_ground_truth,
    load_ground_truth_page,
)
from workers.training.htr.metrics import (
    HtrMetrics,
    compute_line_error_rate,
    evaluate_page,
    sum_metrics,
)

_MAX_SCORED_LINES = 200
_DATA_HELP = "Page images with ALTO or PAGE files of the same name, or directories of them."


def train_reader(
    name: Annotated[str, typer.Option(help="Name of the new HTR model.")],
    data: Annotated[list[Path] | None, typer.Argument(help=_DATA_HELP)] = None,
    dev: Annotated[
        list[Path] | None, typer.Option(help="Held-out pages to evaluate on; repeatable.")
    ] = None,
    volume: Annotated[
        list[str] | None,
        typer.Option(help="Train on the corrected lines of the volume with this id; repeatable."),
    ] = None,
    base: Annotated[str, typer.Option("--from", help="The HTR model to fine-tune.")] = "medieval",
    from_scratch: Annotated[
        bool, typer.Option("--anew", help="Train from scratch. Requires thousands of lines.")
    ] = False,
    minutes: Annotated[
        float | None,
        typer.Option(min=0.01, help="Recognizer training time. Default: scaled to the data size."),
    ] = None,
    finder_minutes: Annotated[
        float | None,
        typer.Option(min=0.01, help="Line detector training time. Every line must be annotated."),
    ] = None,
    text: Annotated[
        Path | None,
        typer.Option(help="UTF-8 text in the spelling of the pages, for the language model."),
    ] = None,
) -> None:
    if not data and not volume:
        raise BadInputError("No training data. Pass pages with ALTO or PAGE files, or --volume.")
    if volume and (from_scratch or finder_minutes):
        raise BadInputError(
            "--volume can only fine-tune an existing recognizer. "
            "It cannot be combined with --anew or --finder-minutes."
        )
    settings = load_settings()
    base_model = None if from_scratch else settings.model_registry.get_model("reader", base)
    files = find_ground_truth(data or ())
    dev_files = find_ground_truth(dev or ())
    try:
        language_model_text = text.read_text(encoding="utf-8-sig") if text else ""
    except UnicodeDecodeError:
        raise BadInputError(f"{text} is not UTF-8 text.") from None
    checkpoint_directory = settings.data_dir / "checkpoints" / "reader" / name
    with settings.model_registry.create_model("reader", name) as model_directory:
        pages = _load_corrected_pages(volume, base_model) if volume and base_model else []
        with typer.progressbar(files, label="Extracting lines", hidden=not files) as progress:
            pages += map(load_ground_truth_page, progress)
        line_count = sum(len(page.lines) for page in pages)
        if not line_count:
            raise BadInputError("The pages have no transcribed lines to train on.")
        typer.echo(f"Training on {line_count:,} lines on {len(pages):,} pages.", err=True)
        if base_model:
            typer.echo(f"Before training: {_describe_error_rate(base_model, pages, dev_files)}")

        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        # Imports TensorFlow, so it follows the input validation and the log level.
        from workers.training.htr.trainer import HtrTrainingConfig, train_htr_model

        config = HtrTrainingConfig.create_with_default_times(
            pages, base_model, minutes, finder_minutes, language_model_text
        )
        train_htr_model(
            config,
            model_directory,
            checkpoint_directory,
            lambda message: typer.echo(message, err=True),
        )
    shutil.rmtree(checkpoint_directory)
    model = settings.model_registry.get_model("reader", name)
    typer.echo(f"After training: {_describe_error_rate(model, pages, dev_files)}")
    typer.echo(f"Saved the reader {model}.")
    if dev:
        evaluate_reader(name, dev)


def _describe_error_rate(
    model: ModelArtifact, pages: list[GroundTruthPage], dev_files: list[GroundTruthFile]
) -> str:
    if dev_files:
        rate = sum_metrics(evaluate_page(file, model) for file in dev_files).character_error_rate
        return f"{rate:.1%} character errors on the --dev pages."
    lines = [line for page in pages for line in page.lines]
    rate = compute_line_error_rate(lines[:: 1 + len(lines) // _MAX_SCORED_LINES], model)
    return f"{rate:.1%} character errors on training lines. Use --dev to measure on unseen pages."


def _load_corrected_pages(volume_ids: list[str], base: ModelArtifact) -> list[GroundTruthPage]:
    context = AppContext()
    with context.database.read() as connection:
        volumes = [
            get_volume(connection, volume_id, include_private=True) for volume_id in volume_ids
        ]

    async def collect_pages() -> list[GroundTruthPage]:
        pages = []
        async with context.http_client:
            for volume in volumes:
                volume_pages = await load_corrected_pages(
                    context.database, context.image_fetcher, volume, base
                )
                if not volume_pages:
                    raise BadInputError(f"The volume {volume.id} has no corrected lines.")
                pages += volume_pages
        return pages

    try:
        return asyncio.run(collect_pages())
    finally:
        context.database.close()


def evaluate_reader(
    name: Annotated[str, typer.Argument(help="The HTR model, such as medieval.")],
    data: Annotated[list[Path], typer.Argument(help=_DATA_HELP)],
) -> None:
    def print_score_row(label: str, score: HtrMetrics) -> None:
        legible_pages = f"{score.legible_page_count}/{score.page_count}"
        typer.echo(
            f"{score.character_count:10}{score.character_error_rate:8.1%}"
            f"{score.word_error_rate:8.1%}{score.cpu_seconds / score.page_count:8.2f}"
            f"{legible_pages:>9}  {label}"
        )

    model, files = load_settings().model_registry.get_model("reader", name), find_ground_truth(data)
    typer.echo(f"{'characters':>10}{'CER':>8}{'WER':>8}{'CPU s':>8}{'legible':>9}  page")
    scores = []
    for file in files:
        scores.append(evaluate_page(file, model))
        print_score_row(file.image.name, scores[-1])
    print_score_row("all", sum_metrics(scores))
