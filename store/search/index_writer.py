"""Apply database changes to the search index."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import ColumnElement, LargeBinary, func, select, type_coerce
from tantivy import FieldType, Query

from store.corrections.user_annotations import get_user_annotations_by_page
from store.db.database import Database
from store.db.rows import build_structs
from store.entities.edited_entities import get_edited_entities_by_page
from store.schema.core_tables import page_contents, page_sources, pages, volume_sources, volumes
from store.search.catalog_documents import build_catalog_document
from store.search.documents import CATALOG_ID, PAGE, SCHEMA, VOLUME
from store.search.index_directory import IndexState, open_index, save_state
from store.search.keyword_fields import KEYWORD_FIELDS
from store.search.page_document import IndexablePage, PageRow, build_page_document

_BATCH_SIZE = 200
_PAGES_PER_COMMIT = 50_000
_HEAP_BYTES = 100_000_000

_next_pages, _next_contents = pages.alias(), page_contents.alias()
_IS_NEXT_PAGE = (_next_pages.c.volume_id == pages.c.volume_id) & (
    _next_pages.c.position == pages.c.position + 1
)
_SELECT_PAGES = (
    select(
        *pages.c["id", "revision", "volume_id", "number", "position", "label", "canvas_id"],
        *pages.c["width", "height", "page_class", "quality"],
        volumes.c.material,
        page_sources.c.source,
        type_coerce(page_contents.c.content, LargeBinary).label("content"),
        type_coerce(
            select(_next_contents.c.content)
            .select_from(_next_pages.join(_next_contents))
            .where(_IS_NEXT_PAGE)
            .limit(1)
            .scalar_subquery(),
            LargeBinary,
        ).label("next_content"),
    )
    .select_from(pages.join(volumes).join(page_sources).outerjoin(page_contents))
    .order_by(pages.c.revision, pages.c.id)
    .limit(_BATCH_SIZE)
)


class IndexWriter:
    def __init__(self, database: Database, index_directory: Path) -> None:
        self._database = database
        self._index_directory = index_directory
        self._index = open_index(index_directory)
        self._writer = self._index.writer(_HEAP_BYTES, num_threads=1)

    def index_changes(
        self, state: IndexState, target_revision: int, stop_event: threading.Event
    ) -> None:
        """Index the changes after `state.revision`, at least up to `target_revision`."""
        change_count = self._drop_deleted_volumes(state.revision)
        change_count += self._index_catalog_records(state.revision)
        for page in self._iter_changed_pages(state.revision):
            if stop_event.is_set():
                return
            self._writer.delete_documents_by_query(Query.term_query(SCHEMA, PAGE, page.row.id))
            if page.row.position is not None:
                self._writer.add_document(build_page_document(page))
            change_count += 1
            if change_count % _PAGES_PER_COMMIT == 0 and page.row.revision > state.revision:
                self._writer.commit()
                save_state(
                    self._index_directory,
                    replace(state, revision=min(target_revision, page.row.revision - 1)),
                )
        if change_count:
            self._writer.commit()
        save_state(self._index_directory, replace(state, revision=target_revision, complete=True))

    def close(self) -> None:
        with suppress(ValueError):  # Raised on corruption, which the next writer repairs.
            self._writer.wait_merging_threads()

    def _drop_deleted_volumes(self, after_revision: int) -> int:
        """Delete the documents of deleted volumes. Return the number of volumes affected.

        Page ids only increase, so if a volume was deleted and ingested again, its stale documents
        are those with an id below its lowest current page id.
        """
        first_page = select(func.min(pages.c.id)).where(pages.c.volume_id == volumes.c.id)
        changed = select(volumes.c.id, first_page.scalar_subquery())
        with self._database.read() as connection:
            rows = connection.execute(changed.where(volumes.c.revision > after_revision)).all()
        self._index.reload()
        searcher, dropped_count = self._index.searcher(), 0
        for volume_id, first_page_id in rows:
            stale_query = Query.term_query(SCHEMA, VOLUME, volume_id, "basic")
            if first_page_id is not None:
                older_query = Query.range_query(
                    SCHEMA, PAGE, FieldType.Unsigned, 0, first_page_id - 1
                )
                stale_query = stale_query.and_must_match(older_query)
            if searcher.search(stale_query, 1, count=False).hits:
                self._writer.delete_documents_by_query(stale_query)
                dropped_count += 1
        return dropped_count

    def _index_catalog_records(self, after_revision: int) -> int:
        """Replace the catalogue documents of changed volumes. Return their number."""
        with self._database.read() as connection:
            changed = select(volumes.c.id).where(volumes.c.revision > after_revision)
            volume_ids = connection.scalars(changed).all()
        query = select(
            *volumes.c["id", "revision", "label", "shelfmark", "institution"],
            volume_sources.c.source,
        ).select_from(volumes.outerjoin(volume_sources))
        for batch in batched(volume_ids, _BATCH_SIZE, strict=False):
            with self._database.read() as connection:
                rows = connection.execute(query.where(volumes.c.id.in_(batch))).all()
            for volume_id, revision, *titles, source in rows:
                self._writer.delete_documents_by_term(CATALOG_ID, volume_id)
                if source:
                    self._writer.add_document(
                        build_catalog_document(volume_id, revision, titles, source.description)
                    )
        return len(volume_ids)

    def _iter_changed_pages(self, after_revision: int) -> Iterator[IndexablePage]:
        for batch in batched(self._list_preceding_pages(after_revision), _BATCH_SIZE, strict=False):
            yield from self._load_pages(pages.c.id.in_(batch))
        keyset_condition = pages.c.revision > after_revision
        while True:
            yield from (loaded_pages := self._load_pages(keyset_condition))
            if len(loaded_pages) < _BATCH_SIZE:
                return
            last_row = loaded_pages[-1].row
            keyset_condition = (pages.c.revision >= last_row.revision) & (
                (pages.c.revision > last_row.revision) | (pages.c.id > last_row.id)
            )

    def _list_preceding_pages(self, after_revision: int) -> list[int]:
        """List unchanged pages whose next page changed: a document holds its first words."""
        changed = _next_pages.c.revision > after_revision
        same_volume = pages.c.volume_id == _next_pages.c.volume_id
        # A removed page has no position. If it was the last, no other page has moved.
        position = func.coalesce(_next_pages.c.position, volumes.c.page_count) - 1
        joined = _next_pages.join(volumes).join(pages, same_volume & (pages.c.position == position))
        query = select(pages.c.id, pages.c.revision).select_from(joined).where(changed)
        with self._database.read() as connection:
            rows = connection.execute(query) if after_revision >= 0 else ()
            return sorted({page_id for page_id, revision in rows if revision <= after_revision})

    def _load_pages(self, condition: ColumnElement[bool]) -> list[IndexablePage]:
        with self._database.read() as connection:
            rows = build_structs(PageRow, connection.execute(_SELECT_PAGES.where(condition)))
            page_ids = [row.id for row in rows]
            notes = get_user_annotations_by_page(connection, page_ids)
            entities = get_edited_entities_by_page(connection, page_ids)
            values = {
                field.name: field.load_values(connection, page_ids) for field in KEYWORD_FIELDS
            }
        return [
            IndexablePage(
                row,
                notes[row.id],
                {name: sorted(set(values[name].get(row.id, ()))) for name in values},
                entities.get(row.id, {}),
            )
            for row in rows
        ]
