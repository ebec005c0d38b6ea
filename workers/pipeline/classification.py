"""Page classification, with a trained classifier or with document type rules."""

import numpy as np
from PIL.Image import Image

from models.classification.architectures import ARCHITECTURES
from models.classification.backbone import Array
from models.classification.classifier import load_classifier
from models.classification.features import extract_page_features as extract_page_features
from models.classification.features import split_opening, unpack_features
from models.classification.metadata import DEFAULT_ARCHITECTURE, ArchitectureName
from models.document_types.decision import decide_document_type
from models.document_types.loader import load_document_types
from models.document_types.scoring import DocumentPage, score_characteristics
from models.page import Classification, PageContent
from models.registry import ModelArtifact, ModelRegistry


def compute_classifier_input(
    image: Image | None, features: bytes, architecture: ArchitectureName
) -> Array:
    """Return the input for `architecture`: one row for a page, two for a two-page opening."""
    views = unpack_features(features)
    if architecture == DEFAULT_ARCHITECTURE:
        return views
    assert image is not None
    pages = split_opening(image) if len(views) == 2 else [image]
    return np.stack([ARCHITECTURES[architecture].extract_features(page) for page in pages])


def classify_page(image: Image | None, features: bytes, model: ModelArtifact) -> Classification:
    """Classify with a trained model. `image` may be None if `uses_stored_features(model)`."""
    classifier = load_classifier(model)
    views = compute_classifier_input(image, features, classifier.metadata.architecture)
    return classifier.classify_views(views)


def classify_by_document_types(
    image: Image,
    features: bytes,
    content: PageContent | None,
    model: ModelArtifact,
    registry: ModelRegistry,
) -> Classification:
    def compute_class_scores(classifier_name: str) -> dict[str, float]:
        classifier = registry.get_model("classifier", classifier_name)
        return classify_page(image, features, classifier).scores

    document_types, logos = load_document_types(model)
    page = DocumentPage(image, content, logos, compute_class_scores)
    scores = score_characteristics(document_types.characteristics, page)
    return decide_document_type(document_types, scores).to_classification(str(model))
