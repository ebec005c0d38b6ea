"""Recognize a page by its text, and map coordinates between two scans of it."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from models.geometry import is_word_in_region
from models.page import Box, PageText, Size

_MIN_WORD_PAIRS = 6
_MIN_ALIGNED_FRACTION = 0.7
_MIN_SPREAD = 0.05
"""The fraction of the page that two words must be apart to give an estimate of the scale."""


@dataclass(frozen=True)
class PageTransform:
    """A scale and an offset per axis, in fractions of the page's width and height."""

    x_scale: float = 1
    x_offset: float = 0
    y_scale: float = 1
    y_offset: float = 0

    def map_box(self, box: Box, size: Size) -> Box:
        """Map `box`. It and the result are on canvases of `size`."""
        x_offset, y_offset = self.x_offset * size.width, self.y_offset * size.height
        return Box.from_edges(
            box.x * self.x_scale + x_offset,
            box.y * self.y_scale + y_offset,
            box.right * self.x_scale + x_offset,
            box.bottom * self.y_scale + y_offset,
        ).clamp_to(size)


def list_bigrams(text: PageText) -> set[tuple[str, str]]:
    """Return the pairs of adjacent words, few of which two different pages have in common."""
    return set(pairwise(word.text.casefold() for word in text.words))


def estimate_transform(old: PageText, new: PageText) -> PageTransform | None:
    """Fit a transform to the words that occur once in each text. None if they do not line up."""
    old_boxes = _index_unique_words(old)
    new_boxes = _index_unique_words(new if new.size == old.size else new.map_to_canvas(old.size))
    pairs = [(box, new_boxes[word]) for word, box in old_boxes.items() if word in new_boxes]
    if len(pairs) < _MIN_WORD_PAIRS:
        return None
    if all(first == second for first, second in pairs):
        return PageTransform()
    width, height = 2 * old.size.width, 2 * old.size.height
    transform = PageTransform(
        *_fit_line([((a.x + a.right) / width, (b.x + b.right) / width) for a, b in pairs]),
        *_fit_line([((a.y + a.bottom) / height, (b.y + b.bottom) / height) for a, b in pairs]),
    )
    aligned_count = sum(is_word_in_region(transform.map_box(a, old.size), b) for a, b in pairs)
    return transform if aligned_count >= _MIN_ALIGNED_FRACTION * len(pairs) else None


def _index_unique_words(text: PageText) -> dict[str, Box]:
    words = text.words
    counts = Counter(word.text for word in words)
    return {word.text: word.box for word in words if counts[word.text] == 1}


def _fit_line(points: list[tuple[float, float]]) -> tuple[float, float]:
    """Return the median slope and intercept, which a minority of false pairs does not affect."""
    points = sorted(points)
    slopes = [
        (second[1] - first[1]) / (second[0] - first[0])
        for first, second in zip(points, points[len(points) // 2 :], strict=False)
        if second[0] - first[0] >= _MIN_SPREAD
    ]
    slope = median(slopes) if slopes else 1.0
    return slope, median(y - slope * x for x, y in points)
