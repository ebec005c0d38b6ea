"""Per-page keyword fields that other features add to the index. See docs/architecture.md."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from models.sections.vocabulary import SECTION_TITLES
from store.sections.queries import get_hours_by_page, get_psalms_by_page, get_sections_by_page


@dataclass(frozen=True, slots=True)
class KeywordField:
    """A query field (`name:value`), a facet, and a filter parameter of the search API."""

    name: str
    heading: str
    """The facet's heading on the search page."""
    example: str
    """A query for the search page's help table."""
    description: str
    """Completes "For pages with" in the help table."""
    load_values: Callable[[Connection, Sequence[int]], Mapping[int, Iterable[str]]]
    """Return values by page id. A write that changes them must update `pages.revision`."""
    format_label: Callable[[str], str] | None = None
    """Return the facet label of a value, if the value is not fit to display."""


KEYWORD_FIELDS: tuple[KeywordField, ...] = (
    KeywordField(
        "section",
        "Section",
        "section:litany",
        "part of this section of a book of hours",
        get_sections_by_page,
        lambda section: SECTION_TITLES.get(section, section),
    ),
    KeywordField(
        "hour", "Hour", "hour:lauds", "part of this canonical hour", get_hours_by_page, str.title
    ),
    KeywordField(
        "psalm",
        "Psalm",
        "psalm:50",
        "this psalm, by its Vulgate number",
        get_psalms_by_page,
        "Psalm {}".format,
    ),
)
