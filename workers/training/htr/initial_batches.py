"""An infinite generator of augmented crops of initials, for the letter classifier."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from models.arrays import Floats, Pixels
from models.htr.initials import INITIAL_LETTERS, INITIAL_SIZE, prepare_initial_image

_BATCH_SIZE = 64


class InitialExample(NamedTuple):
    volume: str
    letter: str
    context: Pixels
    """The RGB image of the initial, with a margin."""
    box: Floats
    """The initial's x, y, width and height in `context`."""


def sample_color_matrix(rng: Generator) -> Floats:
    """Return a random 3 x 3 change of saturation and white balance; greyscale in 1 of 5 cases."""
    grey = np.tile((0.299, 0.587, 0.114), (3, 1))
    if rng.random() < 0.2:
        return grey.astype(np.float32)
    matrix = grey + rng.lognormal(0, 0.3) * (np.eye(3) - grey)
    return np.asarray(matrix * rng.lognormal(0, 0.04, (3, 1)), np.float32)


def generate_initial_batches(
    examples: Sequence[InitialExample], rng: Generator
) -> Iterator[tuple[Floats, np.ndarray]]:
    """Yield crops and their letters' indices, oversampling small volumes and rare letters."""
    volumes = Counter(example.volume for example in examples)
    letters = Counter(example.letter for example in examples)
    weights = np.array([volumes[e.volume] * letters[e.letter] for e in examples]) ** -0.4
    labels = np.array([INITIAL_LETTERS.index(example.letter) for example in examples], np.int32)
    while True:
        indices = rng.choice(len(examples), _BATCH_SIZE, p=weights / weights.sum())
        yield np.stack([_augment_initial(examples[i], rng) for i in indices]), labels[indices]


def _augment_initial(example: InitialExample, rng: Generator) -> Floats:
    x, y, width, height = example.box
    square = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.float32)
    corners = square + rng.normal(0, 0.035, (4, 2)) + rng.normal(0, 0.045, 2)
    corners = (corners - 0.5) * rng.lognormal(0, 0.11, 2) + 0.5
    transform = cv2.getPerspectiveTransform(
        (corners * (width, height) + (x, y)).astype(np.float32), square * INITIAL_SIZE
    )
    size = (INITIAL_SIZE, INITIAL_SIZE)
    image = cv2.warpPerspective(example.context, transform, size, borderMode=cv2.BORDER_REPLICATE)
    matrix = sample_color_matrix(rng)
    if rng.random() < 0.5:  # A letter's colour says nothing about its identity.
        matrix = rng.permutation(matrix)
    values = prepare_initial_image(np.asarray(cv2.transform(image, matrix)))
    if rng.random() < 0.1:  # Gold or white letters on a dark field.
        values = -values
    if rng.random() < 0.4:
        left, top = rng.integers(INITIAL_SIZE - 8, size=2)
        values[top : top + rng.integers(6, 20), left : left + rng.integers(6, 20)] = 0
    return values
