"""The `classify` step, and the classifier helpers that load no network."""

from pathlib import Path

from msgspec.structs import replace

from models.classification.backbone_cache import DINOV2, ensure_backbone_file
from models.classification.metadata import get_classifier_metadata, uses_stored_features
from models.document_types.loader import register_document_types
from models.plan import VolumePlan
from models.registry import ModelArtifact, ModelRegistry
from workers.pipeline.step import PageContext, PageJob, PageStep, PipelinePlan

CLASSIFICATION_IMAGE_SIZE = 448
"""The longest side that a trained classifier needs, in pixels."""
_DOCUMENT_TYPES_IMAGE_SIZE = 2000
"""Large enough to resolve the bars of a barcode."""


class ClassificationStep(PageStep):
    name = "classify"
    label = "Classify pages"
    option_names = ("material",)

    def get_version(self, plan: PipelinePlan) -> str:
        return str(plan.classifier)

    def get_image_size(self, plan: PipelinePlan) -> int:
        return (
            _DOCUMENT_TYPES_IMAGE_SIZE if _uses_document_types(plan) else CLASSIFICATION_IMAGE_SIZE
        )

    def get_optional_inputs(self, plan: PipelinePlan) -> tuple[str, ...]:
        return ("ocr", "entities") if _uses_document_types(plan) else ()

    def needs_image(self, job: PageJob) -> bool:
        classifier = job.plan.classifier
        return not (job.features and classifier and uses_stored_features(classifier))

    def reset_plan(self, plan: VolumePlan) -> VolumePlan:
        return replace(super().reset_plan(plan), material=None)

    def run(self, context: PageContext) -> None:
        from workers.pipeline import classification

        image, plan, result = context.image, context.job.plan, context.result
        assert plan.classifier
        if not (features := context.job.features):
            assert image
            features = classification.extract_page_features(image)
        result.features = features
        if is_document_types_model(plan.classifier):
            assert image
            result.classification = classification.classify_by_document_types(
                image, features, result.content, plan.classifier, plan.registry
            )
        else:
            result.classification = classification.classify_page(image, features, plan.classifier)


def prepare_models() -> None:
    """Download and convert the backbone, unless it is cached."""
    ensure_backbone_file(DINOV2)


def is_document_types_model(model: ModelArtifact) -> bool:
    """Return whether `model` is a set of document type rules rather than a trained classifier."""
    return get_classifier_metadata(model) is None


def resolve_classifier(
    name_or_path: str, registry: ModelRegistry, destination: ModelRegistry | None = None
) -> ModelArtifact:
    """Resolve a `--classifier` value: a registered name, or the path of a TOML file.

    A file is copied to `destination` (by default `registry`) under a name that ends in `.toml`.
    An existing file takes precedence over a registered name. This reads local paths, so it must
    not be given values from HTTP requests.
    """
    is_file = name_or_path.lower().endswith(".toml") and (
        Path(name_or_path).exists() or name_or_path not in registry.list_model_names("classifier")
    )
    if not is_file:
        return registry.get_model("classifier", name_or_path)
    name = register_document_types(Path(name_or_path), registry, destination)
    return (destination or registry).get_model("classifier", name)


def _uses_document_types(plan: PipelinePlan) -> bool:
    return plan.classifier is not None and is_document_types_model(plan.classifier)
