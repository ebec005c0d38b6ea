"""A time-budgeted training loop with checkpoints."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from models.atomic_write import replace_atomically
from workers.training.htr.keras_models import KerasNetwork, Tensor

CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 60
_WEIGHT_DECAY = 0.07

type Batch = tuple[Any, ...]


class MuonOptimizer:
    """Orthogonalized momentum (Jordan et al., 2024) for inner kernels, and Adam for the rest.

    `keras.optimizers.Muon` orthogonalizes only 2-D weights, and every kernel here is 4-D.
    """

    def __init__(self, network: KerasNetwork) -> None:
        self.weights = [weight.value for weight in network.trainable_weights]
        kernels = [index for index, weight in enumerate(self.weights) if weight.shape.rank > 1]
        self.inner_kernel_indices = set(kernels[1:-1])
        self.precision = network.layers[-1].compute_dtype
        self.momenta = [tf.Variable(tf.zeros_like(weight)) for weight in self.weights]
        self.squared_gradients = {
            index: tf.Variable(tf.zeros_like(weight))
            for index, weight in enumerate(self.weights)
            if index not in self.inner_kernel_indices
        }

    def apply_gradients(self, gradients: list[Tensor], learning_rate: Tensor) -> None:
        for index, (weight, gradient) in enumerate(zip(self.weights, gradients, strict=True)):
            momentum = self.momenta[index].assign(0.9 * self.momenta[index] + gradient)
            if index in self.inner_kernel_indices:
                step = self._orthogonalize_update(gradient + 0.9 * momentum, learning_rate)
                weight.assign(weight * (1 - learning_rate * _WEIGHT_DECAY) - step)
            else:
                square = self.squared_gradients[index].assign(
                    0.99 * self.squared_gradients[index] + gradient**2
                )
                weight.assign_sub(learning_rate * momentum * tf.math.rsqrt(square + 1e-12))

    def _orthogonalize_update(self, update: Tensor, learning_rate: Tensor) -> Tensor:
        x = tf.reshape(update, (-1, update.shape[-1]))
        x = tf.cast(x * tf.math.rsqrt(2 * tf.nn.l2_loss(x) + 1e-20), self.precision)
        identity = tf.eye(x.shape[1], dtype=x.dtype)
        for _ in range(5):
            gram = tf.matmul(x, x, transpose_a=True)
            x = x @ (3.4445 * identity + (2.0315 * gram - 4.775 * identity) @ gram)
        return tf.reshape(tf.cast(x, "float32"), update.shape) * (
            learning_rate * 0.2 * max(x.shape) ** 0.5
        )


def train_network(
    network: KerasNetwork,
    compute_loss: Callable[..., Tensor],
    batches: Iterator[Batch],
    *,
    seconds: float,
    learning_rate: float,
    checkpoint: Path,
    report: Callable[[str], None],
) -> None:
    """Train for `seconds` in total, including the time recorded in `checkpoint`.

    A batch is the network's input followed by the arguments of `compute_loss`. The learning rate
    decays to zero with the remaining time, so the schedule completes on a machine of any speed.
    """
    optimizer = MuonOptimizer(network)
    elapsed, step_count = (
        restore_checkpoint(network, checkpoint) if checkpoint.exists() else (0.0, 0)
    )
    if elapsed:
        report(f"Resuming the {checkpoint.stem} after {elapsed / 60:.1f} minutes.")

    def run_step(learning_rate: Tensor, inputs: Tensor, *targets: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            value = compute_loss(tf.cast(network(inputs, training=True), "float32"), *targets)
        optimizer.apply_gradients(tape.gradient(value, optimizer.weights), learning_rate)
        return value

    example = (np.float32(0), *next(batches))
    shapes = [(None,) * min(3, part.ndim) + part.shape[3:] for part in example]
    specs = [tf.TensorSpec(shape, part.dtype) for shape, part in zip(shapes, example, strict=True)]
    compiled = tf.function(run_step, autograph=False).get_concrete_function(*specs)
    start_time, last_saved, first_step, losses = time.monotonic() - elapsed, elapsed, step_count, []
    while elapsed < seconds:
        step_count += 1
        # Momentum is not kept in checkpoints, so a resumed run warms up again.
        warm_up = min(1, (step_count - first_step) / _WARM_UP_STEPS)
        decay = min(1, 1.25 * (1 - elapsed / seconds))
        arguments = learning_rate * warm_up * decay, *next(batches)
        losses.append(float(compiled(*map(tf.constant, arguments))))
        elapsed = time.monotonic() - start_time
        if elapsed >= min(seconds, last_saved + CHECKPOINT_SECONDS):
            _save_checkpoint(network, checkpoint, elapsed, step_count)
            report(
                f"{checkpoint.stem}: {elapsed / 60:.1f} of {seconds / 60:.1f} minutes, "
                f"{step_count} steps, loss {np.mean(losses):.3f}"
            )
            last_saved, losses = elapsed, []


def _save_checkpoint(
    network: KerasNetwork, checkpoint: Path, elapsed: float, step_count: int
) -> None:
    arrays = {str(index): weight for index, weight in enumerate(network.get_weights())}
    with replace_atomically(checkpoint) as temporary_file:
        save_file(arrays | {"progress": np.array([elapsed, step_count])}, temporary_file)


def restore_checkpoint(network: KerasNetwork, checkpoint: Path) -> tuple[float, int]:
    """Load a checkpoint's weights, and return its elapsed seconds and step count."""
    arrays = load_file(checkpoint)
    network.set_weights([arrays[str(index)] for index in range(len(network.weights))])
    return float(arrays["progress"][0]), int(arrays["progress"][1])
