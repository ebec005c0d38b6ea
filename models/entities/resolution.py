"""Entity resolution: group the name variants of a volume, and match them across volumes.

Merging two people is worse than splitting one, so edit distance is not used. Variants match only
through the listed spelling rules and OCR confusions, and a surname is merged with a full name only
if that is unambiguous.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from models.entities import name_lists
from models.page import EntityType
from models.text.normalization import extract_terms

type NameVariant = tuple[EntityType, str]

_NAME_SUFFIX = re.compile(r"(\s?['’]\s?s|,? esq)\W*$", re.IGNORECASE)
_VON = re.compile(r"\bv ?\.")
_NUMERAL = re.compile(r"[iux]+|\d+\D{0,3}")
_SPELLING_RULES = tuple(
    (re.compile(old), new)
    for old, new in (
        (r"^c|ck", "k"),
        (r"y", "i"),
        (r"ph", "f"),
        (r"(?<=[aou])e(?=[^s])", ""),
        (r"rn", "m"),
        (r"(?<=.)f", "s"),
        (r"([bdgmprst])\1|([ln])\2$", r"\1\2"),
    )
)
_OCR_CONFUSIONS = str.maketrans("cnl1b0", "euiiho")
_MIN_NORMALIZED_LENGTH = 6


class EntityKey(NamedTuple):
    text: str
    is_local: bool
    """Whether the name is too ambiguous to match across volumes."""


class _PersonName(NamedTuple):
    forenames: tuple[str, ...]
    surname: str
    status: str
    """`mrs` or `miss`: Mrs John Smith is not John Smith."""
    has_ordinary_title: bool
    """Whether the title, such as Mr or Dr, does not identify the person."""
    is_sovereign: bool
    """Whether the title is used with a forename: King George is not Lloyd George."""

    @property
    def is_full(self) -> bool:
        return any(len(name) > 1 for name in self.forenames)


def compute_entity_keys(variants: Collection[NameVariant]) -> dict[NameVariant, EntityKey]:
    """Map the `variants` of one volume to keys, which are equal for the same entity."""
    families: dict[str, dict[NameVariant, _PersonName]] = defaultdict(dict)
    keys: dict[NameVariant, EntityKey] = {}
    for type, text in variants:
        if type == "PER":
            person = _parse_person_name(text)
            families[_normalize_spelling([person.surname])][type, text] = person
        else:
            keys[type, text] = EntityKey(f"{type} {compute_name_key(type, text)}", is_local=False)
    for (type, text), key in keys.items():
        # A German genitive: Deutschlands.
        if type == "LOC" and len(text) > 5 and text[-1] == "s" and (type, text[:-1]) in keys:
            keys[type, text] = key._replace(text=f"LOC {compute_name_key(type, text[:-1])}")
    for family in families.values():
        keys |= _compute_family_keys(family)
    return keys


def compute_variant_family(type: EntityType, text: str) -> str:
    """Return a value that is equal for all variants whose keys can depend on each other.

    It is stored, so that a correction can call `compute_entity_keys` with one family only.
    """
    if type == "PER":
        return f"PER {_normalize_spelling([_parse_person_name(text).surname])}"
    return f"{type} {text.rstrip('s')}"


def compute_name_key(type: EntityType, text: str) -> str:
    """Return the normalized form of a name, independent of the volume's other names."""
    if type == "PER":
        return _compute_person_key(_parse_person_name(text))
    words = _split_words(text)
    return _normalize_spelling(
        words[1:] if len(words) > 1 and words[0] in name_lists.ARTICLES else words
    )


def select_preferred_name(type: EntityType, counts: Mapping[str, int]) -> str:
    """Return the display variant: prefer full names, then mixed case, then higher `counts`."""

    def rank_variant(text: str) -> tuple[bool, bool, int, int, str]:
        is_full = type == "PER" and _parse_person_name(text).is_full
        return is_full, not text.isupper(), counts[text], -len(text), text

    return max(counts, key=rank_variant) if len(counts) > 1 else next(iter(counts))


