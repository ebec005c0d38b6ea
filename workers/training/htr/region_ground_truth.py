"""Read the graphics and line zones of ALTO files that use the SegmOnto vocabulary."""

import re
from typing import NamedTuple

import numpy as np
from lxml import etree

from manifests.text.layout import PageLayout, parse_points
from models.arrays import Floats
from models.page import Box, Size
from models.regions import GraphicType, Zone
from workers.training.htr.ground_truth import GroundTruthFile, normalize_transcription

_ZONE_PREFIXES: dict[Zone, tuple[str, ...]] = {
    "main": ("Main", "Title", "Col", "Table", "Music"),
    "margin": ("Margin",),
    "paratext": ("Numbering", "Running", "Quire", "Signatures"),
}
_GRAPHIC_PREFIXES: dict[GraphicType, tuple[str, ...]] = {
    "illustration": ("Graphic", "Decoration", "Illustration", "Figure"),
    "initial": ("DropCapital",),
    "music": ("Music",),
    "stamp": ("Stamp", "Seal"),
}


class LabelledGraphic(NamedTuple):
    type: GraphicType
    polygon: Floats
    letter: str = ""
    """The letter of an initial, if it is transcribed."""

    @property
    def box(self) -> Box:
        return Box.from_edges(
            *self.polygon.min(axis=0).tolist(), *self.polygon.max(axis=0).tolist()
        )


def parse_zone(block_label: str) -> Zone | None:
    return next(
        (zone for zone, start in _ZONE_PREFIXES.items() if block_label.startswith(start)), None
    )


def read_graphics(file: GroundTruthFile, layout: PageLayout, size: Size) -> list[LabelledGraphic]:
    """Return the graphics of `file` on an image of `size`. `PageLayout` omits textless blocks."""
    root = etree.fromstring(file.xml.read_bytes())
    labels = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iter("{*}OtherTag")}
    scale = np.array([size.width / layout.size.width, size.height / layout.size.height], np.float32)
    graphics = []
    for block in root.iter("{*}TextBlock"):
        label, outline = labels.get(block.get("TAGREFS"), ""), block.find("{*}Shape/{*}Polygon")
        points = () if outline is None else parse_points(outline.get("POINTS", ""))
        for graphic_type, prefixes in _GRAPHIC_PREFIXES.items():
            if points and label.startswith(prefixes):
                graphic = LabelledGraphic(graphic_type, np.array(points, np.float32))
                letter = _find_letter(graphic.box, layout) if graphic_type == "initial" else ""
                graphics.append(LabelledGraphic(graphic_type, graphic.polygon * scale, letter))
    return graphics


def _find_letter(box: Box, layout: PageLayout) -> str:
    text = "".join(
        line.text
        for line in layout.lines
        if (line.label.startswith("DropCapital") or line.block_label.startswith("DropCapital"))
        and line.box.get_overlap_area(box) > min(line.box.area, box.area) / 2
    )
    letters = re.sub("[^A-Z]", "", normalize_transcription(text).upper())
    return letters if len(letters) == 1 else ""
