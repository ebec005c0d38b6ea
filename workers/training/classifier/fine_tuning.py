"""Fine-tune a classifier on user corrections without catastrophic forgetting."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from models.classification.backbone import Array
from models.classification.classifier import Classifier
from workers.training.classifier.cross_validation import (
    TrainingExample,
    check_classes,
    split_volume_folds,
)
from workers.training.classifier.metrics import ClassificationReport
from workers.training.classifier.svm_training import fine_tune_head

_CORRECTION_COST, _ANCHOR_COST = 4.0, 0.1


def fine_tune_classifier(base: Classifier, examples: Sequence[TrainingExample]) -> Classifier:
    """Return `base` fine-tuned on `examples`.

    Examples with `is_real` are manual labels. The others are anchors: confident predictions with a
    low cost, which stop a few corrected pages from changing the class of a whole volume. The
    temperature is not refitted, because corrected pages are mostly hard cases and would make every
    score underconfident.
    """
    new_classes = sorted({example.label for example in examples} - set(base.metadata.classes))
    classes = (*base.metadata.classes, *new_classes)
    check_classes(classes)
    labelled_views = [
        (view, example) for example in examples for view in _select_labelled_views(base, example)
    ]
    weights = fine_tune_head(
        base.weights,
        np.array([view for view, _ in labelled_views]),
        np.array([classes.index(example.label) for _, example in labelled_views]),
        np.array(
            [_CORRECTION_COST if example.is_real else _ANCHOR_COST for _, example in labelled_views]
        ),
    )
    class_priors = (*base.metadata.shares, *(0.01 for _ in new_classes))
    return Classifier(replace(base.metadata, classes=classes, shares=class_priors), weights)


def evaluate_fine_tuning(
    base: Classifier, examples: Sequence[TrainingExample]
) -> tuple[ClassificationReport, ClassificationReport] | None:
    """Return reports before and after fine-tuning, on the manual labels of one held-out fold.

    Return `None` if all manual labels are in one volume.
    """
    test_volumes, *other_folds = split_volume_folds(examples)
    if not other_folds:
        return None
    test_examples = [
        example for example in examples if example.is_real and example.volumes <= test_volumes
    ]
    fine_tuned = fine_tune_classifier(
        base, [example for example in examples if not example.volumes & test_volumes]
    )
    before, after = (
        ClassificationReport.from_predictions(
            (test.label, classifier.classify_views(test.views)) for test in test_examples
        )
        for classifier in (base, fine_tuned)
    )
    return before, after


def _select_labelled_views(base: Classifier, example: TrainingExample) -> Array:
    """Return the views that `example.label` applies to.

    For an opening, a half predicted as a lower-priority class is dropped, unless it is the half
    with the higher probability for the label.
    """
    if len(example.views) == 1 or example.label not in base.metadata.classes:
        return example.views
    label_index, rank = (
        base.metadata.classes.index(example.label),
        base.class_indices_by_priority.index,
    )
    probabilities = base.predict_probabilities(example.views)
    selected = np.array(
        [rank(predicted) >= rank(label_index) for predicted in probabilities.argmax(1).tolist()]
    )
    selected[probabilities[:, label_index].argmax()] = True
    views: Array = example.views[selected]
    return views
