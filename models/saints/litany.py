"""Saints in a litany: short lines of the form `Sancte Petre, ora pro nobis`.

The form and the fixed order of the groups make the context certain, so names may be badly misread.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from rapidfuzz import fuzz, process

from models.saints.gazetteer import Saint, load_saints
from models.saints.matching import (
    HONORIFIC,
    KeyedWord,
    SaintMatch,
    iter_matches,
    select_disjoint_matches,
)
from models.text.search_key import get_text_key

# These match search keys, in which m is n. Painted initials are often lost, and recognizers
# expand the abbreviated response `or` to `orum` or `eorum`.
_INVOCATION = re.compile(
    r".?an[cet]t?[eao]n?|sanct(i|un)|s?c?t[ea]|s?c[ea]n?|s|sainc?te?|.?[an]ct[ea]|.{1,3}te"
)
_RESPONSE = re.compile(r".?or(a|ate|un|o)?|pro|nobis|nob")
_LATIN_CUE = re.compile(r"s?an?ct[ea]|sc[ea]|.?or(a|un)|or")
_FORMULA_TEXT = (
    "omnes genitrix virgo virginum virgines trinitas spiritus spirituum angeli archangeli "
    "patriarche prophete apostoli evangeliste discipuli innocentes martires confessores monachi "
    "heremite vidue continentes pontifices doctores sacerdotes levite ordines beatorum sociis "
    "tuis cum deus dei domine domini dominus miserere libera propicius parce kyrie primus "
    "filius eleison audi exaudi pater celis fili redemptor mundi mortem morte damnatione "
    "quoniam omnium autem eius "
)
_FORMULA_WORDS = tuple(map(get_text_key, _FORMULA_TEXT.split()))
_CONTEXT_RADIUS = 6
_MAX_LINE_WORDS = 6
_MIN_ANCHOR_COUNT = 2
_ANCHOR_SIMILARITY = 85
_MIN_SIMILARITY = 58
_MIN_SCORE = 72
_MIN_SUFFIX_LENGTH, _MAX_SUFFIX_LENGTH = 5, 12
_SUFFIX_PENALTY = 10


def find_litany_saints(lines: Sequence[Sequence[KeyedWord]]) -> list[SaintMatch]:
    if sum(any(_LATIN_CUE.fullmatch(word.key) for word in line) for line in lines) < 2:
        return []
    cues = [_count_cues(line) for line in lines]
    candidates = {
        index: [match for run in _iter_name_runs(line) for match in _iter_name_matches(run)]
        for index, line in enumerate(lines)
        if sum(cues[max(0, index - _CONTEXT_RADIUS) : index + _CONTEXT_RADIUS + 1]) >= 4
    }
    anchors = {
        index: best.saint
        for index, matches in candidates.items()
        if matches
        and cues[index]
        and (best := max(matches, key=_score_similarity)).similarity >= _ANCHOR_SIMILARITY
        and best.length > 3
    }
    found = []
    for index, matches in candidates.items():
        nearby = [i for i in range(index - 12, index + 13) if i in anchors]
        if len(nearby) < _MIN_ANCHOR_COUNT:
            continue
        before = [anchors[i] for i in nearby if i < index][-2:]
        after = [anchors[i] for i in nearby if i > index][:2]
        has_response = index + 1 < len(lines) and len(lines[index + 1]) == 1 and cues[index + 1]
        context_score = (-14, 2, 4)[min(2, cues[index] + bool(has_response))]
        scored = [
            (score, match)
            for match in matches
            if (
                score := _score_similarity(match)
                + _score_order(match, before, after)
                + context_score
            )
            >= _MIN_SCORE
        ]
        selected = select_disjoint_matches(scored)
        best_match = max(scored, key=lambda pair: pair[0], default=(0, None))[1]
        found += [
            m for m in selected if m is best_match or _score_similarity(m) >= _ANCHOR_SIMILARITY + 3
        ]
    return found


def find_unlisted_invocations(lines: Sequence[Sequence[KeyedWord]]) -> Iterator[tuple[int, int]]:
    """Yield the word range of `Sancte N` in each cleanly read `Sancte N ora`, whoever N is."""
    for line in lines:
        keys = [word.key for word in line[:3]]
        if keys[::2] in (["sancte", "ora"], ["sancta", "ora"]) and not _is_formula_word(keys[1]):
            yield line[0].start, line[1].end


def _count_cues(line: Sequence[KeyedWord]) -> int:
    if not 0 < len(line) <= _MAX_LINE_WORDS:
        return 0
    return bool(len(line) > 1 and _INVOCATION.fullmatch(line[0].key)) + bool(
        _RESPONSE.fullmatch(line[-1].key)
    )


def _iter_name_runs(line: Sequence[KeyedWord]) -> Iterator[list[KeyedWord]]:
    """Yield the runs of words between the formula's words."""
    run: list[KeyedWord] = []
    for index, word in enumerate(line):
        is_title = (index == 0 and _INVOCATION.fullmatch(word.key)) or HONORIFIC.fullmatch(word.key)
        if is_title or _RESPONSE.fullmatch(word.key) or _is_formula_word(word.key):
            yield run
            run = []
        else:
            run.append(word)
    yield run


