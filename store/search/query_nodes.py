"""The searchable fields, and the syntax tree of a query."""

from collections.abc import Iterator
from dataclasses import dataclass

from models.page import ENTITY_TYPE_NAMES
from store.search.keyword_fields import KEYWORD_FIELDS

TEXT, NOTE, CLASS = "text", "note", "class"
LABEL = "label"
CAPTION = "caption"
"""A canvas's summary and metadata, and its label if that is more than a page number."""
META, TITLE, ORIGIN = "meta", "title", "origin"
CATALOG_FIELDS = (META, TITLE, ORIGIN)
"""Fields of a volume. A match selects all of its pages."""
DATE, LANGUAGE = "date", "language"
NAME_FIELDS = tuple(ENTITY_TYPE_NAMES.values())
KEYWORDS = (CLASS, *(field.name for field in KEYWORD_FIELDS))


@dataclass(frozen=True, slots=True)
class Phrase:
    """One term, or several consecutive terms."""

    field: str
    terms: tuple[str, ...]
    words: tuple[str, ...] = ()
    """The words as typed, for approximate matching. Empty if only exact matches count."""


@dataclass(frozen=True, slots=True)
class Proximity:
    """`terms` within `slop` moves of being a phrase, as in Lucene."""

    field: str
    terms: tuple[str, ...]
    slop: int


@dataclass(frozen=True, slots=True)
class Glob:
    """A term made of `parts`, with any characters between them."""

    field: str
    parts: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Prefix:
    field: str
    prefix: str


@dataclass(frozen=True, slots=True)
class Fuzzy:
    field: str
    term: str
    max_edits: int


@dataclass(frozen=True, slots=True)
class Wildcard:
    """Matches any term in `field`."""

    field: str


@dataclass(frozen=True, slots=True)
class ScopeFilter:
    """Matches the pages of the volumes that a volume, collection, date or language selects."""

    scope: str
    name: str


@dataclass(frozen=True, slots=True)
class And:
    operands: tuple[QueryNode, ...]


@dataclass(frozen=True, slots=True)
class Or:
    operands: tuple[QueryNode, ...]


@dataclass(frozen=True, slots=True)
class Not:
    operand: QueryNode


TermPattern = Phrase | Proximity | Glob | Prefix | Fuzzy | Wildcard
QueryNode = TermPattern | ScopeFilter | And | Or | Not


def iter_positive_patterns(query: QueryNode, negated: bool = False) -> Iterator[TermPattern]:
    """Yield the patterns of `query` that are not negated: those to highlight."""
    if isinstance(query, And | Or):
        for operand in query.operands:
            yield from iter_positive_patterns(operand, negated)
    elif isinstance(query, Not):
        yield from iter_positive_patterns(query.operand, not negated)
    elif not negated and not isinstance(query, ScopeFilter):
        yield query
