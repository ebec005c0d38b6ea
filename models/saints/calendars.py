"""Saints and dates in a liturgical calendar."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import median

from models.saints.gazetteer import Saint, get_saints_by_key
from models.saints.matching import KeyedWord, SaintMatch, iter_matches, select_disjoint_matches
from models.text.normalization import extract_terms

_MIN_SAINTS_PER_MONTH = 3
_MAX_MEDIAN_LINE_WORDS = 6
_MIN_SIMILARITY = 78
_MIN_CUE_FRACTION = 0.4
_CUE = re.compile(
    r"[b-g]|x[iux]*|ui|sainc?te?|s|epi|episcopi|nartiris|uirginis|confesoris|abatis|pape"
)
"""The search key of a dominical letter, a golden number, a title or a saint's rank."""
_ROMAN_NUMERALS = "i ii iii iiii u ui uii uiii ix x xi xii xiii xiiii xu xui xuii xuiii xix"
_NUMBERS = {numeral: value for value, numeral in enumerate(_ROMAN_NUMERALS.split(), 1)} | {
    "iu": 4,
    "xiu": 14,
    "pridie": 2,
}
_REFERENCE_DAY = re.compile(
    r"(?P<kalends>ka?l\w*)|(?P<nones>n|no|non(as|is|e|es)?)|id(us|ibus|es)?"
)
_COMMON_YEAR = 2001


def find_calendar_months(lines: Sequence[Sequence[KeyedWord]]) -> list[int]:
    """Return the months of a page of short lines on which several saints share a feast month."""
    if not lines or median(map(len, lines)) > _MAX_MEDIAN_LINE_WORDS:
        return []
    cue_count = sum(len(line) < 3 or any(_CUE.fullmatch(w.key) for w in line) for line in lines)
    if cue_count < _MIN_CUE_FRACTION * len(lines):
        return []
    saints_by_key = get_saints_by_key()
    keys = (word.key for line in lines for word in line if len(word.key) > 3)
    saints = {saints_by_key[key][0] for key in keys if key in saints_by_key}
    return _infer_months([s for s in saints if not s.is_ordinary_word and s.name != "Maria"])


def find_calendar_saints(lines: Sequence[Sequence[KeyedWord]]) -> list[SaintMatch]:
    if not (months := find_calendar_months(lines)):
        return []
    saints_by_key, scored = get_saints_by_key(), []
    for match in (m for line in lines for m in iter_matches(line, saints_by_key, _MIN_SIMILARITY)):
        if any(month in months for month, _ in match.saint.feasts):
            if match.similarity == 100 or (match.length > 4 and match.similarity >= 82):
                scored.append((match.similarity + match.length + 10, match))
        elif match.similarity == 100 and match.length > 5 and not match.saint.is_ordinary_word:
            scored.append((match.similarity + match.length, match))
    return select_disjoint_matches(scored)


def _infer_months(saints: Collection[Saint]) -> list[int]:
    """Return the month, or two consecutive months, in which most of `saints` have a feast."""
    counts = Counter(month for saint in saints for month in {month for month, _ in saint.feasts})
    ranked = sorted(counts, key=lambda month: (-counts[month], month))
    if not ranked or counts[ranked[0]] < _MIN_SAINTS_PER_MONTH:
        return []
    others = [saint for saint in saints if all(month != ranked[0] for month, _ in saint.feasts)]
    second = max((ranked[0] - 1, ranked[0] + 1), key=lambda month: _count_feasts(others, month))
    second_count = _count_feasts(others, second)
    months = [ranked[0], second] if second_count >= _MIN_SAINTS_PER_MONTH else ranked[:1]
    explained_count = counts[ranked[0]] + (second_count if len(months) > 1 else 0)
    return months if explained_count >= 0.6 * len(saints) else []


def read_roman_day(text: str, month: int) -> int | None:
    """Return the day of `month` that `text` gives in the Roman way, as in `iiii id.`, if any."""
    terms = [term.replace("v", "u").replace("j", "i") for term in extract_terms(text)]
    ides = 15 if month in (3, 5, 7, 10) else 13
    for index, term in reversed(list(enumerate(terms))):
        if not (reference := _REFERENCE_DAY.fullmatch(term)):
            continue
        count = _NUMBERS.get(terms[index - 1], 1) if index else 1
        if count == 1 and len(term) < 4 and not reference["kalends"]:
            return None  # The numeral was not read: the day itself is written out in full.
        if reference["kalends"]:
            day = calendar.monthrange(_COMMON_YEAR, month)[1] + 2 - count
            return 1 if count == 1 else day if day > ides else None
        last, first = (ides - 8, 2) if reference["nones"] else (ides, ides - 7)
        return day if (day := last + 1 - count) >= first else None
    return None


def _count_feasts(saints: Iterable[Saint], month: int) -> int:
    return sum(any(feast[0] == month for feast in saint.feasts) for saint in saints)
