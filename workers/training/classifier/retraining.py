"""Retrain a classifier on manual labels and reclassify pages, using only stored features."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from models.classification.classifier import Classifier, load_classifier
from models.classification.features import unpack_features
from models.classification.metadata import uses_stored_features
from models.classification.sequence_smoothing import smooth_classifications
from models.errors import BadInputError
from models.registry import (
    BASE_DIRECTORY_NAME,
    BUNDLED_MODEL_DIRECTORY,
    ModelArtifact,
    ModelRegistry,
)
from store.db.database import Database
from store.review.features import (
    LabelledPage,
    get_page_features,
    get_volume_features,
    list_confidently_labelled_pages,
    list_user_labelled_pages,
    list_volumes_classified_by,
    save_reclassified_pages,
)
from store.review.quality import update_volume_quality
from workers.training.classifier.cross_validation import TrainingExample
from workers.training.classifier.examples import save_classifier
from workers.training.classifier.fine_tuning import evaluate_fine_tuning, fine_tune_classifier

_MIN_ANCHOR_SCORE, _ANCHORS_PER_CLASS = 0.8, 150
_MAX_LABELS_PER_CLASS = 5000
_MIN_LABELS_IN_ONE_VOLUME = 10


class RetrainingResult(Struct, frozen=True):
    classifier: str
    labels: int
    held_back: int
    """The number of manually labelled pages in the held-out volumes."""
    before: float | None
    """The accuracy of the base model on the held-out pages."""
    after: float | None
    saved: bool
    reclassified: int
    message: str


def retrain_classifier(
    database: Database, registry: ModelRegistry, name: str, base: str | None = None
) -> RetrainingResult:
    """Fine-tune `base` (default: `name`) on the manual labels of the pages it classified.

    Unless held-out accuracy decreases, save the result as `name` and reclassify that classifier's
    pages. An untested result is saved only under a new name. Without labels, a retrained
    classifier returns to its base.
    """
    with database.read() as connection:
        labels = list_user_labelled_pages(connection)
        base = base or (
            name
            if name in registry.list_model_names("classifier")
            else _find_most_corrected_classifier(labels)
        )
        base_classifier = _load_base_classifier(registry.get_model("classifier", base))
        labels = [page for page in labels if page.classifier in (base, name)]
        model = registry.get_model("classifier", base)
        if not labels and base == name and model.base_directory:
            return _restore_base_classifier(database, registry, model)
        if not labels:
            raise BadInputError(f"No page classified by {base!r} has a manual label.")
        anchors = list_confidently_labelled_pages(connection, base, _MIN_ANCHOR_SCORE)
        known_classes = {*base_classifier.metadata.classes, *(page.label for page in labels)}
        anchors = _sample_per_class(
            _ANCHORS_PER_CLASS, [page for page in anchors if page.label in known_classes]
        )
        examples = _load_examples(
            connection, _sample_per_class(_MAX_LABELS_PER_CLASS, labels), is_real=True
        )
        examples += _load_examples(connection, anchors, is_real=False)

    reports, held_out = evaluate_fine_tuning(base_classifier, examples), "in held-out volumes"
    if not reports and len(labels) >= _MIN_LABELS_IN_ONE_VOLUME:
        reports = evaluate_fine_tuning(base_classifier, _group_by_page(examples))
        held_out = "held out from the only labelled volume"
    before, after = reports or (None, None)
    if before and after:
        message = (
            f"{len(labels)} labelled pages. On the {after.page_count} {held_out}, "
            f"accuracy is {before.accuracy:.1%} without the corrections "
            f"and {after.accuracy:.1%} with them."
        )
        should_save = after.accuracy >= before.accuracy
        refusal = "Accuracy decreased, so the classifier was not saved."
    else:
        message = f"{len(labels)} labelled pages, all in one volume, so none could be held out."
        should_save = name not in registry.list_model_names("classifier")
        refusal = (
            "An untested classifier does not replace an existing one. Label pages in a second "
            f"volume, or at least {_MIN_LABELS_IN_ONE_VOLUME} in this one."
        )
    reclassified = 0
    if should_save:
        with registry.create_model("classifier", name) as model_directory:
            (model_directory / BASE_DIRECTORY_NAME).mkdir()
            base_classifier.write_files(model_directory / BASE_DIRECTORY_NAME)
            description = f"Fine-tuned from `{base}` on manual labels. {message}"
            save_classifier(
                fine_tune_classifier(base_classifier, examples),
                after,
                model_directory,
                name,
                description,
            )
        model = registry.get_model("classifier", name)
        reclassified = reclassify_pages(database, model)
        message += f" Saved the classifier {model}"
        if reclassified:
            message += f" and reclassified {reclassified} pages."
        else:
            message += f". To apply it to a volume, ingest that again with --classifier {name}."
    else:
        message += f" {refusal}"
    accuracy_before, accuracy_after = (
        report.accuracy if report else None for report in (before, after)
    )
    test_page_count = after.page_count if after else 0
    return RetrainingResult(
        name,
        len(labels),
        test_page_count,
        accuracy_before,
        accuracy_after,
        should_save,
        reclassified,
        message,
    )


def load_corrected_examples(
    database: Database, classifier: str | None = None
) -> list[TrainingExample]:
    """Load all manually labelled pages, or only those last classified by `classifier`."""
    with database.read() as connection:
        labels = list_user_labelled_pages(connection)
        selected = [page for page in labels if classifier in (None, page.classifier)]
        return _load_examples(connection, selected, is_real=True)


def reclassify_pages(database: Database, model: ModelArtifact) -> int:
    """Reclassify the pages of any version of `model`, and return their count."""
    classifier, page_count = load_classifier(model), 0
    with database.read() as connection:
        volumes = list_volumes_classified_by(connection, model.name)
    for volume_id in volumes:
        with database.read() as connection:
            features = get_volume_features(connection, volume_id, model.name)
        if not features:
            continue
        views = [unpack_features(page) for page in features.values()]
        probabilities = classifier.predict_probabilities(np.concatenate(views))
        by_page = np.split(probabilities, np.cumsum([len(page) for page in views[:-1]], dtype=int))
        predictions = smooth_classifications(
            [classifier.build_classification(page) for page in by_page], classifier.metadata.roles
        )
        with database.write() as connection:
            # An ingest may have replaced or deleted pages while the classifier ran.
            current_features = get_volume_features(connection, volume_id, model.name)
            predictions_by_id = {
                page_id: prediction
                for page_id, prediction in zip(features, predictions, strict=True)
                if current_features.get(page_id) == features[page_id]
            }
            if predictions_by_id:
                save_reclassified_pages(connection, volume_id, predictions_by_id, model)
                update_volume_quality(connection, volume_id, model)
        page_count += len(predictions_by_id)
    return page_count


def _load_base_classifier(model: ModelArtifact) -> Classifier:
    if not uses_stored_features(model):
        raise BadInputError(
            f"Classifier {model.name!r} does not use stored features, so it cannot be fine-tuned. "
            "Train a new one: rubricator train classifier --corrections --anew --name NAME."
        )
    return Classifier.read_files(model.base_directory or model.directory)


def _restore_base_classifier(
    database: Database, registry: ModelRegistry, model: ModelArtifact
) -> RetrainingResult:
    """Replace the retrained `model` with the classifier that it was retrained from."""
    base_classifier = _load_base_classifier(model)
    if _is_same_classifier(base_classifier, BUNDLED_MODEL_DIRECTORY / "classifier" / model.name):
        # The rename removes the model atomically, because the registry ignores dotted names.
        removed_directory = model.directory.with_name(f".{model.name}-{model.version}")
        shutil.rmtree(model.directory.rename(removed_directory))
    else:
        with registry.create_model("classifier", model.name) as model_directory:
            save_classifier(
                base_classifier, None, model_directory, model.name, "Without manual labels."
            )
    restored = registry.get_model("classifier", model.name)
    page_count = reclassify_pages(database, restored)
    message = (
        f"No manual label is left. Returned to the original classifier {restored} and "
        f"reclassified {page_count} pages."
    )
    return RetrainingResult(model.name, 0, 0, None, None, True, page_count, message)


def _is_same_classifier(classifier: Classifier, directory: Path) -> bool:
    if not directory.is_dir():
        return False
    weights = Classifier.read_files(directory).weights
    return weights.keys() == classifier.weights.keys() and all(
        np.array_equal(array, classifier.weights[name]) for name, array in weights.items()
    )


def _group_by_page(examples: Sequence[TrainingExample]) -> list[TrainingExample]:
    """Give each example a group of its own, so that pages are held out instead of volumes."""
    return [
        replace(example, volumes=frozenset({str(index)})) for index, example in enumerate(examples)
    ]


def _find_most_corrected_classifier(labels: Sequence[LabelledPage]) -> str:
    if not labels:
        raise BadInputError("No page with a predicted class has a manual label.")
    return Counter(page.classifier for page in labels).most_common(1)[0][0]


def _sample_per_class(max_count: int, pages: Sequence[LabelledPage]) -> list[LabelledPage]:
    """Return a deterministic sample of at most `max_count` pages of each class."""
    pages_by_class: defaultdict[str, list[LabelledPage]] = defaultdict(list)
    for page in pages:
        pages_by_class[page.label].append(page)
    samples = (
        Random(0).sample(class_pages, min(max_count, len(class_pages)))
        for class_pages in pages_by_class.values()
    )
    return [page for sample in samples for page in sample]


def _load_examples(
    connection: Connection, pages: Sequence[LabelledPage], is_real: bool
) -> list[TrainingExample]:
    features = get_page_features(connection, [page.id for page in pages])
    return [
        TrainingExample(
            unpack_features(features[page.id]), page.label, frozenset({page.volume_id}), is_real
        )
        for page in pages
        if page.id in features
    ]
