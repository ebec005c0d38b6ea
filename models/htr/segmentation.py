"""Segment a page into text lines with their zones, and into regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

import numpy as np
from PIL import Image

from models.htr.line_detection import detect_centerlines
from models.htr.line_images import Centerline
from models.htr.model import load_htr_model
from models.htr.reading_order import compute_reading_order
from models.htr.region_detection import extract_graphics, predict_class_maps
from models.htr.zones import SegmentedLine, assign_zones
from models.page import Box, Size
from models.regions import ZONES, Region
from models.registry import ModelArtifact

_MIN_INITIAL_HEIGHT = 1.4
"""In line heights. The recognizer reads smaller initials as part of their line."""


@dataclass(frozen=True, eq=False)
class PageSegmentation:
    """Unordered lines and regions, in the pixels of the segmented image."""

    lines: tuple[SegmentedLine, ...]
    regions: tuple[Region, ...]


def segment_page(image: Image.Image, model: ModelArtifact) -> PageSegmentation:
    htr_model, size = load_htr_model(model), Size(*image.size)
    centerlines = detect_centerlines(np.asarray(image.convert("L")), htr_model.detector)
    maps = predict_class_maps(
        np.asarray(image.convert("RGB")), centerlines, htr_model.region_network
    )
    # Stamps and flourishes resemble initials, but no line starts at them.
    graphics = [
        region
        for region in extract_graphics(maps, size)
        if region.type != "initial" or any(_starts_near(line, region.box) for line in centerlines)
    ]
    initials = [region.box for region in graphics if region.type == "initial"]
    lines = assign_zones(
        [line for line in centerlines if not _is_inside_initial(line, initials)], maps
    )
    return PageSegmentation(tuple(lines), (*_build_text_regions(lines, size), *graphics))


def group_into_blocks(lines: Sequence[SegmentedLine]) -> list[list[int]]:
    """Return the indices of `lines` in reading order, in blocks of one zone each.

    Paratext above the main text comes first, then the main text, the notes and other paratext.
    """
    top = min((line.centerline.ys.max() for line in lines if line.zone == "main"), default=np.inf)

    def get_rank(index: int) -> int:
        line = lines[index]
        is_header = line.zone == "paratext" and line.centerline.ys.min() < top
        return -1 if is_header else ZONES.index(line.zone)

    blocks = []
    for _, group in groupby(sorted(range(len(lines)), key=get_rank), get_rank):
        indices = list(group)
        order = compute_reading_order([lines[index].centerline for index in indices])
        blocks += [[indices[position] for position in block] for block in order]
    return blocks


def _starts_near(line: Centerline, box: Box) -> bool:
    is_level = box.y - line.height / 2 < line.ys[0] < box.bottom + line.height / 2
    return is_level and box.x - 2 * line.height < line.left < box.right + 2 * line.height


def _is_inside_initial(line: Centerline, initials: Sequence[Box]) -> bool:
    """Return whether the detector took a part of a large initial for a line."""
    return any(
        box.height > _MIN_INITIAL_HEIGHT * line.height
        and box.get_overlap_area(line.box) > 0.8 * line.box.area
        for box in initials
    )


def _build_text_regions(lines: Sequence[SegmentedLine], size: Size) -> Iterator[Region]:
    for block in group_into_blocks(lines):
        members = [lines[index] for index in block]
        box = Box.from_boxes(line.centerline.box for line in members).clamp_to(size)
        yield Region(members[0].zone, box, round(fmean(line.score for line in members), 3))
