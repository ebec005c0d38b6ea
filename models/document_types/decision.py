"""Decide a document type from characteristic scores, after Géraud et al. (EPITA and SWT)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from msgspec import Struct

from models.classification.metadata import round_score
from models.document_types.dempster_shafer import CombinedEvidence, MassFunction, combine_masses
from models.document_types.schema import (
    AMBIGUOUS,
    CONFLICT,
    NEGATION_PREFIX,
    UNKNOWN,
    DecisionRule,
    DocumentTypes,
)
from models.errors import BadInputError
from models.page import Classification

type CharacteristicScores = Mapping[str, float]
"""A score from 0 to 1 per characteristic. A missing characteristic provides no evidence."""

_MAX_LISTED_NAMES = 4


class BeliefInterval(Struct, frozen=True):
    belief: float
    plausibility: float

    def get_score(self, rule: DecisionRule) -> float:
        if rule == "compromise":
            return (self.belief + self.plausibility) / 2
        return self.plausibility if rule == "plausibility" else self.belief


class TypeDecision(Struct, frozen=True):
    decision: str
    """A type name, or "unknown", "ambiguous" or "conflict"."""
    types: dict[str, BeliefInterval]
    conflict: float
    explanation: str

    def to_classification(self, classifier: str) -> Classification:
        """Convert to a page class. An undecided page scores 0, so it is reviewed first."""
        scores = {
            name: round_score(interval.get_score("compromise"))
            for name, interval in self.types.items()
        }
        score = scores.get(self.decision, 0.0)
        return Classification(self.decision, score, scores, classifier, None, self.explanation)


def decide_document_type(types: DocumentTypes, scores: CharacteristicScores) -> TypeDecision:
    _validate_scores(types, scores)
    if types.model in ("min", "mean"):
        intervals_by_type, conflict = _compute_memberships(types, scores), 0.0
    else:
        fusion, count = combine_evidence(types, scores), len(types.types)
        intervals = map(
            BeliefInterval,
            fusion.compute_beliefs(count),
            fusion.compute_plausibilities(count),
            strict=False,
        )
        intervals_by_type, conflict = (
            dict(zip(types.types, intervals, strict=True)),
            fusion.conflict,
        )
    decision, reason = _select_type(types, scores, intervals_by_type)
    return TypeDecision(
        decision, intervals_by_type, conflict, f"{reason} {_explain_evidence(types, scores)}"
    )


def combine_evidence(types: DocumentTypes, scores: CharacteristicScores) -> CombinedEvidence:
    all_types_mask = (1 << len(types.types)) - 1
    return combine_masses(_iter_mass_functions(types, scores, all_types_mask), all_types_mask)


def _iter_mass_functions(
    types: DocumentTypes, scores: CharacteristicScores, all_types_mask: int
) -> Iterator[MassFunction]:
    type_masks: defaultdict[str, int] = defaultdict(int)
    for index, characteristics in enumerate(types.types.values()):
        for name in characteristics:
            type_masks[name] |= 1 << index
    for name, score in scores.items():
        if types.model == "closed":
            yield {type_masks[name]: score, all_types_mask & ~type_masks[name]: 1 - score}
            continue
        # An undetected characteristic may be occluded, so absence counts only if a type lists it.
        for listed, mass in ((name, score), (NEGATION_PREFIX + name, 1 - score)):
            if type_masks[listed] not in (0, all_types_mask):
                yield {type_masks[listed]: mass, all_types_mask: 1 - mass}


def _compute_memberships(
    types: DocumentTypes, scores: CharacteristicScores
) -> dict[str, BeliefInterval]:
    intervals_by_type = {}
    for name, characteristics in types.types.items():
        matches = [
            score if characteristic in characteristics else 1 - score
            for characteristic, score in scores.items()
        ] or [0.0]
        membership = min(matches) if types.model == "min" else fmean(matches)
        intervals_by_type[name] = BeliefInterval(membership, membership)
    return intervals_by_type


def _select_type(
    types: DocumentTypes, scores: CharacteristicScores, intervals_by_type: dict[str, BeliefInterval]
) -> tuple[str, str]:
    fuzzy = types.model in ("min", "mean")
    if not fuzzy and not any(support.plausibility for support in intervals_by_type.values()):
        return CONFLICT, "No type fits all the evidence that is certain."
    best = max(intervals_by_type, key=lambda name: intervals_by_type[name].get_score(types.rule))
    best_score = intervals_by_type[best].get_score(types.rule)
    if types.rule == "absolute":
        candidates = [
            name
            for name, interval in intervals_by_type.items()
            if interval.plausibility >= best_score
        ]
    else:
        candidates = [
            name
            for name, interval in intervals_by_type.items()
            if interval.get_score(types.rule) >= best_score - types.margin
        ]
    candidates = list(dict.fromkeys([best, *candidates]))
    if not any(_has_positive_evidence(types, name, scores) for name in candidates) or (
        fuzzy and best_score < types.threshold
    ):
        return UNKNOWN, "There is too little evidence for any type."
    if len(candidates) > 1:
        return AMBIGUOUS, f"The evidence does not separate {_format_names(candidates)}."
    belief, plausibility = intervals_by_type[best].belief, intervals_by_type[best].plausibility
    return best, f"{best} has belief {belief:.2f} and plausibility {plausibility:.2f}."


def _has_positive_evidence(types: DocumentTypes, name: str, scores: CharacteristicScores) -> bool:
    """Return whether a characteristic of the type `name` reaches the threshold.

    A type with no positive characteristics matches if no measured score reaches it.
    """
    present = [
        characteristic
        for characteristic in types.types[name]
        if not characteristic.startswith(NEGATION_PREFIX)
    ]
    if not present:
        return bool(scores) and max(scores.values()) < types.threshold
    return any(scores.get(characteristic, 0) >= types.threshold for characteristic in present)


def _explain_evidence(types: DocumentTypes, scores: CharacteristicScores) -> str:
    """Describe which types each characteristic supports, in descending order of score."""
    sentences, unused = [], []
    for name, score in sorted(scores.items(), key=lambda item: -item[1]):
        listed, mass = (
            (name, score) if score >= types.threshold else (NEGATION_PREFIX + name, 1 - score)
        )
        if supported_types := [
            type_name
            for type_name, characteristics in types.types.items()
            if listed in characteristics
        ]:
            sentences.append(f"{listed} ({mass:.2f}) supports {_format_names(supported_types)}.")
        else:
            unused.append(f"{name} ({score:.2f})")
    if unused:
        sentences.append(f"Supporting no type: {', '.join(unused)}.")
    if missing := [name for name in types.characteristic_names if name not in scores]:
        sentences.append(f"Not measured: {', '.join(missing)}.")
    return " ".join(sentences)


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


def _validate_scores(types: DocumentTypes, scores: CharacteristicScores) -> None:
    known = {*types.characteristic_names, *types.characteristics}
    for name, score in scores.items():
        if name not in known:
            raise BadInputError(
                f"Unknown characteristic {name!r}. "
                f"Choose from: {', '.join(types.characteristic_names)}."
            )
        if not 0 <= score <= 1:
            raise BadInputError(f"The score of {name} is {score}; it must be between 0 and 1.")
