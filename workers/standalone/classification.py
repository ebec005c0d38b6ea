"""Classify images that belong to no volume: files on the command line, and uploads."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from models.classification.backbone import Array
from models.classification.features import (
    detect_material,
    extract_page_features,
    predict_material_probabilities,
)
from models.document_types.loader import load_document_types
from models.document_types.schema import (
    EntityCharacteristic,
    KeywordCharacteristic,
    PatternCharacteristic,
    TypeSizeCharacteristic,
)
from models.errors import RubricatorError
from models.imaging.decoding import open_image
from models.page import Classification, Size
from models.registry import ModelArtifact, ModelRegistry
from workers.execution.parallel_map import map_files
from workers.pipeline.classification import classify_page
from workers.pipeline.classification_step import (
    CLASSIFICATION_IMAGE_SIZE,
    ClassificationStep,
    is_document_types_model,
    prepare_models,
    resolve_classifier,
)
from workers.pipeline.entities_step import EntityTaggingStep
from workers.pipeline.ocr.ocr_step import OcrStep
from workers.pipeline.page_pipeline import plan_ocr_from_encoded_images, run_page_pipeline
from workers.pipeline.step import PageJob, PageStep, PipelinePlan

type FileClassifications = Iterator[tuple[Path, Classification | RubricatorError]]

_MAX_MATERIAL_SAMPLES = 7
_TEXT_CHARACTERISTICS = {
    EntityCharacteristic,
    KeywordCharacteristic,
    PatternCharacteristic,
    TypeSizeCharacteristic,
}


def classify_files(
    files: Sequence[Path],
    classifier: str | None,
    languages: Sequence[str],
    registry: ModelRegistry,
    workers: int | None = None,
) -> FileClassifications:
    """`classifier` is a name, a TOML file, or None for the classifier of each file's material."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        model = None
        if classifier is not None:
            model = resolve_classifier(
                classifier, registry, destination=ModelRegistry(Path(temporary_directory))
            )
        prepare_models()
        classify_file = partial(
            _classify_file,
            model=model,
            languages=languages,
            registry=registry,
            material_prior=None if model else _estimate_material_prior(files),
        )
        yield from map_files(classify_file, files, workers)


def classify_image(
    data: bytes,
    model: ModelArtifact | None,
    languages: Sequence[str],
    registry: ModelRegistry,
    material_prior: Array | None = None,
) -> Classification:
    """Classify with `model`, or if it is None, with the classifier of the detected material."""
    if model and is_document_types_model(model):
        return _classify_by_document_types(data, model, languages, registry)
    image = open_image(data, CLASSIFICATION_IMAGE_SIZE)
    features = extract_page_features(image)
    model = model or registry.get_model("classifier", detect_material([features], material_prior))
    return classify_page(image, features, model)


def _classify_file(
    file: Path,
    model: ModelArtifact | None,
    languages: Sequence[str],
    registry: ModelRegistry,
    material_prior: Array | None,
) -> Classification:
    return classify_image(file.read_bytes(), model, languages, registry, material_prior)


def _estimate_material_prior(files: Sequence[Path]) -> Array | None:
    """Return the mean material probabilities of up to 7 evenly spaced `files`.

    The prior keeps a manuscript's binding from being detected as another material. It is None if
    none of the files can be decoded.
    """
    sample_files = files[:: len(files) // _MAX_MATERIAL_SAMPLES + 1]
    results = map_files(_extract_file_features, sample_files, workers=1)
    features = [result for _, result in results if isinstance(result, bytes)]
    return predict_material_probabilities(features) if features else None


def _extract_file_features(file: Path) -> bytes:
    return extract_page_features(open_image(file.read_bytes(), CLASSIFICATION_IMAGE_SIZE))


def _classify_by_document_types(
    data: bytes, model: ModelArtifact, languages: Sequence[str], registry: ModelRegistry
) -> Classification:
    """Run OCR and entity tagging first, but only if a characteristic of `model` needs them."""
    image = open_image(data)
    features = extract_page_features(image)
    document_types, _ = load_document_types(model)
    characteristic_types = set(map(type, document_types.characteristics.values()))
    steps: list[PageStep] = []
    ocr_plan = None
    if characteristic_types & _TEXT_CHARACTERISTICS:
        material = detect_material([features])
        ocr_plan = plan_ocr_from_encoded_images([data], material, languages, registry, None)
        steps.append(OcrStep())
    if EntityCharacteristic in characteristic_types:
        steps.append(EntityTaggingStep())
    plan = PipelinePlan(registry, ocr_plan=ocr_plan, classifier=model)
    job = PageJob(plan, (*steps, ClassificationStep()), Size(*image.size), data, features)
    classification = run_page_pipeline(job).classification
    assert classification is not None
    return classification
