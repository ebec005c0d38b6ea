"""Region detection on image files, for `rubricator regions`. It runs in worker processes."""

from pathlib import Path

from models.imaging.decoding import iter_image_pages
from models.regions import Region
from models.registry import ModelArtifact


def detect_file_regions(file: Path, model: ModelArtifact) -> list[tuple[Region, ...]]:
    """Return the regions of each page of `file`, which may be a multi-page TIFF."""
    from models.htr.segmentation import segment_page

    return [segment_page(image, model).regions for image in iter_image_pages(file.read_bytes())]
