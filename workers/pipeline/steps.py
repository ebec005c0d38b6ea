"""The list of pipeline steps."""

from collections.abc import Collection

from models.errors import BadInputError
from workers.pipeline.classification_step import ClassificationStep
from workers.pipeline.entities_step import EntityTaggingStep
from workers.pipeline.ocr.ocr_step import OcrStep
from workers.pipeline.sections_step import SectionsStep
from workers.pipeline.step import PipelineStep

PIPELINE_STEPS: tuple[PipelineStep, ...] = (
    ClassificationStep(),
    OcrStep(),
    EntityTaggingStep(),
    SectionsStep(),
)
"""Steps run in this order, except that each runs after its inputs, and volume steps run last."""


def list_step_names() -> tuple[str, ...]:
    return tuple(step.name for step in PIPELINE_STEPS)


def list_steps() -> tuple[PipelineStep, ...]:
    return PIPELINE_STEPS


def normalize_step_names(names: Collection[str]) -> tuple[str, ...]:
    """Return `names` in pipeline order without duplicates. Raises if one is unknown."""
    known_names = list_step_names()
    for name in names:
        if name not in known_names:
            raise BadInputError(f"Unknown step {name!r}. Choose from: {', '.join(known_names)}.")
    return tuple(name for name in known_names if name in names)
