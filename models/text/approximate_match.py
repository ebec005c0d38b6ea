"""Find a phrase in a page's search key despite recognition errors and unlisted abbreviations.

A match shares `required_gram_count` n-grams with the phrase, which lets an index select candidate
pages. Its weighted edit cost is within a budget that grows with the length of the phrase.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from models.page import CompactStruct
from models.text.search_key import get_word_key

GRAM_LENGTH = 4
MIN_KEY_LENGTH = 6
MAX_KEY_LENGTH = 400

_WORD_START, _LINE_START, _ABBREVIATED, _UNCERTAIN, _SURE = 1, 2, 4, 8, 16
_MIN_CERTAIN_CONFIDENCE = 85
_MIN_SURE_CONFIDENCE = 98
_MIN_CLEAN_PRINT_QUALITY = 0.85

_REQUIRED_GRAM_SHARE = 0.4
_BUDGET_PER_LETTER = 0.29
_UNBUDGETED_LETTERS = 6
_MIN_BUDGET = 0.45
"""Enough for a missing initial."""
_INITIAL_COST = 0.3
_DOUBLED_LETTER_COST = 0.1
_ABBREVIATION_COST = 0.35
_CONFUSION_COST = 0.7
_MID_WORD_COST = 0.7
_UNCERTAIN_FACTOR = 0.7
_SURE_FACTOR = 1.5
_WORD_ALLOWANCE = 1
_WORD_ALLOWANCE_PER_LETTER = 0.25
_WORD_EXCESS_FACTOR = 3
_ENDING_FACTOR = 1.3
_SINGLE_WORD_ENDING_FACTOR = 3
"""The other inflections of a word differ only in its ending."""
_MAX_EDITS_PER_COST = 2.5
_MINIMS = "inu"
_CONFUSIONS = frozenset(
    pair
    for letters in ("inu", "ct", "ce", "eo", "ao", "rt", "ri", "sfl", "li", "lb", "dt", "sz", "cs")
    for pair in (first + second for first in letters for second in letters)
)


class MarkedKey(CompactStruct, frozen=True):
    """A search key, with the evidence that makes an edit at each character more plausible."""

    text: str
    marks: bytes
    """Flags for each character, and for the offset after the last."""
    page_length: int
    """The length of the page's own text. The rest is the beginning of the next page."""
    tolerance: float = 1
    """Scales the budget."""


class KeyWord(NamedTuple):
    text: str
    confidence: int
    starts_line: bool


class ApproximateMatch(NamedTuple):
    start: int
    end: int
    cost: float


def get_tolerance(is_handwritten: bool, quality: float | None) -> float:
    """Return the budget factor for a page read with `quality` (0 to 1); 0 allows no edits."""
    if quality is None:
        return float(is_handwritten)
    if is_handwritten:
        return min(1.1, max(0.8, 1.9 - quality))
    return 0 if quality >= _MIN_CLEAN_PRINT_QUALITY else min(1, 0.7 + 2 * (0.9 - quality))


def build_marked_key(
    words: Sequence[KeyWord], next_words: Iterable[KeyWord], expand: bool, tolerance: float
) -> MarkedKey:
    """Return the key of a page's `words`, followed by `next_words` from the next page."""
    keys, marks, line_flag, lengths = [], bytearray(), 0, []
    # Imported text has one default confidence, which is no evidence.
    has_confidences = len({word.confidence for word in words}) > 1
    for part in (words, next_words):
        for text, confidence, starts_line in part:
            line_flag |= _LINE_START * starts_line
            if key := get_word_key(text, expand):
                flags = _ABBREVIATED * (not text.isascii() or ";" in text)
                flags |= _UNCERTAIN * (confidence < _MIN_CERTAIN_CONFIDENCE)
                flags |= _SURE * (has_confidences and confidence >= _MIN_SURE_CONFIDENCE)
                keys.append(key)
                marks.append(flags | line_flag | _WORD_START)
                marks += bytes([flags]) * (len(key) - 1)
                line_flag = 0
        lengths.append(len(marks))
    marks.append(_WORD_START)
    return MarkedKey("".join(keys), bytes(marks), lengths[0], tolerance)


