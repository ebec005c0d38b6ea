"""Fine-tune an HTR model on a volume's corrected lines, and test it on held-out pages."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from models.fine_tuning_result import FineTuningResult
from models.geometry import compute_iou
from models.htr.recognizer import recognize_handwriting
from models.imaging.decoding import open_image
from models.page import PageText, Size
from models.registry import ModelArtifact, ModelRegistry
from store.db.database import Database
from store.pages import get_page_source, stream_contents
from store.volumes import Volume
from workers.images.fetcher import ImageFetcher
from workers.training.htr.corrections_dataset import load_corrected_pages
from workers.training.htr.ground_truth import GroundTruthPage, normalize_transcription

_DEFAULT_READER = "medieval"
_IMAGE_SIZE = 2500
_HOLDOUT_INTERVAL, _MAX_HOLDOUT_PAGES = 5, 10
_MIN_TRAINING_LINES, _MIN_HOLDOUT_LINES = 10, 3


async def fine_tune_reader(
    database: Database, registry: ModelRegistry, images: ImageFetcher, volume: Volume
) -> FineTuningResult:
    """Save the result as the reader `hand-VOLUME_ID`, unless its held-out accuracy is lower."""
    name = f"hand-{volume.id}"
    current_name = (volume.plan and volume.plan.options.reader) or _DEFAULT_READER
    # An earlier result may have been trained on the pages that are now held out.
    base = registry.get_model("reader", _DEFAULT_READER if current_name == name else current_name)
    corrected = [
        (page.id, content.text)
        for page, content in stream_contents(database, volume.id)
        if content and _count_corrected_lines(content.text)
    ]
    holdout_indexes = range(len(corrected) - 1, 0, -_HOLDOUT_INTERVAL)[:_MAX_HOLDOUT_PAGES]
    holdout_count = sum(_count_corrected_lines(corrected[index][1]) for index in holdout_indexes)
    training_count = sum(_count_corrected_lines(text) for _, text in corrected) - holdout_count
    if training_count < _MIN_TRAINING_LINES or holdout_count < _MIN_HOLDOUT_LINES:
        message = (
            f"Fine-tuning needs at least {_MIN_TRAINING_LINES} corrected lines to learn from, and "
            f"{_MIN_HOLDOUT_LINES} on another page to test on. There are {training_count} and "
            f"{holdout_count}. Correct more lines."
        )
        return FineTuningResult(name, False, message)

    pages = await load_corrected_pages(database, images, volume, base)
    if len(pages) != len(corrected):
        return FineTuningResult(name, False, "The corrected pages changed meanwhile. Try again.")
    holdout_pages = []
    for page_id, text in (corrected[index] for index in holdout_indexes):
        with database.read() as connection:
            source = get_page_source(connection, page_id)
        image = await images.fetch_page_image(
            source, _IMAGE_SIZE, volume.id, frozenset(volume.allowed_hosts)
        )
        holdout_pages.append((image.data, text))
    training_pages = [page for index, page in enumerate(pages) if index not in holdout_indexes]
    if not (training_count := sum(len(page.lines) for page in training_pages)):
        return FineTuningResult(name, False, "No corrected line fits its box on the image.")

    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_registry = ModelRegistry(Path(temporary_directory))
        with staging_registry.create_model("reader", name) as model_directory:
            train_reader(training_pages, base, model_directory, Path(temporary_directory))
        candidate = staging_registry.get_model("reader", name)
        before, after = (measure_accuracy(model, holdout_pages) for model in (base, candidate))
        message = (
            f"Trained on {training_count} corrected lines. On {holdout_count} held-out lines, "
            f"character accuracy is {before:.1%} with {base.name} and {after:.1%} fine-tuned."
        )
        if after <= before:
            message += " It did not improve, so the reader was not saved."
            return FineTuningResult(name, False, message, before, after)
        with registry.create_model("reader", name) as model_directory:
            shutil.copytree(candidate.directory, model_directory, dirs_exist_ok=True)
    message += f" To use it, ingest the volume again with the reader {name}."
    return FineTuningResult(name, True, message, before, after)


def train_reader(
    pages: Sequence[GroundTruthPage],
    base: ModelArtifact,
    model_directory: Path,
    checkpoint_directory: Path,
) -> None:
    from workers.training.htr.trainer import HtrTrainingConfig, train_htr_model  # TensorFlow.

    config = HtrTrainingConfig.create_with_default_times(pages, base, None, None, "")
    train_htr_model(config, model_directory, checkpoint_directory, lambda _: None)


def measure_accuracy(model: ModelArtifact, pages: Sequence[tuple[bytes, PageText]]) -> float:
    """Return one minus the character error rate on the corrected lines of `pages`."""
    error_count = character_count = 0
    for image_data, text in pages:
        image = open_image(image_data)
        recognized = recognize_handwriting(image, model).lines
        for line in text.map_to_canvas(Size(*image.size)).lines:
            if line.creator:
                scored = ((compute_iou(line.box, other.box), other.text) for other in recognized)
                overlap, actual = max(scored, default=(0, ""))
                expected = normalize_transcription(line.text)
                actual = normalize_transcription(actual) if overlap else ""
                error_count += Levenshtein.distance(expected, actual)
                character_count += len(expected)
    return max(0.0, 1 - error_count / max(1, character_count))


def _count_corrected_lines(text: PageText) -> int:
    return sum(line.creator is not None for line in text.lines)
