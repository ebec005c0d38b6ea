"""A classifier's `classifier.json`. Reading it does not load the model or import NumPy."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from models.registry import ModelArtifact

ArchitectureName = Literal["dinov2", "hog-forest", "cnn", "vgg16", "regions"]
DEFAULT_ARCHITECTURE: ArchitectureName = "dinov2"
METADATA_FILE = "classifier.json"

MAX_MODEL_SCORE = 0.9999
"""A score of 1 is reserved for manual labels."""


class ClassRoles(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the pipeline treats each class. A name that the classifier does not have is allowed.

    The defaults apply to files without `roles`, which include the bundled classifiers and all that
    release 0.1.0 trained, so they must not change.
    """

    has_no_text: tuple[str, ...] = (
        "binding",
        "white-page",
        "blank",
        "miniature",
        "illustration",
        "photograph",
    )
    """Text recognition is skipped on these pages, unless text lines are detected."""
    occurs_in_runs: tuple[str, ...] = ("calendar", "music")
    """An uncertain page between pages of one of these classes is given that class."""
    low_priority: tuple[str, ...] = ("white-page", "blank", "binding", "text")
    """In ascending order. An opening gets the class of its higher-priority half."""
    high_priority: tuple[str, ...] = ("text-with-miniature", "miniature-and-text", "miniature")
    """In ascending order. Unlisted classes rank between `low_priority` and these."""


class ClassifierMetadata(msgspec.Struct, frozen=True):
    architecture: ArchitectureName
    classes: tuple[str, ...]
    shares: tuple[float, ...]
    """The prior probability of each class."""
    temperature: float
    """Divides the logits to calibrate them: about 80% of predictions that score 0.8 are correct."""
    roles: ClassRoles = ClassRoles()

    def write_file(self, model_directory: Path) -> None:
        (model_directory / METADATA_FILE).write_bytes(
            msgspec.json.format(msgspec.json.encode(self)) + b"\n"
        )


def read_metadata(model_directory: Path) -> ClassifierMetadata:
    return msgspec.json.decode(
        (model_directory / METADATA_FILE).read_bytes(), type=ClassifierMetadata
    )


@cache
def get_classifier_metadata(model: ModelArtifact) -> ClassifierMetadata | None:
    """Return `None` if `model` is a document types file instead of a trained classifier."""
    return read_metadata(model.directory) if (model.directory / METADATA_FILE).exists() else None


def get_class_roles(model: ModelArtifact | None) -> ClassRoles:
    """Return the roles of `model`, or the defaults for `None` or a document types file."""
    metadata = get_classifier_metadata(model) if model else None
    return metadata.roles if metadata else ClassRoles()


def uses_stored_features(model: ModelArtifact) -> bool:
    """Return whether `model` classifies a page from its stored features, without the image."""
    metadata = get_classifier_metadata(model)
    return metadata is not None and metadata.architecture == DEFAULT_ARCHITECTURE


def round_score(probability: float) -> float:
    return min(round(float(probability), 4), MAX_MODEL_SCORE)
