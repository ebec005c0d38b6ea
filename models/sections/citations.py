"""Find the psalms that an office prescribes by their first words alone."""

from collections.abc import Sequence
from functools import cache

from rapidfuzz.fuzz import partial_ratio
from rapidfuzz.process import extractOne

from models.sections.alignment import Match
from models.sections.references import ReferenceText, load_bundled_set
from models.text.search_key import get_text_key

_INCIPIT_LENGTH = 16
_MIN_SIMILARITY = 87
_ANTIPHON_DISTANCE = 8
_COMMON_INCIPIT_PSALMS = (7, 101, 142)
"""They start with "Domine Deus meus" or "Domine exaudi", as many versicles do."""


def find_cited_psalms(
    line_keys: Sequence[str],
    labels: Sequence[tuple[str, str]],
    matches: Sequence[Match],
    occurrences: Sequence[Match],
) -> list[Match]:
    """Look in the lines outside `occurrences` for the incipits that their office makes likely.

    An incipit is no citation if it is part of a known formula, or if the hour has the psalm in
    full, which makes it that psalm's antiphon.
    """
    is_free = [True] * len(line_keys)
    written: dict[int | None, list[Match]] = {}
    for match in occurrences:
        written.setdefault(match.text.psalm, []).append(match)
    for match in [*occurrences, *(match for match in matches if match.text.genre != "psalm")]:
        if match.last_line > match.first_line:
            for line in range(match.first_line, match.last_line + 1):
                is_free[line] = False
    citations: list[Match] = []
    for line, key in enumerate(line_keys):
        if not (is_free[line] and labels[line][1] and len(key) >= _INCIPIT_LENGTH - 2):
            continue
        incipits = _list_incipits(labels[line][0])
        best = extractOne(key, incipits, scorer=partial_ratio, score_cutoff=_MIN_SIMILARITY)
        if best is None:
            continue
        _, similarity, psalm = best
        if not any(
            match.first_line - _ANTIPHON_DISTANCE <= line <= match.last_line + _ANTIPHON_DISTANCE
            for match in written.get(psalm.psalm, ())
        ):
            gain = _INCIPIT_LENGTH * (similarity / 100 - 0.5)
            citation = Match(
                psalm, line, line, 0, _INCIPIT_LENGTH, len(psalm.text), _INCIPIT_LENGTH, gain, True
            )
            citations.append(citation)
            written.setdefault(psalm.psalm, []).append(citation)
    return citations


@cache
def _list_incipits(section: str) -> dict[ReferenceText, str]:
    return {
        text: get_text_key(text.text[:60])[:_INCIPIT_LENGTH]
        for text in load_bundled_set().texts
        if text.psalm not in (None, *_COMMON_INCIPIT_PSALMS)
        and any((usage.section, usage.weight) == (section, 1) for usage in text.usages)
    }
