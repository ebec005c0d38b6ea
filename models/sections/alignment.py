"""Align a volume's lines with reference texts.

Each line is compared with the places that the n-gram index proposes, and with those that continue
its neighbours' matches. A Viterbi pass then picks the best path through these candidates: it may
stay in a text, jump within it, enter another one or match nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from rapidfuzz.distance import LCSseq
from rapidfuzz.fuzz import partial_ratio_alignment

from models.sections.ngram_index import NgramIndex
from models.sections.references import ReferenceText

MAX_CHUNK_LENGTH = 56
"""Longer lines are split, so that the cost is linear and a paragraph can hold several texts."""

# Gains and costs are in characters.
_CHANCE_SIMILARITY = 0.5
_MIN_SEED_GAIN = 2.5
_MIN_EXTENSION_GAIN = 4.0
_ENTRY_COST = 9.0
_INCIPIT_ENTRY_COST = 5.0
_DRIFT_COST = 0.12
_SKIPPED_CHUNK_COST = 0.3
_MAX_SKIPPED_CHUNKS = 8
_INCIPIT_LENGTH = 12
_SEARCH_MARGIN = 10


@dataclass(slots=True)
class Match:
    """A run of lines that follows one reference text."""

    text: ReferenceText
    first_line: int
    last_line: int
    start: int
    """The offset in the text's key at which the run starts."""
    end: int
    text_length: int
    matched_length: int
    """The total key length of the lines that match."""
    gain: float
    """The number of matching characters beyond those that chance explains."""
    is_cited: bool = False
    """Only the incipit is written, as a cue for a text that the reader knows."""

    @property
    def similarity(self) -> float:
        return min(1.0, _CHANCE_SIMILARITY + self.gain / self.matched_length)

    @property
    def coverage(self) -> float:
        return min(1.0, self.matched_length / self.text_length)


@dataclass(slots=True)
class _Candidate:
    chunk_index: int
    text_index: int
    offset: int
    """Where the chunk starts in `NgramIndex.key`."""
    gain: float
    total: float = 0.0
    previous: _Candidate | None = None
    run_id: int = 0
    """Equal for the candidates that continue each other."""


def align_lines(line_keys: Sequence[str], index: NgramIndex) -> list[Match]:
    """Return the matches in order. Two of them share a line only if that line was split."""
    line_indexes: list[int] = []
    chunks: list[str] = []
    for line_index, key in enumerate(line_keys):
        count = -(-len(key) // MAX_CHUNK_LENGTH)
        for part in range(count):
            line_indexes.append(line_index)
            chunks.append(key[len(key) * part // count : len(key) * (part + 1) // count])
    if not (chunks and index.texts):
        return []
    path = _find_best_path(_list_candidates(chunks, index), chunks, index)
    matches = []
    for _, group in groupby(path, lambda candidate: candidate.run_id):
        run = list(group)
        first, last = run[0], run[-1]
        text_start = index.starts[first.text_index]
        match = Match(
            index.texts[first.text_index],
            line_indexes[first.chunk_index],
            line_indexes[last.chunk_index],
            max(0, first.offset - text_start),
            last.offset + len(chunks[last.chunk_index]) - text_start,
            len(index.text_keys[first.text_index]),
            sum(len(chunks[candidate.chunk_index]) for candidate in run),
            sum(candidate.gain for candidate in run),
        )
        matches.append(match)
    return matches


def _compute_gain(chunk: str, key: str, offset: int) -> float:
    """Characters of `chunk` that overhang the text's start or end are discounted."""
    window = key[offset : offset + len(chunk)]
    length = len(chunk) - window.count("\0") / 4
    return LCSseq.similarity(chunk, window) - _CHANCE_SIMILARITY * length


def _list_candidates(chunks: Sequence[str], index: NgramIndex) -> list[list[_Candidate]]:
    candidates = [
        [
            _Candidate(chunk_index, text_index, offset, gain)
            for text_index, offset in seeds
            if (gain := _compute_gain(chunks[chunk_index], index.key, offset)) >= _MIN_SEED_GAIN
        ]
        for chunk_index, seeds in enumerate(index.find_seeds(chunks))
    ]
    for step, chunk_indexes in ((1, range(len(chunks) - 1)), (-1, range(len(chunks) - 1, 0, -1))):
        for chunk_index in chunk_indexes:
            if candidates[chunk_index]:
                neighbours = candidates[chunk_index + step]
                neighbours += _extend_candidates(
                    candidates[chunk_index], neighbours, step, chunks, index
                )
    return candidates


def _extend_candidates(
    sources: Sequence[_Candidate],
    existing: Sequence[_Candidate],
    step: int,
    chunks: Sequence[str],
    index: NgramIndex,
) -> list[_Candidate]:
    """Return the candidates that continue `sources` in the chunk `step` away, and are new."""
    extensions: list[_Candidate] = []
    min_gain = max(_MIN_EXTENSION_GAIN, max(source.gain for source in sources) / 2)
    for source in sources:
        if source.gain < min_gain:
            continue
        chunk = chunks[source.chunk_index + step]
        expected = source.offset + (len(chunks[source.chunk_index]) if step > 0 else -len(chunk))
        if any(abs(other.offset - expected) <= _SEARCH_MARGIN for other in existing):
            continue
        window_start = max(0, expected - _SEARCH_MARGIN)
        window = index.key[window_start : expected + len(chunk) + _SEARCH_MARGIN]
        if len(window) > len(chunk) and (alignment := partial_ratio_alignment(chunk, window)):
            offset = window_start + alignment.dest_start
            if (gain := _compute_gain(chunk, index.key, offset)) > 1:
                extensions.append(
                    _Candidate(source.chunk_index + step, source.text_index, offset, gain)
                )
    return extensions


def _find_best_path(
    candidates: Sequence[Sequence[_Candidate]], chunks: Sequence[str], index: NgramIndex
) -> list[_Candidate]:
    chunk_offsets = [0, *accumulate(map(len, chunks))]
    recent_by_text: dict[int, list[_Candidate]] = {}
    best: _Candidate | None = None
    run_count = 0
    for chunk_index, chunk_candidates in enumerate(candidates):
        for candidate in chunk_candidates:
            is_incipit = candidate.offset - index.starts[candidate.text_index] < _INCIPIT_LENGTH
            run_count += 1
            candidate.previous, candidate.run_id = best, run_count
            total = (best.total if best else 0) - (
                _INCIPIT_ENTRY_COST if is_incipit else _ENTRY_COST
            )
            for previous in reversed(recent_by_text.get(candidate.text_index, ())):
                skipped_count = chunk_index - previous.chunk_index - 1
                if skipped_count > _MAX_SKIPPED_CHUNKS:
                    break
                distance = chunk_offsets[chunk_index] - chunk_offsets[previous.chunk_index]
                advance = candidate.offset - previous.offset
                cost = _DRIFT_COST * abs(advance - distance) + _SKIPPED_CHUNK_COST * skipped_count
                if advance > 0 and previous.total - cost > total:
                    total = previous.total - cost
                    candidate.previous, candidate.run_id = previous, previous.run_id
            candidate.total = total + candidate.gain
        for candidate in chunk_candidates:
            recent_by_text.setdefault(candidate.text_index, []).append(candidate)
            if candidate.total > (best.total if best else 0):
                best = candidate
    return list(_trace_back(best))[::-1]


def _trace_back(candidate: _Candidate | None) -> Iterator[_Candidate]:
    while candidate:
        yield candidate
        candidate = candidate.previous
