"""An index of character n-grams that proposes where in the references a line may come from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.sections.references import ReferenceText
from models.text.search_key import get_text_key

_SEPARATOR = "\0" * 64
_DIAGONAL_BIN_SIZE = 8
_MAX_NGRAM_COUNT = 48
_MIN_VOTES = 2
_MAX_SEEDS_PER_CHUNK = 5
_BATCH_SIZE = 2000
_LARGE_KEY_LENGTH = 1_000_000

type Integers = NDArray[np.int64]


class NgramIndex:
    """The concatenated search keys of `texts`, indexed by n-gram."""

    def __init__(self, texts: Sequence[ReferenceText]) -> None:
        self.texts = texts
        self.text_keys = [get_text_key(text.text) for text in texts]
        self.key = _SEPARATOR + _SEPARATOR.join(self.text_keys) + _SEPARATOR
        lengths = np.array([len(key) for key in self.text_keys], np.int64)
        self._ends = np.cumsum(lengths + len(_SEPARATOR))
        self.starts: list[int] = (self._ends - lengths).tolist()
        # In a large key, most short n-grams exceed `_MAX_NGRAM_COUNT`.
        self._ngram_size = 5 if len(self.key) < _LARGE_KEY_LENGTH else 7
        hashes = _hash_ngrams(self.key, self._ngram_size)
        self._positions = np.argsort(hashes).astype(np.int32)
        self._hashes, self._offsets, counts = np.unique(
            hashes[self._positions], return_index=True, return_counts=True
        )
        self._counts = np.where(counts <= _MAX_NGRAM_COUNT, counts, 0)

    def find_seeds(self, chunks: Sequence[str]) -> list[list[tuple[int, int]]]:
        """Return, for each chunk, the likeliest `(text index, offset in key)` of its start."""
        seeds: list[list[tuple[int, int]]] = [[] for _ in chunks]
        for first in range(0, len(chunks), _BATCH_SIZE):
            chunk_indexes, offsets = self._find_best_diagonals(chunks[first : first + _BATCH_SIZE])
            text_indexes = np.searchsorted(self._ends, offsets).clip(max=len(self.texts) - 1)
            for chunk_index, text_index, offset in zip(
                chunk_indexes.tolist(), text_indexes.tolist(), offsets.tolist(), strict=True
            ):
                seeds[first + chunk_index].append((text_index, offset))
        return seeds

    def _find_best_diagonals(self, chunks: Sequence[str]) -> tuple[Integers, Integers]:
        """Count shared n-grams by chunk and diagonal. Return each chunk's best diagonals."""
        lengths = np.array([len(chunk) + 1 for chunk in chunks])
        hashes = _hash_ngrams("\1".join(chunks) + "\1" * self._ngram_size, self._ngram_size)
        chunk_indexes = np.repeat(np.arange(len(chunks)), lengths)
        columns = np.arange(len(hashes)) - (np.cumsum(lengths) - lengths)[chunk_indexes]
        slots = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        counts = np.where(self._hashes[slots] == hashes, self._counts[slots], 0)

        queries = np.repeat(np.arange(len(hashes)), counts)
        ranks = np.arange(len(queries)) - (np.cumsum(counts) - counts)[queries]
        diagonals = self._positions[self._offsets[slots][queries] + ranks] - columns[queries]
        hits = np.sort(chunk_indexes[queries] << 32 | diagonals)

        # Hits on nearby diagonals form one group, which tolerates insertions and deletions.
        group_starts = np.flatnonzero(np.diff(hits, prepend=-(2**40)) > _DIAGONAL_BIN_SIZE)
        votes = np.diff(group_starts, append=len(hits))
        group_starts, votes = group_starts[votes >= _MIN_VOTES], votes[votes >= _MIN_VOTES]
        medians = hits[group_starts + votes // 2]
        medians = medians[np.lexsort((-votes, medians >> 32))]
        group_chunks = medians >> 32
        group_ranks = np.arange(len(medians)) - np.searchsorted(group_chunks, group_chunks)
        best = medians[group_ranks < _MAX_SEEDS_PER_CHUNK]
        return best >> 32, best & 0xFFFFFFFF


def _hash_ngrams(key: str, size: int) -> NDArray[np.uint64]:
    code_points = np.frombuffer(key.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    count = len(code_points) - size + 1
    hashes = np.zeros(count, np.uint64)
    for offset in range(size):
        hashes = hashes * np.uint64(1_000_003) + code_points[offset : offset + count]
    return hashes
