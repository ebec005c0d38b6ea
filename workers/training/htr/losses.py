"""Loss functions of the line detector and the line recognizer."""

import tensorflow as tf

from models.htr.line_images import CHARACTER_WIDTH
from models.htr.region_detection import GRAPHIC_CHANNELS, ZONE_CHANNELS
from workers.training.htr.batches import BATCH_COLUMNS
from workers.training.htr.keras_models import Tensor


def compute_detector_loss(maps: Tensor, targets: Tensor) -> Tensor:
    core, height, aspect, weight = tf.unstack(targets, 4, axis=-1)
    core_logits, predicted_height, predicted_aspect = tf.unstack(maps, 3, axis=-1)
    core_loss = weight * tf.nn.weighted_cross_entropy_with_logits(core, core_logits, 1.5)
    size_loss = core * (tf.abs(predicted_height - height) + tf.abs(predicted_aspect - aspect))
    return tf.reduce_mean(core_loss + 1.5 * size_loss)


def compute_ctc_loss(logits: Tensor, label_indices: Tensor, labels: Tensor) -> Tensor:
    """Return the CTC loss, scaled to about one character. The blank is the last class."""
    frames = tf.transpose(logits[:, 0], (1, 0, 2))
    losses, _ = tf.raw_ops.CTCLoss(
        inputs=frames,
        labels_indices=label_indices,
        labels_values=labels,
        sequence_length=tf.fill(tf.shape(logits)[:1], tf.shape(frames)[0]),
        ignore_longer_outputs_than_inputs=True,
    )
    return tf.reduce_sum(losses) * (CHARACTER_WIDTH / BATCH_COLUMNS)


def compute_region_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """`targets` has the zone's index plus 1 (0 off the lines), the graphic class and its weight."""
    zone, graphic, weight = tf.unstack(tf.cast(targets, "int32"), 3, axis=-1)
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    zone_loss = cross_entropy(tf.maximum(0, zone - 1), maps[..., ZONE_CHANNELS])
    graphic_loss = cross_entropy(graphic, maps[..., GRAPHIC_CHANNELS])
    zone_weight = tf.gather([0, 0.7, 2, 2], zone)
    return tf.reduce_mean(zone_weight * zone_loss + tf.cast(weight, "float32") * graphic_loss)


def compute_letter_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy, with label smoothing of 0.1."""
    scores = tf.nn.log_softmax(logits[:, 0, 0])
    return -tf.reduce_mean(0.9 * tf.gather(scores, labels, batch_dims=1)) - 0.1 * tf.reduce_mean(
        scores
    )
