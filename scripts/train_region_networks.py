"""Train the region network and the letter classifier of the bundled reader.

    python scripts/train_region_networks.py OUTPUT_DIRECTORY MINUTES PAGE_CLASS_DIRECTORY PAGES...

PAGES have SegmOnto zones in ALTO. `region_boxes.csv` adds model-labelled boxes for images in
PAGE_CLASS_DIRECTORY; a row without a type is a page without regions.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from models.htr.model import INITIALS_FILE, REGIONS_FILE
from models.page import Box, Size
from workers.training.htr.ground_truth import GroundTruthFile, find_ground_truth, fit_text_lines
from workers.training.htr.initial_batches import InitialExample, generate_initial_batches
from workers.training.htr.keras_models import build_initial_classifier, build_region_network
from workers.training.htr.losses import compute_letter_loss, compute_region_loss
from workers.training.htr.region_batches import RegionPage, generate_region_batches
from workers.training.htr.region_ground_truth import LabelledGraphic, parse_zone, read_graphics
from workers.training.htr.serialization import save_network
from workers.training.htr.training_loop import train_network

STORED_PAGE_SIDE, STORED_INITIAL_SIDE = 760, 64


def load_page(file: GroundTruthFile) -> tuple[RegionPage, list[InitialExample]]:
    image, layout = file.read_page()
    image, volume, size = image.convert("RGB"), str(file.image.parent), Size(*image.size)
    graphics, initials = read_graphics(file, layout, size), []
    for graphic in filter(lambda graphic: graphic.letter, graphics):
        box = graphic.box
        margin = min(box.width, box.height) / 4
        edges = box.x - margin, box.y - margin, box.right + margin, box.bottom + margin
        area, scale = Box.from_edges(*edges).clamp_to(size), STORED_INITIAL_SIDE / (4 * margin)
        crop = image.crop((area.x, area.y, area.right, area.bottom))
        crop = crop.resize((1 + int(area.width * scale), 1 + int(area.height * scale)))
        inner = np.array([box.x - area.x, box.y - area.y, box.width, box.height], "f") * scale
        initials.append(InitialExample(volume, graphic.letter, np.asarray(crop), inner))
    lines = fit_text_lines(np.asarray(image.convert("L")), layout)
    image.thumbnail((STORED_PAGE_SIDE, STORED_PAGE_SIDE))
    scale = image.width / size.width
    zones = {key.scale_by(scale): parse_zone(line.block_label) for key, line in lines.items()}
    graphics = [graphic._replace(polygon=graphic.polygon * scale) for graphic in graphics]
    return RegionPage(volume, np.asarray(image), zones, graphics), initials


def load_box_pages(directory: Path) -> Iterator[RegionPage]:
    rows_by_file: dict[str, list[Any]] = defaultdict(list)
    with Path(__file__).with_name("region_boxes.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            rows_by_file[row["file"]].append(row)
    for name, rows in rows_by_file.items():
        graphics = []
        for row in filter(lambda row: row["type"], rows):
            x, y, width, height = (int(row[key]) for key in ("x", "y", "width", "height"))
            corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
            graphics.append(LabelledGraphic(row["type"], np.array(corners, np.float32)))
        pixels = np.asarray(Image.open(directory / name).convert("RGB"))
        yield RegionPage(str(Path(name).parent), pixels, {}, graphics)


def main(output_directory: str, minutes: str, page_class_directory: str, *paths: str) -> None:
    loaded = [load_page(file) for file in find_ground_truth(list(map(Path, paths)))]
    pages = [*(page for page, _ in loaded), *load_box_pages(Path(page_class_directory))]
    initials = [initial for _, examples in loaded for initial in examples]
    rng = np.random.default_rng()
    tasks: list[tuple[str, Any, Any, Any, float]] = [
        (
            REGIONS_FILE,
            build_region_network(),
            compute_region_loss,
            generate_region_batches(pages, rng),
            0.85,
        ),
        (
            INITIALS_FILE,
            build_initial_classifier(),
            compute_letter_loss,
            generate_initial_batches(initials, rng),
            0.15,
        ),
    ]
    for name, network, compute_loss, batches, time_fraction in tasks:
        file = Path(output_directory, name)
        checkpoint = file.with_suffix(".checkpoint")
        train_network(
            network,
            compute_loss,
            batches,
            seconds=60 * float(minutes) * time_fraction,
            learning_rate=4e-3,
            checkpoint=checkpoint,
            report=print,
        )
        save_network(network, file)
        checkpoint.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
