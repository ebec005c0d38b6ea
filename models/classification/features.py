"""Stored page features, and the opening and material detectors that use them.

The stored format is one version byte, then `extract_dinov2_features` of the page, or of the left
and right halves of an opening (a two-page spread).
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from models.classification.backbone import FEATURE_LENGTH, Array, extract_dinov2_features
from models.classification.classifier import Classifier
from models.page import MATERIALS, Material
from models.registry import BUNDLED_MODEL_DIRECTORY

DETECTOR_DIRECTORY = BUNDLED_MODEL_DIRECTORY / "detector"
OPENING_ASPECT_RATIO_RANGE = (1.05, 2.2)
"""The minimum and maximum of width / height for an opening."""

_MATERIAL_WEIGHTS = np.array([{"office": 0.5}.get(material, 1) for material in MATERIALS])
"""Biased against `office`: print classes suit a typed letter, but `email` suits no book page."""
_FORMAT_VERSION = b"\x01"
EMBEDDING_OFFSETS = (len(_FORMAT_VERSION), len(_FORMAT_VERSION) + FEATURE_LENGTH)
"""The byte offset of each view's first block, which is the embedding of the whole view."""


def extract_page_features(image: Image.Image) -> bytes:
    views = extract_dinov2_features(image)[None]
    if (
        has_opening_aspect_ratio(image)
        and _load_detector("opening").classify_views(views).label == "opening"
    ):
        views = np.stack([extract_dinov2_features(half) for half in split_opening(image)])
    return pack_features(views)


def pack_features(views: Array) -> bytes:
    return _FORMAT_VERSION + views.tobytes()


def unpack_features(features: bytes) -> Array:
    """Return one row for a page, or one row for each half of an opening."""
    return np.frombuffer(features, np.int8, offset=len(_FORMAT_VERSION)).reshape(-1, FEATURE_LENGTH)


def has_opening_aspect_ratio(image: Image.Image) -> bool:
    return (
        OPENING_ASPECT_RATIO_RANGE[0] <= image.width / image.height <= OPENING_ASPECT_RATIO_RANGE[1]
    )


def split_opening(image: Image.Image) -> list[Image.Image]:
    middle, (width, height) = image.width // 2, image.size
    return [image.crop((0, 0, middle, height)), image.crop((middle, 0, width, height))]


def predict_material_probabilities(features: Sequence[bytes]) -> Array:
    """Return the mean probability of each of `MATERIALS`. Blank pages and bindings add little."""
    detector = _load_detector("material")
    mean_probabilities = detector.predict_probabilities(
        np.concatenate([unpack_features(page) for page in features])
    ).mean(0)
    probabilities: Array = mean_probabilities[
        [detector.metadata.classes.index(material) for material in MATERIALS]
    ]
    return probabilities


def detect_material(features: Sequence[bytes], prior: Array | None = None) -> Material:
    """Return the most probable material of the pages.

    `prior` holds the material probabilities of related pages, and decides close cases.
    """
    scores = predict_material_probabilities(features) * _MATERIAL_WEIGHTS
    if prior is not None:
        scores = (scores + 0.05) * (prior + 0.02)
    return MATERIALS[int(scores.argmax())]


@cache
def _load_detector(name: str) -> Classifier:
    return Classifier.read_files(DETECTOR_DIRECTORY / name)
