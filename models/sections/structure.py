"""Assign a section and hour to each line, by a Viterbi pass over the evidence.

Any state may follow any other, so interleaved offices and misbound leaves are found where they are.
The usual successions only cost less.
"""

from functools import cache
from itertools import groupby

import numpy as np

from models.sections.evidence import STATES, Evidence
from models.sections.line_cues import Floats
from models.sections.vocabulary import HOURS, OFFICE_HOURS

_NEXT_HOUR_COST = 1.0
_INTERLEAVED_HOUR_COST = 2.5
_SAME_OFFICE_COST = 6.0
_NEW_SECTION_COST = 8.0
_LATE_ENTRY_COST = 9.0
_EARLY_EXIT_COST = 6.0
_UNMARKED_BOUNDARY_COST = 2.5
_START_HINT_BONUS = 0.7
_IGNORED_OPENING_COST = 2.0
_MIN_RUN_LENGTH = 3
_USUAL_SUCCESSIONS = {("penitential-psalms", "litany")}
_INTERLEAVED_OFFICES = {"hours-of-the-virgin", "hours-of-the-cross", "hours-of-the-holy-spirit"}


def decode_structure(evidence: Evidence) -> list[tuple[str, str]]:
    """Return the `(section, hour)` of each line."""
    transitions = _build_transition_costs()
    # The hours of the Office of the Dead have no opening versicles.
    has_opening = np.array([section.startswith("hours-of") for section, _ in STATES])
    openings = set(evidence.openings)
    states = np.arange(len(STATES))
    backpointers = np.empty(evidence.scores.shape, np.uint8)
    totals = np.zeros(len(STATES))
    for index, (scores, hint) in enumerate(zip(evidence.scores, evidence.start_hints, strict=True)):
        switches = totals[:, None] - transitions
        sources = switches.argmax(axis=0)
        switched = switches[sources, states] - (_UNMARKED_BOUNDARY_COST - _START_HINT_BONUS * hint)
        if index in openings:
            switched += _UNMARKED_BOUNDARY_COST * has_opening
            totals = totals - _IGNORED_OPENING_COST
        # On a tie the boundary goes late, because a section runs until the next one starts.
        is_switch = switched >= totals - 1e-9
        backpointers[index] = np.where(is_switch, sources, states)
        totals = np.where(is_switch, switched, totals) + scores
    state, path = int(totals.argmax()), []
    for row in backpointers[::-1]:
        path.append(STATES[state])
        state = int(row[state])
    return _absorb_short_runs(path[::-1])


def _absorb_short_runs(path: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Where leaves are missing, the cheapest path visits each skipped hour for one line."""
    labels: list[tuple[str, str]] = []
    for state, run in groupby(path):
        length = len(list(run))
        labels += [labels[-1] if labels and length < _MIN_RUN_LENGTH else state] * length
    return labels


@cache
def _build_transition_costs() -> Floats:
    return np.array([[_get_transition_cost(old, new) for new in STATES] for old in STATES])


def _get_transition_cost(old: tuple[str, str], new: tuple[str, str]) -> float:
    (old_section, old_hour), (new_section, new_hour) = old, new
    old_hours = OFFICE_HOURS.get(old_section, ("",))
    new_hours = OFFICE_HOURS.get(new_section, ("",))
    if old == new:
        return np.inf
    if old_section == new_section:
        is_next = new_hours.index(new_hour) == old_hours.index(old_hour) + 1
        return _NEXT_HOUR_COST if is_next else _SAME_OFFICE_COST
    if (old_section, new_section) in _USUAL_SUCCESSIONS:
        return _NEXT_HOUR_COST
    if {old_section, new_section} <= _INTERLEAVED_OFFICES:
        # Matins and Lauds are one service, after which the short hours have their Matins.
        old_rank, new_rank = (max(1, HOURS.index(hour)) for hour in (old_hour, new_hour))
        is_virgin = new_section == "hours-of-the-virgin"
        if new_rank == old_rank + is_virgin and old != ("hours-of-the-virgin", "matins"):
            return _INTERLEAVED_HOUR_COST
    return (
        _NEW_SECTION_COST
        + _EARLY_EXIT_COST * (old_hour != old_hours[-1])
        + _LATE_ENTRY_COST * (new_hour != new_hours[0])
    )
