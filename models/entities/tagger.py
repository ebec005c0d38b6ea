"""Inference with a trained entity tagger.

Text is processed as one token stream in overlapping fixed-size windows. This needs no sentence
boundaries, which are unreliable in OCR output, avoids padding, and gives each entity the
neighbouring sentences as context.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from models.entities.crf import TagScores, compute_marginals, decode_viterbi
from models.entities.spans import ENTITY_TYPES, TAGS, EntitySpan, Sentence, decode_tags
from models.entities.token_features import TokenFeaturizer
from models.entities.tokenizer import (
    BREAK_TOKEN,
    align_spans,
    get_joined_offsets,
    get_sentence_separator,
    get_token_offsets,
    tokenize_text,
    trim_punctuation,
)
from models.litert import load_interpreter
from models.registry import ModelArtifact

WINDOW_SIZE = 64
INFERENCE_BATCH_SIZE = 4
_MARGIN = 8
_STRIDE = WINDOW_SIZE - 2 * _MARGIN
_PASSAGE_TOKENS = 64 * _STRIDE
_CONSISTENCY_RADIUS = 400
_CONSISTENCY_WEIGHT = 3.0
NETWORK_FILE = "network.tflite"
TAGGER_METADATA_FILE = "tagger.json"


class TaggerMetadata(msgspec.Struct, frozen=True):
    languages: tuple[str, ...]
    """Tesseract codes of the languages for which an ingest selects this tagger."""
    transitions: list[list[float]]
    inherited: tuple[str, ...] = ()
    """The languages of the base tagger that it was fine-tuned from."""

    trained_at: datetime | None = None
    """When training finished. `None` for the bundled tagger and those from release 0.1.0."""

    @property
    def supported_languages(self) -> tuple[str, ...]:
        """An empty tuple means that every language is accepted."""
        return self.languages + self.inherited


@dataclass(frozen=True)
class Tagger:
    featurizer: TokenFeaturizer
    predict_emissions: Callable[[Mapping[str, NDArray[np.generic]]], TagScores]
    """Maps the inputs for `INFERENCE_BATCH_SIZE` windows to their tag scores."""
    transitions: TagScores

    def find_entities(self, text: str) -> list[EntitySpan]:
        """Return the entities in `text` as character spans. A newline ends a sentence."""
        tokens, offsets = tokenize_text(text), get_token_offsets(text)
        if not tokens:
            return []
        tags, confidences = self._tag_tokens(tokens)
        spans = (trim_punctuation(tokens, span) for span in decode_tags(TAGS[tag] for tag in tags))
        return [
            EntitySpan(type, offsets[start][0], offsets[end - 1][1], min(confidences[start:end]))
            for type, start, end, _ in filter(None, spans)
        ]

    def label_sentences(self, sentences: Sequence[Sequence[str]]) -> list[Sentence]:
        """Return `sentences`, which may use any tokenization, with their entity spans."""
        text = "".join(
            " ".join(tokens) + get_sentence_separator(tokens[-1]) for tokens in sentences
        )
        offsets = get_joined_offsets([token for tokens in sentences for token in tokens])
        sentence_starts = list(accumulate(map(len, sentences), initial=0))
        sentence_spans: list[list[EntitySpan]] = [[] for _ in sentences]
        sentence_index = consumed = 0
        for span in align_spans(offsets, self.find_entities(text)):
            start = max(span.start, consumed)
            while start < span.end:
                while sentence_starts[sentence_index + 1] <= start:
                    sentence_index += 1
                sentence_start, consumed = (
                    sentence_starts[sentence_index],
                    min(span.end, sentence_starts[sentence_index + 1]),
                )
                sentence_spans[sentence_index].append(
                    span._replace(start=start - sentence_start, end=consumed - sentence_start)
                )
                start = consumed
        return [Sentence(*pair) for pair in zip(sentences, sentence_spans, strict=True)]

    def _tag_tokens(self, tokens: Sequence[str]) -> tuple[list[int], list[float]]:
        stream = [*[BREAK_TOKEN] * _MARGIN, *tokens, *[BREAK_TOKEN] * (_STRIDE + _MARGIN)]
        tags: list[int] = []
        confidences: list[float] = []
        for start in range(0, len(tokens), _PASSAGE_TOKENS):
            passage = stream[start : start + _PASSAGE_TOKENS + 2 * _MARGIN]
            starts = np.arange(0, min(_PASSAGE_TOKENS, len(tokens) - start), _STRIDE)
            windows = starts[:, None] + np.arange(WINDOW_SIZE)
            emissions = self._compute_emissions(self.featurizer.encode_tokens(passage)[windows])
            emissions[np.array([token == BREAK_TOKEN for token in passage])[windows], 1:] = -100
            marginals = compute_marginals(emissions, self.transitions)
            emissions += _compute_consistency_bonus(passage, marginals)[windows]
            best = decode_viterbi(emissions, self.transitions)
            marginals = compute_marginals(emissions, self.transitions)
            tag_confidences = np.take_along_axis(marginals, best[..., None], axis=2)
            tags += best[:, _MARGIN:-_MARGIN].ravel().tolist()
            confidences += tag_confidences[:, _MARGIN:-_MARGIN].ravel().tolist()
        return tags[: len(tokens)], confidences

    def _compute_emissions(self, windows: NDArray[np.int32]) -> TagScores:
        padded = np.pad(windows, ((0, -len(windows) % INFERENCE_BATCH_SIZE), (0, 0), (0, 0)))
        batches = np.split(padded, len(padded) // INFERENCE_BATCH_SIZE)
        scores = [self.predict_emissions(self.featurizer.build_inputs(batch)) for batch in batches]
        return np.concatenate(scores)[: len(windows)]


def _compute_consistency_bonus(passage: Sequence[str], marginals: TagScores) -> TagScores:
    """Return a score bonus for each token from the entity types of nearby equal tokens.

    For example, "Mr. Bosse" early on a page raises the PER score of a later bare "Bosse".
    """
    by_token = marginals[:, _MARGIN:-_MARGIN].reshape(-1, len(TAGS))
    by_type = by_token[:, 1:].reshape(len(by_token), len(ENTITY_TYPES), -1).sum(axis=2)
    indices_by_word = defaultdict(list)
    for index, token in enumerate(passage[_MARGIN : _MARGIN + len(by_token)]):
        if len(token) > 2 and token[0].isupper():
            indices_by_word[token.lower()].append(index)
    bonus = np.zeros((len(passage), len(TAGS)), np.float32)
    for repeated in (np.array(indices) for indices in indices_by_word.values() if len(indices) > 1):
        distances = np.abs(repeated[:, None] - repeated)
        nearby = ((distances > 0) & (distances < _CONSISTENCY_RADIUS)).astype(np.float32)
        votes = nearby @ by_type[repeated] / (nearby.sum(axis=1, keepdims=True) + 0.5)
        bonus[_MARGIN + repeated, 1:] = _CONSISTENCY_WEIGHT * votes.repeat(4, axis=1)
    return bonus


def read_tagger_metadata(model_directory: Path) -> TaggerMetadata:
    return msgspec.json.decode(
        (model_directory / TAGGER_METADATA_FILE).read_bytes(), type=TaggerMetadata
    )


@lru_cache(maxsize=2)
def load_tagger(model: ModelArtifact) -> Tagger:
    runner = load_interpreter(model.directory / NETWORK_FILE).get_signature_runner()
    transitions = np.array(read_tagger_metadata(model.directory).transitions, np.float32)
    lock = threading.Lock()

    def predict_emissions(inputs: Mapping[str, NDArray[np.generic]]) -> TagScores:
        with lock:  # The server's threads share this interpreter.
            scores: TagScores = runner(**inputs)["scores"]
        return scores

    return Tagger(TokenFeaturizer.read_file(model.directory), predict_emissions, transitions)
