"""Search results, as the store returns them to the response builders."""

from typing import Self

from msgspec import Struct

from models.page import Box, Size

_LEADING_PUNCTUATION = "([{\"'“‘„«‹¿¡"
_TRAILING_PUNCTUATION = ")]}\"'”’»›.,;:!?· "


class HitPage(Struct, frozen=True):
    volume: str
    volume_label: str
    number: int
    position: int
    label: str
    canvas_id: str | None
    size: Size
    page_class: str | None


class Quote(Struct, frozen=True):
    before: str
    match: str
    after: str

    @classmethod
    def from_words(cls, before: str, words: str, after: str) -> Self:
        """Move punctuation at the ends of `words` into the surrounding context."""
        stripped = words.lstrip(_LEADING_PUNCTUATION)
        match = stripped.rstrip(_TRAILING_PUNCTUATION)
        before += words[: len(words) - len(stripped)]
        return cls(before, match, stripped[len(match) :] + after)


class Hit(Struct, frozen=True):
    page: HitPage
    key: str
    """Unique within the page."""
    motivation: str
    quote: Quote
    parts: list[tuple[str, Box]]
    """The matched text and its box, for each line."""
    note: int | None = None
    is_approximate: bool = False


class ContentSearchResults(Struct, frozen=True):
    """One page of results."""

    hits: list[Hit]
    page: int
    last_page: int
    total: int | None
    """The hit count over all result pages, or None if there are too many canvases to count."""
    start: int | None
    """The hit count on earlier result pages."""


class Completion(Struct, frozen=True):
    text: str
    page_count: int | None
