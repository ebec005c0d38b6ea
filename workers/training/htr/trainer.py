"""Train an HTR model from scratch, or fine-tune an existing one."""

import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.errors import BadInputError
from models.htr.language_model import (
    MAX_ALPHABET_SIZE,
    NGRAMS_FILE,
    CharacterNgramModel,
    load_language_models,
    select_language_model,
)
from models.htr.model import DETECTOR_FILE, RECOGNIZER_FILE
from models.registry import ModelArtifact
from workers.training.htr.batches import generate_line_batches, generate_page_batches
from workers.training.htr.ground_truth import GroundTruthPage, normalize_transcription
from workers.training.htr.keras_models import (
    build_detector_network,
    build_recognizer_network,
    select_training_precision,
)
from workers.training.htr.losses import compute_ctc_loss, compute_detector_loss
from workers.training.htr.serialization import load_weights, save_network
from workers.training.htr.training_loop import restore_checkpoint, train_network

_LEARNING_RATE, _FINE_TUNING_LEARNING_RATE = 3e-3, 4e-4


@dataclass(frozen=True)
class HtrTrainingConfig:
    """The training data and time budgets for an HTR model."""

    pages: Sequence[GroundTruthPage]
    base_model: ModelArtifact | None
    recognizer_minutes: float
    detector_minutes: float
    """Zero reuses the line detector of `base_model`."""
    extra_text: str
    """Additional training text for the n-gram model."""

    @classmethod
    def create_with_default_times(
        cls,
        pages: Sequence[GroundTruthPage],
        base_model: ModelArtifact | None,
        recognizer_minutes: float | None,
        detector_minutes: float | None,
        extra_text: str,
    ) -> HtrTrainingConfig:
        """Create a config, deriving omitted time budgets from the number of lines."""
        line_count = sum(len(page.lines) for page in pages)
        recognizer_minutes = recognizer_minutes or (
            max(0.5, line_count**0.5 / 15) if base_model else max(5, line_count / 700)
        )
        return cls(
            pages,
            base_model,
            recognizer_minutes,
            detector_minutes or (0 if base_model else 8),
            extra_text,
        )


def train_htr_model(
    config: HtrTrainingConfig,
    output_directory: Path,
    checkpoint_directory: Path,
    report: Callable[[str], None],
) -> None:
    """Write a trained model to `output_directory`.

    A run with the same base model and transcriptions resumes from `checkpoint_directory`.
    """
    texts = [line.text for page in config.pages for line in page.lines]
    language_models = (
        load_language_models(config.base_model.directory)
        if config.base_model
        else {NGRAMS_FILE: CharacterNgramModel.create_empty()}
    )
    alphabet = extend_alphabet(next(iter(language_models.values())).alphabet, texts)
    run_key = repr((str(config.base_model), texts))
    checkpoint_directory /= hashlib.sha256(run_key.encode()).hexdigest()[:16]
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    _train_detector(config, output_directory, checkpoint_directory / "finder.safetensors", report)
    _train_recognizer(
        config, alphabet, output_directory, checkpoint_directory / "lines.safetensors", report
    )
    _extend_language_models(config, language_models, alphabet, output_directory)


def _extend_language_models(
    config: HtrTrainingConfig,
    language_models: dict[str, CharacterNgramModel],
    alphabet: str,
    output_directory: Path,
) -> None:
    """Add each page's text to its language's n-gram model, and `extra_text` to all of those."""
    texts_by_name = defaultdict(list)
    for page in config.pages:
        if text := " ".join(line.text for line in page.lines):
            texts_by_name[select_language_model(language_models, text)].append(text)
    for texts in texts_by_name.values():
        texts.append(normalize_transcription(config.extra_text))
    for name, ngrams in language_models.items():
        ngrams.extend_with_lines(texts_by_name[name], alphabet).save_file(output_directory / name)


def extend_alphabet(base_alphabet: str, texts: Sequence[str]) -> str:
    """Append the new characters of `texts` to `base_alphabet`, except a large corpus's rarest."""
    counts = Counter(" " + "".join(texts))
    min_count = min(20, counts.total() // 50_000)
    new_characters = sorted(
        character
        for character, count in counts.items()
        if character not in base_alphabet and count >= min_count
    )
    if len(base_alphabet) + len(new_characters) > MAX_ALPHABET_SIZE:
        raise BadInputError(
            f"The transcriptions need an alphabet of {len(base_alphabet) + len(new_characters)} "
            f"characters; the limit is {MAX_ALPHABET_SIZE}."
        )
    return base_alphabet + "".join(new_characters)


def _train_detector(
    config: HtrTrainingConfig,
    output_directory: Path,
    checkpoint: Path,
    report: Callable[[str], None],
) -> None:
    if config.base_model and not config.detector_minutes:
        for file in config.base_model.directory.glob(f"{Path(DETECTOR_FILE).stem}.*"):
            shutil.copyfile(file, output_directory / file.name)
        return
    network = build_detector_network(select_training_precision())
    if config.base_model:
        network.set_weights(load_weights(config.base_model.directory / DETECTOR_FILE))
    train_network(
        network,
        compute_detector_loss,
        generate_page_batches(config.pages, np.random.default_rng()),
        seconds=60 * config.detector_minutes,
        learning_rate=_FINE_TUNING_LEARNING_RATE if config.base_model else _LEARNING_RATE,
        checkpoint=checkpoint,
        report=report,
    )
    network = build_detector_network("float32")
    restore_checkpoint(network, checkpoint)
    save_network(network, output_directory / DETECTOR_FILE)


def _train_recognizer(
    config: HtrTrainingConfig,
    alphabet: str,
    output_directory: Path,
    checkpoint: Path,
    report: Callable[[str], None],
) -> None:
    network = build_recognizer_network(len(alphabet) + 1, select_training_precision())
    if config.base_model:
        *body, kernel, bias = load_weights(config.base_model.directory / RECOGNIZER_FILE)
        # Insert new labels before the CTC blank, which stays last, with the lowest bias.
        insert_indices = [len(bias) - 1] * (len(alphabet) + 1 - len(bias))
        kernel = np.insert(kernel, insert_indices, 0, axis=-1)
        bias = np.insert(bias, insert_indices, bias.min())
        network.set_weights([*body, kernel, bias])
    train_network(
        network,
        compute_ctc_loss,
        generate_line_batches(config.pages, alphabet, np.random.default_rng()),
        seconds=60 * config.recognizer_minutes,
        learning_rate=_FINE_TUNING_LEARNING_RATE if config.base_model else _LEARNING_RATE,
        checkpoint=checkpoint,
        report=report,
    )
    network = build_recognizer_network(len(alphabet) + 1, "float32")
    restore_checkpoint(network, checkpoint)
    save_network(network, output_directory / RECOGNIZER_FILE)
