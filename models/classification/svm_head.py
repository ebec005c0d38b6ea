"""The default classifier head: one-vs-one linear support vector machines.

The logit of a class is its minimum margin against any other class. Page classes overlap, and on
manuscripts one hyperplane per class was one to three percentage points less accurate.
"""

from collections.abc import Callable

import numpy as np

from models.classification.backbone import Array

type Weights = dict[str, Array]
type LogitsFunction = Callable[[Array], Array]


def load_head(weights: Weights) -> LogitsFunction:
    planes = weights["planes"].astype(np.float32)
    class_count = int(weights["prototype_classes"].max()) + 1
    first, second = np.triu_indices(class_count, 1)

    def compute_logits(features: Array) -> Array:
        margins = np.full((len(features), class_count, class_count), np.inf)
        margins[:, first, second] = standardize_features(features, weights) @ planes
        margins[:, second, first] = -margins[:, first, second]
        min_margins: Array = margins.min(2)
        return min_margins

    return compute_logits


def standardize_features(features: Array, weights: Weights) -> Array:
    """Standardize `features` and append a column of ones for the bias."""
    inputs = np.ones((len(features), features.shape[1] + 1), np.float32)
    np.subtract(features, weights["mean"], out=inputs[:, :-1])
    inputs[:, :-1] *= weights["scale"]
    return inputs
