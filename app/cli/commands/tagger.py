"""The `train tagger` and `evaluate tagger` commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.context import AppContext
from app.settings import load_settings
from models.entities.page_tagging import DEFAULT_TAGGER
from models.entities.spans import ENTITY_TYPES
from models.entities.tagger import load_tagger
from models.errors import BadInputError
from workers.training.tagger.batches import TaggerCorpus
from workers.training.tagger.conll import read_labelled_sentences
from workers.training.tagger.corrections_dataset import load_reviewed_sentences
from workers.training.tagger.metrics import evaluate_spans

_DATA_HELP = "CoNLL files, optionally gzipped, or directories of them."


def train_tagger(
    name: Annotated[str, typer.Option(help="Name of the new tagger.")],
    data: Annotated[list[Path] | None, typer.Argument(help=_DATA_HELP)] = None,
    dev: Annotated[
        list[Path] | None, typer.Option(help="Held-out data for selecting the best epoch.")
    ] = None,
    also: Annotated[
        list[Path] | None,
        typer.Option(help="A corpus with different annotation guidelines from DATA; repeatable."),
    ] = None,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="Train on names reviewed by editors.")
    ] = False,
    base: Annotated[str | None, typer.Option("--from", help="Fine-tune this tagger.")] = None,
    lang: Annotated[
        list[str] | None, typer.Option(help="Ingests use the tagger for this language; repeatable.")
    ] = None,
    vectors: Annotated[
        Path | None, typer.Option(help="A GloVe file. Default: vectors from Hugging Face models.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Number of epochs. Default: 50, or 10 with --from.")
    ] = None,
    width: Annotated[int, typer.Option(min=8, max=1024, help="Units in each LSTM.")] = 192,
    vector_size: Annotated[
        int, typer.Option(min=8, max=768, help="Dimensions to keep of each hub model's vectors.")
    ] = 160,
    ocr_noise_fraction: Annotated[
        float,
        typer.Option("--damage", min=0, max=1, help="Fraction of text with simulated OCR errors."),
    ] = 0.1,
) -> None:
    registry = load_settings().model_registry
    corpora = [TaggerCorpus(read_labelled_sentences(source)) for source in data or ()]
    if corrections:
        corpora.append(TaggerCorpus(load_reviewed_sentences(AppContext().database)))
        # Corrections alone are enough to fine-tune a tagger, but not to train one from scratch.
        base = base if data else base or DEFAULT_TAGGER
    if not corpora:
        raise BadInputError("No training data. Pass CoNLL files as DATA, or --corrections.")
    if base and vectors:
        raise BadInputError(
            f"Fine-tuning keeps the word vectors of {base!r}. Pass --from or --vectors, not both."
        )
    corpora += [
        TaggerCorpus(read_labelled_sentences(source), corpus_index)
        for corpus_index, source in enumerate(also or (), 1)
    ]
    held_out = [sentence for source in dev or () for sentence in read_labelled_sentences(source)]
    base_model = registry.get_model("tagger", base) if base else None

    with registry.create_model("tagger", name) as model_directory:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        # Imports TensorFlow, so it follows the input validation and the log level.
        from workers.training.tagger.trainer import TaggerTrainingConfig, train_tagger_model

        epoch_count = epochs or (10 if base else 50)
        config = TaggerTrainingConfig(
            epoch_count,
            width,
            vector_size,
            ocr_noise_fraction,
            tuple(lang or ()),
            vectors,
            base_model,
        )
        for progress in train_tagger_model(corpora, held_out, config, model_directory):
            dev_score = "" if progress.dev_f1 is None else f", dev F1 {progress.dev_f1:.3f}"
            typer.echo(
                f"Epoch {progress.epoch} of {epoch_count}: loss {progress.loss:.4f}{dev_score}",
                err=True,
            )
    usage_hint = f"for {', '.join(lang)}" if lang else f"when given --tagger {name}"
    typer.echo(
        f"Saved the tagger {registry.get_model('tagger', name)}. Ingests use it {usage_hint}."
    )


def evaluate_tagger(
    name: Annotated[str, typer.Argument(help="The tagger, such as historical.")],
    data: Annotated[list[Path], typer.Argument(help=_DATA_HELP)],
) -> None:
    tagger = load_tagger(load_settings().model_registry.get_model("tagger", name))
    expected = [sentence for source in data for sentence in read_labelled_sentences(source)]
    predicted = tagger.label_sentences([sentence.tokens for sentence in expected])
    rows = {entity_type: (entity_type,) for entity_type in ENTITY_TYPES} | {
        "PER+LOC+ORG": ENTITY_TYPES[:3],
        "all": ENTITY_TYPES,
    }
    typer.echo(f"{'':18}{'strict':^27}{'overlap':^27}".rstrip())
    typer.echo(f"{'type':12}{'names':>6}" + f"{'precision':>11}{'recall':>8}{'F1':>8}" * 2)
    for label, types in rows.items():
        scores = [
            evaluate_spans(expected, predicted, types, strict=strict) for strict in (True, False)
        ]
        columns = "".join(
            f"{score.precision:11.3f}{score.recall:8.3f}{score.f1:8.3f}" for score in scores
        )
        typer.echo(f"{label:12}{scores[0].expected_count:6}{columns}")
