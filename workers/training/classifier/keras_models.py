"""The published neural classifier architectures, trained in Keras and exported to LiteRT."""

import contextlib
import io
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from models.classification.backbone import Array
from models.classification.svm_head import Weights
from models.litert_export import convert_to_litert

type KerasModel = Any


def fit_cnn(pixels: Array, labels: Array) -> Weights:
    """Train HORAE's five-layer convolutional network from scratch."""
    keras.utils.set_random_seed(0)
    stack = [keras.Input(pixels.shape[1:]), layers.Rescaling(1 / 255, -float(pixels.mean()) / 255)]
    for filter_count in (32, 64, 96, 64, 32):
        stack += [
            layers.Conv2D(filter_count, 3, kernel_initializer="he_normal"),
            *_build_batch_norm_relu(),
        ]
        stack.append(layers.MaxPool2D(2))
    stack += [layers.Flatten(), layers.Dense(128, kernel_initializer="he_normal")]
    stack += [*_build_batch_norm_relu(), layers.Dropout(0.4), _build_output_layer(labels)]
    return _export_network(_train_with_early_stopping(keras.Sequential(stack), pixels, labels))


def fit_vgg16(feature_maps: Array, labels: Array) -> Weights:
    """Train HORAE's best model: one dense layer on frozen VGG-16 convolutional features."""
    keras.utils.set_random_seed(0)
    stack = [keras.Input(feature_maps.shape[1:]), layers.Dropout(0.4), _build_output_layer(labels)]
    return _export_network(
        _train_with_early_stopping(keras.Sequential(stack), feature_maps, labels)
    )


def fit_regions(feature_maps: Array, labels: Array) -> Weights:
    """Train a network on each region's VGG-16 features, then stack their first layers."""
    keras.utils.set_random_seed(0)
    regions = keras.Input(feature_maps.shape[1:])
    region_outputs, activations = [], []
    for region in range(feature_maps.shape[1]):
        first_layer = layers.Dense(256, "relu")
        head_layers = [layers.Dropout(0.5), layers.Dense(4096, "relu"), _build_output_layer(labels)]
        region_network = keras.Sequential(
            [keras.Input(feature_maps.shape[2:]), first_layer, *head_layers]
        )
        _train_network(region_network, feature_maps[:, region], labels, batch_size=32, epochs=10)
        region_outputs.append(first_layer(regions[:, region]))
        batches = np.array_split(feature_maps[:, region], len(feature_maps) // 256 + 1)
        activations.append(np.concatenate([first_layer(batch) for batch in batches]))
    stacked = np.hstack(activations)
    hidden = [layers.Dense(256, "relu"), layers.Dropout(0.75)]
    meta_classifier = keras.Sequential(
        [keras.Input(stacked.shape[1:]), *hidden, _build_output_layer(labels)]
    )
    _train_network(meta_classifier, stacked, labels, batch_size=32, epochs=10)
    return _export_network(
        keras.Model(regions, meta_classifier(layers.Concatenate()(region_outputs)))
    )


def _build_batch_norm_relu() -> list[Any]:
    # With the default momentum of 0.99, the moving averages need thousands of pages to converge.
    return [layers.BatchNormalization(momentum=0.9), layers.ReLU()]


def _build_output_layer(labels: Array) -> Any:
    return layers.Dense(int(labels.max()) + 1)


def _train_with_early_stopping(network: KerasModel, inputs: Array, labels: Array) -> KerasModel:
    """Train until the loss on a 20% validation split has not improved for two epochs."""
    order = np.random.default_rng(0).permutation(len(labels))
    early_stopping = keras.callbacks.EarlyStopping(
        patience=2, restore_best_weights=True, start_from_epoch=3
    )
    options = {
        "batch_size": 16,
        "epochs": 30,
        "validation_split": 0.2,
        "callbacks": [early_stopping],
    }
    return _train_network(network, inputs[order], labels[order], **options)


def _train_network(network: KerasModel, inputs: Array, labels: Array, **options: Any) -> KerasModel:
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    network.fit(inputs, labels, verbose=0, shuffle=True, **options)
    return network


def _export_network(network: KerasModel) -> Weights:
    # The converter quantizes constants, but not variables.
    trainable = [variable.numpy() for variable in network.trainable_variables]
    non_trainable = [variable.numpy() for variable in network.non_trainable_variables]

    def compute_logits(example: Any) -> Any:
        return network.stateless_call(trainable, non_trainable, example[None], training=False)[0][0]

    with contextlib.redirect_stdout(io.StringIO()):
        converted = convert_to_litert(compute_logits, tf.TensorSpec(network.input_shape[1:]))
    return {"network": np.frombuffer(converted, np.uint8)}


KERAS_FIT_FUNCTIONS = {"cnn": fit_cnn, "vgg16": fit_vgg16, "regions": fit_regions}
