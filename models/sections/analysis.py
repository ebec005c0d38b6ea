"""Identify the texts, sections and hours in a sequence of lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from cachetools import LRUCache, cached

from models.sections.alignment import Match, align_lines
from models.sections.citations import find_cited_psalms
from models.sections.evidence import collect_evidence
from models.sections.ngram_index import NgramIndex
from models.sections.occurrences import list_occurrences
from models.sections.references import ReferenceSet, load_bundled_set
from models.sections.structure import decode_structure
from models.text.search_key import get_text_key

NO_SECTION = ("", "")

_MIN_LITURGICAL_SHARE = 0.1
_MIN_LITURGICAL_LINES = 10
_MIN_PSALTER_RUN = 16
"""Longer than the 15 Gradual Psalms, the longest run of consecutive psalms in an office."""
_MIN_LITANY_GAIN = 25


@dataclass
class Analysis:
    labels: list[tuple[str, str]]
    """The `(section, hour)` of each line. Either may be empty."""
    occurrences: list[Match]
    """Ordered by first line. Those of different reference sets may overlap."""


def analyze_lines(
    lines: Sequence[str],
    user_sets: Sequence[ReferenceSet] = (),
    page_classes: Sequence[str] | None = None,
) -> Analysis:
    """`page_classes` has the class of each line's page, or an empty string."""
    line_keys = [get_text_key(line) for line in lines]
    matches = align_lines(line_keys, _get_index(load_bundled_set()))
    occurrences = list_occurrences(matches)
    psalter_lines = _list_psalter_lines(occurrences)
    labels = [NO_SECTION] * len(lines)
    if _is_book_of_hours(matches, occurrences, psalter_lines, sum(map(bool, line_keys))):
        classes = page_classes or [""] * len(lines)
        labels = decode_structure(collect_evidence(lines, line_keys, classes, matches, occurrences))
        for line in psalter_lines:
            labels[line] = ("other", "")
        occurrences += find_cited_psalms(line_keys, labels, matches, occurrences)
        occurrences += _list_litanies(matches, labels)
    for reference_set in user_sets:
        occurrences += list_occurrences(align_lines(line_keys, _get_index(reference_set)))
    return Analysis(labels, sorted(occurrences, key=lambda match: match.first_line))


@cached(LRUCache(maxsize=32), key=lambda reference_set: reference_set.digest)
def _get_index(reference_set: ReferenceSet) -> NgramIndex:
    return NgramIndex(reference_set.texts)


def _list_psalter_lines(occurrences: Sequence[Match]) -> set[int]:
    """Return the lines of long runs of psalms in their biblical order, which are no office."""
    psalms = [(match.text.psalm, match) for match in occurrences if match.text.psalm]
    runs = [[match for _, match in psalms[:1]]]
    for (previous_number, _), (number, match) in pairwise(psalms):
        if not 0 <= number - previous_number <= 2:
            runs.append([])
        runs[-1].append(match)
    return {
        line
        for run in runs
        if len({match.text.psalm for match in run}) >= _MIN_PSALTER_RUN
        for line in range(run[0].first_line, run[-1].last_line + 1)
    }


def _is_book_of_hours(
    matches: Sequence[Match], occurrences: Sequence[Match], psalter_lines: set[int], line_count: int
) -> bool:
    """A chronicle that quotes a psalm, a Bible and a psalter have texts but no sections."""
    litanies = [match for match in matches if match.text.genre == "litany"]
    liturgical_line_count = sum(
        match.last_line - match.first_line + 1
        for match in [*occurrences, *litanies]
        if match.text.usages and match.first_line not in psalter_lines
    )
    return liturgical_line_count >= max(_MIN_LITURGICAL_LINES, _MIN_LITURGICAL_SHARE * line_count)


def _list_litanies(matches: Sequence[Match], labels: Sequence[tuple[str, str]]) -> list[Match]:
    """Each book has its own list of saints, so a litany matches in fragments and out of order."""
    litanies = []
    for (section, _), group in groupby(matches, lambda match: labels[match.last_line]):
        fragments = [match for match in group if match.text.genre == "litany"]
        gain = sum(match.gain for match in fragments)
        if section == "litany" and gain >= _MIN_LITANY_GAIN:
            first_line = fragments[0].last_line
            while first_line and labels[first_line - 1][0] == "litany":
                first_line -= 1
            litany = replace(
                fragments[0],
                first_line=first_line,
                last_line=fragments[-1].last_line,
                matched_length=sum(match.matched_length for match in fragments),
                gain=gain,
            )
            litanies.append(litany)
    return litanies
