"""A trained classifier, which maps the features of a page or an opening to a page class.

A view is the feature vector of one page. An opening (a two-page spread) has two views.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from models.arrays import compute_softmax
from models.classification.architectures import ARCHITECTURES
from models.classification.backbone import Array
from models.classification.metadata import ClassifierMetadata, read_metadata, round_score
from models.classification.svm_head import LogitsFunction, Weights
from models.page import Classification
from models.registry import ModelArtifact

_WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Classifier:
    metadata: ClassifierMetadata
    weights: Weights
    name: str = ""

    @classmethod
    def read_files(cls, model_directory: Path, name: str = "") -> Self:
        return cls(
            read_metadata(model_directory),
            load((model_directory / _WEIGHTS_FILE).read_bytes()),
            name,
        )

    def write_files(self, model_directory: Path) -> None:
        self.metadata.write_file(model_directory)
        contiguous = {key: np.ascontiguousarray(array) for key, array in self.weights.items()}
        (model_directory / _WEIGHTS_FILE).write_bytes(save(contiguous))

    @cached_property
    def logits_function(self) -> LogitsFunction:
        return ARCHITECTURES[self.metadata.architecture].load_logits_function(self.weights)

    def predict_probabilities(self, features: Array) -> Array:
        return compute_softmax(self.logits_function(features) / self.metadata.temperature)

    def classify_views(self, views: Array) -> Classification:
        """Classify a page from one row of `views`, or an opening from two."""
        return self.build_classification(self.predict_probabilities(views))

    def build_classification(self, view_probabilities: Array) -> Classification:
        """Pick the most probable class; for an opening, the higher-priority class of its halves."""
        classes, view_classes = self.metadata.classes, view_probabilities.argmax(1).tolist()
        probabilities, best, halves = view_probabilities[0], view_classes[0], None
        if len(view_probabilities) == 2:
            order = self.class_indices_by_priority
            best, halves = (
                max(view_classes, key=order.index),
                (classes[view_classes[0]], classes[view_classes[1]]),
            )
            # The probability that each class is the higher-priority class of the two halves.
            probabilities = np.empty(len(classes))
            probabilities[order] = np.diff(
                view_probabilities[:, order].cumsum(1).prod(0), prepend=0
            )
        scores = dict(zip(classes, map(round_score, probabilities.tolist()), strict=True))
        return Classification(classes[best], scores[classes[best]], scores, self.name, halves)

    @cached_property
    def class_indices_by_priority(self) -> list[int]:
        """Class indices in ascending priority. Unranked classes lie between, the rarest highest."""
        classes, class_priors = self.metadata.classes, self.metadata.shares
        roles = self.metadata.roles
        known = {*roles.low_priority, *roles.high_priority}
        others = sorted(
            set(classes) - known, key=lambda name: (-class_priors[classes.index(name)], name)
        )
        ranked = dict.fromkeys((*roles.low_priority, *others, *roles.high_priority))
        return [classes.index(name) for name in ranked if name in classes]


@lru_cache(maxsize=8)
def load_classifier(model: ModelArtifact) -> Classifier:
    return Classifier.read_files(model.directory, str(model))
