"""Authority headings, such as `Hugo, Victor (1802-1885)`, and the checks on a proposed link."""

import re

from models.entities.resolution import compute_entity_keys, compute_name_key
from models.page import EntityType

_PARENTHESES = re.compile(r"\s*(\([^()]*\)|\[[^][]*\])")
_DATES = re.compile(r"(?:,\s*[a-z. ]{0,14}|\s+)\d{3,4}\b[^,]*$")
_BIRTH_YEAR = re.compile(
    r"(?:\b(?:b\.|born|née?|geb\.)\s*|\*\s?)(\d{3,4})\b|\b(\d{3,4})\??\s?[-–—](?!\d{1,2}\b)"
)
_BEFORE_COMMON_ERA = re.compile(r"\bB\.? ?C\b|av\. ?J|v\. ?Chr")


def strip_qualifiers(heading: str) -> str:
    """Remove dates and parentheses, and the comma that may precede them."""
    return _DATES.sub("", _PARENTHESES.sub("", heading)).strip(" ,")


def compute_heading_key(type: EntityType, heading: str) -> str:
    """Return the key of the name in `heading`. A person's may be inverted: `Van Gogh, Vincent`."""
    name = strip_qualifiers(heading)
    if type == "PER" and len(parts := name.split(",")) == 2 and parts[1].strip()[:1].isupper():
        inverted = f"{parts[1]} {parts[0]}"
        name = name if parts[1].strip(" .") in ("Jr", "Sr") else inverted
    return compute_name_key(type, name)


def parse_birth_year(text: str) -> int | None:
    match = _BIRTH_YEAR.search(text)
    return int(match[1] or match[2]) if match and not _BEFORE_COMMON_ERA.search(text) else None


def is_ambiguous_name(type: EntityType, name: str) -> bool:
    """Return whether `name`, such as `Mr. Hugo`, could be anyone's."""
    return any(key.is_local for key in compute_entity_keys([(type, name)]).values())


def find_date_conflict(record_text: str, volume_year: int | None) -> str | None:
    """Return why the person described by `record_text` cannot be in a volume of `volume_year`."""
    birth_year = parse_birth_year(record_text)
    if birth_year and volume_year and birth_year > volume_year:
        return f"Born in {birth_year}, but mentioned in a volume of {volume_year} or earlier."
    return None