class ApproximatePattern:
    def __init__(self, words: Sequence[str]) -> None:
        word_keys = list(filter(None, map(get_word_key, words)))
        self.key = key = "".join(word_keys)
        self._word_lengths = list(map(len, word_keys))
        self._word_ends = list(accumulate(self._word_lengths))
        self._grams = [
            (offset, key[offset : offset + GRAM_LENGTH])
            for offset in range(len(key) - GRAM_LENGTH + 1)
        ]
        self.grams = list(dict.fromkeys(gram for _, gram in self._grams))
        self._budget = (len(key) - _UNBUDGETED_LETTERS) * _BUDGET_PER_LETTER
        self._ending_factor = _ENDING_FACTOR
        if len(word_keys) == 1:
            self._budget = (len(key) - 4) / 5 if len(key) > 7 else 0
            self._ending_factor = _SINGLE_WORD_ENDING_FACTOR
        # A missing initial removes one n-gram, and any other edit up to GRAM_LENGTH.
        gram_count = len(self.grams)
        self.required_gram_count = max(
            min(2, gram_count),
            gram_count - 1
            if self._budget <= _MIN_BUDGET
            else min(gram_count - GRAM_LENGTH, ceil(gram_count * _REQUIRED_GRAM_SHARE)),
        )
        self._max_drift = 2 + len(key) // 8

    @property
    def is_searchable(self) -> bool:
        """Whether the phrase is long enough to tell from others. Numbers are never approximate."""
        return MIN_KEY_LENGTH <= len(self.key) <= MAX_KEY_LENGTH and not self.key.isdigit()

    def iter_matches(self, page: MarkedKey) -> Iterator[ApproximateMatch]:
        """Yield the non-overlapping matches that begin on the page, in order."""
        seeds = self._find_seeds(page.text)
        budget = max(_MIN_BUDGET, self._budget * page.tolerance)
        required, previous_end = self.required_gram_count, 0
        for index in range(len(seeds) - required + 1):
            diagonal, offset, _ = seeds[index]
            if (
                seeds[index + required - 1][0] > diagonal + self._max_drift
                or diagonal + offset < previous_end
                or (index and seeds[index - 1][0] == diagonal)
            ):
                continue
            group = seeds[index : bisect_right(seeds, (diagonal + self._max_drift + 1,), index)]
            if len({gram for _, _, gram in group}) < required:
                continue
            match = self._align_seeds(page, group, previous_end, budget)
            if match and match.start < page.page_length:
                previous_end = match.end
                yield match

    def _find_seeds(self, text: str) -> list[tuple[int, int, str]]:
        """Return each shared n-gram's diagonal (the start that it implies) and phrase offset."""
        seeds, find = [], text.find
        for offset, gram in self._grams:
            index = find(gram)
            while index >= 0:
                seeds.append((index - offset, offset, gram))
                index = find(gram, index + 1)
        seeds.sort()
        return seeds

    def _align_seeds(
        self, page: MarkedKey, seeds: list[tuple[int, int, str]], min_start: int, budget: float
    ) -> ApproximateMatch | None:
        """Extend the outermost seeds to the cheapest start and end, and check the cost."""
        key, text, marks = self.key, page.text, page.marks
        first_offset, first_diagonal = min((offset, diagonal) for diagonal, offset, _ in seeds)
        last_offset, last_diagonal = max((offset, diagonal) for diagonal, offset, _ in seeds)
        left, right = first_diagonal + first_offset, last_diagonal + last_offset + GRAM_LENGTH
        if not min_start <= left < right:
            return None
        head, tail = key[:first_offset], key[last_offset + GRAM_LENGTH :]
        start, end = left, right
        if head:
            starts = range(max(min_start, left - len(head) - 2), left + 1)
            start = min(
                starts,
                key=lambda index: (
                    Levenshtein.distance(head, text[index:left])
                    + (0 if marks[index] & _WORD_START else 1.1)
                ),
            )
        if tail:
            end = min(
                range(right, min(len(text), right + len(tail) + 2) + 1),
                key=lambda index: (
                    Levenshtein.distance(tail, text[right:index])
                    + (0 if marks[index] & _WORD_START else 1.1)
                ),
            )
        cost = 0 if marks[start] & _WORD_START else _MID_WORD_COST
        if not marks[end] & _WORD_START:
            cost += _MID_WORD_COST * self._ending_factor
        if (window := text[start:end]) != key:
            if Levenshtein.distance(key, window) > 1 + budget * _MAX_EDITS_PER_COST:
                return None
            cost += self._compute_edit_cost(window, marks[start:end])
        return ApproximateMatch(start, end, cost) if cost <= budget else None

    def _compute_edit_cost(self, window: str, marks: bytes) -> float:
        key, word_costs = self.key, [0.0] * len(self._word_ends)
        for edit in Levenshtein.editops(key, window):
            operation, key_index, index = edit.tag, edit.src_pos, edit.dest_pos
            letter = window[index] if operation == "insert" else key[key_index]
            word = min(bisect_right(self._word_ends, key_index), len(word_costs) - 1)
            remaining_count = self._word_ends[word] - key_index
            is_first_letter = remaining_count == self._word_lengths[word]
            flags = marks[min(index, len(marks) - 1)]
            if operation == "delete" and not is_first_letter and index:
                flags = marks[index - 1]
            if letter.isdigit():
                return float("inf")
            if is_first_letter and operation != "insert" and flags & _LINE_START:
                cost = _INITIAL_COST if operation == "delete" else _CONFUSION_COST
            elif operation == "replace":
                is_plausible = letter + window[index] in _CONFUSIONS or flags & _ABBREVIATED
                cost = _CONFUSION_COST if is_plausible else 1
            elif letter == (key[key_index - 1 : key_index] if index else ""):
                cost = _DOUBLED_LETTER_COST
            elif flags & _ABBREVIATED:
                cost = _ABBREVIATION_COST if operation == "delete" else _CONFUSION_COST
            elif key_index == 0 and operation == "delete":
                cost = _INITIAL_COST
            else:
                cost = _CONFUSION_COST if letter in _MINIMS else 1
            if flags & _UNCERTAIN:
                cost *= _UNCERTAIN_FACTOR
            elif remaining_count <= 2 and not flags & _ABBREVIATED:
                cost *= self._ending_factor
            if flags & _SURE and cost > _ABBREVIATION_COST:
                cost *= _SURE_FACTOR
            word_costs[word] += cost
        # Edits that concentrate in one word suggest another word rather than a misreading.
        return sum(
            cost
            + _WORD_EXCESS_FACTOR
            * max(0, cost - _WORD_ALLOWANCE - _WORD_ALLOWANCE_PER_LETTER * length)
            for cost, length in zip(word_costs, self._word_lengths, strict=True)
        )
