"""Span-level precision, recall and F1. `sklearn.metrics` cannot match overlapping spans."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from models.entities.spans import ENTITY_TYPES, EntitySpan, Sentence
from models.page import EntityType


@dataclass(frozen=True)
class SpanMetrics:
    correct_count: int
    predicted_count: int
    expected_count: int

    @property
    def precision(self) -> float:
        return self.correct_count / max(1, self.predicted_count)

    @property
    def recall(self) -> float:
        return self.correct_count / max(1, self.expected_count)

    @property
    def f1(self) -> float:
        return 2 * self.correct_count / max(1, self.predicted_count + self.expected_count)


def evaluate_spans(
    expected: Sequence[Sentence],
    predicted: Sequence[Sentence],
    types: Collection[EntityType] = ENTITY_TYPES,
    *,
    strict: bool,
) -> SpanMetrics:
    """Match spans of equal type one to one: exactly if `strict`, otherwise by any overlap."""

    def is_match(first: EntitySpan, second: EntitySpan) -> bool:
        if strict:
            return first[:3] == second[:3]
        return first.type == second.type and first.start < second.end and second.start < first.end

    counts = Counter[str]()
    for expected_sentence, predicted_sentence in zip(expected, predicted, strict=True):
        unmatched = [span for span in expected_sentence.spans if span.type in types]
        predicted_spans = [span for span in predicted_sentence.spans if span.type in types]
        counts.update(wanted=len(unmatched), found=len(predicted_spans))
        for span in predicted_spans:
            if match := next((second for second in unmatched if is_match(span, second)), None):
                unmatched.remove(match)
                counts["right"] += 1
    return SpanMetrics(counts["right"], counts["found"], counts["wanted"])
