"""Recognize a page of handwriting or early print."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from PIL import Image

from models.arrays import Pixels
from models.htr.beam_search import decode_best_path
from models.htr.initials import classify_initial, join_initial, match_initial
from models.htr.language_model import CharacterNgramModel, parse_language, select_language_model
from models.htr.line_recognition import decode_words, predict_lines
from models.htr.model import HtrModel, load_htr_model
from models.htr.orientation import detect_quarter_turns, unrotate_box
from models.htr.segmentation import PageSegmentation, group_into_blocks, segment_page
from models.htr.zones import SegmentedLine
from models.page import Box, Line, PageText, Size, Word
from models.regions import Region
from models.registry import ModelArtifact

LEGIBLE_CONFIDENCE = 65
_MIN_LINE_CONFIDENCE = 45
_MIN_LEGIBLE_CHARACTERS = 4
_MIN_UPRIGHT_CHARACTERS = 40
_LANGUAGE_SAMPLE_LENGTH = 1000
_WORD_ACCURACY_BY_CONFIDENCE = ((50, 0.1), (70, 0.45), (80, 0.6), (95, 0.8), (100, 0.97))
"""The model card compares this estimate with the accuracy on unseen volumes."""

type _RecognizedLine = tuple[SegmentedLine, tuple[Word, ...]]


def recognize_handwriting(
    image: Image.Image, model: ModelArtifact, segmentation: PageSegmentation | None = None
) -> PageText:
    """Return the lines in reading order, with boxes on `image`. Check them with `is_legible`.

    `segmentation` is the result of `segment_page` for `image`, if the caller already has it.
    """
    segmentation = segmentation or segment_page(image, model)
    text = _recognize_upright_page(image, load_htr_model(model), segmentation)
    if is_legible(text) and len(text.plain_text) >= _MIN_UPRIGHT_CHARACTERS:
        return text
    centerlines = [line.centerline for line in segmentation.lines]
    turns = detect_quarter_turns(np.asarray(image.convert("L")), centerlines, load_htr_model(model))
    if not turns:
        return text
    image = image.rotate(90 * turns, expand=True)
    turned = _recognize_upright_page(image, load_htr_model(model), segment_page(image, model))
    if not is_legible(turned) or len(turned.plain_text) < is_legible(text) * len(text.plain_text):
        return text
    return turned.transform_boxes(lambda box: unrotate_box(box, turns, text.size), text.size)


def is_legible(text: PageText) -> bool:
    """Return whether `text` is long enough and confident enough to publish."""
    is_long_enough = sum(map(str.isalnum, text.plain_text)) >= _MIN_LEGIBLE_CHARACTERS
    return is_long_enough and compute_character_confidence(text.words) >= LEGIBLE_CONFIDENCE


def estimate_word_accuracy(text: PageText) -> float:
    """Return the expected fraction of words in `text` that are exactly right."""
    confidences, accuracies = np.array(_WORD_ACCURACY_BY_CONFIDENCE).T
    return float(np.interp(compute_character_confidence(text.words), confidences, accuracies))


def compute_character_confidence(words: Sequence[Word]) -> float:
    """Return the mean confidence per character, from 0 to 100."""
    character_count = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / max(1, character_count)


def _recognize_upright_page(
    image: Image.Image, model: HtrModel, segmentation: PageSegmentation
) -> PageText:
    size, color = Size(*image.size), np.asarray(image.convert("RGB"))
    centerlines = [line.centerline for line in segmentation.lines]
    predictions = predict_lines(np.asarray(image.convert("L")), centerlines, model)
    sample = " ".join(
        "".join(character.text for character in decode_best_path(line.logits, model.alphabet))
        for line in predictions
    )
    ngrams_name = select_language_model(model.language_models, sample[:_LANGUAGE_SAMPLE_LENGTH])
    ngrams = model.language_models[ngrams_name]
    recognized = [
        (line, words)
        for line, words in zip(
            segmentation.lines, decode_words(predictions, ngrams, size), strict=True
        )
        # Pen flourishes and stains detected as lines decode as a few low-confidence characters.
        if compute_character_confidence(words) >= _MIN_LINE_CONFIDENCE or len(words) > 3
    ]
    for region in sorted(segmentation.regions, key=lambda region: region.type != "initial"):
        if region.type in ("initial", "illustration"):
            _add_initial(recognized, region, color, model, ngrams)
    lines = tuple(
        Line(words, Box.from_boxes(word.box for word in words), block_index)
        for block_index, block in enumerate(group_into_blocks([line for line, _ in recognized]))
        for _, words in (recognized[index] for index in block)
    )
    return PageText(size, lines, parse_language(ngrams_name) if lines else None)


def _add_initial(
    lines: list[_RecognizedLine],
    region: Region,
    page: Pixels,
    model: HtrModel,
    ngrams: CharacterNgramModel,
) -> None:
    """Prepend the letter of the initial in `region` to the line that it starts, if any.

    The word's `original` keeps the text without the letter, which marks the letter as inferred.
    """
    box, probabilities = region.box, None
    if region.type == "initial":
        crop = page[box.y : box.bottom, box.x : box.right]
        probabilities = classify_initial(crop, model.initial_classifier)
    texts = [
        (line.centerline, " ".join(w.text for w in words) if words[0].original is None else "")
        for line, words in lines
    ]
    match = match_initial(box, probabilities, texts, ngrams)
    if not match:
        return
    line, (first, *rest) = lines[match.line_index]
    # The word keeps the line's height, so that its box does not cover the lines below.
    left, confidence = min(box.x, first.box.x), round(100 * match.probability)
    if match.is_separate_word:
        letter_box = Box(left, first.box.y, max(1, first.box.x - left), first.box.height)
        words = (Word(match.letter, letter_box, confidence, original=""), first)
        lines[match.line_index] = line, (*words, *rest)
    else:
        word = replace(
            first,
            text=join_initial(match.letter, first.text),
            box=Box.from_edges(left, first.box.y, first.box.right, first.box.bottom),
            confidence=min(first.confidence, confidence),
            original=first.text,
        )
        lines[match.line_index] = line, (word, *rest)
