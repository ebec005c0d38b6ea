"""The alphabetical order of names."""

import re

from models.entities import name_lists
from models.page import EntityType
from models.text.normalization import extract_terms, normalize_text

_MAX_LENGTH = 60
_SAINT_TITLES = frozenset(map(normalize_text, ("saint", "sainte", "st", "sancte", "sancta")))
_REGNAL_NUMBER = re.compile(r"[iuvx]+|\d+\D{0,3}")
_POSSESSIVE = re.compile(r"['’]s\W*$")


def build_sort_name(type: EntityType, name: str) -> str:
    """Return a sort key. People sort by surname; saints and sovereigns by their first name."""
    words = _order_person_name(name) if type == "PER" else extract_terms(name)
    return " ".join(words)[:_MAX_LENGTH]


def _order_person_name(name: str) -> list[str]:
    main_part, _, rest = _POSSESSIVE.sub("", name).partition(",")
    parts = [terms for part in main_part.split() if (terms := extract_terms(part))]
    titles: list[str] = []
    while len(parts) > 1 and all(map(_is_title, parts[0])):
        titles += parts.pop(0)
    suffixes = extract_terms(rest)
    if len(parts) > 1 and parts[-1][0] in name_lists.GENERATION_SUFFIXES:
        suffixes = parts.pop() + suffixes
    if parts and _SAINT_TITLES.isdisjoint(titles) and not _REGNAL_NUMBER.fullmatch(parts[-1][0]):
        parts.insert(0, parts.pop())
    return [*(word for part in parts for word in part), *suffixes, *titles]


def _is_title(word: str) -> bool:
    return name_lists.is_title(word) or word in name_lists.ARTICLES or word in _SAINT_TITLES
