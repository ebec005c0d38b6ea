"""Recognize a small sample of lines to select the language pack and the image enhancement."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.ocr.decoding.ctc import compute_frame_confidences, decode_best_path
from models.ocr.decoding.language_model import load_language_model
from models.ocr.layout.baselines import trace_baselines
from models.ocr.layout.line_detection import group_components_into_rows
from models.ocr.layout.line_images import ENHANCEMENTS, extract_line_image
from models.ocr.layout.preprocessing import LETTER_HEIGHT, PreprocessedPage
from models.ocr.tesseract.lstm_inference import load_network

_SAMPLE_LINE_COUNT = 10
_MAX_LINE_WIDTH = 48 * LETTER_HEIGHT
MIN_PRINT_CONFIDENCE, _HIGH_CONFIDENCE = 0.76, 0.93
_MIN_ENHANCEMENT_GAIN = 0.015


@dataclass(frozen=True)
class SampleResult:
    language: str
    lines: list[str]
    line_losses: list[float]
    """The negative log confidence of each line."""

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def mean_confidence(self) -> float:
        """The geometric mean of the network's confidence per character."""
        return _compute_character_confidence(self.text, sum(self.line_losses))

    @property
    def smoothed_confidence(self) -> float:
        """`mean_confidence` with four low-confidence characters added, to penalize short text."""
        return _compute_character_confidence(f"{self.text}????", sum(self.line_losses) + 4)

    @property
    def is_print(self) -> bool:
        """Handwriting, other scripts and upside-down print all score well below this threshold."""
        return self.mean_confidence >= 0.84

    def score_lines(self) -> NDArray[np.float64]:
        """Return each line's mean of its confidence and its fraction of letters in known words."""
        is_known_word, scores = load_language_model((self.language,)).is_known_word, []
        for line, loss in zip(self.lines, self.line_losses, strict=True):
            words = re.findall(r"[^\W\d_]{3,}", line)
            known_words = [
                word
                for word in words
                if is_known_word(word) or is_known_word(word.replace("f", "s"))
            ]
            scores.append(
                _compute_character_confidence(line, loss)
                + len("".join(known_words)) / len("".join(words) or "?")
            )
        return np.array([score / 2 for score in scores])


def _compute_character_confidence(text: str, loss: float) -> float:
    character_count = len("".join(text.split()))
    return math.exp(-loss / character_count) if character_count else 0.0


class LineSample:
    def __init__(self, pages: Sequence[PreprocessedPage]) -> None:
        rows = [
            (page, row)
            for page in pages
            for row in group_components_into_rows(page.connected_components)
        ]
        max_width = max((row.box.width for _, row in rows), default=0)
        long_rows = [
            pair for pair in rows if pair[1].box.width >= min(max_width, _MAX_LINE_WIDTH) / 3
        ]
        count = min(_SAMPLE_LINE_COUNT, len(long_rows))
        sampled_rows = [long_rows[index * len(long_rows) // count] for index in range(count)]
        self._lines = [
            (page, traced_line.truncate_to(_MAX_LINE_WIDTH))
            for page, row in sampled_rows
            for traced_line in trace_baselines([row], page.connected_components)
        ]
        self._results: dict[tuple[str, str], SampleResult] = {}

    def __len__(self) -> int:
        return len(self._lines)

    def recognize_lines(self, language: str, enhancement: str = "none") -> SampleResult:
        if (language, enhancement) not in self._results:
            self._results[language, enhancement] = self._run_network(language, enhancement)
        return self._results[language, enhancement]

    def select_enhancement(self, language: str) -> str:
        """Return the name of the best enhancement for `language`, or "none".

        Enhancements are tried only at medium confidence, and one is selected only if its mean gain,
        less 1.5 standard errors, exceeds `_MIN_ENHANCEMENT_GAIN`.
        """
        baseline = self.recognize_lines(language)
        if not MIN_PRINT_CONFIDENCE < baseline.mean_confidence < _HIGH_CONFIDENCE or len(self) < 4:
            return "none"
        baseline_scores = baseline.score_lines()

        def estimate_min_gain(name: str) -> float:
            gains = self.recognize_lines(language, name).score_lines() - baseline_scores
            return float(gains.mean() - 1.5 * gains.std() / math.sqrt(len(gains)))

        best = max(ENHANCEMENTS, key=estimate_min_gain)
        return best if estimate_min_gain(best) > _MIN_ENHANCEMENT_GAIN else "none"

    def _run_network(self, language: str, enhancement: str) -> SampleResult:
        network = load_network(language)
        line_images = [
            extract_line_image(*line, network.height, ENHANCEMENTS[enhancement])
            for line in self._lines
        ]
        predictions = network.predict_probabilities(
            [line_image.pixels for line_image in line_images]
        )
        lines = [decode_best_path(line, network.alphabet) for line in predictions]
        return SampleResult(
            language,
            lines,
            [-float(np.log(compute_frame_confidences(line)).sum()) for line in predictions],
        )
