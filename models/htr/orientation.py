"""Find the rotation of a page by recognizing a few of its lines in each orientation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.arrays import Pixels
from models.htr.beam_search import decode_best_path
from models.htr.line_detection import detect_centerlines
from models.htr.line_images import Centerline
from models.htr.line_recognition import predict_lines
from models.htr.model import HtrModel
from models.page import Box, Size

_SAMPLE_LINE_COUNT = 4


def detect_quarter_turns(page: Pixels, upright_lines: Sequence[Centerline], model: HtrModel) -> int:
    """Return how many counterclockwise quarter turns make the greyscale `page` most legible."""
    sideways = np.ascontiguousarray(np.rot90(page))
    sideways_lines = detect_centerlines(sideways, model.detector, max_pass_count=1)
    scores = {}
    for turns, pixels, lines in ((0, page, upright_lines), (1, sideways, sideways_lines)):
        sample = sorted(lines, key=lambda line: -line.length / line.height)[:_SAMPLE_LINE_COUNT]
        rows, columns = pixels.shape
        inverted = [
            replace(line, xs=columns - 1 - line.xs[::-1], ys=rows - 1 - line.ys[::-1])
            for line in sample
        ]
        scores[turns] = _score_lines(pixels, sample, model)
        scores[turns + 2] = _score_lines(np.ascontiguousarray(pixels[::-1, ::-1]), inverted, model)
    return max(scores, key=scores.__getitem__)


def unrotate_box(box: Box, quarter_turns: int, size: Size) -> Box:
    """Map `box` from an image turned counterclockwise back to the original, of `size`."""
    match quarter_turns:
        case 1:
            return Box(size.width - box.bottom, box.x, box.height, box.width)
        case 2:
            return Box(size.width - box.right, size.height - box.bottom, box.width, box.height)
        case 3:
            return Box(box.y, size.height - box.right, box.height, box.width)
    return box


def _score_lines(page: Pixels, centerlines: Sequence[Centerline], model: HtrModel) -> float:
    """Count the confident characters."""
    return sum(
        character.probability**3
        for line in predict_lines(page, centerlines, model)
        for character in decode_best_path(line.logits, model.alphabet)
    )
