"""The tagger's training loop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from models.entities.spans import Sentence
from models.entities.tagger import Tagger
from models.entities.token_features import TokenFeaturizer
from workers.training.tagger.batches import BatchGenerator
from workers.training.tagger.keras_model import TaggerNetwork
from workers.training.tagger.metrics import evaluate_spans

_WARM_UP_STEPS = 50
_EVALUATION_COUNT = 10


@dataclass(frozen=True)
class TaggerEpochResult:
    epoch: int
    loss: float
    dev_f1: float | None


def fit_tagger(
    network: TaggerNetwork,
    featurizer: TokenFeaturizer,
    batch_generator: BatchGenerator,
    dev_sentences: Sequence[Sentence],
    *,
    epochs: int,
    learning_rate: float,
) -> Iterator[TaggerEpochResult]:
    """Yield after each epoch, then restore the weights with the best F1 on `dev_sentences`."""
    optimizer = keras.optimizers.AdamW(learning_rate, 0.05, beta_2=0.99, global_clipnorm=1.0)
    optimizer.build(network.variables)

    def train_step(inputs: dict[str, Any], tag_weights: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = network.compute_loss(inputs, tag_weights)
        gradients = tape.gradient(loss, network.variables)
        optimizer.apply(
            [tf.convert_to_tensor(gradient) for gradient in gradients], network.variables
        )
        return loss

    compiled_step: Callable[..., float] = tf.function(train_step)
    best_f1, best_weights, step_count = -1.0, [], 0
    for epoch in range(1, epochs + 1):
        losses = []
        for inputs, tag_weights in batch_generator.iter_batches(featurizer):
            step_count += 1
            decay = min(1.0, 1.5 * (epochs - epoch + 0.5) / epochs)
            optimizer.learning_rate = learning_rate * min(decay, step_count / _WARM_UP_STEPS)
            losses.append(float(compiled_step(inputs, tag_weights)))
        f1 = None
        if dev_sentences and (epochs - epoch) % max(1, epochs // _EVALUATION_COUNT) == 0:
            tagger = Tagger(
                featurizer,
                lambda batch: network.predict_emissions(batch).numpy(),
                network.transitions,
            )
            f1 = evaluate_spans(
                dev_sentences,
                tagger.label_sentences([tokens for tokens, _ in dev_sentences]),
                strict=True,
            ).f1
            if f1 >= best_f1:
                best_f1, best_weights = f1, [variable.numpy() for variable in network.variables]
        yield TaggerEpochResult(epoch, float(np.mean(losses)), f1)
    for variable, weights in zip(network.variables, best_weights, strict=False):
        variable.assign(weights)
