"""K-means clustering of stored page features."""

from functools import cache
from pathlib import Path
from typing import Any

from app.settings import Settings
from store.db.database import Database
from store.review import similarity
from store.review.quality import PageCluster


def cluster_unlabelled_pages(settings: Settings, options: dict[str, Any]) -> list[PageCluster]:
    with _open_database(settings.data_dir, settings.database_url).read() as connection:
        return similarity.cluster_unlabelled_pages(connection, **options)


@cache
def _open_database(data_directory: Path, database_url: str | None) -> Database:
    """Keep the database open, because `similarity` caches the embeddings per engine."""
    return Database(data_directory, database_url)
