"""Put the words of a right-to-left line into logical order."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise

from models.page import Word
from models.text.direction import is_right_to_left


def restore_logical_order(words: Sequence[Word]) -> tuple[Word, ...]:
    """Reverse a mainly right-to-left line whose words are listed from the left.

    A run of left-to-right words within it, such as a Latin name, keeps its order.
    """
    rtl_words = [word for word in words if is_right_to_left(word.text)]
    if not rtl_words or len(rtl_words) < sum(map(_is_left_to_right, words)):
        return tuple(words)
    ordered_words = rtl_words if len(rtl_words) > 1 else words
    steps = [second.box.x - first.box.x for first, second in pairwise(ordered_words)]
    if 2 * sum(step > 0 for step in steps) <= len(steps):
        return tuple(words)
    return tuple(reverse_visual_order(words))


def reverse_visual_order(words: Sequence[Word]) -> list[Word]:
    runs = [(is_ltr, list(run)) for is_ltr, run in groupby(words, key=_is_left_to_right)]
    return [word for is_ltr, run in reversed(runs) for word in (run if is_ltr else run[::-1])]


def _is_left_to_right(word: Word) -> bool:
    has_direction = any(unicodedata.bidirectional(letter) == "L" for letter in word.text)
    return has_direction and not is_right_to_left(word.text)
