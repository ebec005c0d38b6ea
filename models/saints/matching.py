"""Approximate matching of a line's words against the gazetteer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process

from models.saints.gazetteer import Saint

HONORIFIC = re.compile(r"sanct(e|a|i|o|us|un|an)|beat(e|a|i|o|us|un|an)|sainc?te?|s|s[ct]t?[eaio]")
"""Matches the search key of `sanctus`, `beatus` or `saint`, inflected or abbreviated."""
_MAX_NAME_WORDS = 3
_MIN_KEY_LENGTH = 3


class KeyedWord(NamedTuple):
    key: str
    start: int
    end: int
    """`start` and `end` are indices into `PageText.words`."""


class SaintMatch(NamedTuple):
    saint: Saint
    start: int
    end: int
    similarity: float
    """From 0 to 100."""
    length: int
    """The number of matched characters."""


def iter_matches(
    words: Sequence[KeyedWord], saints_by_key: Mapping[str, Sequence[Saint]], min_similarity: float
) -> Iterator[SaintMatch]:
    """Yield the saints that resemble each run of up to 3 `words`, since spaces are unreliable."""
    for first in range(len(words)):
        for last in range(first, min(first + _MAX_NAME_WORDS, len(words))):
            key = "".join(word.key for word in words[first : last + 1])
            if len(key) < _MIN_KEY_LENGTH:
                continue
            for form, similarity, _ in process.extract(
                key, saints_by_key.keys(), scorer=fuzz.ratio, score_cutoff=min_similarity, limit=8
            ):
                length = min(len(key), len(form))
                for saint in saints_by_key[form]:
                    yield SaintMatch(saint, words[first].start, words[last].end, similarity, length)


def select_disjoint_matches(scored: Sequence[tuple[float, SaintMatch]]) -> list[SaintMatch]:
    """Return the matches with the highest scores that share no word, in reading order."""
    selected, used_indices = [], set[int]()
    for _, match in sorted(scored, key=lambda pair: -pair[0]):
        if used_indices.isdisjoint(indices := range(match.start, match.end)):
            selected.append(match)
            used_indices.update(indices)
    return sorted(selected, key=lambda match: match.start)
