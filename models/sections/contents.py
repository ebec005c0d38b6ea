"""A volume's table of contents. These structs are stored: add fields only with a default."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from models.page import Box
from models.sections.vocabulary import SECTION_TITLES


class LineAnchor(Struct, frozen=True):
    page: int
    """The page number."""
    line: int | None = None
    """The line id, or None for a page without text."""
    offset: float = 0
    """The share of the page's lines before this one. It locates a line whose id is gone."""

    def __str__(self) -> str:
        return f"page {self.page}" + (f" line {self.line}" if self.line else "")


class TextRegion(Struct, frozen=True):
    """The part of a text that is in one block of one page."""

    page: int
    box: Box


class TextOccurrence(Struct, frozen=True):
    id: str
    """The id of the reference text."""
    title: str
    genre: str
    psalm: int | None
    first: LineAnchor
    last: LineAnchor
    regions: tuple[TextRegion, ...]
    score: float
    """The similarity of the matching lines to the reference, from 0.5 (chance) to 1."""
    is_cited: bool = False
    """Only its incipit is written."""

    @property
    def display_title(self) -> str:
        return f"{self.title} (incipit only)" if self.is_cited else self.title


class SectionSpan(Struct, frozen=True):
    """Consecutive lines with the same section and hour."""

    section: str
    hour: str
    first: LineAnchor
    last: LineAnchor
    title: str = ""
    """An editor's name for the section."""

    def __str__(self) -> str:
        name = ", ".join(
            filter(None, (self.title or SECTION_TITLES[self.section], self.hour.title()))
        )
        return f"{name}, from {self.first} to {self.last}"


class DetectedContents(Struct, frozen=True):
    """The output of the `sections` step, without corrections."""

    spans: tuple[SectionSpan, ...] = ()
    texts: tuple[TextOccurrence, ...] = ()


class SectionCorrection(Struct, frozen=True, tag="section", tag_field="kind"):
    """It names lines and not a detected section, so it holds whatever the next run detects."""

    old: SectionSpan | None
    """None when the section was added."""
    new: SectionSpan | None
    """None when the section was removed."""
    keeps_hours: bool = False
    """`old` is a whole office, whose division into hours is not changed."""


class ContentsEntry(Struct, frozen=True):
    """A section, one of its hours, or texts outside any section (if `section` is empty)."""

    id: str
    """Unique in the volume. It changes when the entry's first line does."""
    section: str
    hour: str
    title: str
    first: LineAnchor
    last: LineAnchor
    creator: str | None = None
    """The person who last corrected it."""
    hours: tuple[ContentsEntry, ...] = ()
    texts: tuple[TextOccurrence, ...] = ()
    """The texts that start in this entry and in none of its `hours`."""


def walk_entries(entries: Sequence[ContentsEntry]) -> Iterator[ContentsEntry]:
    for entry in entries:
        yield entry
        yield from entry.hours


def find_entry(
    entries: Sequence[ContentsEntry], entry_id: str
) -> tuple[ContentsEntry, ContentsEntry] | None:
    """Return the section that is or holds the entry `entry_id`, and that entry."""
    for section in entries:
        for entry in (section, *section.hours):
            if entry.section and entry.id == entry_id:
                return section, entry
    return None
