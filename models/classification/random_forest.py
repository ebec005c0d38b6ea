"""The HORAE baseline: a random forest on histograms of oriented gradients and of colours."""

import numpy as np
from PIL import Image

from models.classification.backbone import Array
from models.classification.svm_head import LogitsFunction, Weights

_LEAF = -1


def extract_hog_features(image: Image.Image) -> Array:
    from skimage.feature import hog

    small = image.resize((300, 400), reducing_gap=3).convert("RGB")
    gradients = hog(np.asarray(small.convert("L")), 8, (100, 100), cells_per_block=(2, 2))
    colours = np.reshape(small.histogram(), (24, -1)).sum(1) / (small.width * small.height)
    return np.concatenate([gradients, colours], dtype=np.float32)


def load_forest(weights: Weights) -> LogitsFunction:
    roots, left, right = weights["roots"], weights["children_left"], weights["children_right"]

    def compute_logits(features: Array) -> Array:
        nodes = np.tile(roots, (len(features), 1))
        while (branching := left[nodes] != _LEAF).any():
            values = np.take_along_axis(features, weights["feature"][nodes], 1)
            child = np.where(values <= weights["threshold"][nodes], left[nodes], right[nodes])
            nodes = np.where(branching, roots + child, nodes)
        logits: Array = np.log(weights["value"][nodes, 0].mean(1) + 0.01)
        return logits

    return compute_logits
