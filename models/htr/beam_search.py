"""Decode the line recognizer's output by CTC beam search with a character n-gram model."""

from typing import NamedTuple

import numpy as np

from models.arrays import Floats, compute_softmax
from models.htr.language_model import CONTEXT_MASK, CharacterNgramModel

NGRAM_WEIGHT = 0.4
CHARACTER_BONUS = 2.5
"""Insertion bonus. Without it the n-gram model would favour dropping characters."""
_MIN_LABEL_PROBABILITY = 0.004
_BEAM_WIDTH = 8
_MIN_RELATIVE_SCORE = 0.002


class DecodedCharacter(NamedTuple):
    text: str
    frame: int
    probability: float


type _Path = tuple[_Path, int, int] | None
"""A linked list: the previous path, a label and its frame."""
type _Beam = dict[tuple[int, int], tuple[float, _Path]]
"""Score and path, keyed by n-gram context and the label of the latest frame."""


def decode_characters(logits: Floats, ngrams: CharacterNgramModel) -> list[DecodedCharacter]:
    """`logits` has a row per frame, and a column per character followed by the CTC blank."""
    probabilities = compute_softmax(logits)
    blank = len(ngrams.alphabet)
    is_candidate = probabilities >= np.minimum(
        _MIN_LABEL_PROBABILITY, probabilities.max(axis=1, keepdims=True)
    )
    candidates: list[list[tuple[int, float]]] = [[] for _ in probabilities]
    for (frame, label), probability in zip(
        np.argwhere(is_candidate).tolist(), probabilities[is_candidate].tolist(), strict=True
    ):
        candidates[frame].append((label, probability))
    beam: _Beam = {(ngrams.alphabet.index(" ") + 1, blank): (1.0, None)}
    for frame, labels in enumerate(candidates):
        beam = _advance_beam(beam, frame, labels, ngrams)
    path = max(beam.values(), key=lambda entry: entry[0])[1]
    characters = []
    while path:
        path, label, frame = path
        probability = float(probabilities[frame : frame + 2, label].max())
        characters.append(DecodedCharacter(ngrams.alphabet[label], frame, probability))
    return characters[::-1]


def decode_best_path(logits: Floats, alphabet: str) -> list[DecodedCharacter]:
    """Take the most probable label of each frame, without a language model."""
    labels = logits.argmax(axis=1)
    frames = np.flatnonzero((labels < len(alphabet)) & (np.diff(labels, prepend=-1) != 0))
    probabilities = compute_softmax(logits[frames]).max(axis=1)
    return [
        DecodedCharacter(alphabet[labels[frame]], frame, probability)
        for frame, probability in zip(frames.tolist(), probabilities.tolist(), strict=True)
    ]


def _advance_beam(
    beam: _Beam, frame: int, labels: list[tuple[int, float]], ngrams: CharacterNgramModel
) -> _Beam:
    blank = len(ngrams.alphabet)
    next_beam: _Beam = {}
    for (context, last_label), (score, path) in beam.items():
        for label, probability in labels:
            if label in (blank, last_label):
                key, next_score, next_path = (context, label), score * probability, path
            else:
                ngram_weight = ngrams.get_next_probabilities(context).item(label) ** NGRAM_WEIGHT
                key = ((context << 8 | label + 1) & CONTEXT_MASK, label)
                next_score = score * probability * ngram_weight * CHARACTER_BONUS
                next_path = path, label, frame
            if existing := next_beam.get(key):
                if next_score <= existing[0]:
                    next_path = existing[1]
                next_score += existing[0]
            next_beam[key] = next_score, next_path
    ranked = sorted(next_beam.items(), key=lambda entry: -entry[1][0])[:_BEAM_WIDTH]
    best_score = ranked[0][1][0]
    return {
        key: (score / best_score, path)
        for key, (score, path) in ranked
        if score > best_score * _MIN_RELATIVE_SCORE
    }
