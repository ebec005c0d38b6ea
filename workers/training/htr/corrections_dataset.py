"""Build ground truth from the user-corrected lines of a volume."""

import numpy as np

from models.htr.line_detection import TYPICAL_ASPECT_RATIO, detect_centerlines
from models.htr.line_images import Centerline
from models.htr.model import load_htr_model
from models.imaging.decoding import open_image
from models.page import Box, PageText, Size
from models.registry import ModelArtifact
from store.db.database import Database
from store.pages import get_page_source, stream_contents
from store.volumes import Volume
from workers.images.fetcher import ImageFetcher
from workers.training.htr.ground_truth import (
    GroundTruthPage,
    build_ground_truth_page,
    normalize_transcription,
)

_IMAGE_SIZE = 2500


async def load_corrected_pages(
    database: Database, images: ImageFetcher, volume: Volume, base_model: ModelArtifact
) -> list[GroundTruthPage]:
    pages = []
    for page, content in stream_contents(database, volume.id):
        if content and any(line.creator for line in content.text.lines):
            with database.read() as connection:
                source = get_page_source(connection, page.id)
            allowed_hosts = frozenset(volume.allowed_hosts)
            image = await images.fetch_page_image(source, _IMAGE_SIZE, volume.id, allowed_hosts)
            pages.append(_build_corrected_page(volume.id, image.data, content.text, base_model))
    return pages


def _build_corrected_page(
    volume: str, data: bytes, text: PageText, base_model: ModelArtifact
) -> GroundTruthPage:
    image = open_image(data).convert("L")
    pixels = np.asarray(image)
    lines = [line for line in text.map_to_canvas(Size(*image.size)).lines if line.creator]
    detected = detect_centerlines(pixels, load_htr_model(base_model).detector)
    centerlines = [_match_centerline(line.box, detected) for line in lines]
    return build_ground_truth_page(
        volume, pixels, centerlines, [normalize_transcription(line.text) for line in lines]
    )


def _match_centerline(box: Box, detected: list[Centerline]) -> Centerline:
    """Prefer a detected centerline through `box`, since a box has no slope or letter size."""
    x, y = box.x + box.width / 2, box.y + box.height / 2
    candidates = [centerline for centerline in detected if centerline.left < x < centerline.right]
    nearest = min(
        candidates, key=lambda centerline: abs(centerline.interpolate_y(x) - y), default=None
    )
    if nearest and abs(nearest.interpolate_y(x) - y) < nearest.height / 2:
        return nearest.crop_to(box.x, box.right)
    xs, ys = np.array([(box.x, box.right), (y, y)], np.float32)
    return Centerline(xs, ys, box.height, TYPICAL_ASPECT_RATIO * box.height)
