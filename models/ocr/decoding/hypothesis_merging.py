"""Merge two recognition hypotheses for one line, word by word."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from models.page import Word

_MAX_WORD_OVERLAP = 3
"""Boxes that overlap by at most this many pixels belong to different words."""
_MIN_FIRST_ONLY_CONFIDENCE, _MIN_SECOND_ONLY_CONFIDENCE = 50, 85
"""The confidence required of a word that occurs only in the first, or the second, hypothesis."""


def merge_hypotheses(first: Sequence[Word], second: Sequence[Word]) -> list[Word]:
    merged: list[Word] = []
    for first_words, second_words in align_words(first, second):
        if not (first_words and second_words):
            if compute_weighted_confidence(first_words or second_words) > (
                _MIN_FIRST_ONLY_CONFIDENCE if first_words else _MIN_SECOND_ONLY_CONFIDENCE
            ):
                merged += first_words or second_words
        elif [word.text for word in first_words] == [word.text for word in second_words]:
            merged += max(first_words, second_words, key=compute_weighted_confidence)
        else:
            winner, loser = sorted(
                (first_words, second_words), key=compute_weighted_confidence, reverse=True
            )
            merged += (
                _discount_confidence(word, compute_weighted_confidence(loser)) for word in winner
            )
    return merged


def align_words(
    first: Sequence[Word], second: Sequence[Word]
) -> Iterator[tuple[list[Word], list[Word]]]:
    """Yield each hypothesis's words between the positions where both have a space."""
    indexed_words = [
        (word, hypothesis_index)
        for hypothesis_index, words in enumerate((first, second))
        for word in words
    ]
    pair: tuple[list[Word], list[Word]] = [], []
    right = 0
    for word, hypothesis_index in sorted(indexed_words, key=lambda entry: entry[0].box.x):
        if any(pair) and word.box.x >= right - _MAX_WORD_OVERLAP:
            yield pair
            pair = [], []
        pair[hypothesis_index].append(word)
        right = max(right, word.box.right)
    if any(pair):
        yield pair


def compute_weighted_confidence(words: Sequence[Word]) -> float:
    character_count = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / character_count


def _discount_confidence(word: Word, competing_confidence: float) -> Word:
    """Condition `word`'s confidence on it and the competing word not both being correct."""
    own, competing = word.confidence / 100, min(competing_confidence, 99) / 100
    return replace(word, confidence=round(100 * own * (1 - competing) / (1 - own * competing)))
