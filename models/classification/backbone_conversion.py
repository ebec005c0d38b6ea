"""TensorFlow implementations of the backbones, and their conversion to int8 LiteRT models.

The layers are plain matrix products with constant scales folded into the weights, because LiteRT
runs those entirely in int8. Run this module with the arguments `BACKBONE OUTPUT_PATH`.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from models.classification.backbone import (
    EMBEDDING_SIZE,
    INPUT_SIZE,
    OUTPUT_LAYERS,
    PATCH_GRID_SIZE,
)
from models.classification.backbone_cache import BACKBONE_REVISIONS, DINOV2, VGG16
from models.litert_export import convert_to_litert

type Tensor = Any
type Weights = dict[str, Any]

_ATTENTION_HEAD_COUNT = 6
_VGG_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def _apply_dinov2(weights: Weights, pixels: Tensor) -> Tensor:
    """Return the class token and the patch tokens after each of `OUTPUT_LAYERS`."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    patch_size = INPUT_SIZE // PATCH_GRID_SIZE
    patches = tf.transpose(
        tf.reshape(pixels, [PATCH_GRID_SIZE, patch_size, PATCH_GRID_SIZE, patch_size * 3]),
        [0, 2, 1, 3],
    )
    patches = tf.matmul(
        tf.reshape(patches, [PATCH_GRID_SIZE * PATCH_GRID_SIZE, -1]),
        kernel.reshape(-1, EMBEDDING_SIZE),
    )
    positions = weights["embeddings.position_embeddings"][0]
    trained_grid = round(np.sqrt(len(positions) - 1))
    with tf.init_scope():
        patch_positions = positions[1:].reshape(trained_grid, trained_grid, EMBEDDING_SIZE)
        patch_positions = (
            tf.image.resize(patch_positions, (PATCH_GRID_SIZE, PATCH_GRID_SIZE), "bicubic")
            .numpy()
            .reshape(-1, EMBEDDING_SIZE)
        )
    patches += patch_positions + weights["embeddings.patch_embeddings.projection.bias"]
    tokens = tf.concat([weights["embeddings.cls_token"][0] + positions[:1], patches], 0)
    outputs = []
    for layer in range(max(OUTPUT_LAYERS)):
        prefix = f"encoder.layer.{layer}."
        layer_weights = {
            key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)
        }
        tokens = _apply_transformer_layer(layer_weights, tokens)
        if layer + 1 in OUTPUT_LAYERS:
            outputs.append(_normalize_layer(tokens))
    return tf.stack(outputs)


def _apply_transformer_layer(weights: Weights, tokens: Tensor) -> Tensor:
    def apply_dense(inputs: Tensor, name: str, norm: str | None = None, scale: Any = 1.0) -> Tensor:
        kernel, bias = weights[f"{name}.weight"].T, weights[f"{name}.bias"]
        if norm:
            bias = bias + weights[f"{norm}.bias"] @ kernel
            kernel = kernel * weights[f"{norm}.weight"][:, None]
        return tf.matmul(inputs, kernel * scale) + bias * scale

    def project_heads(name: str, scale: float = 1.0) -> Tensor:
        projected = apply_dense(normalized, f"attention.attention.{name}", "norm1", scale)
        return tf.transpose(
            tf.reshape(
                projected, [-1, _ATTENTION_HEAD_COUNT, EMBEDDING_SIZE // _ATTENTION_HEAD_COUNT]
            ),
            [1, 0, 2],
        )

    normalized = _normalize_layer(tokens)
    query = project_heads("query", (EMBEDDING_SIZE // _ATTENTION_HEAD_COUNT) ** -0.5)
    attention = tf.nn.softmax(tf.matmul(query, project_heads("key"), transpose_b=True))
    attended = tf.reshape(
        tf.transpose(tf.matmul(attention, project_heads("value")), [1, 0, 2]), [-1, EMBEDDING_SIZE]
    )
    tokens += apply_dense(attended, "attention.output.dense", scale=weights["layer_scale1.lambda1"])
    hidden = tf.nn.gelu(apply_dense(_normalize_layer(tokens), "mlp.fc1", "norm2"))
    return tokens + apply_dense(hidden, "mlp.fc2", scale=weights["layer_scale2.lambda1"])


def _normalize_layer(tokens: Tensor) -> Tensor:
    centred = tokens - tf.reduce_mean(tokens, -1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + 1e-6)


def _apply_vgg16(weights: Weights, pixels: Tensor) -> Tensor:
    """Return the flattened output of the convolutional layers."""
    feature_maps = pixels[None]
    for block in _VGG_BLOCKS:
        for layer in block:
            kernel = weights[f"features.{layer}.weight"].transpose(2, 3, 1, 0)
            feature_maps = (
                tf.nn.conv2d(feature_maps, kernel, 1, "SAME") + weights[f"features.{layer}.bias"]
            )
            feature_maps = tf.nn.relu(feature_maps)
        feature_maps = tf.nn.max_pool2d(feature_maps, 2, 2, "VALID")
    return tf.reshape(feature_maps, [-1])


def main(backbone: str, output_path: str) -> None:
    networks: dict[str, Callable[[Weights, Tensor], Tensor]] = {
        DINOV2: _apply_dinov2,
        VGG16: _apply_vgg16,
    }
    revision = BACKBONE_REVISIONS[backbone]
    weights = load_file(hf_hub_download(backbone, "model.safetensors", revision=revision))
    converted = convert_to_litert(
        lambda pixels: networks[backbone](weights, pixels),
        tf.TensorSpec((INPUT_SIZE, INPUT_SIZE, 3)),
    )
    Path(output_path).write_bytes(converted)


if __name__ == "__main__":
    main(*sys.argv[1:])
