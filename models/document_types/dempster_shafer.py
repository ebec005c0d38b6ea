"""Dempster's rule of combination. A set of types is a bit mask with one bit per type."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from models.errors import LimitError

type MassFunction = Mapping[int, float]

MAX_FOCAL_SETS = 100_000


@dataclass(frozen=True)
class CombinedEvidence:
    masses: MassFunction
    """Empty if the sources are in total conflict."""
    conflict: float

    def compute_beliefs(self, type_count: int) -> list[float]:
        return [self.masses.get(1 << index, 0.0) for index in range(type_count)]

    def compute_plausibilities(self, type_count: int) -> list[float]:
        totals = [0.0] * type_count
        for types, mass in self.masses.items():
            while types:
                highest = types.bit_length() - 1
                totals[highest] += mass
                types ^= 1 << highest
        return totals


def combine_masses(sources: Iterable[MassFunction], all_types_mask: int) -> CombinedEvidence:
    fused: MassFunction = {all_types_mask: 1.0}
    agreement = 1.0
    for source in sources:
        products: defaultdict[int, float] = defaultdict(float)
        for source_set, weight in source.items():
            # Normalize at each step, or many small masses would underflow to total conflict.
            if weight := weight / sum(fused.values()):
                for fused_set, mass in fused.items():
                    if intersection := fused_set & source_set:
                        products[intersection] += mass * weight
        if len(products) > MAX_FOCAL_SETS:
            raise LimitError(
                f"The types produce over {MAX_FOCAL_SETS:,} focal sets. Remove characteristics "
                'that most types share, or set model = "closed".'
            )
        if not (retained_mass := sum(products.values())):
            return CombinedEvidence({}, 1.0)
        fused, agreement = products, agreement * retained_mass
    total = sum(fused.values())
    return CombinedEvidence(
        {types: mass / total for types, mass in fused.items()}, max(0.0, 1 - agreement)
    )
