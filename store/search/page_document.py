"""Build the index document of a page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from compression import zstd
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice, pairwise

from msgspec import Struct, msgpack
from msgspec.structs import replace
from tantivy import Document, PreTokenizedString, Token

from manifests.catalog.record import list_description_values
from manifests.iiif.source import SourcePage
from manifests.iiif.user_annotations import Note
from models.page import ENTITY_TYPE_NAMES, CanvasText, Mention, PageContent, PageText, Size
from models.text.abbreviations import LANGUAGES_WITH_TILDES
from models.text.approximate_match import GRAM_LENGTH, KeyWord, build_marked_key, get_tolerance
from models.text.normalization import extract_terms
from store.db.content_codec import PageColumns, decompress_columns
from store.entities.edited_entities import EditedEntity
from store.search.documents import (
    ENTRY,
    GRAMS,
    HANDWRITING,
    KEY,
    LABELS,
    MOTIVATION,
    NONEMPTY_FIELDS,
    ORDER,
    PAGE,
    SPELLINGS,
    VOLUME,
    VOLUME_HASH,
    StoredBoxes,
    StoredEntry,
    StoredNote,
    StoredText,
    get_facet_field,
    hash_value,
)
from store.search.query_nodes import CAPTION, CLASS, LABEL, NOTE, TEXT
from store.search.term_encoding import (
    ITEM_END,
    LINE_END_MARKS,
    encode_item_terms,
    encode_page_terms,
    iter_term_positions,
)

_NEXT_PAGE_WORD_COUNT = 10
_MAX_HEADER_LINES = 3
_HTR_READER_PREFIX = "Rubricator reader"
_EMPTY_COLUMNS = PageColumns.from_content(PageContent(CanvasText(PageText(Size(1, 1), ()))))
# A whole word that is neither a Roman numeral nor a term of pagination.
_DESCRIPTIVE_WORD = re.compile(
    r"(?<![^\s(\[])"
    r"(?!(?:[ivxlcdm]+[rv]?|pages?|folio|recto|verso|image|canvas|scan|seite|blatt|pagina)\b)"
    r"[^\W\d_]{4,}(?![\w-]|\.\w)",
    re.IGNORECASE,
)


class PageRow(Struct, frozen=True):
    id: int
    revision: int
    volume_id: str
    number: int
    position: int | None
    """`None` if the page was removed from its source."""
    label: str
    canvas_id: str | None
    width: int
    height: int
    page_class: str | None
    quality: float | None
    material: str | None
    source: SourcePage
    content: bytes | None
    next_content: bytes | None


@dataclass(frozen=True, slots=True)
class IndexablePage:
    """The database values from which a page's document is built."""

    row: PageRow
    notes: Sequence[Note]
    keywords: Mapping[str, Sequence[str]]
    entities: Mapping[int, EditedEntity]
    """By `Mention.start`, the type and name that replace those of the mention."""


def build_page_document(page: IndexablePage) -> Document:
    row, document = page.row, Document()
    columns = decompress_columns(row.content) if row.content else _EMPTY_COLUMNS
    metadata = columns.page_metadata
    line_ends = list(accumulate(line.word_count for line in metadata.lines))
    expand = metadata.language not in LANGUAGES_WITH_TILDES
    terms = encode_page_terms(columns.texts, line_ends, expand, _find_continuation(row, columns))
    notes = [
        StoredNote(note.id, note.text, note.get_box(Size(row.width, row.height)), note.motivations)
        for note in page.notes
    ]
    captions = [row.label] if _DESCRIPTIVE_WORD.search(row.label) else []
    captions += list_description_values(row.source.canvas)
    term_texts = {
        TEXT: terms.term_text,
        NOTE: encode_item_terms(note.text for note in notes),
        LABEL: encode_item_terms([row.label]),
        CAPTION: encode_item_terms(captions),
    }
    mention_ranges = _add_mentions(document, term_texts, metadata.mentions, page)
    for field, values in {**page.keywords, CLASS: [row.page_class or ""]}.items():
        term_texts[field] = "".join(map(_encode_keyword, values))
        _add_facet_values(document, field, values)
    term_texts = {field: text for field, text in term_texts.items() if "|" in text}
    for field, text in term_texts.items():
        add_term_text(document, field, text)
    for note in notes:
        document.add_text(MOTIVATION, " ".join(note.motivations))
    is_handwritten = row.material == "manuscript" or metadata.reader.startswith(_HTR_READER_PREFIX)
    if TEXT in term_texts and (tolerance := get_tolerance(is_handwritten, row.quality)):
        _add_search_key(document, row, columns, expand, tolerance)
    stored_text = StoredText(
        term_texts,
        "\0".join([word.replace("\0", "") for word in columns.texts]),
        line_ends,
        terms.hyphenated_indices,
        mention_ranges,
        notes,
        captions,
    )
    boxes = StoredBoxes(columns.x_deltas, columns.y_deltas, columns.widths, columns.heights)
    entry = StoredEntry(
        row.id,
        row.volume_id,
        row.number,
        row.position or 0,
        row.label,
        row.canvas_id,
        Size(row.width, row.height),
        row.page_class,
        replace(row.source, key="", label="", canvas_id=None, canvas={}, texts=(), repairs=()),
        is_handwritten,
        expand,
        zstd.compress(msgpack.encode(stored_text)),
        zstd.compress(msgpack.encode(boxes)),
    )
    document.add_bytes(ENTRY, msgpack.encode(entry))
    document.add_unsigned(PAGE, row.id)
    document.add_unsigned(ORDER, (hash_value(row.volume_id, 40) << 24) + entry.position)
    document.add_unsigned(VOLUME_HASH, hash_value(row.volume_id))
    document.add_text(VOLUME, row.volume_id)
    document.add_text(SPELLINGS, " ".join(terms.spellings))
    document.add_text(NONEMPTY_FIELDS, " ".join([PAGE, *term_texts, HANDWRITING * is_handwritten]))
    return document


