"""The files of an HTR model, and their loader."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from models.arrays import Floats
from models.htr.language_model import CharacterNgramModel, load_language_models
from models.litert import load_interpreter
from models.registry import BUNDLED_MODEL_DIRECTORY, ModelArtifact

DETECTOR_FILE, RECOGNIZER_FILE = "finder.tflite", "lines.tflite"
REGIONS_FILE, INITIALS_FILE = "regions.tflite", "initials.tflite"
BUNDLED_DIRECTORY = BUNDLED_MODEL_DIRECTORY / "reader" / "medieval"


class ImageNetwork:
    """A thread-safe LiteRT network that takes one image of any size."""

    def __init__(self, file: Path) -> None:
        self._signature_runner = load_interpreter(file).get_signature_runner()
        self._lock = Lock()

    def __call__(self, pixels: Floats) -> Floats:
        with self._lock:
            (output,) = self._signature_runner(pixels=np.atleast_3d(pixels)[None]).values()
        return np.asarray(output[0])


@dataclass(frozen=True)
class HtrModel:
    """Each part loads on first use, so segmentation alone does not load the recognizer."""

    directory: Path

    @cached_property
    def detector(self) -> ImageNetwork:
        return ImageNetwork(self.directory / DETECTOR_FILE)

    @cached_property
    def recognizer(self) -> ImageNetwork:
        return ImageNetwork(self.directory / RECOGNIZER_FILE)

    @cached_property
    def region_network(self) -> ImageNetwork:
        return self._load_optional_network(REGIONS_FILE)

    @cached_property
    def initial_classifier(self) -> ImageNetwork:
        return self._load_optional_network(INITIALS_FILE)

    @cached_property
    def language_models(self) -> dict[str, CharacterNgramModel]:
        return load_language_models(self.directory)

    @property
    def alphabet(self) -> str:
        return next(iter(self.language_models.values())).alphabet

    def _load_optional_network(self, name: str) -> ImageNetwork:
        """Fall back on the bundled model's network, which `train reader` does not copy."""
        file = self.directory / name
        return ImageNetwork(file if file.exists() else BUNDLED_DIRECTORY / name)


@lru_cache(2)
def load_htr_model(model: ModelArtifact) -> HtrModel:
    return HtrModel(model.directory)
