"""How corrections change the estimated accuracy of a page's text."""

from collections.abc import Iterable

from models.page import Line, PageText


def compute_error_weight(lines: Iterable[Line]) -> int:
    """Return a weight proportional to the expected number of errors in the uncorrected lines."""
    return sum(
        max(1, 100 - word.confidence) for line in lines if not line.creator for word in line.words
    )


def compute_error_share(recognized: PageText, corrected: PageText) -> float:
    """Return the error rate of `corrected` as a fraction of that of `recognized`."""
    if not (recognized_weight := compute_error_weight(recognized.lines)) or not corrected.words:
        return 0.0
    remaining = compute_error_weight(corrected.lines) / recognized_weight
    return min(1.0, remaining * len(recognized.words) / len(corrected.words))


def list_least_confident_lines(text: PageText, limit: int) -> list[Line]:
    """Return the uncorrected lines that are expected to have the most errors."""
    lines = [line for line in text.lines if not line.creator]
    return sorted(lines, key=lambda line: -compute_error_weight([line]))[:limit]
