"""Stored page features, used to retrain classifiers and to reclassify pages."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    bindparam,
    delete,
    insert,
    select,
    type_coerce,
    update,
)

from models.page import Classification
from models.registry import ModelArtifact, ModelReference
from store.db.database import get_transaction_revision
from store.page_contents import build_classification_columns
from store.pages import OUTDATED
from store.review.quality import build_page_filters
from store.schema.core_tables import page_features, pages

_BATCH_SIZE = 500


class LabelledPage(NamedTuple):
    id: int
    volume_id: str
    label: str
    classifier: str
    """The name of the classifier that last classified the page."""


def list_user_labelled_pages(connection: Connection) -> list[LabelledPage]:
    classified_pages = _iter_classified_pages(connection, pages.c.has_user_label)
    return [page for page, _ in classified_pages]


def list_confidently_labelled_pages(
    connection: Connection, classifier: str, min_score: float
) -> list[LabelledPage]:
    """Return pages without a user label that `classifier` scored at least `min_score`."""
    classified_pages = _iter_classified_pages(
        connection, pages.c.score >= min_score, _build_classifier_prefilter(classifier)
    )
    return [
        page
        for page, classification in classified_pages
        if not classification.creator and page.classifier == classifier
    ]


def save_page_features(connection: Connection, page_id: int, features: bytes) -> None:
    connection.execute(delete(page_features).where(page_features.c.page_id == page_id))
    connection.execute(insert(page_features), {"page_id": page_id, "features": features})


def get_machine_classifications(
    connection: Connection, volume_id: str
) -> dict[int, Classification]:
    """Return the predictions for the volume's classified pages, by page id, in page order."""
    prediction = pages.c.machine_classification
    query = select(pages.c.id, prediction).order_by(pages.c.position)
    query = query.where(*build_page_filters(volume_id), prediction.is_not(None))
    return dict(connection.execute(query).all())


def get_page_features(connection: Connection, page_ids: Sequence[int]) -> dict[int, bytes]:
    features: dict[int, bytes] = {}
    for batch in batched(page_ids, _BATCH_SIZE, strict=False):
        query = select(*page_features.c["page_id", "features"])
        features.update(connection.execute(query.where(page_features.c.page_id.in_(batch))).all())
    return features


def list_volumes_classified_by(connection: Connection, classifier: str) -> list[str]:
    return list(
        connection.scalars(
            select(pages.c.volume_id).where(_build_classifier_prefilter(classifier)).distinct()
        )
    )


def get_volume_features(
    connection: Connection, volume_id: str, classifier: str
) -> dict[int, bytes]:
    """Return the features of pages last classified by `classifier`, by id, in page order."""
    query = select(pages.c.id, page_features.c.features, pages.c.machine_classification)
    query = query.join(page_features).where(
        *build_page_filters(volume_id), _build_classifier_prefilter(classifier)
    )
    rows = connection.execute(query.order_by(pages.c.position))
    return {
        page_id: features
        for page_id, features, classification in rows
        if _get_classifier_name(classification) == classifier
    }


def save_reclassified_pages(
    connection: Connection,
    volume_id: str,
    predictions: dict[int, Classification],
    model: ModelArtifact,
) -> None:
    """Store a volume's `predictions` in one statement. User labels are preserved."""
    query = select(pages.c.id, pages.c.classification, pages.c.steps).where(
        *build_page_filters(volume_id)
    )
    rows = []
    for page_id, previous, steps in connection.execute(query):
        if prediction := predictions.get(page_id):
            effective = previous if previous.creator else prediction
            # If the image has changed, the step stays outdated so that features are recomputed.
            version = OUTDATED if steps.get("classify") == OUTDATED else str(model)
            rows.append(
                {
                    "page": page_id,
                    **build_classification_columns(prediction, effective),
                    "steps": steps | {"classify": version},
                    "revision": get_transaction_revision(connection),
                }
            )
    connection.execute(update(pages).where(pages.c.id == bindparam("page")), rows)


def _iter_classified_pages(
    connection: Connection, *conditions: ColumnElement[bool]
) -> Iterator[tuple[LabelledPage, Classification]]:
    query = select(pages.c.id, pages.c.volume_id, pages.c.classification).join(page_features)
    query = query.where(*build_page_filters(), *conditions).order_by(pages.c.id)
    for page_id, volume_id, classification in connection.execute(query):
        yield (
            LabelledPage(
                page_id, volume_id, classification.label, _get_classifier_name(classification)
            ),
            classification,
        )


def _build_classifier_prefilter(classifier: str) -> ColumnElement[bool]:
    """Match a substring of the stored JSON: fast, but it can give false positives."""
    json_text = type_coerce(pages.c.machine_classification, Text)
    return json_text.contains(f'"{classifier} ', autoescape=True)


def _get_classifier_name(classification: Classification) -> str:
    return ModelReference.parse_reference(classification.classifier).name
