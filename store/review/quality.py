"""Quality metrics that need no ground truth, and the review queue."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Select, func, select

from models.classification.metadata import get_classifier_metadata
from models.page import Classification, Material
from models.registry import ModelArtifact
from store.db.rows import build_struct, build_structs
from store.schema.core_tables import pages, volumes
from store.volumes import build_volume_filter, update_volume

UNLABELLED = pages.c.score.is_not(None) & ~pages.c.has_user_label
"""Matches pages that have a predicted class and no user label."""

TEXT_ACCURACY = 1 - (1 - pages.c.quality) * pages.c.error_share
"""A page's estimated word accuracy after corrections. NULL if there is no estimate."""

_MIN_CLASS_FRACTION = 0.001
"""The lower bound on a class's expected fraction, which also applies to unknown classes."""


class ReviewPage(Struct, frozen=True):
    id: int
    volume: str
    volume_label: str
    page: int
    """The page number, as used in URLs."""
    label: str
    classification: Classification | None


class PageCluster(Struct, frozen=True):
    size: int
    classes: dict[str, int]
    """Page counts by predicted class, most frequent first."""
    pages: list[ReviewPage]
    """Ordered by distance from the cluster's centre."""


class VolumeQuality(Struct, frozen=True):
    id: str
    label: str
    material: Material | None
    page_count: int
    mean_score: float
    class_distance: float | None
    """The KL divergence, in nats, of its class distribution from the classifier's prior."""
    text_quality: float | None


def update_volume_quality(
    connection: Connection, volume_id: str, classifier: ModelArtifact | None = None
) -> None:
    """Store the volume's metrics. `class_distance` is only updated if given `classifier`."""
    has_quality = TEXT_ACCURACY.is_not(None)
    query = select(
        func.avg(pages.c.score),
        func.sum(TEXT_ACCURACY * pages.c.word_count),
        func.sum(pages.c.word_count).filter(has_quality),
    )
    mean_score, weighted_quality, word_count = connection.execute(
        query.where(*build_page_filters(volume_id))
    ).one()
    metrics = {
        "mean_score": mean_score,
        "text_quality": weighted_quality / word_count if word_count else None,
    }
    if classifier:
        metadata, counts = get_classifier_metadata(classifier), count_classes(connection, volume_id)
        expected = metadata and dict(zip(metadata.classes, metadata.shares, strict=True))
        metrics["class_distance"] = (
            _compute_kl_divergence(counts, expected) if expected and counts else None
        )
    update_volume(connection, volume_id, **metrics)


def count_classes(connection: Connection, volume_id: str | None = None) -> dict[str, int]:
    """Return the page count of each class, most frequent first."""
    query = select(pages.c.page_class, func.count()).group_by(pages.c.page_class)
    classified = query.where(*build_page_filters(volume_id), pages.c.page_class.is_not(None))
    return dict(connection.execute(classified.order_by(func.count().desc())).all())


def list_user_classes(connection: Connection) -> list[str]:
    """Return the classes that users have given to pages, in alphabetical order."""
    # A user label has a score of 1, and `score` is indexed.
    query = select(pages.c.page_class).where(pages.c.score >= 1, pages.c.has_user_label)
    return sorted(connection.scalars(query.distinct()))


def list_volumes_by_quality(connection: Connection, include_private: bool) -> list[VolumeQuality]:
    """Return the classified volumes, lowest mean score first."""
    query = select(*volumes.c[VolumeQuality.__struct_fields__])
    query = query.where(build_volume_filter(include_private), volumes.c.mean_score.is_not(None))
    rows = connection.execute(query.order_by(volumes.c.mean_score, volumes.c.id))
    return build_structs(VolumeQuality, rows)


def list_review_queue(
    connection: Connection,
    *,
    volume_id: str | None = None,
    page_class: str | None = None,
    offset: int = 0,
    limit: int = 50,
) -> list[ReviewPage]:
    """Return pages without a user label, lowest score first, including private pages."""
    query = _select_review_pages(True).where(UNLABELLED, *build_page_filters(volume_id, page_class))
    query = query.order_by(pages.c.score, pages.c.id).offset(offset).limit(limit)
    return build_structs(ReviewPage, connection.execute(query))


def get_review_pages(
    connection: Connection, page_ids: Sequence[int], include_private: bool
) -> list[ReviewPage]:
    """Return the pages among `page_ids` that exist and are visible, in the given order."""
    query = _select_review_pages(include_private).where(
        *build_page_filters(), pages.c.id.in_(page_ids)
    )
    review_pages = {row.id: build_struct(ReviewPage, row) for row in connection.execute(query)}
    return [review_pages[page_id] for page_id in page_ids if page_id in review_pages]


def build_page_filters(
    volume_id: str | None = None, page_class: str | None = None
) -> list[ColumnElement[bool]]:
    """Return conditions on `pages`. Pages removed from their source are always excluded."""
    filters = ((pages.c.volume_id, volume_id), (pages.c.page_class, page_class))
    return [pages.c.position.is_not(None), *(column == value for column, value in filters if value)]


def _select_review_pages(include_private: bool) -> Select[*tuple[Any, ...]]:
    columns = (pages.c.id, volumes.c.id.label("volume"), volumes.c.label.label("volume_label"))
    query = select(*columns, pages.c.number.label("page"), pages.c.label, pages.c.classification)
    return query.select_from(pages.join(volumes)).where(build_volume_filter(include_private))


def _compute_kl_divergence(counts: dict[str, int], expected: dict[str, float]) -> float:
    fractions = {name: count / sum(counts.values()) for name, count in counts.items()}
    terms = (
        p * math.log(p / max(expected.get(name, 0), _MIN_CLASS_FRACTION))
        for name, p in fractions.items()
    )
    return max(0.0, sum(terms))
