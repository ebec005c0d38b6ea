"""The function that fits the weights of each classifier architecture."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np

from models.classification.backbone import Array
from models.classification.metadata import ArchitectureName
from models.classification.svm_head import Weights
from workers.training.classifier.svm_training import fit_head


def fit_forest(features: Array, labels: Array) -> Weights:
    """Return the nodes of all trees as plain arrays, because scikit-learn saves only pickles."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(100, random_state=0).fit(features, labels)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    attributes = ("children_left", "children_right", "feature", "threshold", "value")
    nodes = {
        attribute: np.concatenate([getattr(tree, attribute) for tree in trees])
        for attribute in attributes
    }
    return nodes | {"roots": np.cumsum([0, *(tree.node_count for tree in trees[:-1])])}


def _fit_keras_model(architecture: ArchitectureName, features: Array, labels: Array) -> Weights:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from workers.training.classifier.keras_models import KERAS_FIT_FUNCTIONS

    return KERAS_FIT_FUNCTIONS[architecture](features, labels)


FIT_FUNCTIONS: dict[ArchitectureName, Callable[..., Weights]] = {
    "dinov2": fit_head,
    "hog-forest": fit_forest,
    "cnn": partial(_fit_keras_model, "cnn"),
    "vgg16": partial(_fit_keras_model, "vgg16"),
    "regions": partial(_fit_keras_model, "regions"),
}
"""Each takes features, class indices and the architecture's hyperparameters as keywords."""

FAST_ARCHITECTURES: tuple[ArchitectureName, ...] = ("dinov2", "hog-forest")
"""These train fast enough to be cross-validated on every fold."""
