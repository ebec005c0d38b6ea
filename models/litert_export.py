"""Export TensorFlow functions and Keras models to LiteRT, with weights quantized to 8 bits.

Only training and the backbone conversion import this module, because it imports TensorFlow.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def convert_to_litert(
    function: Callable[[Any], Any], input_spec: Any, *, model: Any = None
) -> bytes:
    """Convert `function`, whose one argument matches `input_spec`, to a LiteRT flatbuffer.

    `input_spec` is a `tf.TensorSpec` or a dict of them. If `function` reads the variables of a
    Keras model, pass it as `model`: they are then frozen by way of a SavedModel, and the result has
    a signature named "serve". Otherwise the weights must be constants.
    """
    with tempfile.TemporaryDirectory() as directory:
        if model is None:
            graph = tf.function(function, autograph=False).get_concrete_function(input_spec)
            converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
        else:
            archive = keras.export.ExportArchive()
            archive.track(model)
            archive.add_endpoint("serve", function, [input_spec])
            archive.write_out(directory, verbose=False)
            converter = tf.lite.TFLiteConverter.from_saved_model(
                directory, signature_keys=["serve"]
            )
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return bytes(converter.convert())
