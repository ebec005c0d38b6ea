"""Save and load HTR networks: LiteRT files for inference, and weights for fine-tuning."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file, save

from models.litert_export import convert_to_litert
from workers.training.htr.keras_models import KerasNetwork


def save_network(network: KerasNetwork, file: Path) -> None:
    """Write a float32 network as `file` and its weights beside it, both with 8-bit kernels."""
    arrays = {}
    for index, weight in enumerate(network.get_weights()):
        if weight.ndim > 1:
            step = np.abs(weight).max(axis=(0, 1, 2)) / 127 + 1e-12
            arrays[f"{index}.step"], weight = step, np.round(weight / step).astype(np.int8)
        arrays[str(index)] = weight
    file.with_suffix(".safetensors").write_bytes(save(arrays))
    input_spec = tf.TensorSpec((1, *network.input_shape[1:]), "float32", "pixels")
    file.write_bytes(convert_to_litert(lambda pixels: network(pixels), input_spec, model=network))


def load_weights(file: Path) -> list[np.ndarray]:
    """Load the weights that `save_network` wrote beside `file`."""
    arrays = load_file(file.with_suffix(".safetensors"))
    count = sum(name.isdigit() for name in arrays)
    return [arrays[str(index)] * arrays.get(f"{index}.step", 1) for index in range(count)]
