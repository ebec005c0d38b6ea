"""Score each line of a book of hours for each section and hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from models.sections.alignment import Match
from models.sections.line_cues import (
    Floats,
    compute_moving_mean,
    compute_short_line_share,
    find_hour_rubric,
    find_opening_lines,
    find_section_cues,
)
from models.sections.vocabulary import OFFICE_HOURS, SECTION_TITLES

STATES = [
    (section, hour) for section in SECTION_TITLES for hour in OFFICE_HOURS.get(section, ("",))
]
"""The `(section, hour)` of each column of `Evidence.scores`."""

_STATE_INDEXES = {state: index for index, state in enumerate(STATES)}
_MAX_TEXT_SCORE = 14.0
_SCORE_PER_GAIN = 0.2
_FORMULA_WEIGHT = 0.6
_ANY_TEXT_WEIGHTS = {"prayers": 0.25, "other": 0.3}
_UNKNOWN_LINE_SCORES = {"prayers": 0.17, "suffrages": 0.12, "other": 0.14}
_CUE_SCORES = {
    "calendar": 0.3,
    "litany": 0.9,
    "suffrages": 1.2,
    "prayers": 0.5,
    "hours-of-the-passion": 0.3,
}
_SHORT_LINE_SCORE = 0.55
_CALENDAR_PAGE_SCORE = 1.0
_FRONT_LINE_COUNT = 60
_HOUR_LINE_COUNT = 60
_UNKNOWN_IN_HOUR_WEIGHT = 0.2
_VARIANT_SCORE = 0.2
_MAX_VARIANT_LINES = 100
_RUBRIC_SCORE = 2.0
_OPENING_LINE_COUNT = 6
_VERSICLE_LINE_COUNT = 4
_MAX_MISSING_LINES = 12


@dataclass
class Evidence:
    scores: Floats
    """A row for each line and a column for each of `STATES`."""
    openings: list[int]
    """The first lines of the versicles with which an hour opens."""
    start_hints: Floats
    """From 0 to 1 for each line: how much it looks like the start of something."""


def collect_evidence(
    lines: Sequence[str],
    line_keys: Sequence[str],
    page_classes: Sequence[str],
    matches: Sequence[Match],
    occurrences: Sequence[Match],
) -> Evidence:
    """`page_classes` has the class of each line's page, or an empty string."""
    scores = np.zeros((len(lines), len(STATES)))
    start_hints = np.zeros(len(lines))
    is_known, is_in_text = np.zeros(len(lines), bool), np.zeros(len(lines), bool)
    for match in occurrences:
        is_in_text[match.first_line : match.last_line + 1] = True
    fragments = [match for match in matches if not is_in_text[match.first_line]]
    previous_end = 0
    for match in sorted([*occurrences, *fragments], key=lambda match: match.first_line):
        first, end = match.first_line, match.last_line + 1
        if is_in_text[first]:
            first = estimate_first_line(match, previous_end)
            start_hints[first] = 1
        elif match.text.genre == "psalm":
            is_known[first:end] = True
            continue
        _add_text_scores(scores[first:end], match, bool(is_in_text[match.first_line]))
        is_known[first:end], previous_end = True, end

    openings = _list_openings(line_keys, fragments, is_in_text.tolist())
    # Unknown text after an opening is the rest of that hour, in a use that the references lack.
    unknown_weights = 1.0 - is_known
    for line in openings:
        unknown_weights[line : line + _HOUR_LINE_COUNT] *= _UNKNOWN_IN_HOUR_WEIGHT
    for section, score in _UNKNOWN_LINE_SCORES.items():
        scores[:, _STATE_INDEXES[section, ""]] += score * unknown_weights
    for section, cues in find_section_cues(lines).items():
        columns = [state[0] == section for state in STATES]
        scores[:, columns] += (_CUE_SCORES[section] * cues * ~is_in_text)[:, None]
    scores[:, _STATE_INDEXES["calendar", ""]] += _score_calendar(
        line_keys, page_classes, is_in_text
    )
    _add_variant_scores(scores, occurrences, len(lines))
    for index in range(len(lines) - 1):
        if not is_in_text[index] and (hour := find_hour_rubric(lines[index])):
            scores[index + 1, [state[1] == hour for state in STATES]] += _RUBRIC_SCORE
            start_hints[index + 1] = 1
        if "miniature" in page_classes[index + 1] and "miniature" not in page_classes[index]:
            start_hints[index + 1] = 1
    return Evidence(scores, openings, start_hints)