def _iter_name_matches(run: Sequence[KeyedWord]) -> Iterator[SaintMatch]:
    """Also match the end of a long word: its start may be a title or a wrong expansion."""
    saints_by_key = _get_saints_by_invocation()
    yield from iter_matches(run, saints_by_key, _MIN_SIMILARITY)
    for word in run:
        for length in range(_MIN_SUFFIX_LENGTH, min(len(word.key) - 2, _MAX_SUFFIX_LENGTH)):
            suffix = word._replace(key=word.key[-length:])
            for match in iter_matches([suffix], saints_by_key, _MIN_SIMILARITY + _SUFFIX_PENALTY):
                yield match._replace(similarity=match.similarity - _SUFFIX_PENALTY)


def _is_formula_word(key: str) -> bool:
    if key in _FORMULA_WORDS:
        return True
    formula = process.extractOne(key, _FORMULA_WORDS, scorer=fuzz.ratio, score_cutoff=76)
    return formula is not None and not process.extractOne(
        key, _get_saints_by_invocation().keys(), scorer=fuzz.ratio, score_cutoff=formula[1]
    )


def _score_similarity(match: SaintMatch) -> float:
    """A short match is likelier to be chance than a long one, and so is a rare saint."""
    if match.saint.is_common:
        rarity_penalty = 0
    else:
        rarity_penalty = 6 if match.similarity == 100 else 13 if match.length > 4 else 25
    return match.similarity + 1.5 * (min(match.length, 14) - 6) - rarity_penalty


def _score_order(match: SaintMatch, before: Sequence[Saint], after: Sequence[Saint]) -> float:
    """Reward a saint whose group and usual position fit the certain saints around the line."""
    groups = [group for saint in (*before, *after) for group in saint.litany_groups]
    first = min((min(saint.litany_groups) for saint in before), default=min(groups, default=0) - 1)
    last = max((max(saint.litany_groups) for saint in after), default=max(groups, default=4) + 1)
    first, last = sorted((first, last))
    if not any(first <= group <= last for group in match.saint.litany_groups):
        return -12
    if match.similarity < _ANCHOR_SIMILARITY and match.saint in (*before, *after):
        return -4
    position = match.saint.position
    gaps = [position - s.position for s in before[-1:]] + [s.position - position for s in after[:1]]
    return 3 + 6 * sum(0 < gap <= 3 for gap in gaps)


@cache
def _get_saints_by_invocation() -> dict[str, list[Saint]]:
    saints_by_key: dict[str, list[Saint]] = {}
    for saint in load_saints().values():
        for key in sorted(saint.invocation_keys):
            saints_by_key.setdefault(key, []).append(saint)
    return saints_by_key
