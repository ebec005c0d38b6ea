"""Evaluation metrics of a page classifier."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from models.page import Classification

_CALIBRATION_BINS = 10


class ClassMetrics(NamedTuple):
    precision: float
    recall: float
    f1: float
    page_count: int


@dataclass(frozen=True)
class ClassificationReport:
    metrics_by_class: dict[str, ClassMetrics]
    """Sorted by name, for every class that is a true or a predicted label."""
    confusion_matrix: list[list[int]]
    """Page counts by true class, then by predicted class, in the order of `metrics_by_class`."""
    accuracy: float
    calibration_error: float
    """The expected calibration error (ECE), which scikit-learn does not provide."""

    @classmethod
    def from_predictions(cls, results: Iterable[tuple[str, Classification]]) -> Self:
        """Evaluate `results`, which are pairs of a true label and a prediction."""
        rows = [(label, prediction.label, prediction.score) for label, prediction in results]
        if not rows:
            return cls({}, [], 0.0, 0.0)
        from sklearn import metrics

        expected, predicted, scores = map(np.array, zip(*rows, strict=True))
        classes = np.union1d(expected, predicted).tolist()
        columns = metrics.precision_recall_fscore_support(
            expected, predicted, average=None, zero_division=0
        )
        metrics_by_class = {
            name: ClassMetrics(float(precision), float(recall), float(f1), int(page_count))
            for name, precision, recall, f1, page_count in zip(classes, *columns, strict=True)
        }
        # scikit-learn warns about a matrix with one class.
        matrix = (
            metrics.confusion_matrix(expected, predicted).tolist() if classes[1:] else [[len(rows)]]
        )
        bins = (scores * _CALIBRATION_BINS).astype(int)
        errors_by_bin = np.bincount(bins, scores - (expected == predicted))
        calibration_error = float(np.abs(errors_by_bin).sum() / len(rows))
        accuracy = float(metrics.accuracy_score(expected, predicted))
        return cls(metrics_by_class, matrix, accuracy, calibration_error)

    @property
    def page_count(self) -> int:
        return sum(metrics.page_count for metrics in self.metrics_by_class.values())

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that occur as a true label."""
        scores = [metrics.f1 for metrics in self.metrics_by_class.values() if metrics.page_count]
        return fmean(scores or [0])

    def __str__(self) -> str:
        classes = list(self.metrics_by_class)
        width = max(map(len, [*classes, "class"]))
        lines = [f"{'class':{width + 3}}{'precision':>11}{'recall':>8}{'F1':>8}{'pages':>7}"]
        for name, metrics in self.metrics_by_class.items():
            lines.append(f"{name:{width + 3}}" + "{:11.3f}{:8.3f}{:8.3f}{:7}".format(*metrics))
        lines += ["", "Confusion matrix (rows: true class, columns: predicted class)"]
        lines.append(" " * (width + 3) + "".join(f"{index + 1:6}" for index in range(len(classes))))
        for number, (name, row) in enumerate(zip(classes, self.confusion_matrix, strict=True), 1):
            lines.append(f"{number:<3}{name:{width}}" + "".join(f"{count:6}" for count in row))
        summary = (
            f"Accuracy {self.accuracy:.3f}, macro-F1 {self.macro_f1:.3f}, "
            f"calibration error {self.calibration_error:.3f}, on {self.page_count} pages."
        )
        return "\n".join([*lines, "", summary])
