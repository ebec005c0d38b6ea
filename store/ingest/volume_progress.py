"""The unfinished ingest work of volumes."""

from sqlalchemy import Connection, func, select

from store.schema.core_tables import ingests, pages, sources, tasks


def count_pending_pages(connection: Connection, volume_id: str) -> int:
    """Return the number of the volume's pages that a running ingest has yet to process."""
    query = (
        select(func.count(tasks.c.page_id.distinct()))
        .select_from(pages.join(tasks).join(sources).join(ingests))
        .where(
            pages.c.volume_id == volume_id, tasks.c.error.is_(None), ingests.c.state == "running"
        )
    )
    return connection.execute(query).scalar_one()


def list_unfinished_volume_ids(connection: Connection, ingest_id: str) -> list[str]:
    """Return the volumes of which the ingest has finished some pages, but not all."""
    query = select(sources.c.volume_id).where(
        sources.c.ingest_id == ingest_id,
        sources.c.state.in_(("harvested", "classified")),
        sources.c.done > 0,
    )
    return list(connection.scalars(query.distinct()))
