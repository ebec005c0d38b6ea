"""Generate augmented training batches from labelled corpora."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from models.entities.spans import ENTITY_TYPES, TAGS, EntitySpan, Sentence, encode_tag_indices
from models.entities.tagger import WINDOW_SIZE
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
from models.page import EntityType
from workers.training.tagger.augmentation import (
    NamesByType,
    TokenRun,
    add_ocr_errors,
    apply_historical_style,
    convert_to_title_case,
    convert_to_uppercase,
    replace_names,
)
from workers.training.tagger.partial_labels import drop_unlabelled_sections, find_unlabelled_types

_BATCH_SIZE = 16
_MIN_BATCHES = 3
_SENTENCES_PER_PASSAGE = 6
_OTHER_GUIDELINE_SAMPLE_RATE = 0.4
_NO_ENTITY_SAMPLE_RATE = 0.5
_UNLABELLED_WEIGHT = 0.3

type TaggerBatch = tuple[dict[str, NDArray[np.generic]], NDArray[np.float32]]


@dataclass(frozen=True)
class TaggerCorpus:
    sentences: Sequence[Sentence]
    guideline: int = 0
    """The index of its annotation guideline. 0 is the guideline that the tagger predicts."""


class BatchGenerator:
    def __init__(self, corpora: Sequence[TaggerCorpus], noise_rate: float) -> None:
        """`noise_rate` is the fraction of passages that get historical style and OCR errors."""
        self._noise_rate, self._random = noise_rate, Random(0)
        self._guidelines = np.array([corpus.guideline for corpus in corpora], np.int32)
        labelled = drop_unlabelled_sections([corpus.sentences for corpus in corpora])
        self._corpora = [list(filter(None, map(_split_into_runs, corpus))) for corpus in labelled]
        self._names = [_collect_names(corpus) for corpus in self._corpora]
        self._sample_rates = [_OTHER_GUIDELINE_SAMPLE_RATE if c.guideline else 1.0 for c in corpora]
        target_corpora = (
            c
            for c, guideline in zip(self._corpora, self._guidelines, strict=True)
            if guideline == 0
        )
        self._target_guideline_names = _collect_names(
            [runs for corpus in target_corpora for runs in corpus]
        )
        self._tag_weights = np.stack(
            [_build_tag_weights(types) for types in find_unlabelled_types(labelled)]
        )

    def iter_batches(self, featurizer: TokenFeaturizer) -> Iterator[TaggerBatch]:
        """Yield one epoch of network inputs, each with the target weight of every tag."""
        batch_tokens = _BATCH_SIZE * WINDOW_SIZE
        tokens, tag_weights, guidelines = self.build_token_stream(_MIN_BATCHES * batch_tokens)
        # The stream wraps round to fill its last batch.
        indices = np.arange(-(-len(tokens) // batch_tokens) * batch_tokens) % len(tokens)
        windows = indices.reshape(-1, WINDOW_SIZE).tolist()
        self._random.shuffle(windows)
        encoded = featurizer.encode_tokens(tokens)
        dropout = np.random.default_rng(self._random.getrandbits(32))
        for batch in np.reshape(windows, (-1, _BATCH_SIZE, WINDOW_SIZE)):
            inputs = featurizer.build_inputs(encoded[batch], dropout)
            inputs["guideline"] = guidelines[batch]
            yield inputs, tag_weights[batch]

    def set_seed(self, seed: int) -> None:
        self._random.seed(seed)

    def build_token_stream(
        self, min_tokens: int
    ) -> tuple[list[str], NDArray[np.float32], NDArray[np.int32]]:
        """Return one or more augmented epochs: tokens, their tag weights and their guidelines."""
        tokens: list[str] = []
        tags: list[int] = []
        sources: list[int] = []
        while len(tokens) < min_tokens:
            for source, passage in self._sample_passages():
                for words, type in self._augment_passage(passage, source):
                    tokens += words
                    tags += encode_tag_indices(type, len(words)) if type else [0] * len(words)
                sources += [source] * (len(tokens) - len(sources))
        return tokens, self._tag_weights[sources, tags], self._guidelines[sources]

    def _sample_passages(self) -> list[tuple[int, Sequence[Sequence[TokenRun]]]]:
        """Return shuffled (corpus index, consecutive sentences) pairs with random boundaries."""
        random = self._random
        passages: list[tuple[int, Sequence[Sequence[TokenRun]]]] = []
        for source, corpus in enumerate(self._corpora):
            first = -random.randrange(_SENTENCES_PER_PASSAGE)
            for start in range(first, len(corpus), _SENTENCES_PER_PASSAGE):
                passage = corpus[max(0, start) : start + _SENTENCES_PER_PASSAGE]
                has_names = any(run.type for runs in passage for run in runs)
                if random.random() < self._sample_rates[source] * (
                    1 if has_names else _NO_ENTITY_SAMPLE_RATE
                ):
                    passages.append((source, passage))
        random.shuffle(passages)
        return passages

    def _augment_passage(
        self, passage: Sequence[Sequence[TokenRun]], source: int
    ) -> Iterator[TokenRun]:
        random = self._random
        is_noisy = random.random() < self._noise_rate
        error_rate = random.uniform(0, 0.3) ** 2
        for runs in passage:
            runs = replace_names(runs, self._names[source], 0.2, random)
            if not self._guidelines[source]:
                runs = replace_names(runs, self._target_guideline_names, 0.08, random)
            length = sum(len(run.tokens) for run in runs)
            if random.random() < (0.08 if length < 12 else 0.01):
                runs = convert_to_uppercase(runs)
            elif random.random() < (0.15 if length < 12 else 0.01):
                runs = convert_to_title_case(runs)
            if is_noisy:
                runs = add_ocr_errors(apply_historical_style(runs, random), error_rate, random)
            yield from runs
            if get_sentence_separator(runs[-1].tokens[-1]) == BREAK_TOKEN:
                if not is_noisy or random.random() < 0.5:
                    yield TokenRun([BREAK_TOKEN], None)
            elif random.random() < 0.05:
                yield TokenRun([BREAK_TOKEN] * random.choice([1, 1, 8]), None)


def _split_into_runs(sentence: Sentence) -> list[TokenRun]:
    """Retokenize `sentence` and split it at its entity boundaries."""
    text, offsets = " ".join(sentence.tokens), get_joined_offsets(sentence.tokens)
    tokens, runs, consumed = tokenize_text(text), [], 0
    character_spans = (
        EntitySpan(s.type, offsets[s.start][0], offsets[s.end - 1][1]) for s in sentence.spans
    )
    for untrimmed in align_spans(get_token_offsets(text), character_spans):
        if (span := trim_punctuation(tokens, untrimmed)) and span.start >= consumed:
            runs += [TokenRun(tokens[consumed : span.start], None)]
            runs += [TokenRun(tokens[span.start : span.end], span.type)]
            consumed = span.end
    return [run for run in (*runs, TokenRun(tokens[consumed:], None)) if run.tokens]


def _collect_names(corpus: Sequence[Sequence[TokenRun]]) -> NamesByType:
    names: dict[EntityType, list[TokenRun]] = {type: [] for type in ENTITY_TYPES}
    for runs in corpus:
        for run in runs:
            if run.type:
                names[run.type].append(run)
    return names


def _build_tag_weights(unlabelled: Collection[EntityType]) -> NDArray[np.float32]:
    """Return the target weights for each annotated tag. `O` also permits `unlabelled` types."""
    weights = np.eye(len(TAGS), dtype=np.float32)
    weights[0, [tag[2:] in unlabelled for tag in TAGS]] = _UNLABELLED_WEIGHT
    return weights