def add_term_text(document: Document, field: str, term_text: str) -> None:
    tokens = [Token(term, position, 0, 0) for term, position in iter_term_positions(term_text)]
    document.add_pre_tokenized_text(field, PreTokenizedString("", tokens))


def _add_mentions(
    document: Document, term_texts: dict[str, str], mentions: Sequence[Mention], page: IndexablePage
) -> dict[str, list[tuple[int, int]]]:
    """Add the names' facet values and term texts, and return their word ranges by field."""
    ranges: dict[str, list[tuple[int, int]]] = {}
    items: dict[str, list[str]] = {}
    facet_values: dict[str, list[str]] = {}
    for mention in mentions:
        entity = page.entities.get(mention.start)
        field, name = ENTITY_TYPE_NAMES[(entity or mention).type], entity.name if entity else None
        ranges.setdefault(field, []).append((mention.start, mention.end))
        items.setdefault(field, []).append(f"{mention.text} {name}" if name else mention.text)
        facet_values.setdefault(field, []).append(name or _normalize_facet_value(mention.text))
    for field, values in facet_values.items():
        term_texts[field] = encode_item_terms(items[field])
        _add_facet_values(document, field, values)
    return ranges


def _add_facet_values(document: Document, facet: str, values: Sequence[str]) -> None:
    field = get_facet_field(facet)
    for value in filter(None, set(values)):
        document.add_unsigned(field, value_hash := hash_value(value))
        document.add_text(LABELS, f"{value_hash:x}={value}")


def _add_search_key(
    document: Document, row: PageRow, columns: PageColumns, expand: bool, tolerance: float
) -> None:
    next_columns = decompress_columns(row.next_content) if row.next_content else _EMPTY_COLUMNS
    next_words = islice(_iter_key_words(next_columns), _NEXT_PAGE_WORD_COUNT)
    key = build_marked_key(list(_iter_key_words(columns)), next_words, expand, tolerance)
    text = key.text
    grams = {text[index : index + GRAM_LENGTH] for index in range(len(text) - GRAM_LENGTH + 1)}
    document.add_bytes(KEY, msgpack.encode(key))
    document.add_text(GRAMS, " ".join(grams))
    document.add_text(NONEMPTY_FIELDS, GRAMS)


def _iter_key_words(columns: PageColumns) -> Iterator[KeyWord]:
    line_starts = {0, *accumulate(line.word_count for line in columns.page_metadata.lines)}
    confidences = msgpack.decode(columns.confidences)
    for index, text in enumerate(columns.texts):
        yield KeyWord(text, confidences[index], index in line_starts)


def _find_continuation(row: PageRow, columns: PageColumns) -> str:
    """Return the end of a word that a page turn breaks, skipping running titles and numbers."""
    if not (row.next_content and columns.texts and columns.texts[-1][-1:] in LINE_END_MARKS):
        return ""
    next_columns = decompress_columns(row.next_content)
    counts = [line.word_count for line in next_columns.page_metadata.lines[:_MAX_HEADER_LINES]]
    first_words = [
        next_columns.texts[start]
        for start, end in pairwise([0, *accumulate(counts)])
        if end > start
    ]
    return next((word for word in first_words if word[:1].islower()), "".join(first_words[:1]))


@lru_cache(maxsize=10_000)
def _encode_keyword(value: str) -> str:
    term = "-".join(extract_terms(value))
    return f"|{term}| {ITEM_END}" if term else ""


def _normalize_facet_value(name: str) -> str:
    """Title-case all-caps names (LONDON) unless they are short enough to be acronyms."""
    name = " ".join(name.split()).replace("ſ", "s").strip(" ,;:")[:200]
    return name.title() if name.isupper() and len(name) > 4 else name
