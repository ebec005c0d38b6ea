"""The saints that can be recognized, and the Latin and French forms of their names."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from models.text.search_key import get_text_key

LABEL_PREFIX = "Saint "
# Nominative ending: its endings in the vocative, genitive, dative or ablative, and accusative.
_DECLENSIONS = (
    ("ius", ("i", "ii", "io", "ium")),
    ("us", ("e", "i", "o", "um")),
    ("as", ("a", "ae", "a", "am")),
    ("a", ("a", "ae", "a", "am")),
    ("es", ("es", "is", "e", "em")),
    ("is", ("is", "is", "e", "em")),
)
_ORDINARY_NAMES = (
    "Aurea Benedictus Benignus Caritas Castitas Clara Clarus Clemens Columba David Dominicus "
    "Donatus Desiderius Felicitas Felix Fides Iustus Laudus Leo Lucia Maximus Modestus "
    "Peregrinus Perpetua Primus Regina Romanus Rusticus Severus Spes Victor Vitalis Vitus "
)
_ORDINARY_WORDS = frozenset(_ORDINARY_NAMES.split())
_NAME_COLUMN = re.compile(r"(\*?)([^/+]+)(?:/(\w+))?(.*)")


@dataclass(frozen=True, eq=False)
class Saint:
    """One name. Namesakes, such as the two apostles called Iacobus, are not told apart."""

    name: str
    position: int
    """The line in the gazetteer, which lists common saints in their usual litany order."""
    is_common: bool
    litany_groups: tuple[int, ...]
    feasts: tuple[tuple[int, int], ...]
    """The month and day of each usual feast."""
    invocation_keys: frozenset[str]
    """The search keys of the vocative and nominative."""
    keys: frozenset[str]
    """The search keys of every Latin and French form."""

    @property
    def is_ordinary_word(self) -> bool:
        """Whether a form of the name is frequent in prayers with another meaning."""
        return self.name in _ORDINARY_WORDS

    @property
    def label(self) -> str:
        """The text of this saint's mentions, whatever their spelling on the page."""
        return LABEL_PREFIX + self.name


@cache
def load_saints() -> dict[str, Saint]:
    """Return the saints by `Saint.label`, the common ones first."""
    saints, group = list[Saint](), 0
    for line in Path(__file__).with_name("gazetteer.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            group = int(line.strip("[]"))
        elif not line.startswith("#"):
            saints.append(_parse_saint(line, len(saints), group))
    return {saint.label: saint for saint in sorted(saints, key=lambda saint: not saint.is_common)}


@cache
def get_saints_by_key() -> dict[str, list[Saint]]:
    saints_by_key: dict[str, list[Saint]] = {}
    for saint in load_saints().values():
        for key in sorted(saint.keys):
            saints_by_key.setdefault(key, []).append(saint)
    return saints_by_key


def _parse_saint(line: str, position: int, group: int) -> Saint:
    first_column, aliases, french_forms, feasts = f"{line}|||".split("|")[:4]
    match = _NAME_COLUMN.fullmatch(first_column)
    assert match
    marker, name, genitive, other_groups = match.groups()
    invocations, forms = set[str](), {form.replace("_", " ") for form in french_forms.split()}
    for nominative in (name.lower(), *(alias.replace("_", " ") for alias in aliases.split())):
        cases = [_decline_word(word, genitive) for word in nominative.split()]
        invocations.update(map(" ".join, product(*(word_cases[:2] for word_cases in cases))))
        forms.update(map(" ".join, product(*cases)))
    return Saint(
        name,
        position,
        bool(marker),
        (group, *map(int, re.findall(r"\d", other_groups))),
        tuple((int(feast[:2]), int(feast[2:])) for feast in feasts.split()),
        frozenset(map(get_text_key, invocations)),
        frozenset(map(get_text_key, forms)),
    )


def _decline_word(nominative: str, genitive: str | None) -> list[str]:
    """Return the nominative, vocative and other cases. `genitive` is given if irregular."""
    if genitive:
        stem = re.sub("(is|i|ae)$", "", genitive)
        endings = ("i", "e", "em") if genitive.endswith("is") else ("o", "um")
        return [nominative, nominative, genitive, *(stem + ending for ending in endings)]
    for ending, case_endings in _DECLENSIONS:
        if nominative.endswith(ending):
            return [nominative, *(nominative.removesuffix(ending) + case for case in case_endings)]
    return [nominative, nominative]
