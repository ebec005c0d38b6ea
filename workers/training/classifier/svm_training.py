"""Fit and fine-tune the weights of `models.classification.svm_head`.

scikit-learn's SVMs cannot regularize towards existing weights, which fine-tuning requires.
"""

import numpy as np

from models.classification.backbone import Array
from models.classification.svm_head import Weights, standardize_features

_MAX_ITERATIONS = 60
_PROTOTYPES_PER_CLASS = 8


def fit_head(features: Array, labels: Array, cost: float = 2) -> Weights:
    """Fit a head to `labels`, class indices from 0 with no gaps. Lower `cost` regularizes more."""
    sample = features[:: len(features) // 4000 + 1].astype(np.float32)
    weights = {"mean": sample.mean(0), "scale": 1 / (sample.std(0) + 1) / sample.shape[1] ** 0.5}
    weights["scale"] = weights["scale"].astype(np.float32)
    class_count = labels.max() + 1
    initial_planes = np.zeros((features.shape[1] + 1, class_count * (class_count - 1) // 2))
    # Inverse square root weights favour rare classes without causing many false positives.
    costs = np.bincount(labels)[labels] ** -0.5
    planes = _fit_hyperplanes(
        standardize_features(features, weights),
        labels,
        cost * costs / costs.mean(),
        initial_planes,
    )
    return weights | {"planes": planes} | _compute_prototypes(features, labels)


def fine_tune_head(base: Weights, features: Array, labels: Array, costs: Array) -> Weights:
    """Fit the new examples while regularizing towards `base`. `labels` may append classes.

    The prototypes in `base` substitute for its original training set.
    """
    features = np.concatenate([features, base["prototypes"]])
    labels = np.concatenate([labels, base["prototype_classes"]])
    costs = np.concatenate([costs, np.full(len(base["prototypes"]), 4.0)])
    _, second = np.triu_indices(labels.max() + 1, 1)
    initial_planes = np.zeros((len(base["planes"]), len(second)))
    initial_planes[:, second <= base["prototype_classes"].max()] = base["planes"]
    planes = _fit_hyperplanes(standardize_features(features, base), labels, costs, initial_planes)
    return base | {"planes": planes} | _compute_prototypes(features, labels)


def _fit_hyperplanes(inputs: Array, labels: Array, costs: Array, initial_planes: Array) -> Array:
    """Minimize squared hinge loss plus L2 distance from `initial_planes`, for all class pairs."""
    from scipy.optimize import minimize

    first, second = np.triu_indices(labels.max() + 1, 1)
    targets = (labels[:, None] == first).astype(np.float32) - (labels[:, None] == second)
    cost = costs.astype(np.float32)[:, None]

    def compute_loss_and_gradient(delta: Array) -> tuple[float, Array]:
        planes = (initial_planes + delta.reshape(initial_planes.shape)).astype(np.float32)
        hinge = np.maximum(0, np.abs(targets) - targets * (inputs @ planes))
        gradient = delta - 2 * (inputs.T @ (cost * hinge * targets)).ravel()
        return float((cost * hinge**2).sum() + delta @ delta / 2), gradient

    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 5}
    result = minimize(
        compute_loss_and_gradient,
        np.zeros(initial_planes.size),
        jac=True,
        method="L-BFGS-B",
        options=options,
    )
    planes: Array = (initial_planes + result.x.reshape(initial_planes.shape)).astype(np.float16)
    return planes


def _compute_prototypes(features: Array, labels: Array) -> Weights:
    """Summarize each class by the means of slices along its approximate principal component."""
    prototypes, classes = [], []
    for label in range(labels.max() + 1):
        members = features[labels == label]
        members = members[:: len(members) // 500 + 1].astype(np.float32)
        centred = members - members.mean(0)
        order = np.argsort(centred @ (centred.T @ (centred @ centred[0])))
        for part in np.array_split(order, min(_PROTOTYPES_PER_CLASS, len(members))):
            prototypes.append(members[part].mean(0).round().astype(np.int8))
            classes.append(label)
    return {"prototypes": np.array(prototypes), "prototype_classes": np.array(classes)}
