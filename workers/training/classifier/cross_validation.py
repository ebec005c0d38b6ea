"""Training, calibration and cross-validation, shared by all classifier architectures."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from models.arrays import compute_softmax
from models.classification.backbone import Array
from models.classification.classifier import Classifier
from models.classification.metadata import ArchitectureName, ClassifierMetadata
from models.errors import BadInputError, LimitError
from workers.training.classifier.fitting import FAST_ARCHITECTURES, FIT_FUNCTIONS
from workers.training.classifier.metrics import ClassificationReport

type Hyperparameters = Mapping[str, float] | None
"""Keyword arguments for the architecture's fit function."""

FOLD_COUNT = 5
MAX_CLASSES = 40

_TEMPERATURES = np.geomspace(0.05, 100, 120)
# Class counts of the 38,984 labelled HORAE pages (Boillet et al., 2019, table I).
_HORAE_PAGE_COUNTS = {
    "binding": 816,
    "white-page": 2160,
    "calendar": 2140,
    "miniature": 527,
    "miniature-and-text": 1770,
    "text-with-miniature": 857,
    "text": 30714,
}


@dataclass(frozen=True)
class TrainingExample:
    views: Array
    """One row of features for a page, or one for each half of an opening."""
    label: str
    volumes: frozenset[str]
    """The volumes of its source images. It is excluded from training if any is held out."""
    is_real: bool = True
    """False for synthetic examples and pseudo-labels, which are never evaluated."""


@dataclass(frozen=True)
class HeldOutPrediction:
    """The logits for `example` from a classifier that was not trained on its volume."""

    example: TrainingExample
    classifier: Classifier
    logits: Array


def train_classifier(
    examples: Sequence[TrainingExample],
    architecture: ArchitectureName,
    dev_examples: Sequence[TrainingExample] = (),
    hyperparameters: Hyperparameters = None,
) -> tuple[Classifier, ClassificationReport]:
    """Fit on all `examples`; calibrate and evaluate on `dev_examples` or by cross-validation."""
    check_classes([example.label for example in examples])
    classifier = fit_classifier(examples, architecture, hyperparameters)
    if dev_examples:
        predictions = _predict_examples(classifier, dev_examples)
    else:
        folds = FOLD_COUNT if architecture in FAST_ARCHITECTURES else 1
        predictions = cross_validate(examples, architecture, folds, hyperparameters=hyperparameters)
    temperature = fit_temperature(predictions)
    metadata = replace(classifier.metadata, temperature=temperature)
    return Classifier(metadata, classifier.weights), evaluate_predictions(predictions, temperature)


def check_classes(labels: Sequence[str]) -> None:
    counts = Counter(labels)
    if len(counts) < 2:
        raise BadInputError(
            f"Training requires at least 2 classes, but the data has {len(counts)}."
        )
    if len(counts) > MAX_CLASSES:
        raise LimitError(
            f"The training data has {len(counts)} classes; the limit is {MAX_CLASSES}."
        )


def fit_classifier(
    examples: Sequence[TrainingExample],
    architecture: ArchitectureName,
    hyperparameters: Hyperparameters = None,
) -> Classifier:
    """Return an uncalibrated classifier (temperature 1)."""
    classes = tuple(sorted({example.label for example in examples}))
    labels = [classes.index(example.label) for example in examples for _ in example.views]
    views = np.concatenate([example.views for example in examples])
    weights = FIT_FUNCTIONS[architecture](views, np.array(labels), **hyperparameters or {})
    observed_counts = Counter(example.label for example in examples if example.is_real)
    counts = _HORAE_PAGE_COUNTS if set(classes) == set(_HORAE_PAGE_COUNTS) else observed_counts
    class_priors = tuple(round(counts[name] / sum(counts.values()), 4) for name in classes)
    return Classifier(ClassifierMetadata(architecture, classes, class_priors, 1.0), weights)


def cross_validate(
    examples: Sequence[TrainingExample],
    architecture: ArchitectureName,
    fold_count: int = FOLD_COUNT,
    seed: int = 0,
    hyperparameters: Hyperparameters = None,
) -> list[HeldOutPrediction]:
    """Predict the held-out examples of the first `fold_count` of `FOLD_COUNT` folds."""
    predictions = []
    for test_volumes in list(split_volume_folds(examples, seed))[:fold_count]:
        train_examples = [example for example in examples if not example.volumes & test_volumes]
        test_examples = [
            example for example in examples if example.is_real and example.volumes <= test_volumes
        ]
        if len({example.label for example in train_examples}) > 1:
            predictions += _predict_examples(
                fit_classifier(train_examples, architecture, hyperparameters), test_examples
            )
    return predictions


def split_volume_folds(
    examples: Sequence[TrainingExample], seed: int = 0
) -> Iterator[frozenset[str]]:
    """Partition the volumes into up to `FOLD_COUNT` folds, stratified by class."""
    counts_by_volume: dict[str, Counter[str]] = {}
    for example in examples:
        if example.is_real:
            counts_by_volume.setdefault(min(example.volumes), Counter())[example.label] += 1
    totals = sum(counts_by_volume.values(), Counter[str]())
    volumes = sorted(counts_by_volume)
    np.random.default_rng(seed).shuffle(volumes)
    folds: list[tuple[Counter[str], list[str]]] = [(Counter(), []) for _ in range(FOLD_COUNT)]
    # scikit-learn's StratifiedGroupKFold rejects small classes, and is slow on many volumes.
    for volume in sorted(
        volumes, key=lambda volume: -counts_by_volume[volume].total().bit_length()
    ):
        volume_counts = counts_by_volume[volume]
        fold_costs = [
            (
                sum(
                    fold_counts[name] * volume_counts[name] / totals[name] ** 2
                    for name in volume_counts
                ),
                fold_counts.total(),
            )
            for fold_counts, _ in folds
        ]
        fold_counts, members = folds[fold_costs.index(min(fold_costs))]
        fold_counts.update(volume_counts)
        members.append(volume)
    return (frozenset(members) for _, members in folds if members)


def fit_temperature(predictions: Sequence[HeldOutPrediction]) -> float:
    """Return the temperature that minimizes log loss on `predictions`.

    Platt's smoothed targets stop a few easy examples from producing extreme confidence.
    """
    target = (len(predictions) + 1) / (len(predictions) + 2)
    losses = np.zeros(len(_TEMPERATURES))
    for prediction in predictions:
        classes = prediction.classifier.metadata.classes
        if prediction.example.label in classes:
            view_probabilities = compute_softmax(prediction.logits / _TEMPERATURES[:, None, None])
            correct_probability = view_probabilities[
                ..., classes.index(prediction.example.label)
            ].max(1)
            losses -= target * np.log(correct_probability + 1e-6) + (1 - target) * np.log(
                1 - correct_probability + 1e-6
            )
    return round(float(_TEMPERATURES[losses.argmin()]), 3) if losses.any() else 1.0


def evaluate_predictions(
    predictions: Sequence[HeldOutPrediction], temperature: float
) -> ClassificationReport:
    return ClassificationReport.from_predictions(
        (
            prediction.example.label,
            prediction.classifier.build_classification(
                compute_softmax(prediction.logits / temperature)
            ),
        )
        for prediction in predictions
    )


def _predict_examples(
    classifier: Classifier, examples: Sequence[TrainingExample]
) -> list[HeldOutPrediction]:
    return [
        HeldOutPrediction(example, classifier, classifier.logits_function(example.views))
        for example in examples
    ]
