"""The word + character-CNN + casing BiLSTM-CRF (Ma and Hovy, 2016), in Keras."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from models.entities.crf import TRANSITION_PENALTIES, TagScores
from models.entities.spans import TAGS
from models.entities.tagger import INFERENCE_BATCH_SIZE, NETWORK_FILE, WINDOW_SIZE
from models.entities.token_features import CASING_COUNT, TokenFeaturizer
from models.litert_export import convert_to_litert

MAX_GUIDELINES = 16
"""The number of annotation guidelines, including the target guideline (index 0)."""
_WEIGHTS_FILE = "weights.npz"


class TaggerNetwork:
    def __init__(self, featurizer: TokenFeaturizer, width: int, depth: int = 1) -> None:
        """Build `depth` stacked BiLSTMs with `width` units in each direction."""
        self._depth = depth
        example = featurizer.build_inputs(featurizer.encode_tokens(["a"]))
        inputs = {
            name: keras.Input((WINDOW_SIZE, *array.shape[1:]), dtype=array.dtype.name, name=name)
            for name, array in example.items()
        }
        self._input_names = tuple(inputs)
        inputs["guideline"] = keras.Input((WINDOW_SIZE,), dtype="int32", name="guideline")

        # Dropping whole vectors and words forces the model to tag unknown names from context.
        vectors = layers.Dropout(0.2, noise_shape=(None, None, None, 1))(inputs["vectors"])
        word = layers.Dense(width * 3 // 2, "relu")(layers.Reshape((WINDOW_SIZE, -1))(vectors))
        word = layers.Dropout(0.08, noise_shape=(None, None, 1))(word)
        character_embedding = layers.Embedding(len(featurizer.alphabet) + 2, 24, "random_normal")
        character_features = ops.max(
            layers.Conv2D(48, (1, 3))(character_embedding(inputs["characters"]) * 8), axis=2
        )
        shape = layers.Reshape((WINDOW_SIZE, -1))(ops.one_hot(inputs["shape"], CASING_COUNT))
        token = layers.Dropout(0.4)(layers.Concatenate()([word, character_features]))
        token = layers.Concatenate()([token, layers.Dense(16)(shape)])

        context = token
        for _ in range(depth):
            context = layers.Bidirectional(layers.LSTM(width, return_sequences=True))(context)
        context = layers.Dense(width)(layers.Dropout(0.4)(context))
        # The guideline is added last, so that all earlier layers are shared between corpora.
        guideline = layers.Embedding(MAX_GUIDELINES, width, "zeros")(inputs["guideline"])
        scores = layers.Dense(len(TAGS))(ops.relu(context + guideline * 4))

        self.model = keras.Model(inputs, scores)
        self._learned_transitions = keras.Variable(
            np.zeros_like(TRANSITION_PENALTIES), name="transitions"
        )
        self.variables = [*self.model.trainable_variables, self._learned_transitions]
        self.predict_emissions = tf.function(self._compute_emissions)

    @classmethod
    def read_weights(cls, model_directory: Path, featurizer: TokenFeaturizer) -> TaggerNetwork:
        with np.load(model_directory / _WEIGHTS_FILE) as stored:
            network = cls(featurizer, int(stored["width"]), int(stored.get("depth", 1)))
            for index, variable in enumerate(network.variables):
                variable.assign(stored[f"arr_{index}"].astype(np.float32))
        return network

    @property
    def transitions(self) -> TagScores:
        return np.asarray(self._learned_transitions.numpy() + TRANSITION_PENALTIES, np.float32)

    def compute_loss(self, inputs: dict[str, Any], tag_weights: Any) -> Any:
        """Return the per-token negative log-likelihood of the paths that `tag_weights` permits."""
        scores = self.model(inputs, training=True)
        weights = tf.nn.softmax(scores) + 1e-12
        steps = tf.unstack(tf.concat([weights, weights * tag_weights], axis=0), axis=1)
        transition_weights = tf.exp(self._learned_transitions + TRANSITION_PENALTIES)
        forward, totals = steps[0], []
        for step in steps[1:]:
            totals.append(tf.reduce_sum(forward, axis=1, keepdims=True))
            forward = (forward / totals[-1]) @ transition_weights * step
        totals.append(tf.reduce_sum(forward, axis=1, keepdims=True))
        all_paths, allowed_paths = tf.split(tf.math.log(tf.concat(totals, axis=1)), 2)
        return tf.reduce_mean(all_paths - allowed_paths)

    def write_files(self, model_directory: Path) -> None:
        """Write the LiteRT model for inference and the weights for further training."""
        weights = [variable.numpy().astype(np.float16) for variable in self.variables]
        width = self.model.layers[-1].kernel.shape[0]
        np.savez_compressed(
            model_directory / _WEIGHTS_FILE, *weights, width=width, depth=self._depth
        )

        given = {name: self.model.input[name] for name in self._input_names}
        signature = {
            name: tf.TensorSpec((INFERENCE_BATCH_SIZE, *tensor.shape[1:]), tensor.dtype, name)
            for name, tensor in given.items()
        }
        converted = convert_to_litert(
            lambda inputs: {"scores": self._compute_emissions(inputs)}, signature, model=self.model
        )
        (model_directory / NETWORK_FILE).write_bytes(converted)

    def _compute_emissions(self, inputs: dict[str, Any]) -> Any:
        return self.model(
            {**inputs, "guideline": tf.zeros((INFERENCE_BATCH_SIZE, WINDOW_SIZE), tf.int32)}
        )
