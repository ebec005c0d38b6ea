"""Feature extraction with the frozen pretrained backbones."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.classification.backbone_cache import DINOV2, VGG16, Backbone, ensure_backbone_file
from models.errors import SetupError
from models.litert import load_interpreter

type Array = NDArray[Any]

INPUT_SIZE = 224
"""In pixels. 252 x 336 took twice as long and did not improve cross-validation accuracy."""
PATCH_GRID_SIZE = 16
EMBEDDING_SIZE = 384
OUTPUT_LAYERS = (6, 8, 10, 12)
FEATURE_LENGTH = 8 * EMBEDDING_SIZE

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255


def resize_to_input(image: Image.Image) -> Array:
    small = image.resize((INPUT_SIZE, INPUT_SIZE), Image.Resampling.BICUBIC, reducing_gap=3)
    return np.asarray(small.convert("RGB"))


def extract_dinov2_features(image: Image.Image) -> Array:
    """Run DINOv2 once and pool its output into eight int8 blocks of `EMBEDDING_SIZE` values.

    Five blocks come from the last layer: the class token and the mean patch tokens of the top,
    bottom, left and right. Three are the standard deviations of the patch tokens in the middle
    layers, which capture text layout. The result is stored in the database, so it must not change.
    """
    *middle, last = _run_backbone(DINOV2, image)
    grid, third, half = (
        last[1:].reshape(PATCH_GRID_SIZE, PATCH_GRID_SIZE, EMBEDDING_SIZE),
        PATCH_GRID_SIZE // 3,
        PATCH_GRID_SIZE // 2,
    )
    regions = (grid[:third], grid[-third:], grid[:, :half], grid[:, half:])
    embeddings = [last[0], *(region.mean((0, 1)) for region in regions)]
    deviations = [tokens[1:].std(0) for tokens in middle]
    scaled = np.concatenate(
        [np.concatenate(embeddings) * 32, np.concatenate(deviations) * 96 - 128]
    )
    features: Array = scaled.round().clip(-128, 127).astype(np.int8)
    return features


def extract_vgg16_features(image: Image.Image) -> Array:
    return _run_backbone(VGG16, image).astype(np.float16)


def load_litert_function(model: Path | bytes) -> Callable[[Array], Array]:
    """Wrap a LiteRT model with one input and one output in a thread-safe function."""
    interpreter, lock = load_interpreter(model), threading.Lock()
    (input_details,), (output_details,) = (
        interpreter.get_input_details(),
        interpreter.get_output_details(),
    )

    def run_model(inputs: Array) -> Array:
        with lock:
            interpreter.set_tensor(input_details["index"], inputs.astype(np.float32, copy=False))
            interpreter.invoke()
            outputs: Array = interpreter.get_tensor(output_details["index"])
        return outputs

    return run_model


def _run_backbone(backbone: Backbone, image: Image.Image) -> Array:
    return _load_backbone(backbone)((resize_to_input(image) - _IMAGENET_MEAN) / _IMAGENET_STD)


@cache
def _load_backbone(backbone: Backbone) -> Callable[[Array], Array]:
    path = ensure_backbone_file(backbone)
    try:
        return load_litert_function(path)
    except ValueError as error:
        raise SetupError(
            f"The backbone file {path} is corrupt. Delete it to download it again."
        ) from error
