"""Decide which matches are occurrences of a text, and which only quote it."""

from collections.abc import Sequence
from dataclasses import replace

from models.sections.alignment import Match

UNLISTED_GENRES = frozenset({"formula", "opening", "doxology", "litany"})
"""Matches of these genres are evidence for a section, but not entries in the contents."""

_MAX_INTERRUPTION_LINES = 12
_MAX_OVERLAP_LENGTH = 60
_FRAGMENT_GAIN = 32
_LONG_QUOTATION_LENGTH = 170
_MIN_COVERAGE = 0.45
_MIN_GAIN = 14


def list_occurrences(matches: Sequence[Match]) -> list[Match]:
    """Join the fragments of each text, and drop quotations such as antiphons and versicles."""
    merged: list[Match] = []
    for match in matches:
        if match.text.genre in UNLISTED_GENRES:
            continue
        index = _find_continued_match(merged, match)
        if index is None:
            merged.append(match)
            continue
        previous = merged[index]
        merged[index:] = [
            replace(
                previous,
                last_line=match.last_line,
                end=match.end,
                matched_length=previous.matched_length + match.matched_length,
                gain=previous.gain + match.gain,
            )
        ]
    return [match for match in merged if _is_occurrence(match)]


def _find_continued_match(merged: Sequence[Match], match: Match) -> int | None:
    """Look back over refrains, unreadable lines and stray matches for the start of `match`."""
    for index in range(len(merged) - 1, -1, -1):
        previous = merged[index]
        if match.first_line - previous.last_line > _MAX_INTERRUPTION_LINES:
            return None
        if previous.text.id == match.text.id and _is_continuation(previous, match):
            return index
        if _is_occurrence(previous):
            return None
    return None


def _is_continuation(previous: Match, match: Match) -> bool:
    if match.start < previous.end - _MAX_OVERLAP_LENGTH or match.start <= previous.start:
        return False
    # An antiphon before or after a psalm repeats one of its verses, which is far from its place.
    skipped_line_count = match.first_line - previous.last_line
    is_adjacent = match.start - previous.end <= 40 * skipped_line_count
    return is_adjacent or min(previous.gain, match.gain) >= _FRAGMENT_GAIN


def _is_occurrence(match: Match) -> bool:
    is_long = match.matched_length >= _LONG_QUOTATION_LENGTH and match.gain >= _FRAGMENT_GAIN
    return is_long or (match.coverage >= _MIN_COVERAGE and match.gain >= _MIN_GAIN)
