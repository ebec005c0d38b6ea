"""CTC operations on a frames x labels probability matrix that need no language model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats


def mark_run_starts(best_labels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return a mask of the first frame of each run of equal labels."""
    return np.concatenate([[True], best_labels[1:] != best_labels[:-1]])


def decode_best_path(probabilities: Floats, alphabet: Sequence[str]) -> str:
    best_labels = probabilities.argmax(1)
    return "".join(alphabet[label] for label in best_labels[mark_run_starts(best_labels)].tolist())


def sum_adjacent_frames(probabilities: Floats) -> Floats:
    """Return each frame's probability plus those of the two adjacent frames."""
    return np.convolve(probabilities, np.ones(3, np.float32), "same")


def compute_frame_confidences(probabilities: Floats) -> Floats:
    """Return each frame's confidence in its best label, ignoring uncertainty about alignment."""
    best_labels, current = probabilities.argmax(1), np.arange(len(probabilities))
    earlier, later = np.maximum(current - 1, 0), np.minimum(current + 1, len(best_labels) - 1)
    competing = probabilities.copy()
    for frames in (earlier, current, later):
        competing[current, best_labels[frames]] = 0
    label_probabilities = sum(
        probabilities[frames, best_labels] for frames in (earlier, current, later)
    )
    return np.asarray(np.minimum(label_probabilities, 1 - competing.max(1)).clip(0.01, 1))
