"""Evaluate an HTR model end to end on whole pages."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from models.htr.beam_search import decode_best_path
from models.htr.line_images import CHARACTER_WIDTH, LINE_IMAGE_HEIGHT, Centerline
from models.htr.line_recognition import predict_lines
from models.htr.model import load_htr_model
from models.htr.recognizer import is_legible, recognize_handwriting
from models.registry import ModelArtifact
from workers.training.htr.ground_truth import (
    STORED_HEIGHT,
    STORED_MARGIN,
    STORED_SCALE,
    GroundTruthFile,
    GroundTruthLine,
    normalize_transcription,
)


@dataclass(frozen=True)
class HtrMetrics:
    """Errors are edit distances over a whole page, so missed and misordered lines count."""

    page_count: int
    legible_page_count: int
    character_count: int
    character_errors: int
    word_count: int
    word_errors: int
    cpu_seconds: float

    @property
    def character_error_rate(self) -> float:
        return self.character_errors / max(1, self.character_count)

    @property
    def word_error_rate(self) -> float:
        return self.word_errors / max(1, self.word_count)


def evaluate_page(file: GroundTruthFile, model: ModelArtifact) -> HtrMetrics:
    image, layout = file.read_page()
    start_time = time.process_time()
    text = recognize_handwriting(image, model)
    seconds = time.process_time() - start_time
    actual = normalize_transcription(text.plain_text)
    expected = normalize_transcription(layout.page_text.plain_text)
    return HtrMetrics(
        1,
        int(is_legible(text)),
        len(expected),
        Levenshtein.distance(actual, expected),
        len(expected.split()),
        Levenshtein.distance(actual.split(), expected.split()),
        seconds,
    )


def compute_line_error_rate(lines: Sequence[GroundTruthLine], model: ModelArtifact) -> float:
    """Return the character error rate of the recognizer alone, without the n-gram model."""
    htr_model, error_count = load_htr_model(model), 0
    height, width = STORED_SCALE * LINE_IMAGE_HEIGHT, STORED_SCALE * CHARACTER_WIDTH
    for line in lines:
        xs = np.array([STORED_MARGIN * width, line.image.shape[1] - STORED_MARGIN * width], "f")
        centerline = Centerline(xs, np.full_like(xs, (STORED_HEIGHT - 1) / 2), height, width)
        (prediction,) = predict_lines(line.image, [centerline], htr_model)
        characters = decode_best_path(prediction.logits, htr_model.alphabet)
        text = "".join(character.text for character in characters)
        error_count += Levenshtein.distance(text.strip(), line.text)
    return error_count / sum(len(line.text) for line in lines)


def sum_metrics(metrics: Iterable[HtrMetrics]) -> HtrMetrics:
    return HtrMetrics(*map(sum, zip(*map(astuple, metrics), strict=True)))