def _compute_family_keys(family: Mapping[NameVariant, _PersonName]) -> dict[NameVariant, EntityKey]:
    people = set(family.values())
    full_names = {_compute_person_key(person): person for person in people if person.is_full}
    initials = {person.forenames[0][0] for person in people if person.forenames}
    is_ambiguous = len(initials) > 1 or any(
        person.status or person.is_sovereign for person in people
    )
    is_private_person = any(person.has_ordinary_title or person.forenames for person in people)
    keys = {}
    for variant, person in family.items():
        key = _compute_person_key(person)
        matching_keys = [
            full_key
            for full_key, full_name in full_names.items()
            if _is_compatible(person, full_name)
        ]
        is_unambiguous = bool(person.forenames or person.status) or not is_ambiguous
        if person.is_full:
            keys[variant] = EntityKey(f"PER {key}", is_local=False)
        elif len(matching_keys) == 1 and is_unambiguous:
            keys[variant] = EntityKey(f"PER {matching_keys[0]}", is_local=False)
        else:
            keys[variant] = EntityKey(
                f"PER {key}", is_local=is_private_person or _has_common_name(person)
            )
    return keys


def _has_common_name(person: _PersonName) -> bool:
    name = person.surname
    return name in name_lists.COMMON_NAMES or name_lists.is_title(name) or len(name) < 4


def _is_compatible(short: _PersonName, full: _PersonName) -> bool:
    has_no_surname = (
        _NUMERAL.fullmatch(full.surname) or full.surname in name_lists.GENERATION_SUFFIXES
    )
    if has_no_surname or short.is_sovereign or full.forenames[0] in ("saint", "sainte"):
        return False
    if short.forenames:
        initials = tuple(name[0] for name in full.forenames)
        return short.status == full.status and short.forenames == initials
    is_woman = bool(name_lists.FEMALE_FORENAME.fullmatch(full.forenames[0]))
    return short.status == full.status and not (
        short.has_ordinary_title and not short.status and is_woman
    )


def _parse_person_name(text: str) -> _PersonName:
    words, titles = (
        _split_words(_strip_apposition(_VON.sub("von ", _NAME_SUFFIX.sub("", text)))),
        set(),
    )
    while len(words) > 1 and (words[0] in name_lists.ARTICLES or name_lists.is_title(words[0])):
        titles.add(words.pop(0))
    status = (
        "mrs"
        if titles & name_lists.MARRIED_TITLES
        else "miss"
        if titles & name_lists.UNMARRIED_TITLES
        else ""
    )
    forenames = tuple(
        name_lists.FORENAME_ABBREVIATIONS.get(word, word)
        for word in words[:-1]
        if word not in name_lists.PARTICLES
    )
    # The Duke of York is whoever holds that title.
    holds_office = bool(titles) and len(words) > 1 and words[0] in name_lists.PARTICLES
    ordinary = holds_office or bool(titles & name_lists.ORDINARY_TITLES)
    return _PersonName(
        forenames, words[-1], status, ordinary, bool(titles & name_lists.SOVEREIGN_TITLES)
    )


def _strip_apposition(text: str) -> str:
    """Remove a trailing apposition, and reorder an inverted name such as `Cook, James`."""
    name, _, rest = (part.strip() for part in text.partition(","))
    if not name or not rest or _split_words(rest)[0] in name_lists.GENERATION_SUFFIXES:
        return text
    if rest[0].islower():
        return name
    return f"{rest} {name}" if " " not in name and "," not in rest else text


def _compute_person_key(person: _PersonName) -> str:
    status = "" if person.status == "miss" and person.is_full else person.status
    if person.is_sovereign and not person.forenames and _has_common_name(person):
        status = "sovereign"  # King John is not Sir John, though Emperor Napoleon is Napoleon.
    return f"{status} {_normalize_spelling([*person.forenames, person.surname])}".lstrip()


def _split_words(text: str) -> list[str]:
    words = [word for word in extract_terms(_NAME_SUFFIX.sub("", text)) if word]
    return [name_lists.CANONICAL_WORDS.get(word, word) for word in words] or [text]


def _normalize_spelling(words: list[str]) -> str:
    """Join `words`, removing differences caused by historical spelling and OCR errors."""
    if sum(map(len, words)) < _MIN_NORMALIZED_LENGTH:
        return " ".join(words)
    normalized = []
    for word in words:
        if len(word) > 2 and not _NUMERAL.fullmatch(word):
            for pattern, replacement in _SPELLING_RULES:
                word = pattern.sub(replacement, word)
            word = word[0] + word[1:].translate(_OCR_CONFUSIONS)
        normalized.append(word)
    return " ".join(normalized)
