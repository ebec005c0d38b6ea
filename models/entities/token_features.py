"""Token features for the tagger network: subword embeddings, characters and casing."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

WORD_LENGTH = 16
CASING_COUNT = 8
VECTORS_PER_VOCABULARY = 3
"""The first subword, the last subword, and the first subword of the lowercased token."""
MAX_PIECE_COUNT = 4
_MAX_PIECE_LENGTH = 24
_LEXICON_FILE = "lexicon.npz"


@dataclass(frozen=True)
class WordVectors:
    """Subword vocabularies and their quantized embeddings. Word-initial pieces start with ' '."""

    vocabularies: list[list[str]]
    quantized: NDArray[np.int8]
    """One row per subword, in vocabulary order. The embedding is `quantized * scale`."""
    scale: float


class TokenFeaturizer:
    def __init__(self, vectors: WordVectors, alphabet: str) -> None:
        # Row 0 is the zero vector, for tokens with no subword in a vocabulary.
        self._quantized = np.pad(vectors.quantized, ((1, 0), (0, 0)))
        self.vectors, self.alphabet = replace(vectors, quantized=self._quantized[1:]), alphabet
        self._character_ids = {letter: index for index, letter in enumerate(alphabet, 2)}
        self._vocabularies: list[tuple[dict[str, int], bool]] = []
        first_row = 1
        for pieces in vectors.vocabularies:
            rows = dict(zip(pieces, range(first_row, first_row + len(pieces)), strict=True))
            self._vocabularies.append((rows, " The" in rows or " A" in rows))
            first_row += len(pieces)
        self._encode_token_cached = lru_cache(maxsize=100_000)(self._encode_token)

    @classmethod
    def read_file(cls, model_directory: Path) -> Self:
        with np.load(model_directory / _LEXICON_FILE) as stored:
            text = stored["vocabularies"].tobytes().decode()
            vocabularies = [pieces.split("\n") for pieces in text.split("\t")]
            vectors = WordVectors(vocabularies, stored["steps"], float(stored["step"]))
            return cls(vectors, stored["alphabet"].tobytes().decode())

    def write_file(self, model_directory: Path) -> None:
        text = "\t".join("\n".join(pieces) for pieces in self.vectors.vocabularies)
        np.savez_compressed(
            model_directory / _LEXICON_FILE,
            vocabularies=np.frombuffer(text.encode(), np.uint8),
            steps=self.vectors.quantized,
            step=self.vectors.scale,
            alphabet=np.frombuffer(self.alphabet.encode(), np.uint8),
        )

    def encode_tokens(self, tokens: Sequence[str]) -> NDArray[np.int32]:
        """Return one row of integer ids per token, for `build_inputs`."""
        rows = np.frombuffer(b"".join(map(self._encode_token_cached, tokens)), np.int32)
        return rows.reshape(len(tokens), -1)

    def build_inputs(
        self, encoded: NDArray[np.int32], dropout: np.random.Generator | None = None
    ) -> dict[str, NDArray[np.generic]]:
        """Expand `encoded` tokens, with any leading batch dimensions, into network inputs."""
        vector_count = VECTORS_PER_VOCABULARY * len(self._vocabularies)
        characters, pieces, shape = np.split(encoded, [WORD_LENGTH, WORD_LENGTH + vector_count], -1)
        quantized, scale = self._quantized[pieces], self.vectors.scale
        if dropout:
            # Dropout at rate 0.5. One random bit per value is much faster than a Dropout layer.
            bits = np.frombuffer(dropout.bytes(quantized.size // 8 + 1), np.uint8)
            quantized *= (
                np.unpackbits(bits, count=quantized.size).view(np.int8).reshape(quantized.shape)
            )
            scale *= 2
        return {
            "vectors": quantized * np.float32(scale),
            "characters": np.ascontiguousarray(characters),
            "shape": np.ascontiguousarray(shape),
        }

    def _encode_token(self, word: str) -> bytes:
        if len(word) > WORD_LENGTH * 2:
            word = word[:WORD_LENGTH] + word[-WORD_LENGTH:]
        half = WORD_LENGTH // 2 - 1
        truncated = word if len(word) <= 2 * half else word[:half] + word[-half:]
        characters = [0, *(self._character_ids.get(letter, 1) for letter in truncated)]
        characters += [0] * (WORD_LENGTH - len(characters))
        pieces: list[int] = []
        shape = [_classify_casing(word)]
        for rows, cased in self._vocabularies:
            original = lower = _split_subwords(word.lower(), rows)
            if cased and not word.islower():
                # Vocabularies have few uppercase words except acronyms, so title-case headings.
                is_heading = word.isupper() and f" {word}" not in rows
                original = _split_subwords(word.title() if is_heading else word, rows)
            pieces += original[0], original[1], lower[0]
            shape += original[2], lower[2]
        return array("i", characters + pieces + shape).tobytes()


def _split_subwords(word: str, rows: dict[str, int]) -> tuple[int, int, int]:
    """Split `word` by greedy longest match.

    Return the embedding rows of its first and last subwords, and its subword count, capped at
    `MAX_PIECE_COUNT`, minus 1.
    """
    remainder, piece_rows, piece_count = f" {word}", [], 0
    while remainder:
        length = min(len(remainder), _MAX_PIECE_LENGTH)
        while length > 1 and remainder[:length] not in rows:
            length -= 1
        if row := rows.get(remainder[:length]):
            piece_rows.append(row)
        remainder, piece_count = remainder[length:], piece_count + 1
    first, last = (piece_rows[0], piece_rows[-1]) if piece_rows else (0, 0)
    return first, last, min(piece_count, MAX_PIECE_COUNT) - 1


def _classify_casing(word: str) -> int:
    digit_count = sum(map(str.isdigit, word))
    conditions = (
        digit_count == len(word),
        digit_count > len(word) / 2,
        word.islower(),
        word.isupper(),
        word.istitle(),
        word[0].isupper(),
        word.isalnum(),
        True,
    )
    return conditions.index(True)
