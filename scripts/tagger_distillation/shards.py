"""Encode text for the teacher, and augmented copies of it for the student.

The teacher labels the original tokens. The student reads copies with changed case, spelling and OCR
errors, and learns the labels of the original: `Winter` is no name, whatever its case.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import chain
from random import Random

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from models.entities.token_features import TokenFeaturizer
from models.entities.tokenizer import BREAK_TOKEN, tokenize_text
from workers.training.tagger.augmentation import capitalize_token, corrupt_token

_SEGMENT_LENGTH = 96
_MAX_SUBWORDS_PER_TOKEN = 8
_MEDIEVAL_LETTERS = str.maketrans("vjV", "uiU")


class PiecePosition(IntEnum):
    """Which part of its original token an augmented token is, after OCR errors split it."""

    WHOLE = 0
    FIRST = 1
    MIDDLE = 2
    LAST = 3


@dataclass(frozen=True)
class SubwordStream:
    ids: NDArray[np.int32]
    token_starts: NDArray[np.int64]
    """The index in `ids` of each token's first subword."""


@dataclass(frozen=True)
class Shard:
    subwords: SubwordStream
    features: NDArray[np.int32]
    """One row of `TokenFeaturizer.encode_tokens` per distinct augmented token."""
    examples: NDArray[np.int32]
    """Per augmented token: its row in `features`, its original's index, its `PiecePosition`."""


def encode_subwords(tokens: Sequence[str], tokenizer: Tokenizer) -> SubwordStream:
    distinct = list(dict.fromkeys(tokens))
    space_id, end_id = tokenizer.token_to_id("▁"), tokenizer.token_to_id("</s>")
    subwords = {
        token: [id for id in encoding.ids if id != space_id][:_MAX_SUBWORDS_PER_TOKEN] or [end_id]
        for token, encoding in zip(
            distinct, tokenizer.encode_batch(distinct, add_special_tokens=False), strict=True
        )
    }
    rows = [subwords[token] for token in tokens]
    lengths = np.fromiter(map(len, rows), np.int64)
    return SubwordStream(
        np.fromiter(chain.from_iterable(rows), np.int32), lengths.cumsum() - lengths
    )


def build_shard(
    tokens: Sequence[str],
    tokenizer: Tokenizer,
    featurizer: TokenFeaturizer,
    *,
    copy_count: int,
    is_latin: bool,
    seed: int,
) -> Shard:
    random, rows, examples = Random(seed), dict[str, int](), list[int]()
    for _ in range(copy_count):
        for start in range(0, len(tokens), _SEGMENT_LENGTH):
            segment = _change_case(list(tokens[start : start + _SEGMENT_LENGTH]), is_latin, random)
            for token, index, position in _add_ocr_errors(segment, random):
                examples += rows.setdefault(token, len(rows)), start + index, position
    return Shard(
        encode_subwords(tokens, tokenizer),
        featurizer.encode_tokens(list(rows)),
        np.array(examples, np.int32).reshape(-1, 3),
    )


def _change_case(tokens: list[str], is_latin: bool, random: Random) -> list[str]:
    if is_latin and random.random() < 0.4:
        tokens = list(map(_apply_medieval_spelling, tokens))
        if random.random() < 0.6:  # Most scribes do not capitalize names.
            return [token.lower() for token in tokens]
    if random.random() < 0.06:  # Eighteenth-century printers capitalize many nouns.
        tokens = [
            capitalize_token(t) if len(t) > 3 and random.random() < 0.3 else t for t in tokens
        ]
    if random.random() < 0.35:  # A headline.
        start, is_uppercase = random.randrange(len(tokens)), random.random() < 0.35
        min_length = random.choice([1, 4])
        for index in range(start, min(len(tokens), start + random.randint(4, 16))):
            if is_uppercase:
                tokens[index] = tokens[index].upper()
            elif len(tokens[index]) >= min_length:
                tokens[index] = capitalize_token(tokens[index])
    return tokens


@cache
def _apply_medieval_spelling(token: str) -> str:
    return token.translate(_MEDIEVAL_LETTERS).replace("ae", "e")


def _add_ocr_errors(tokens: Sequence[str], random: Random) -> Iterator[tuple[str, int, int]]:
    """Yield each resulting token, the index of its original, and its `PiecePosition`."""
    is_noisy = random.random() < 0.5
    error_rate = random.uniform(0, 0.28) ** 2 if is_noisy else 0
    has_long_s = is_noisy and random.random() < 0.12
    for index, token in enumerate(tokens):
        if token == BREAK_TOKEN:
            if not is_noisy or random.random() < 0.5:
                yield token, index, 0
            continue
        if has_long_s:
            token = token[:-1].replace("s", "f") + token[-1]
        if not is_noisy or random.random() >= error_rate * len(token):
            yield token, index, 0
        elif len(pieces := tokenize_text(corrupt_token(token, random))) == 1:
            yield pieces[0], index, 0
        elif pieces:
            yield pieces[0], index, PiecePosition.FIRST
            yield from ((piece, index, PiecePosition.MIDDLE) for piece in pieces[1:-1])
            yield pieces[-1], index, PiecePosition.LAST
