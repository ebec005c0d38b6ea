"""The `train classifier` and `evaluate classifier` commands."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from app.context import AppContext
from app.settings import Settings, load_settings
from models.classification.architectures import ARCHITECTURES
from models.classification.metadata import DEFAULT_ARCHITECTURE
from models.errors import BadInputError, RubricatorError
from workers.standalone.classification import classify_files
from workers.training.classifier import cross_validation
from workers.training.classifier.dataset import LabelledImage, download_images, read_labelled_images
from workers.training.classifier.examples import (
    build_real_examples,
    build_synthetic_examples,
    save_classifier,
    select_single_pages,
)
from workers.training.classifier.metrics import ClassificationReport
from workers.training.classifier.retraining import load_corrected_examples, retrain_classifier

_DATA_HELP = "A directory per class, or a CSV file with the columns file (or url), label and group."
_ARCHITECTURE_CHOICES = "dinov2, hog-forest, cnn, vgg16 or regions"


def train_classifier(
    name: Annotated[str, typer.Option(help="Name of the new classifier.")],
    data: Annotated[list[Path] | None, typer.Argument(help=_DATA_HELP)] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Pages for calibration and evaluation. Default: held-out volumes."),
    ] = None,
    architecture: Annotated[str, typer.Option(help=f"{_ARCHITECTURE_CHOICES}.")] = "dinov2",
    augment: Annotated[
        bool | None,
        typer.Option(help="Add synthetic pages. Default: only with dinov2."),
    ] = None,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="Train on pages labelled by editors.")
    ] = False,
    base: Annotated[
        str | None,
        typer.Option(
            "--from", help="With --corrections: use the pages of this classifier. Default: NAME."
        ),
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--anew", help="With --corrections: train from scratch, as with DATA.")
    ] = False,
) -> None:
    selected_architecture = next((known for known in ARCHITECTURES if known == architecture), None)
    if selected_architecture is None:
        raise BadInputError(
            f"Unknown --architecture {architecture!r}. Choose {_ARCHITECTURE_CHOICES}."
        )
    if not data and not corrections:
        raise BadInputError("No training data. Pass labelled images as DATA, or --corrections.")
    if (base or from_scratch) and not corrections:
        raise BadInputError("--from and --anew require --corrections.")
    if corrections and selected_architecture != DEFAULT_ARCHITECTURE:
        raise BadInputError(
            f"--corrections trains on stored features, which require --architecture "
            f"{DEFAULT_ARCHITECTURE}, not {architecture}."
        )
    settings, examples = load_settings(), []
    if corrections:
        database = AppContext(settings).database
        if not (data or dev or from_scratch):
            typer.echo(retrain_classifier(database, settings.model_registry, name, base).message)
            return
        examples = load_corrected_examples(database, base)

    with (
        settings.model_registry.create_model("classifier", name) as model_directory,
        _load_labelled_pages(data or [], settings) as pages,
        _load_labelled_pages(dev or [], settings) as dev_pages,
    ):
        cross_validation.check_classes(
            [page.label for page in pages] + [example.label for example in examples]
        )
        typer.echo(f"Extracting features from {len(pages) + len(dev_pages)} pages.", err=True)
        real_examples = build_real_examples(pages, selected_architecture, settings.workers)
        examples += real_examples
        held_out = build_real_examples(dev_pages, selected_architecture, settings.workers)
        if selected_architecture == DEFAULT_ARCHITECTURE if augment is None else augment:
            typer.echo("Generating synthetic pages.", err=True)
            examples += build_synthetic_examples(
                select_single_pages(pages, real_examples), selected_architecture, settings.workers
            )
        typer.echo("Training.", err=True)
        classifier, report = cross_validation.train_classifier(
            examples, selected_architecture, held_out
        )
        description = f"Trained on {sum(example.is_real for example in examples)} labelled pages."
        save_classifier(classifier, report, model_directory, name, description)
    if report.page_count:
        typer.echo(f"On {'--dev' if dev else 'held-out volumes'}:\n\n{report}")
    else:
        typer.echo("No volume could be held out, so the scores are not calibrated. Pass --dev.")
    typer.echo(f"Saved the classifier {settings.model_registry.get_model('classifier', name)}.")


def evaluate_classifier(
    name: Annotated[str, typer.Argument(help="The classifier, or a TOML file of document types.")],
    data: Annotated[list[Path], typer.Argument(help=_DATA_HELP)],
) -> None:
    settings, results = load_settings(), []
    with _load_labelled_pages(data, settings) as pages:
        files = [page.file for page in pages]
        predictions = classify_files(files, name, (), settings.model_registry, settings.workers)
        for page, (_, result) in zip(pages, predictions, strict=True):
            if isinstance(result, RubricatorError):
                raise BadInputError(f"{page.source_location}: {result}")
            results.append((page.label, result))
    typer.echo(ClassificationReport.from_predictions(results))


@contextmanager
def _load_labelled_pages(sources: list[Path], settings: Settings) -> Iterator[list[LabelledImage]]:
    """Yield the labelled pages in `sources`, downloading those with a URL to temporary files."""

    async def download_pages() -> None:
        context = AppContext(settings)
        async with context.http_client:
            await download_images(pages, context.image_fetcher)

    with tempfile.TemporaryDirectory() as download_directory:
        pages = read_labelled_images(sources, Path(download_directory))
        if any(page.url for page in pages):
            asyncio.run(download_pages())
        yield pages
