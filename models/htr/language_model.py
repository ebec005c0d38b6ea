"""Character n-gram models, stored as counts so that fine-tuning can add to them.

An HTR model has a file `ngrams-LANGUAGE[-VARIETY].npz` for each language, or one `ngrams.npz` of
no stated language. All of them have the recognizer's alphabet.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats

NGRAMS_FILE = "ngrams.npz"
NGRAM_ORDER = 6
MAX_ALPHABET_SIZE = 255
"""An n-gram is packed into an integer, a byte per character: its alphabet index plus one."""
CONTEXT_MASK = 256 ** (NGRAM_ORDER - 1) - 1
_BACKOFF_WEIGHT = 6

type Integers = NDArray[np.int64]


class CharacterNgramModel:
    def __init__(self, alphabet: str, keys: Integers, counts: Integers) -> None:
        self.alphabet, self.keys, self.counts = alphabet, keys, counts
        self._labels = (keys & 255) - 1
        self._cumulative_counts = np.concatenate([[0], np.cumsum(counts)])
        self.get_next_probabilities = lru_cache(30_000)(self._compute_next_probabilities)

    @classmethod
    def create_empty(cls) -> Self:
        return cls("", np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def load_file(cls, file: Path) -> Self:
        with np.load(file) as arrays:
            alphabet = "".join(map(chr, arrays["alphabet"]))
            return cls(alphabet, np.cumsum(arrays["steps"]), arrays["counts"].astype(np.int64))

    def save_file(self, file: Path) -> None:
        np.savez_compressed(
            file,
            alphabet=np.array([ord(character) for character in self.alphabet], np.int32),
            steps=np.diff(self.keys, prepend=0),
            counts=self.counts.astype(np.uint32),
        )

    def extend_with_lines(self, lines: Iterable[str], alphabet: str) -> CharacterNgramModel:
        """Return a copy with the counts of `lines` added. `alphabet` must extend this model's."""
        characters = _encode_text(f" {' '.join(lines)} ", alphabet)
        count_tables, packed_ngrams = [(self.keys, self.counts)], characters
        for length in range(1, NGRAM_ORDER + 1):
            keys, counts = np.unique(packed_ngrams, return_counts=True)
            # Prune long singleton n-grams: they are most of the size and add little accuracy.
            is_retained = counts > (length > 3)
            count_tables.append((keys[is_retained], counts[is_retained]))
            packed_ngrams = packed_ngrams[:-1] << 8 | characters[length:]
        keys, counts = map(np.concatenate, zip(*count_tables, strict=True))
        keys, inverse = np.unique(keys, return_inverse=True)
        return CharacterNgramModel(alphabet, keys, np.bincount(inverse, counts).astype(np.int64))

    def compute_log_probabilities(self, text: str) -> Floats:
        """Return the log probability of each character of `text` that is in the alphabet.

        This is `get_next_probabilities` for a whole text at once, which starts after a space.
        """
        codes = _encode_text(f" {text}", self.alphabet)
        probabilities = np.full(len(codes), 1 / len(self.alphabet))
        ngrams = codes
        for context_length in range(min(NGRAM_ORDER, len(codes))):
            contexts = ngrams >> 8 << 8
            bounds = self.keys.searchsorted([contexts, contexts + 256, ngrams, ngrams + 1])
            before_context, after_context, before, after = self._cumulative_counts[bounds]
            backoff_counts = np.maximum(1, _BACKOFF_WEIGHT * (bounds[1] - bounds[0]))
            probabilities[context_length:] = (
                probabilities[context_length:] * backoff_counts + (after - before)
            ) / (backoff_counts + after_context - before_context)
            ngrams = ngrams[:-1] << 8 | codes[context_length + 1 :]
        return np.log(probabilities[1:], dtype=np.float32)

    def _compute_next_probabilities(self, context: int) -> Floats:
        """Return each character's probability after `context`, by Witten-Bell interpolation."""
        if context:
            backoff = self.get_next_probabilities(
                context & (256 ** ((context.bit_length() - 1) // 8) - 1)
            )
        else:
            backoff = np.full(len(self.alphabet), 1 / len(self.alphabet), np.float32)
        start, end = self.keys.searchsorted((context << 8, (context + 1) << 8)).tolist()
        if start == end:
            return backoff
        backoff_count = _BACKOFF_WEIGHT * (end - start)
        total = int(self._cumulative_counts[end] - self._cumulative_counts[start]) + backoff_count
        probabilities: Floats = backoff * (backoff_count / total)
        probabilities[self._labels[start:end]] += self.counts[start:end] / total
        return probabilities


def _encode_text(text: str, alphabet: str) -> Integers:
    codes = {character: code for code, character in enumerate(alphabet, 1)}
    return np.array([codes[character] for character in text if character in codes], np.int64)


def load_language_models(directory: Path) -> dict[str, CharacterNgramModel]:
    """Load the n-gram models in `directory`, keyed by file name."""
    files = sorted(directory.glob("ngrams-[a-z][a-z][a-z][.-]*")) or [directory / NGRAMS_FILE]
    return {file.name: CharacterNgramModel.load_file(file) for file in files}


def select_language_model(models: Mapping[str, CharacterNgramModel], text: str) -> str:
    """Return the key of the model under which `text` is most probable."""
    if len(models) == 1:
        return next(iter(models))
    return max(models, key=lambda name: float(models[name].compute_log_probabilities(text).sum()))


def parse_language(file_name: str) -> str | None:
    """Return the Tesseract language code in the name of an n-gram file, if it has one."""
    return next(iter(Path(file_name).stem.split("-")[1:]), None)
