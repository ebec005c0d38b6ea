"""The index document of a volume's catalogue record, and the records' in-memory cache."""

from collections.abc import Sequence

from msgspec import msgpack
from tantivy import Document, FieldType, Query, Searcher

from manifests.catalog.record import CatalogRecord, derive_catalog_record, list_description_values
from manifests.iiif.source import Json
from store.search.documents import (
    CATALOG_ID,
    CATALOG_REVISION,
    ENTRY,
    NONEMPTY_FIELDS,
    SCHEMA,
    VOLUME_HASH,
    hash_value,
)
from store.search.page_document import add_term_text
from store.search.query_nodes import META, ORIGIN, TITLE
from store.search.term_encoding import encode_item_terms

_decode_entry = msgpack.Decoder(tuple[str, CatalogRecord]).decode


def build_catalog_document(
    volume_id: str, revision: int, titles: Sequence[str], description: Json
) -> Document:
    """`titles` are the volume's label, shelfmark and institution."""
    record, document = derive_catalog_record(description), Document()
    labels = [text for texts in description.get("label", {}).values() for text in texts]
    values = dict.fromkeys([*titles, *labels, *list_description_values(description)])
    for field, items in ((TITLE, titles), (META, list(values)), (ORIGIN, record.origins)):
        if "|" in (term_text := encode_item_terms(items)):
            add_term_text(document, field, term_text)
            document.add_text(NONEMPTY_FIELDS, field)
    document.add_text(CATALOG_ID, volume_id)
    document.add_text(NONEMPTY_FIELDS, CATALOG_ID)
    document.add_unsigned(CATALOG_REVISION, revision)
    document.add_unsigned(VOLUME_HASH, hash_value(volume_id))
    document.add_bytes(ENTRY, msgpack.encode((volume_id, record)))
    return document


def build_catalog_query(after_revision: int = -1) -> Query:
    """Match the catalogue documents of the volumes that changed after `after_revision`."""
    return Query.range_query(
        SCHEMA, CATALOG_REVISION, FieldType.Unsigned, after_revision + 1, 2**63
    )


def load_catalog_records(searcher: Searcher, after_revision: int) -> dict[str, CatalogRecord]:
    limit = searcher.doc_freq(NONEMPTY_FIELDS, CATALOG_ID) + 1
    hits = searcher.search(build_catalog_query(after_revision), limit, count=False).hits
    return dict(_decode_entry(searcher.doc(address)[ENTRY][0]) for _, address in hits)
