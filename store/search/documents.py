"""The Tantivy schema, and the values stored in it, from which results are rendered."""

import hashlib
from compression import zstd
from functools import lru_cache

from msgspec import msgpack
from tantivy import DocAddress, Schema, SchemaBuilder, Searcher

from manifests.iiif.source import SourcePage
from models.page import Box, CompactStruct, Size
from models.text.approximate_match import MarkedKey
from store.search.query_nodes import (
    CAPTION,
    CATALOG_FIELDS,
    KEYWORDS,
    LABEL,
    NAME_FIELDS,
    NOTE,
    TEXT,
)

INDEX_VERSION = f"5 {' '.join(KEYWORDS)}"
"""Increment after a change to the schema, term encoding or search key, to trigger a rebuild."""

PAGE, ENTRY, KEY = "page", "entry", "key"
GRAMS = "grams"
"""The n-grams of the search key, on pages that allow approximate matches."""
HANDWRITING = "handwriting"
SPELLINGS = "spellings"
MOTIVATION = "motivation"
NONEMPTY_FIELDS = "filled"
"""Lists the document's nonempty fields, `PAGE` for every page, and `HANDWRITING` if it applies."""
VOLUME = "volume"
VOLUME_HASH = "volume_hash"
CATALOG_ID, CATALOG_REVISION = "catalog_id", "catalog_revision"
"""Fields of the one document that holds a volume's catalogue record."""
ORDER = "order"
"""A sort key: the volume id's hash in the high 40 bits, the page position in the low 24."""
FACETS = (*NAME_FIELDS, *KEYWORDS)
LABELS = "labels"
"""`hash=value` for each of the page's facet values."""


def get_facet_field(facet: str) -> str:
    return f"{facet}_facet"


@lru_cache(maxsize=50_000)
def hash_value(value: str, bits: int = 53) -> int:
    """Return a `bits`-bit hash. Tantivy counts numbers 3 to 40 times faster than strings."""
    digest = hashlib.blake2b(value.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest) >> (64 - bits)


def _build_schema() -> Schema:
    builder = SchemaBuilder()
    for field in (PAGE, *map(get_facet_field, FACETS)):
        builder.add_unsigned_field(field, indexed=True, fast=True)
    for field in (ORDER, VOLUME_HASH, CATALOG_REVISION):
        builder.add_unsigned_field(field, fast=True)
    for field in (ENTRY, KEY):
        builder.add_bytes_field(field, stored=True)
    for field in (TEXT, NOTE, LABEL, CAPTION, *FACETS, *CATALOG_FIELDS):
        builder.add_text_field(field, tokenizer_name="whitespace")
    for field in (SPELLINGS, MOTIVATION, NONEMPTY_FIELDS, GRAMS):
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="basic")
    for field in (LABELS, VOLUME, CATALOG_ID):
        builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _build_schema()


class StoredNote(CompactStruct, frozen=True):
    id: int
    text: str
    box: Box
    motivations: tuple[str, ...]


class StoredText(CompactStruct, frozen=True):
    term_texts: dict[str, str]
    words: str
    """Separated by NUL. Splitting a prefix is faster than decoding a list."""
    line_ends: list[int]
    hyphenated_indices: list[int]
    mention_ranges: dict[str, list[tuple[int, int]]]
    notes: list[StoredNote]
    captions: list[str]


class StoredBoxes(CompactStruct, frozen=True):
    """The box columns of `PageColumns`."""

    x_deltas: list[int]
    y_deltas: list[int]
    widths: list[int]
    heights: list[int]


class StoredEntry(CompactStruct, frozen=True):
    """Everything that a search result shows of a page."""

    page: int
    volume: str
    number: int
    position: int
    label: str
    canvas_id: str | None
    size: Size
    page_class: str | None
    source: SourcePage
    """Without the canvas's JSON."""
    is_handwritten: bool
    expands_abbreviations: bool
    compressed_text: bytes
    compressed_boxes: bytes

    def decompress_text(self) -> StoredText:
        return _decode_text(zstd.decompress(self.compressed_text))

    def decompress_boxes(self) -> StoredBoxes:
        return _decode_boxes(zstd.decompress(self.compressed_boxes))


_decode_entry = msgpack.Decoder(StoredEntry).decode
_decode_text = msgpack.Decoder(StoredText).decode
_decode_boxes = msgpack.Decoder(StoredBoxes).decode
_decode_key = msgpack.Decoder(MarkedKey).decode


def load_stored_entry(searcher: Searcher, address: DocAddress) -> StoredEntry:
    return _decode_entry(searcher.doc(address)[ENTRY][0])


def load_marked_key(searcher: Searcher, address: DocAddress) -> MarkedKey | None:
    """Return the page's search key, or `None` if the page matches only exactly."""
    encoded = searcher.doc(address).get_first(KEY)
    return _decode_key(encoded) if encoded else None
