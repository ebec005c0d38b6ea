"""Region F1 at IoU 0.5, and the letters of initials, on pages with SegmOnto zones in ALTO.

    python -m benchmarks.regions PAGES...

A letter is right if the recognized page has it as an inferred letter in a word that touches its
initial. Only initials that are transcribed count, whether or not they are detected.
"""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from app.settings import load_settings
from models.geometry import compute_iou
from models.htr.recognizer import recognize_handwriting
from models.htr.segmentation import segment_page
from models.page import Box, Size
from models.regions import GRAPHIC_TYPES
from models.registry import ModelArtifact
from workers.training.htr.ground_truth import GroundTruthFile, find_ground_truth
from workers.training.htr.region_ground_truth import read_graphics

_SCRIBAL_LETTERS = str.maketrans("VJ", "UI")


def count_matches(actual: list[Box], expected: list[Box]) -> int:
    unmatched = list(expected)
    for box in actual:
        if match := next((other for other in unmatched if compute_iou(box, other) >= 0.5), None):
            unmatched.remove(match)
    return len(expected) - len(unmatched)


def score_page(file: GroundTruthFile, model: ModelArtifact) -> Counter[tuple[str, str]]:
    image, layout = file.read_page()
    graphics, segmentation = (
        read_graphics(file, layout, Size(*image.size)),
        segment_page(image, model),
    )
    counts = Counter[tuple[str, str]]()
    for graphic_type in GRAPHIC_TYPES:
        actual = [region.box for region in segmentation.regions if region.type == graphic_type]
        expected = [graphic.box for graphic in graphics if graphic.type == graphic_type]
        counts[graphic_type, "actual"], counts[graphic_type, "expected"] = (
            len(actual),
            len(expected),
        )
        counts[graphic_type, "right"] = count_matches(actual, expected)
    if initials := [graphic for graphic in graphics if graphic.letter]:
        words = recognize_handwriting(image, model, segmentation).words
        for initial in initials:
            letters = "".join(
                word.text[0]
                for word in words
                if word.original is not None and word.box.get_overlap_area(initial.box)
            )
            expected_letter = initial.letter.translate(_SCRIBAL_LETTERS)
            counts["letter", "right"] += expected_letter in letters.translate(_SCRIBAL_LETTERS)
        counts["letter", "expected"] = len(initials)
    return counts


def print_scores(files: Iterable[GroundTruthFile], model: ModelArtifact) -> None:
    counts = sum((score_page(file, model) for file in files), Counter[tuple[str, str]]())
    for graphic_type in GRAPHIC_TYPES:
        right, actual, expected = (
            counts[graphic_type, key] for key in ("right", "actual", "expected")
        )
        f1 = 2 * right / max(1, actual + expected)
        print(f"{graphic_type}: F1 {f1:.2f} ({right} right, {actual} found, {expected} labelled)")
    print(f"letters: {counts['letter', 'right']} of {counts['letter', 'expected']} right")


if __name__ == "__main__":
    reader = load_settings().model_registry.get_model("reader", "medieval")
    print_scores(find_ground_truth([Path(path) for path in sys.argv[1:]]), reader)
