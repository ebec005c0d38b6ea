"""Build real and synthetic training examples from labelled images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from PIL import Image

from models.classification.architectures import ARCHITECTURES
from models.classification.backbone import Array
from models.classification.classifier import Classifier
from models.classification.features import extract_page_features
from models.classification.metadata import ArchitectureName
from models.errors import BadInputError, RubricatorError
from models.imaging.decoding import open_image
from workers.execution.parallel_map import map_files
from workers.pipeline.classification import compute_classifier_input
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE, prepare_models
from workers.training.classifier.augmentation_specs import (
    AugmentationSpec,
    select_augmentation_specs,
)
from workers.training.classifier.cross_validation import TrainingExample
from workers.training.classifier.dataset import LabelledImage
from workers.training.classifier.metrics import ClassificationReport

_MIN_SOURCE_SIZE = 64


@dataclass(frozen=True)
class _SynthesisTask:
    spec: AugmentationSpec
    sources: tuple[LabelledImage, ...]
    seed: int


def build_real_examples(
    pages: Sequence[LabelledImage], architecture: ArchitectureName, workers: int | None = None
) -> list[TrainingExample]:
    prepare_models()
    results = map_files(partial(_extract_page_views, architecture=architecture), pages, workers)
    examples = []
    for page, views in results:
        if isinstance(views, RubricatorError):
            raise BadInputError(f"{page.source_location}: {views}")
        examples.append(TrainingExample(views, page.label, frozenset({page.volume})))
    return examples


def build_synthetic_examples(
    pages: Sequence[LabelledImage],
    architecture: ArchitectureName,
    workers: int | None = None,
    specs: Sequence[AugmentationSpec] | None = None,
) -> list[TrainingExample]:
    """Generate examples from `pages`, which must not include openings.

    `specs` defaults to the augmentation specs that match the classes of `pages`.
    """
    tasks = list(_plan_synthesis(pages, specs))
    examples = []
    for task, views in map_files(
        partial(_synthesize_page_views, architecture=architecture), tasks, workers
    ):
        if isinstance(views, RubricatorError):
            raise views
        volumes = frozenset(source.volume for source in task.sources)
        examples.append(TrainingExample(views, task.spec.label, volumes, is_real=False))
    return examples


def select_single_pages(
    pages: Sequence[LabelledImage], examples: Sequence[TrainingExample]
) -> list[LabelledImage]:
    return [page for page, example in zip(pages, examples, strict=True) if len(example.views) == 1]


def save_classifier(
    classifier: Classifier,
    report: ClassificationReport | None,
    model_directory: Path,
    name: str,
    description: str,
) -> None:
    """Write the classifier files and a model card with `description` and `report`."""
    classifier.write_files(model_directory)
    evaluation = ""
    if report and report.page_count:
        evaluation = f"## Evaluation on held-out pages\n\n```\n{report}\n```\n"
    architecture = classifier.metadata.architecture
    model_card = f"# {name}\n\nArchitecture: `{architecture}`.\n\n{description}\n\n{evaluation}"
    (model_directory / "README.md").write_text(model_card, encoding="utf-8")


def _plan_synthesis(
    pages: Sequence[LabelledImage], specs: Sequence[AugmentationSpec] | None
) -> Iterator[_SynthesisTask]:
    pages_by_class: defaultdict[str, dict[str, list[LabelledImage]]] = defaultdict(dict)
    for page in pages:
        pages_by_class[page.label].setdefault(page.volume, []).append(page)
    counts = {label: sum(map(len, volumes.values())) for label, volumes in pages_by_class.items()}

    def sample_page(label: str, random: Random) -> LabelledImage:
        # Square root weights stop large volumes from dominating the appearance of a class.
        volumes = list(pages_by_class[label].values())
        return random.choice(
            random.choices(volumes, [len(volume_pages) ** 0.5 for volume_pages in volumes])[0]
        )

    for spec in specs or select_augmentation_specs(counts):
        random = Random(f"{spec.label} {spec.source_classes}")
        for _ in range(spec.count):
            sources = tuple(sample_page(label, random) for label in spec.source_classes)
            yield _SynthesisTask(spec, sources, random.getrandbits(32))


def _extract_page_views(page: LabelledImage, architecture: ArchitectureName) -> Array:
    image = open_image(page.file.read_bytes(), CLASSIFICATION_IMAGE_SIZE)
    return compute_classifier_input(image, extract_page_features(image), architecture)


def _synthesize_page_views(task: _SynthesisTask, architecture: ArchitectureName) -> Array:
    sources = [_load_resized_image(source.file) for source in task.sources]
    page = task.spec.generate_page(sources, Random(task.seed))
    return ARCHITECTURES[architecture].extract_features(page)[None]


def _load_resized_image(file: Path) -> Image.Image:
    image = open_image(file.read_bytes(), CLASSIFICATION_IMAGE_SIZE)
    scale = CLASSIFICATION_IMAGE_SIZE / max(image.size)
    width, height = (max(_MIN_SOURCE_SIZE, round(side * scale)) for side in image.size)
    return image.resize((width, height), reducing_gap=3)
