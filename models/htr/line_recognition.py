"""Run the recognizer on the lines of a page, and turn its output into words with boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from models.arrays import Floats, Pixels
from models.htr.beam_search import DecodedCharacter, decode_characters
from models.htr.language_model import CharacterNgramModel
from models.htr.line_images import (
    CHARACTER_WIDTH,
    LINE_IMAGE_HEIGHT,
    Centerline,
    extract_line_image,
    standardize_pixels,
)
from models.htr.model import HtrModel
from models.page import Box, Size, Word

_MARGIN_CHARACTERS = 1.0
_MAX_LINE_IMAGE_WIDTH = 8000


@dataclass(frozen=True, eq=False)
class LineLogits:
    centerline: Centerline
    """The span that the frames cover, margins included."""
    logits: Floats


def predict_lines(
    page: Pixels, centerlines: Sequence[Centerline], model: HtrModel
) -> list[LineLogits]:
    """Return the recognizer's output for each of `centerlines` on the greyscale `page`."""
    lines = []
    for centerline in centerlines:
        extended = centerline.extend_by(_MARGIN_CHARACTERS)
        width = 8 * round(extended.length / extended.character_width * CHARACTER_WIDTH / 8)
        width = min(_MAX_LINE_IMAGE_WIDTH, max(32, width))
        image = standardize_pixels(extract_line_image(page, extended, LINE_IMAGE_HEIGHT, width))
        lines.append(LineLogits(extended, model.recognizer(image)[0]))
    return lines


def decode_words(
    lines: Sequence[LineLogits], ngrams: CharacterNgramModel, size: Size
) -> list[tuple[Word, ...]]:
    """Return the words of each line, with boxes within `size`."""
    decoded = [(line, decode_characters(line.logits, ngrams)) for line in lines]
    # Each trained network has its own alignment bias: it emits labels early or late.
    offsets = [
        (len(line.logits) - 1 - characters[0].frame - characters[-1].frame) / 2
        for line, characters in decoded
        if characters
    ]
    frame_offset = float(np.median(offsets or [0]))
    return [
        tuple(
            _build_word(list(letters), line, frame_offset, size)
            for is_space, letters in groupby(characters, lambda character: character.text == " ")
            if not is_space
        )
        for line, characters in decoded
    ]


def _build_word(
    letters: list[DecodedCharacter], line: LineLogits, frame_offset: float, size: Size
) -> Word:
    centerline = line.centerline
    first, last = (
        centerline.left + (letter.frame + 0.5 + frame_offset) * centerline.length / len(line.logits)
        for letter in (letters[0], letters[-1])
    )
    padding, reach = 0.6 * centerline.character_width, 0.42 * centerline.height
    left, right = first - padding, last + padding
    top, bottom = sorted((centerline.interpolate_y(left), centerline.interpolate_y(right)))
    box = Box.from_edges(left, top - reach, right, bottom + reach)
    probability = np.prod([letter.probability for letter in letters]) ** (1 / len(letters))
    text = "".join(letter.text for letter in letters)
    return Word(text, box.clamp_to(size), round(100 * probability))
