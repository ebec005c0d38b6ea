"""Signs of a section in lines whose wording differs from book to book."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.fuzz import partial_ratio
from rapidfuzz.process import cdist

from models.text.normalization import normalize_text
from models.text.search_key import get_text_key

type Floats = NDArray[np.float64]

# The patterns match normalized text: lower case, with u for v and i for j.
_CUE_PATTERNS = {
    "calendar": r"^(?:[xui]{1,5} )?[a-g] \w|\b(?:kl|kalend\w*|idus|habet dies|luna x+|la lune"
    r"|iours|uigil[ei]a?|saincte?|euesque|episcopi|abbatis|octau\w+)\b",
    "litany": r"^s?anct[ea] \w+(?: \w+)?(?: or\w*)?$|\bor(?:a|ate)?$|\borate\b|\bte rog\w*"
    r"|\blibera nos\b|^o?mnes sanct|\bdigneris te\b|^k[iy]ri",
    "suffrages": r"\bora pro nobis (?:beat|sanct)|\b(?:martir|martyr|confessor)\w* tu[aeiou]"
    r"|\b(?:de|a) (?:sanct[oa]|sainc?te?) \w+|\bmemo(?:ire|ria) de|\bmart[iy]r\w*",
    "hours-of-the-passion": r"\b(?:passio|cruci|cruce|flagell|pilat|iude[io])",
    "prayers": r"\b(?:uous|moy|dame|doulce|sire|dieu|uostre|mon|pour|ie|quant|tous|seigneur"
    r"|my|thy|and|ende|dijn|und|mein)\b",
}
_CUE_REGEXES = {section: re.compile(pattern) for section, pattern in _CUE_PATTERNS.items()}
_RUBRIC_REGEX = re.compile(
    r"\b(?:ad?|in) (?:(?P<matins>matutin\w+|matines)|(?P<lauds>laud[ei]s|laudibus)"
    r"|(?P<prime>prim(?:am|e))|(?P<terce>ter[ct]iam|tierce)|(?P<sext>sext(?:am|e)|mid[iy])"
    r"|(?P<nones>nonam|nonn?e)|(?P<vespers>uesp(?:eras|res))|(?P<compline>compl(?:et|ie)\w*))\b"
)
_OPENING_PHRASES = (
    "Deus in adiutorium",
    "Domine ad adiuvandum",
    "Domine labia mea",
    "Converte nos Deus",
)
_MIN_OPENING_SIMILARITY = 76
_SHORT_KEY_LENGTH = 14


def find_section_cues(lines: Sequence[str]) -> dict[str, Floats]:
    """Return, for each section that has cues, 1 for the lines that show one and 0 for others."""
    normalized_lines = [" ".join(re.findall(r"\w+", normalize_text(line))) for line in lines]
    return {
        section: np.array([bool(regex.search(line)) for line in normalized_lines], np.float64)
        for section, regex in _CUE_REGEXES.items()
    }


def find_hour_rubric(line: str) -> str | None:
    """Return the hour that a rubric such as "Ad primam" names."""
    match = _RUBRIC_REGEX.search(normalize_text(line))
    return match.lastgroup if match else None


def find_opening_lines(line_keys: Sequence[str]) -> list[int]:
    """Return the lines that resemble an hour's first words, which initials often obscure."""
    phrases = [get_text_key(phrase) for phrase in _OPENING_PHRASES]
    padded_keys = [key.ljust(_SHORT_KEY_LENGTH + 4) for key in line_keys]
    similarities = cdist(
        phrases, padded_keys, scorer=partial_ratio, score_cutoff=_MIN_OPENING_SIMILARITY
    )
    return [int(index) for index in np.flatnonzero(similarities.max(axis=0))]


def compute_short_line_share(line_keys: Sequence[str], window_size: int) -> Floats:
    """Return the share of short lines around each line. A calendar is a long list of them."""
    is_short = np.array([len(key) <= _SHORT_KEY_LENGTH for key in line_keys], np.float64)
    return compute_moving_mean(is_short, window_size)


def compute_moving_mean(values: Floats, window_size: int) -> Floats:
    sums = np.concatenate(([0], np.cumsum(values)))
    positions = np.arange(len(values))
    starts = (positions - window_size // 2).clip(min=0)
    ends = (positions + window_size // 2 + 1).clip(max=len(values))
    means: Floats = (sums[ends] - sums[starts]) / (ends - starts)
    return means
