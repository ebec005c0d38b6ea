"""Smooth predictions across neighbouring pages, for classes that occur in consecutive runs."""

from collections.abc import Sequence

from msgspec.structs import replace

from models.classification.metadata import ClassRoles, round_score
from models.page import Classification

_WINDOW_RADIUS = 2
_MAX_ODDS_FACTOR = 25
"""Multiplies a class's odds if a preceding and a following page both score 1 for that class."""


def smooth_classifications(
    pages: Sequence[Classification], roles: ClassRoles
) -> list[Classification]:
    """Relabel uncertain pages inside a run of one of the `roles.occurs_in_runs` classes.

    The per-class `scores` are not modified, so the operation is idempotent.
    """
    smoothed = []
    for index, page in enumerate(pages):
        before = pages[max(0, index - _WINDOW_RADIUS) : index]
        after = pages[index + 1 : index + 1 + _WINDOW_RADIUS]
        smoothed.append(page if page.halves else _smooth_page(page, before, after, roles))
    return smoothed


def _smooth_page(
    page: Classification,
    before: Sequence[Classification],
    after: Sequence[Classification],
    roles: ClassRoles,
) -> Classification:
    weights = dict(page.scores)
    for name in weights.keys() & roles.occurs_in_runs:
        score_before, score_after = _get_max_score(before, name), _get_max_score(after, name)
        weights[name] *= 1 + (_MAX_ODDS_FACTOR - 1) * score_before * score_after
    original = max(page.scores, key=page.scores.__getitem__)
    label = max(weights, key=weights.__getitem__)
    if label == original:
        return replace(page, label=original, score=page.scores[original], explanation=None)
    return replace(
        page,
        label=label,
        score=round_score(weights[label] / sum(weights.values())),
        explanation=(
            f"In isolation this page is classified as {original}, but it is among {label} pages."
        ),
    )


def _get_max_score(pages: Sequence[Classification], name: str) -> float:
    return max((page.scores.get(name, 0.0) for page in pages), default=0.0)
