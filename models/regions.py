"""The typed regions of a page, after the SegmOnto vocabulary."""

from typing import Literal, get_args

from models.page import Box, CompactStruct

Zone = Literal["main", "margin", "paratext"]
"""The types of text regions. Paratext is running titles, page numbers and quire marks."""
GraphicType = Literal["illustration", "initial", "music", "stamp"]
RegionType = Literal[Zone, GraphicType]

ZONES: tuple[Zone, ...] = get_args(Zone)
GRAPHIC_TYPES: tuple[GraphicType, ...] = get_args(GraphicType)
REGION_TYPES: tuple[RegionType, ...] = get_args(RegionType)


class Region(CompactStruct, frozen=True):
    type: RegionType
    box: Box
    score: float = 1.0
    """The model's confidence, from 0 to 1."""
