"""Geometry of the quality page's charts. Positions are percentages of the chart's size."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

BIN_COUNT = 50
"""The number of equal-width histogram bins between 0 and 1."""
_MAX_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """A linear axis from `first_step * step` to `last_step * step`."""

    step: float
    first_step: int
    last_step: int

    @classmethod
    def from_zero(cls, max_value: float, min_step: float) -> Axis:
        """Return an axis that covers 0 to `max_value`. `min_step` must be a power of ten."""
        approximate_step = max(min_step, max_value / _MAX_TICKS)
        magnitude = 10 ** math.floor(math.log10(approximate_step))
        step = next(
            magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= approximate_step
        )
        return cls(step, 0, max(1, math.ceil(max_value / step)))

    @classmethod
    def up_to_one(cls, min_value: float) -> Axis:
        """Return an axis that covers `min_value` to 1, and at least 0.5 to 1."""
        return cls(0.1, min(5, get_bin_index(min_value) * 10 // BIN_COUNT), 10)

    @property
    def tick_values(self) -> list[float]:
        return [round(index * self.step, 6) for index in range(self.first_step, self.last_step + 1)]

    def to_percent(self, value: float) -> float:
        return round(
            100 * (value / self.step - self.first_step) / (self.last_step - self.first_step), 2
        )


class HistogramBin(NamedTuple):
    bin_index: int
    lower_bound: float
    upper_bound: float
    value_count: int


def get_bin_index(fraction: float) -> int:
    return min(BIN_COUNT - 1, int(fraction * BIN_COUNT + 1e-9))


def build_histogram(fractions: Iterable[float]) -> list[HistogramBin]:
    counts = sorted(Counter(map(get_bin_index, fractions)).items())
    return [
        HistogramBin(bin_index, bin_index / BIN_COUNT, (bin_index + 1) / BIN_COUNT, count)
        for bin_index, count in counts
    ]
