"""The schema of a document types file, which defines each type by its characteristics."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from models.page import EntityType

UNKNOWN, AMBIGUOUS, CONFLICT = "unknown", "ambiguous", "conflict"
NEGATION_PREFIX = "not "
"""Marks a characteristic whose absence is evidence for the type that lists it."""

UnitFraction = Annotated[float, Meta(ge=0, le=1)]
PositiveFloat = Annotated[float, Meta(gt=0, le=10_000)]
RegionEdges = tuple[UnitFraction, UnitFraction, UnitFraction, UnitFraction]
"""Left, top, right and bottom, as fractions of the page size."""
MassModel = Literal["uncertain", "closed", "min", "mean"]
DecisionRule = Literal["belief", "plausibility", "absolute", "compromise"]

REGIONS: dict[str, RegionEdges] = {
    "page": (0, 0, 1, 1),
    "top": (0, 0, 1, 1 / 3),
    "middle": (0, 1 / 4, 1, 3 / 4),
    "bottom": (0, 2 / 3, 1, 1),
    "left": (0, 0, 1 / 2, 1),
    "right": (1 / 2, 0, 1, 1),
    "top-left": (0, 0, 1 / 2, 1 / 3),
    "top-right": (1 / 2, 0, 1, 1 / 3),
    "bottom-left": (0, 2 / 3, 1 / 2, 1),
    "bottom-right": (1 / 2, 2 / 3, 1, 1),
}


class _TaggedCharacteristic(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class RegionCharacteristic(_TaggedCharacteristic, frozen=True, kw_only=True):
    region: str | RegionEdges = "page"

    def __post_init__(self) -> None:
        if isinstance(self.region, str) and self.region not in REGIONS:
            raise ValueError(f"The region {self.region!r} is not one of {', '.join(REGIONS)}")
        left, top, right, bottom = self.region_edges
        if left >= right or top >= bottom:
            raise ValueError(
                f"`region` is {list(self.region_edges)}; expected [left, top, right, bottom] with "
                "left < right and top < bottom"
            )

    @property
    def region_edges(self) -> RegionEdges:
        return REGIONS[self.region] if isinstance(self.region, str) else self.region


class KeywordCharacteristic(RegionCharacteristic, frozen=True, tag="keyword"):
    words: Annotated[tuple[Annotated[str, Meta(pattern=r"\w")], ...], Meta(min_length=1)]
    """Alternative words or phrases; one match is sufficient."""


class PatternCharacteristic(RegionCharacteristic, frozen=True, tag="pattern"):
    pattern: str

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_pattern(self.pattern)


class TypeSizeCharacteristic(RegionCharacteristic, frozen=True, tag="type-size"):
    points: PositiveFloat
    tolerance: PositiveFloat = 1.5
    """The difference from `points` at which the score is 0.5."""
    page_height_mm: PositiveFloat = 297


class LogoCharacteristic(RegionCharacteristic, frozen=True, tag="logo"):
    image: str
    width: Annotated[float, Meta(ge=0.02, le=1)] | None = None
    """The logo's width as a fraction of the page width, if known."""


class BarcodeCharacteristic(RegionCharacteristic, frozen=True, tag="barcode"):
    pattern: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_pattern(self.pattern)


class InkCharacteristic(RegionCharacteristic, frozen=True, tag="ink"):
    between: tuple[UnitFraction, UnitFraction]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.between[0] > self.between[1]:
            raise ValueError(f"`between` is {list(self.between)}; expected [minimum, maximum]")


class ColourCharacteristic(InkCharacteristic, frozen=True, tag="colour"):
    hue: Literal["any", "red", "yellow", "green", "blue", "purple"] = "any"


class EntityCharacteristic(RegionCharacteristic, frozen=True, tag="entity"):
    type: EntityType


class ClassifierCharacteristic(_TaggedCharacteristic, frozen=True, tag="classifier"):
    classifier: str
    label: str


Characteristic = (
    KeywordCharacteristic
    | PatternCharacteristic
    | TypeSizeCharacteristic
    | LogoCharacteristic
    | BarcodeCharacteristic
    | InkCharacteristic
    | ColourCharacteristic
    | EntityCharacteristic
    | ClassifierCharacteristic
)


class DocumentTypes(Struct, frozen=True, forbid_unknown_fields=True):
    types: Annotated[dict[str, tuple[str, ...]], Meta(min_length=1)]
    characteristics: dict[str, Characteristic] = field(default_factory=dict)
    """How to measure each characteristic. Not required if the caller supplies the scores."""
    model: MassModel = "uncertain"
    rule: DecisionRule = "compromise"
    threshold: UnitFraction = 0.3
    """A page is unknown unless a characteristic of its best type reaches this score."""
    margin: UnitFraction = 0.05
    """A page is ambiguous unless its best type leads by more than this."""

    def __post_init__(self) -> None:
        for name in self.types.keys() & {UNKNOWN, AMBIGUOUS, CONFLICT}:
            raise ValueError(f"{name!r} is reserved and cannot name a type")

    @property
    def characteristic_names(self) -> list[str]:
        """The names of the characteristics that at least one type lists."""
        listed = (
            name.removeprefix(NEGATION_PREFIX)
            for characteristics in self.types.values()
            for name in characteristics
        )
        return list(dict.fromkeys(listed))


def _check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"`pattern` {pattern!r} is not a valid regular expression: {error}"
        ) from error
