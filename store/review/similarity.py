"""Visual similarity search and clustering of unlabelled pages."""

import threading
from collections import Counter
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine, LargeBinary, func, select

from models.classification import similarity as likeness
from models.classification.backbone import EMBEDDING_SIZE, Array
from models.classification.features import EMBEDDING_OFFSETS
from models.errors import NotFoundError
from store.db.database import get_latest_revision
from store.review.quality import (
    UNLABELLED,
    PageCluster,
    ReviewPage,
    build_page_filters,
    get_review_pages,
)
from store.schema.core_tables import page_features, pages

_BATCH_SIZE = 500


@dataclass(frozen=True)
class _EmbeddingCache:
    """An in-memory copy of 384 bytes of each page's features: 40 MB for 100,000 pages."""

    revision: int
    page_ids: Array
    embeddings: Array


_embedding_caches: WeakKeyDictionary[Engine, _EmbeddingCache] = WeakKeyDictionary()
_cache_lock = threading.Lock()


def find_similar_pages(
    connection: Connection, page_id: int, include_private: bool, limit: int = 24
) -> list[tuple[ReviewPage, float]]:
    """Return the `limit` pages most similar to `page_id`, with their cosine similarity."""
    cache = _refresh_embedding_cache(connection)
    if not (is_query_page := cache.page_ids == page_id).any():
        raise NotFoundError(
            f"Page with id {page_id} has not been classified, so it has no features to compare."
        )
    cosines = likeness.compute_similarities(cache.embeddings, cache.embeddings[is_query_page][0])
    ranking = np.argsort(-cosines)
    ranking = ranking[~is_query_page[ranking]]
    results: list[tuple[ReviewPage, float]] = []
    start, batch_size = 0, limit
    while len(results) < limit and start < len(ranking):
        indices = ranking[start : start + batch_size]
        scores = dict(zip(cache.page_ids[indices].tolist(), cosines[indices].tolist(), strict=True))
        visible_pages = get_review_pages(connection, list(scores), include_private)
        results += [(page, round(scores[page.id], 4)) for page in visible_pages]
        start, batch_size = start + batch_size, _BATCH_SIZE
    return results[:limit]


def cluster_unlabelled_pages(
    connection: Connection,
    *,
    cluster_count: int = 12,
    volume_id: str | None = None,
    page_class: str | None = None,
    limit: int = 48,
    max_pages: int | None = None,
) -> list[PageCluster]:
    """Cluster the pages without a user label, or the `max_pages` lowest-scoring of them.

    Each cluster lists up to `limit` of its pages.
    """
    cache = _refresh_embedding_cache(connection)
    query = select(pages.c.id, pages.c.page_class).where(
        UNLABELLED, *build_page_filters(volume_id, page_class)
    )
    if max_pages:
        query = query.order_by(pages.c.score, pages.c.id).limit(max_pages)
    classes = dict(connection.execute(query).all())
    mask = np.isin(cache.page_ids, np.fromiter(classes, int))
    if not mask.any():
        return []
    clusters = []
    for indices in likeness.cluster_embeddings(cache.embeddings[mask], cluster_count):
        page_ids = cache.page_ids[mask][indices].tolist()
        class_counts = dict(Counter(map(classes.__getitem__, page_ids)).most_common())
        clusters.append(
            PageCluster(
                len(page_ids), class_counts, get_review_pages(connection, page_ids[:limit], True)
            )
        )
    return clusters


def _refresh_embedding_cache(connection: Connection) -> _EmbeddingCache:
    """Return the current cache, reading only pages that changed since the last call."""
    with _cache_lock:
        empty_cache = _EmbeddingCache(-1, np.empty(0, int), np.empty((0, EMBEDDING_SIZE), np.int8))
        cache = _embedding_caches.get(connection.engine, empty_cache)
        if (revision := get_latest_revision(connection)) == cache.revision:
            return cache
        left, right = (
            func.substr(page_features.c.features, offset + 1, EMBEDDING_SIZE, type_=LargeBinary)
            for offset in EMBEDDING_OFFSETS
        )
        query = select(pages.c.id, left, right).join(page_features)
        query = query.where(pages.c.revision > cache.revision).execution_options(yield_per=5000)
        page_ids, data = [], bytearray()
        for page_id, embedding, second_embedding in connection.execute(query):
            page_ids.append(page_id)
            if second_embedding:
                pair = np.frombuffer(embedding + second_embedding, np.int8).reshape(2, -1)
                embedding = pair.mean(0).astype(np.int8).tobytes()
            data += embedding
        is_unchanged = ~np.isin(cache.page_ids, page_ids)
        all_ids = np.concatenate([cache.page_ids[is_unchanged], np.array(page_ids, int)])
        embeddings = np.concatenate(
            [
                cache.embeddings[is_unchanged],
                np.frombuffer(data, np.int8).reshape(-1, EMBEDDING_SIZE),
            ]
        )
        _embedding_caches[connection.engine] = _EmbeddingCache(revision, all_ids, embeddings)
        return _embedding_caches[connection.engine]
