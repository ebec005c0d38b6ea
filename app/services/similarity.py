"""Similar page search, without importing NumPy and LiteRT at server startup."""

from sqlalchemy import Connection

from store.review.quality import ReviewPage


def find_similar_pages(
    connection: Connection, page_id: int, include_private: bool, limit: int = 24
) -> list[tuple[ReviewPage, float]]:
    from store.review import similarity

    return similarity.find_similar_pages(connection, page_id, include_private, limit)
