"""Keras definitions of the HTR networks."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from models.htr.initials import INITIAL_LETTERS, INITIAL_SIZE
from models.htr.line_images import LINE_IMAGE_HEIGHT
from models.htr.region_detection import GRAPHIC_CHANNELS

type KerasNetwork = Any
type Tensor = Any


def select_training_precision() -> str:
    """bfloat16 trains 1.6 times as fast with native CPU support, and far slower without it."""
    cpu_info = Path("/proc/cpuinfo")
    is_supported = cpu_info.exists() and "avx512_bf16" in cpu_info.read_text(encoding="utf-8")
    return "mixed_bfloat16" if is_supported else "float32"


class FusedBatchNorm(layers.Layer):  # type: ignore[misc]
    """TensorFlow's fused kernel: Keras's own layer makes a training step a third longer."""

    def build(self, shape: tuple[int, ...]) -> None:
        def add_vector(initializer: str, trainable: bool) -> Any:
            return self.add_weight(shape[-1:], initializer, trainable=trainable, autocast=False)

        self.scale, self.offset = add_vector("ones", True), add_vector("zeros", True)
        self.mean, self.variance = add_vector("zeros", False), add_vector("ones", False)

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        scale, offset = self.scale.value, self.offset.value
        if not training:
            factor = scale * tf.math.rsqrt(self.variance.value + 1e-3)
            return x * tf.cast(factor, x.dtype) + tf.cast(offset - self.mean * factor, x.dtype)
        x, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, epsilon=1e-3)
        self.mean.assign_add(0.01 * (mean - self.mean))
        self.variance.assign_add(0.01 * (variance - self.variance))
        return x

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


def _add_convolution(
    x: Tensor, channels: int, kernel: Any = 3, stride: Any = 1, padding: str = "same"
) -> Tensor:
    x = layers.Conv2D(channels, kernel, stride, padding, use_bias=False)(x)
    return layers.ReLU()(FusedBatchNorm()(x))


def _add_residual_block(x: Tensor, kernel: Any = 3) -> Tensor:
    return x + _add_convolution(x, x.shape[-1], kernel)


def _upsample_and_add(coarse: Tensor, fine: Tensor, stride: Any = 2) -> Tensor:
    return fine + layers.Conv2DTranspose(fine.shape[-1], stride, stride)(coarse)


def build_detector_network(precision: str) -> KerasNetwork:
    """Build a U-Net that outputs the maps of `models.htr.line_detection` at half resolution."""
    keras.config.set_dtype_policy(precision)
    page = keras.Input((None, None, 1))
    quarter = _add_residual_block(_add_convolution(_add_convolution(page, 16, 4, 2), 32, 3, 2))
    eighth = _add_residual_block(_add_convolution(quarter, 64, 3, 2))
    sixteenth = _add_residual_block(_add_convolution(eighth, 64, 3, 2))
    x = _add_residual_block(_add_residual_block(_add_convolution(sixteenth, 96, 3, 2)))
    x = _add_residual_block(_upsample_and_add(x, sixteenth))
    x = _add_residual_block(_upsample_and_add(x, eighth))
    x = _add_convolution(_upsample_and_add(x, quarter), 32)
    maps = layers.Conv2DTranspose(3, 2, 2)(x)
    keras.config.set_dtype_policy("float32")
    return keras.Model(page, maps)


def build_recognizer_network(label_count: int, precision: str) -> KerasNetwork:
    """Build a CNN that outputs logits per frame. Recurrent layers train too slowly on a CPU."""
    keras.config.set_dtype_policy(precision)
    line_image = keras.Input((LINE_IMAGE_HEIGHT, None, 1))
    x = _add_residual_block(_add_convolution(_add_convolution(line_image, 32, 4, 2), 64, 3, 2))
    x = _add_residual_block(_add_convolution(x, 96, 3, (2, 1)))
    frames = _add_residual_block(_add_convolution(x, 256, (x.shape[1], 1), padding="valid"), (1, 3))
    x = _add_convolution(frames, 320, (1, 3), (1, 2))
    # Global average pooling gives each frame context about the line's hand and language.
    x = x + layers.Conv2D(320, 1)(layers.GlobalAveragePooling2D(keepdims=True)(x))
    for _ in range(3):
        x = _add_residual_block(x, (1, 3))
    x = _add_residual_block(_upsample_and_add(x, frames, (1, 2)), (1, 3))
    logits = layers.Conv2D(label_count, 1, kernel_initializer="zeros")(x)
    keras.config.set_dtype_policy("float32")
    return keras.Model(line_image, logits)


def build_region_network() -> KerasNetwork:
    """Build a U-Net from RGB and a line mask to the maps of `models.htr.region_detection`."""
    page = keras.Input((None, None, 4))
    levels = [_add_convolution(page, 24, 4, 4)]
    for channels in (40, 64, 80, 96):
        levels.append(_add_residual_block(_add_convolution(levels[-1], channels, 3, 2)))
    x = levels.pop()
    while len(levels) > 1:
        x = _add_residual_block(_upsample_and_add(x, levels.pop()))
    x = _add_convolution(_upsample_and_add(x, levels.pop()), 16)
    return keras.Model(page, layers.Conv2D(GRAPHIC_CHANNELS.stop, 1)(x))


def build_initial_classifier() -> KerasNetwork:
    """Build a CNN from the RGB crop of an initial to the logits of `INITIAL_LETTERS`."""
    crop = keras.Input((INITIAL_SIZE, INITIAL_SIZE, 3))
    x = _add_convolution(_add_convolution(crop, 16, 4, 2), 32, 3, 2)
    x = _add_residual_block(_add_convolution(x, 48, 3, 2))
    x = _add_convolution(_add_convolution(x, 64, 3, 2), 96, 3, padding="valid")
    return keras.Model(crop, layers.Conv2D(len(INITIAL_LETTERS), 1)(x))
