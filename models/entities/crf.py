"""Batched decoding of a linear-chain conditional random field (CRF)."""

import numpy as np
from numpy.typing import NDArray

from models.entities.spans import TAGS

type TagScores = NDArray[np.float32]


def _is_valid_transition(before: str, after: str) -> bool:
    if before[0] in "BI":
        return after[0] in "IE" and after[2:] == before[2:]
    return after[0] in "OBS"


TRANSITION_PENALTIES = np.array(
    [[0 if _is_valid_transition(before, after) else -30 for after in TAGS] for before in TAGS],
    np.float32,
)
"""Added to the learned transition scores to exclude invalid IOBES sequences."""


def decode_viterbi(emissions: TagScores, transitions: TagScores) -> NDArray[np.intp]:
    """Return the best tag indices, (window, token), for `emissions` of (window, token, tag)."""
    window_count, length, _ = emissions.shape
    path_scores = emissions.copy()
    for index in range(1, length):
        path_scores[:, index] += (path_scores[:, index - 1, :, None] + transitions).max(axis=1)
    tags = np.empty((window_count, length), np.intp)
    tags[:, -1] = path_scores[:, -1].argmax(axis=1)
    for index in range(length - 2, -1, -1):
        tags[:, index] = (path_scores[:, index] + transitions.T[tags[:, index + 1]]).argmax(axis=1)
    return tags


def compute_marginals(emissions: TagScores, transitions: TagScores) -> TagScores:
    """Return the probability of each tag at each token, by the forward-backward algorithm."""
    weights = np.exp(emissions - emissions.max(axis=2, keepdims=True), dtype=np.float64)
    transition_weights = np.exp(transitions, dtype=np.float64)
    forward, backward = weights.copy(), np.ones_like(weights)
    for index in range(1, weights.shape[1]):
        alpha = forward[:, index - 1] @ transition_weights * weights[:, index]
        forward[:, index] = alpha / alpha.sum(axis=1, keepdims=True)
        beta = (backward[:, -index] * weights[:, -index]) @ transition_weights.T
        backward[:, -index - 1] = beta / beta.sum(axis=1, keepdims=True)
    marginals = forward * backward
    return np.asarray(marginals / marginals.sum(axis=2, keepdims=True), np.float32)
