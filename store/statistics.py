"""Global counts of volumes, pages and pending work."""

from sqlalchemy import Connection, func, select

from store.schema.core_tables import ingests, pages, sources, tasks, volumes

_INGEST_RUNNING = ingests.c.state == "running"
_PAGE_IN_SOURCE = pages.c.position.is_not(None)


def get_statistics(connection: Connection) -> dict[str, int]:
    """Return the counts by name. The names are public: each is exported as a metric."""
    count = select(func.count())
    waiting = count.select_from(tasks.join(sources).join(ingests))
    queries = {
        "volumes": count.where(~volumes.c.deleted),
        "pages": count.where(_PAGE_IN_SOURCE),
        "pages_with_text": count.where(_PAGE_IN_SOURCE, pages.c.word_count > 0),
        "pages_failed": count.where(_PAGE_IN_SOURCE, pages.c.error.is_not(None)),
        "pages_waiting": waiting.where(_INGEST_RUNNING, tasks.c.error.is_(None)),
        "ingests_running": count.where(_INGEST_RUNNING),
    }
    return {name: connection.execute(query).scalar_one() for name, query in queries.items()}
