"""Visual similarity and clustering of pages, from their whole-page embeddings."""

from collections.abc import Iterator

import numpy as np

from models.classification.backbone import Array

_CHUNK_ROWS = 4096
_KMEANS_SAMPLE_SIZE = 3000


def compute_similarities(embeddings: Array, query: Array) -> Array:
    """Return the cosine similarity of each row of `embeddings` to `query`."""
    (target,) = _iter_normalized_chunks(query[None])
    return np.concatenate([chunk @ target[0] for chunk in _iter_normalized_chunks(embeddings)])


def cluster_embeddings(embeddings: Array, max_clusters: int) -> list[Array]:
    """Return the row indices of up to `max_clusters` k-means clusters.

    Clusters are sorted by descending size, and their rows by distance from the centroid.
    """
    from sklearn.cluster import KMeans

    sample = np.concatenate(
        list(_iter_normalized_chunks(embeddings[:: len(embeddings) // _KMEANS_SAMPLE_SIZE + 1]))
    )
    distinct_count = len(np.unique(sample.sum(1)))
    centres = (
        KMeans(min(max_clusters, distinct_count), n_init=1, random_state=0)
        .fit(sample)
        .cluster_centers_
    )
    half_squared_norms = (centres**2).sum(1) / 2
    affinities = np.concatenate(
        [chunk @ centres.T - half_squared_norms for chunk in _iter_normalized_chunks(embeddings)]
    )
    order = np.argsort(-affinities.max(1), kind="stable")
    assignments = affinities.argmax(1)[order]
    return sorted(
        (order[assignments == cluster_index] for cluster_index in np.unique(assignments)),
        key=len,
        reverse=True,
    )


def _iter_normalized_chunks(embeddings: Array) -> Iterator[Array]:
    """Yield unit vectors in chunks, because float32 needs four times the memory of int8."""
    for start in range(0, len(embeddings), _CHUNK_ROWS):
        chunk = embeddings[start : start + _CHUNK_ROWS].astype(np.float32)
        chunk /= np.sqrt(np.einsum("ij,ij->i", chunk, chunk))[:, None] + 1e-6
        yield chunk
