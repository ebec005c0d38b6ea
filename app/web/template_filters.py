"""Jinja filters that format values for display."""

import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.json_access import select_text
from manifests.iiif.source import LanguageMap
from models.corrections.line_etags import compute_line_etag
from models.page import ENTITY_TYPE_NAMES, Box, Classification, EntityType
from models.text.pluralization import format_count

_MAX_LINE_HEIGHT = 80
_TIME_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
# Indexed by the N of the `hue-N` CSS classes. Each bundled classifier's classes have distinct hues.
_CLASSES_BY_HUE = (
    ("text", "letter"),
    ("white-page", "blank"),
    ("binding", "invoice"),
    ("miniature", "illustration", "advertisement"),
    ("miniature-and-text", "photograph"),
    ("text-with-miniature", "title-page", "news_article"),
    ("calendar", "plan", "email"),
    ("music", "scientific_publication"),
)
_HUE_BY_CLASS = {name: hue for hue, names in enumerate(_CLASSES_BY_HUE) for name in names}


def format_number(number: int) -> str:
    return f"{number:,}"


def format_duration(seconds: float) -> str:
    unit_seconds, unit = next(
        ((unit_seconds, unit) for unit_seconds, unit in _TIME_UNITS if seconds >= 2 * unit_seconds),
        _TIME_UNITS[-1],
    )
    return format_count(round(seconds / unit_seconds), unit)


def format_relative_time(timestamp: datetime) -> str:
    seconds = (datetime.now(UTC) - timestamp).total_seconds()
    if seconds < 120:
        return "just now"
    return (
        f"{format_duration(seconds)} ago"
        if seconds < 14 * 86_400
        else f"{timestamp.day} {timestamp:%b %Y}"
    )


def format_percent(fraction: float) -> str:
    """Round down, so that only a `fraction` of 1 is shown as 100%."""
    return f"{int(fraction * 100 + 1e-9)}%"


def get_hue_class(page_class: str) -> str:
    """Return the CSS class that sets the colour of `page_class`."""
    fallback_hue = 2 + zlib.crc32(page_class.encode()) % (len(_CLASSES_BY_HUE) - 2)
    return f"hue-{_HUE_BY_CLASS.get(page_class, fallback_hue)}"


def format_entity_type(type: EntityType) -> str:
    return "Other name" if type == "MISC" else ENTITY_TYPE_NAMES[type].capitalize()


def format_page_label(label: str) -> str:
    """Prefix "page" to a label that starts with a digit, but not to `f. 12r` or `Front cover`."""
    return f"page {label}" if label[:1].isdigit() else label


def pad_region(xywh: str) -> str:
    """Add a context margin to the region `xywh`. The image route clips it to the page."""
    x, y, width, height = map(int, xywh.split(","))
    line_height = min(height, width // 2 + 1, _MAX_LINE_HEIGHT)
    left, top = max(0, x - 6 * line_height), max(0, y - 1.5 * line_height)
    return Box.from_edges(
        left, top, x + width + 6 * line_height, y + height + 1.5 * line_height
    ).xywh


def to_plain_text(texts: LanguageMap) -> str:
    """Return a IIIF label or value as text, without HTML markup."""
    return to_plain_label(select_text(texts))


def is_http_url(text: str | None) -> bool:
    return (text or "").startswith(("http://", "https://"))


def build_page_locator(
    classification: Classification | None, volume_id: str, page_number: int
) -> dict[str, object]:
    """Return a page of `POST /api/labels`, with the user label that is being displayed."""
    user_label = classification.label if classification and classification.creator else None
    return {"volume": volume_id, "page": page_number, "expected_label": user_label}


FILTERS: dict[str, Callable[..., Any]] = {
    "build_page_locator": build_page_locator,
    "compute_line_etag": compute_line_etag,
    "format_count": format_count,
    "format_duration": format_duration,
    "format_entity_type": format_entity_type,
    "format_number": format_number,
    "format_page_label": format_page_label,
    "format_percent": format_percent,
    "format_relative_time": format_relative_time,
    "get_hue_class": get_hue_class,
    "pad_region": pad_region,
    "to_plain_text": to_plain_text,
}
