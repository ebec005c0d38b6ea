"""The list of OCR engines."""

from functools import cache
from importlib.metadata import entry_points

from models.errors import SetupError
from models.registry import ModelRegistry
from workers.pipeline.ocr.engine import OcrEngine
from workers.pipeline.ocr.htr_engine import HtrEngine
from workers.pipeline.ocr.tesseract_engine import TesseractEngine

OCR_ENGINES: tuple[type[OcrEngine], ...] = (
    TesseractEngine,
    HtrEngine,
)
"""Append new engines at the end: the `ocr` step's version lists the engines in this order."""

ENTRY_POINT_GROUP = "rubricator.ocr_engines"


def create_engines(registry: ModelRegistry) -> list[OcrEngine]:
    return [engine_class(registry) for engine_class in (*OCR_ENGINES, *load_plugin_engines())]


@cache
def load_plugin_engines() -> tuple[type[OcrEngine], ...]:
    """Return the engines that installed packages declare, sorted by entry point name."""
    engine_classes = []
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        description = f"OCR engine {entry_point.name!r} ({entry_point.value})"
        try:
            engine_class = entry_point.load()
        except Exception as error:
            raise SetupError(f"{description} could not be imported: {error}") from error
        if not (isinstance(engine_class, type) and issubclass(engine_class, OcrEngine)):
            raise SetupError(f"{description} is not a subclass of OcrEngine.")
        engine_classes.append(engine_class)
    return tuple(engine_classes)
