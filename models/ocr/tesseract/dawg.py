"""Look up words directly in a language pack's directed acyclic word graph (DAWG)."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from models.ocr.tesseract.traineddata import TrainedData
from models.text.normalization import normalize_text

_LAST_EDGE, _ENDS_WORD, _FLAG_BITS = 1, 4, 3
_CHARACTER_CLASS_COUNT = 32
"""Trigrams are counted over this many character classes; class 0 is the word boundary."""


class Dawg:
    """Lookups take normalized text: case, accents, long s, u/v and i/j are not distinguished."""

    def __init__(self, pack: TrainedData) -> None:
        alphabet_size, self._edges = pack.read_dawg()
        self._letter_bits = alphabet_size.bit_length()
        self._alphabet = [normalize_text(letter) for letter in pack.read_alphabet()]
        self._get_branches = lru_cache(maxsize=10_000)(self._read_branches)
        self._get_final_edges = lru_cache(maxsize=20_000)(self._find_final_edges)
        self._trigram_costs: list[float] = self._estimate_trigram_costs()

    def has_word(self, word: str) -> bool:
        return any(edge & _ENDS_WORD for edge in self._get_final_edges(word))

    def has_prefix(self, prefix: str) -> bool:
        return bool(self._get_final_edges(prefix))

    def compute_trigram_cost(self, text: str, is_complete: bool) -> float:
        """Return the negative log probability of `text` under the character trigram model."""
        total, trigram = 0.0, 0
        for character_class in [*map(_get_character_class, text), *[0] * is_complete]:
            trigram = trigram % _CHARACTER_CLASS_COUNT**2 * _CHARACTER_CLASS_COUNT + character_class
            total += self._trigram_costs[trigram]
        return total

    def _read_branches(self, node: int) -> dict[str, list[int]]:
        """Return the outgoing edges of `node`, grouped by character."""
        branches, edges = defaultdict(list), self._edges.data
        while True:
            edge, letter = divmod(edges[node], 1 << self._letter_bits)
            branches[self._alphabet[letter]].append(edge)
            if edge & _LAST_EDGE:
                return branches
            node += 1

    def _find_final_edges(self, prefix: str) -> tuple[int, ...]:
        edges: list[int] = []
        # One character of the pack may normalize to two, as ß does.
        for size in (1, 2)[: len(prefix)]:
            head, letter = prefix[:-size], prefix[-size:]
            for node in (
                {edge >> _FLAG_BITS for edge in self._get_final_edges(head)} - {0} if head else {0}
            ):
                edges += self._get_branches(node).get(letter, ())
        return tuple(edges)

    def _estimate_trigram_costs(self) -> list[float]:
        """Count trigrams in a vectorized breadth-first traversal, and return their costs."""
        edges, letters = np.divmod(self._edges.view(np.int64), 1 << self._letter_bits)
        alphabet_classes = [_get_character_class(letter[:1] or "?") for letter in self._alphabet]
        classes = np.array(alphabet_classes)[letters]
        last_edges = np.flatnonzero(edges & _LAST_EDGE)
        sizes = np.zeros(len(edges), int)
        first_edges = np.concatenate([[0], last_edges[:-1] + 1])
        sizes[first_edges] = last_edges - first_edges + 1
        counts = np.zeros(_CHARACTER_CLASS_COUNT**3)
        nodes = bigrams = np.zeros(1, int)
        while len(nodes):
            out_degrees = sizes[nodes]
            edge_indices = np.repeat(nodes - np.cumsum(out_degrees) + out_degrees, out_degrees)
            edge_indices += np.arange(out_degrees.sum())
            trigrams = (
                np.repeat(bigrams, out_degrees) * _CHARACTER_CLASS_COUNT + classes[edge_indices]
            )
            next_edges = edges[edge_indices]
            bigrams, nodes = trigrams % _CHARACTER_CLASS_COUNT**2, next_edges >> _FLAG_BITS
            endings = bigrams[next_edges & _ENDS_WORD > 0] * _CHARACTER_CLASS_COUNT
            counts += np.bincount(np.concatenate([trigrams, endings]), minlength=len(counts))
            nodes, bigrams = nodes[nodes > 0], bigrams[nodes > 0]
        trigram_counts = counts.reshape((_CHARACTER_CLASS_COUNT,) * 3)
        bigram_counts = trigram_counts.sum(0) + 1
        trigram_counts += 20 * bigram_counts / bigram_counts.sum(1, keepdims=True)
        return list(
            (-np.log(trigram_counts / trigram_counts.sum(2, keepdims=True))).ravel().tolist()
        )


def _get_character_class(letter: str) -> int:
    """Return a class that is distinct within one alphabet, whose code points are consecutive."""
    return ord(letter) % (_CHARACTER_CLASS_COUNT - 1) + 1
