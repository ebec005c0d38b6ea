"""Infer the letter of a large initial from its image and from the text that it starts."""

from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

import cv2
import numpy as np

from models.arrays import Floats, Pixels, compute_softmax
from models.htr.language_model import CharacterNgramModel
from models.htr.line_images import Centerline, standardize_pixels
from models.page import Box

INITIAL_SIZE = 48
INITIAL_LETTERS = ascii_uppercase
_CONTEXT_LENGTH = 8
_IMAGE_WEIGHT = 1.0
# Log priors, relative to an initial that begins the first word of the first line beside it.
_SEPARATE_WORD_PRIOR, _LATER_LINE_PRIOR, _NO_LETTER_PRIOR = -1.0, -2.5, -4.0
_PICTURE_PRIOR = 3.0
_MAX_CANDIDATE_LINES = 3


class InitialMatch(NamedTuple):
    line_index: int
    letter: str
    is_separate_word: bool
    probability: float


def prepare_initial_image(crop: Pixels) -> Floats:
    """Convert the RGB `crop` of an initial to the input of the letter classifier."""
    size = (INITIAL_SIZE, INITIAL_SIZE)
    return standardize_pixels(np.asarray(cv2.resize(crop, size, interpolation=cv2.INTER_AREA)))


def classify_initial(crop: Pixels, network: Callable[[Floats], Floats]) -> Floats:
    """Return the probabilities of `INITIAL_LETTERS`."""
    return compute_softmax(network(prepare_initial_image(crop))[0, 0])


def match_initial(
    box: Box,
    letter_probabilities: Floats | None,
    lines: Sequence[tuple[Centerline, str]],
    ngrams: CharacterNgramModel,
) -> InitialMatch | None:
    """Choose the letter of the initial in `box`, and which of `lines` it starts.

    `letter_probabilities` is None for an illustration, which may be a historiated initial. Only
    strong evidence from the text gives it a letter.

    Return None if no line is beside it, or if the lines are more probable without a letter.
    """
    beside = sorted(
        (index for index, (line, text) in enumerate(lines) if text and _is_beside(line, box)),
        key=lambda index: float(lines[index][0].ys[0]),
    )
    letters = [letter for letter in INITIAL_LETTERS if letter.lower() in ngrams.alphabet]
    if not beside or not letters:
        return None
    # Dividing by a uniform prior turns the classifier's posterior into a likelihood ratio.
    ratios, no_letter_prior = np.ones(len(INITIAL_LETTERS)), _PICTURE_PRIOR
    if letter_probabilities is None:
        beside = beside[:1]
    else:
        ratios, no_letter_prior = letter_probabilities * ratios.sum(), _NO_LETTER_PRIOR
    candidates, scores = [], []
    for rank, index in enumerate(beside[:_MAX_CANDIDATE_LINES]):
        context = lines[index][1][:_CONTEXT_LENGTH].lower()
        baseline = _score_word_start(context, ngrams)
        for letter in letters:
            evidence = _IMAGE_WEIGHT * np.log(ratios[INITIAL_LETTERS.index(letter)])
            for separator, prior in (("", 0), (" ", _SEPARATE_WORD_PRIOR)):
                gain = _score_word_start(letter.lower() + separator + context, ngrams) - baseline
                candidates.append((index, letter, bool(separator)))
                scores.append(gain + evidence + prior + bool(rank) * _LATER_LINE_PRIOR)
    probabilities = compute_softmax(np.array([*scores, no_letter_prior]))
    best = int(probabilities.argmax())
    return (
        InitialMatch(*candidates[best], float(probabilities[best])) if best < len(scores) else None
    )


def join_initial(letter: str, word: str) -> str:
    """Prepend `letter`. Scribes also capitalize the next one: `D` and `Omine` give `Domine`."""
    is_capitals = len(word) > 2 and word.isupper()
    return letter + (word if is_capitals else word[:2].lower() + word[2:])


def _is_beside(line: Centerline, box: Box) -> bool:
    starts_beside = box.x + box.width / 2 <= line.left < box.right + 2 * line.height
    return starts_beside and box.y - 0.2 * line.height < line.ys[0] < box.bottom


def _score_word_start(text: str, ngrams: CharacterNgramModel) -> float:
    """Return the log probability of the lowercase `text`, with or without a first capital."""
    scores = [ngrams.compute_log_probabilities(case).sum() for case in (text, text.capitalize())]
    return float(np.logaddexp.reduce(scores))
