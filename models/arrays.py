"""NumPy array types and operations that the models share."""

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.uint8]
type Floats = NDArray[np.float32]


def compute_softmax[T: np.floating](logits: NDArray[T]) -> NDArray[T]:
    """Return the softmax over the last axis. `scipy.special` is too slow to import for this."""
    probabilities: NDArray[T] = np.exp(logits - logits.max(-1, keepdims=True))
    probabilities /= probabilities.sum(-1, keepdims=True)
    return probabilities
