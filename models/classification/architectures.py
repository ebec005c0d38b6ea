"""The feature extractor and the inference function of each classifier architecture."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.classification import backbone
from models.classification.backbone import Array
from models.classification.metadata import ArchitectureName
from models.classification.random_forest import extract_hog_features, load_forest
from models.classification.svm_head import LogitsFunction, Weights, load_head

# Left, top, right and bottom, on a page of 600 x 780.
_REGION_BOXES = (
    (0, 0, 600, 780),
    (0, 0, 600, 256),
    (0, 524, 600, 780),
    (0, 190, 300, 590),
    (300, 190, 600, 590),
)


@dataclass(frozen=True)
class Architecture:
    extract_features: Callable[[Image.Image], Array]
    load_logits_function: Callable[[Weights], LogitsFunction]


def _extract_region_features(image: Image.Image) -> Array:
    page = image.resize((600, 780), reducing_gap=3)
    return np.stack(
        [backbone.extract_vgg16_features(page.crop(region)) for region in _REGION_BOXES]
    )


def _load_litert_logits_function(weights: Weights) -> LogitsFunction:
    run = backbone.load_litert_function(weights["network"].tobytes())
    return lambda features: np.stack([run(row) for row in features])


ARCHITECTURES: dict[ArchitectureName, Architecture] = {
    "dinov2": Architecture(backbone.extract_dinov2_features, load_head),
    "hog-forest": Architecture(extract_hog_features, load_forest),
    "cnn": Architecture(backbone.resize_to_input, _load_litert_logits_function),
    "vgg16": Architecture(backbone.extract_vgg16_features, _load_litert_logits_function),
    "regions": Architecture(_extract_region_features, _load_litert_logits_function),
}
