"""Decode a line's label probabilities into words by CTC beam search with a word language model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter, mul

import numpy as np

from models.arrays import Floats
from models.ocr.decoding.confusion_tables import build_character_candidates
from models.ocr.decoding.ctc import compute_frame_confidences, mark_run_starts, sum_adjacent_frames
from models.ocr.decoding.language_model import WordLanguageModel
from models.page import LINE_END_HYPHENS

_LANGUAGE_MODEL_WEIGHT = 0.5
_WORD_BONUS = 1.3
"""Word insertion bonus. Without it the language model would favour dropping short words."""
_BEAM_WIDTH = 10
_MIN_LABEL_PROBABILITY = 5e-4
_MIN_PATH_WEIGHT = 1e-4
_CONFIDENT_SPACE_PROBABILITY = 0.9
_CONFIDENT_WORD_PROBABILITY = 0.9
_CONFIDENT_COMMON_WORD_PROBABILITY = 0.7
_MAX_COMMON_WORD_COST = 9
_MIN_LINE_LOG_CONFIDENCE = math.log(0.62)
"""Below this, a line is handwriting or ornament: beam search is slow and yields false words."""
_CONFIDENCE_WEIGHTS = (2.84, 0.46, 7.24, 3.27, -0.17, -1.58)
PUNCTUATION = ".,;:!?()[]\"'”“’‘„»«"

type _BeamKey = tuple[str, str, int]
"""The completed words, the current partial word, and the last label."""
type _Frame = list[tuple[int, float]]


@dataclass(frozen=True)
class DecodedWord:
    """A word and its frame range `[start, end)` in the line."""

    text: str
    start: int
    end: int
    confidence: float


class BeamSearchDecoder:
    def __init__(
        self, alphabet: Sequence[str], language_model: WordLanguageModel, restore_long_s: bool
    ) -> None:
        self._alphabet, self._language_model = alphabet, language_model
        self._blank, self._space = alphabet.index(""), alphabet.index(" ")
        self._candidates = build_character_candidates(alphabet, restore_long_s)
        self._confusable_characters = {
            candidates[0][0]
            for candidates in self._candidates
            if any(prior > 0.05 for _, prior in candidates[1:])
        }
        self._get_token_weight = lru_cache(maxsize=30_000)(self._compute_token_weight)

    def decode_words(self, probabilities: Floats, prefix: str = "") -> list[DecodedWord]:
        """Decode one line. `prefix` is the start of a word hyphenated on the previous line."""
        best_labels = probabilities.argmax(1)
        frame_confidences = compute_frame_confidences(probabilities).tolist()
        spaces = probabilities[:, self._space]
        is_confident_space = sum_adjacent_frames(spaces) > _CONFIDENT_SPACE_PROBABILITY
        breaks = np.flatnonzero((best_labels == self._space) & is_confident_space).tolist()
        frame_characters = [
            self._alphabet[label]
            for label in np.where(mark_run_starts(best_labels), best_labels, self._blank).tolist()
        ]
        spans = [
            (previous_break + 1, end, greedy_text)
            for previous_break, end in pairwise([-1, *breaks, len(best_labels)])
            if (greedy_text := "".join(frame_characters[previous_break + 1 : end]).strip())
        ]
        character_count = sum(len(greedy_text) for _, _, greedy_text in spans)
        line_log_confidence = sum(map(math.log, frame_confidences)) / (1 + character_count)
        decoded_words = []
        for start, end, greedy_text in spans:
            text, posterior = greedy_text, 1.0
            if line_log_confidence < _MIN_LINE_LOG_CONFIDENCE:
                posterior = 0.0
            elif prefix or not self._can_skip_search(
                greedy_text, min(frame_confidences[start:end])
            ):
                text, posterior = self._run_beam_search(
                    probabilities[start:end], prefix, end == spans[-1][1]
                )
            words = text.split()
            bounds = pairwise(
                start + boundary for boundary in _find_word_boundaries(words, spaces[start:end])
            )
            for word, (left, right) in zip(words, bounds, strict=False):
                log_confidence = sum(map(math.log, frame_confidences[left:right]))
                log_confidence /= math.sqrt(len(word))
                confidence = self._estimate_confidence(
                    prefix + word, log_confidence, line_log_confidence, posterior
                )
                decoded_words.append(DecodedWord(word, left, right, confidence))
                prefix = ""
        return decoded_words

    def _can_skip_search(self, greedy_text: str, min_confidence: float) -> bool:
        """Return whether the word is known and confident, so beam search would only confirm it."""
        word = greedy_text.strip(PUNCTUATION)
        if not (
            word.isalpha()
            and self._language_model.is_known_word(word)
            and self._confusable_characters.isdisjoint(greedy_text)
        ):
            return False
        return min_confidence > (
            _CONFIDENT_COMMON_WORD_PROBABILITY
            if self._language_model.compute_cost(word) < _MAX_COMMON_WORD_COST
            else _CONFIDENT_WORD_PROBABILITY
        )

    def _estimate_confidence(
        self, token: str, log_confidence: float, line_log_confidence: float, posterior: float
    ) -> float:
        """Estimate the probability that `token` is correct, by logistic regression.

        `_CONFIDENCE_WEIGHTS` were fitted to transcribed pages.
        """
        word = token.strip(PUNCTUATION)
        cost = self._language_model.compute_cost(word.rstrip(LINE_END_HYPHENS), word.endswith("-"))
        features = (
            1,
            log_confidence,
            line_log_confidence,
            posterior,
            min(cost, 25),
            1 / max(1, len(word)),
        )
        logit = sum(map(mul, features, _CONFIDENCE_WEIGHTS, strict=True))
        return 1 / (1 + math.exp(min(50, -logit)))

    def _compute_token_weight(self, token: str, is_prefix: bool) -> float:
        bonus = _WORD_BONUS * any(map(str.isalnum, token))
        cost = min(self._language_model.compute_cost(token, is_prefix), 1000)
        return math.exp(bonus - _LANGUAGE_MODEL_WEIGHT * cost)

    def _run_beam_search(
        self, probabilities: Floats, prefix: str, ends_line: bool
    ) -> tuple[str, float]:
        """Return the best hypothesis and its fraction of the total weight of all hypotheses."""
        frames: list[_Frame] = [[] for _ in probabilities]
        frame_indices, labels = np.nonzero(probabilities > _MIN_LABEL_PROBABILITY)
        label_probabilities = probabilities[frame_indices, labels].tolist()
        for frame_index, label, probability in zip(
            frame_indices.tolist(), labels.tolist(), label_probabilities, strict=True
        ):
            frames[frame_index].append((label, probability))
        beam: dict[_BeamKey, float] = {("", prefix, self._blank): 1.0}
        for previous_frame, frame in pairwise([[], *frames]):
            if not (len(frame) == len(previous_frame) == 1 and frame[0][0] == previous_frame[0][0]):
                beam = self._advance_beam(beam, frame)
        hypotheses: dict[str, float] = defaultdict(float)
        for (completed_words, word, _), weight in beam.items():
            is_hyphenated = ends_line and len(word) > 1 and word[-1] in LINE_END_HYPHENS
            word_weight = (
                self._get_token_weight(word[:-1], True)
                if is_hyphenated
                else self._get_token_weight(word, False)
            )
            hypotheses[(completed_words + word).rstrip()] += (
                weight * word_weight / self._get_token_weight(word, True)
            )
        text, weight = max(hypotheses.items(), key=itemgetter(1))
        return text[len(prefix) :], weight / sum(hypotheses.values())

    def _advance_beam(self, beam: dict[_BeamKey, float], frame: _Frame) -> dict[_BeamKey, float]:
        get_weight, paths = self._get_token_weight, defaultdict[_BeamKey, float](float)
        for (completed_words, word, last_label), path_weight in beam.items():
            for label, probability in frame:
                if (weight := path_weight * probability) < _MIN_PATH_WEIGHT:
                    continue
                if label in (last_label, self._blank) or (label == self._space and not word):
                    paths[completed_words, word, label] += weight
                elif label == self._space:
                    paths[f"{completed_words}{word} ", "", label] += (
                        weight * get_weight(word, False) / get_weight(word, True)
                    )
                else:
                    prefix_weight = get_weight(word, True)
                    for candidate, prior in self._candidates[label]:
                        if weight * prior >= _MIN_PATH_WEIGHT:
                            extended_word = word + candidate
                            paths[completed_words, extended_word, label] += (
                                weight * prior * get_weight(extended_word, True) / prefix_weight
                            )
        ranked = sorted(paths.items(), key=itemgetter(1), reverse=True)[:_BEAM_WIDTH]
        return {path: weight / ranked[0][1] for path, weight in ranked}


def _find_word_boundaries(words: Sequence[str], spaces: Floats) -> list[int]:
    """Return the word boundaries: the most probable space frames near the expected offsets."""
    boundaries, character_count, expected_offset = [0], len(" ".join(words)), -0.5
    for word in words[:-1]:
        expected_offset += len(word) + 1
        distance = (np.arange(len(spaces)) / len(spaces) * character_count - expected_offset) / 2
        boundaries.append(max(boundaries[-1], int((np.log(spaces + 1e-4) - distance**2).argmax())))
    return [*boundaries, len(spaces)]