def estimate_first_line(match: Match, earliest_line: int) -> int:
    """Count back over the opening words of `match` that were not recognized."""
    line_count = match.last_line - match.first_line + 1
    missing_line_count = round(match.start * line_count / max(1, match.end - match.start))
    if missing_line_count > _MAX_MISSING_LINES:
        return match.first_line
    return min(match.first_line, max(earliest_line, match.first_line - missing_line_count))


def _score_calendar(
    line_keys: Sequence[str], page_classes: Sequence[str], is_in_text: NDArray[np.bool_]
) -> Floats:
    """Short lines count only near the front, since badly recognized text is short too."""
    is_front = np.cumsum(is_in_text) < _FRONT_LINE_COUNT
    is_list = compute_short_line_share(line_keys, 31) * (
        compute_moving_mean(is_in_text.astype(np.float64), 61) == 0
    )
    is_calendar_page = np.array([page_class == "calendar" for page_class in page_classes])
    scores: Floats = (
        _SHORT_LINE_SCORE * is_list * is_front + _CALENDAR_PAGE_SCORE * is_calendar_page
    )
    return scores


def _add_variant_scores(scores: Floats, occurrences: Sequence[Match], line_count: int) -> None:
    """Let a text run to its usual length where its end is unreadable or worded differently."""
    for match, following in zip_longest(occurrences, occurrences[1:]):
        length_per_line = match.matched_length / (match.last_line - match.first_line + 1)
        missing_count = round(max(0, match.text_length - match.end) / length_per_line)
        end = match.last_line + min(missing_count, _MAX_VARIANT_LINES)
        end = min(end, following.first_line if following else line_count)
        for usage in match.text.usages:
            column = _STATE_INDEXES[usage.section, usage.hour]
            scores[match.last_line : end, column] += _VARIANT_SCORE * usage.weight


def _add_text_scores(scores: Floats, match: Match, is_occurrence: bool) -> None:
    total = _SCORE_PER_GAIN * match.gain * (1 if is_occurrence else _FORMULA_WEIGHT)
    if match.text.genre != "litany":
        total = min(total, _MAX_TEXT_SCORE)
    weights = np.zeros(len(STATES))
    if match.text.usages or is_occurrence:
        for section, weight in _ANY_TEXT_WEIGHTS.items():
            weights[_STATE_INDEXES[section, ""]] = weight
    for usage in match.text.usages:
        weights[_STATE_INDEXES[usage.section, usage.hour]] = usage.weight
    scores += weights * total / len(scores)


def _list_openings(
    line_keys: Sequence[str], fragments: Sequence[Match], is_in_text: Sequence[bool]
) -> list[int]:
    candidates = {line for line in find_opening_lines(line_keys) if not is_in_text[line]}
    candidates.update(
        estimate_first_line(match, 0) for match in fragments if match.text.genre == "opening"
    )
    # The whole doxology is written out mostly after the versicles, and is easier to read than they.
    candidates |= {
        max(0, estimate_first_line(match, 0) - _VERSICLE_LINE_COUNT)
        for match in fragments
        if match.text.genre == "doxology"
        and not any(
            is_in_text[max(0, match.first_line - _VERSICLE_LINE_COUNT - 1) : match.first_line]
        )
        and candidates.isdisjoint(range(match.first_line - 12, match.first_line + 1))
    }
    openings: list[int] = []
    previous = -_OPENING_LINE_COUNT
    for line in sorted(candidates):
        if line - previous >= _OPENING_LINE_COUNT:
            openings.append(line)
        previous = line
    return openings
