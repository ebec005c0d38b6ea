"""Systematic errors of the packs: recognized character → possible true text → relative weight.

The decoder combines these weights with the language model, so a substitution is made only where it
gives a more probable word.
"""

import re
from collections.abc import Sequence

type ConfusionTable = dict[str, dict[str, float]]

_WORN_TYPE: ConfusionTable = {
    "c": {"e": 0.02, "o": 0.02},
    "e": {"c": 0.02, ".": 0.02, "a": 0.005, "s": 0.005},
    "o": {"c": 0.02, "e": 0.01},
    "a": {"e": 0.003},
    "s": {"e": 0.003},
    "v": {"y": 0.005},
    "1": {"l": 0.01, "I": 0.01},
    "l": {"1": 0.01, "I": 0.003},
    "|": {"I": 0.3},
}
# Packs for roman type were trained on modern fonts, without a long s or a ct ligature.
_LONG_S: ConfusionTable = {
    "f": {"ſ": 1.2},
    "l": {"ſ": 0.03},
    "/": {"ſ": 0.3},
    "{": {"ſ": 0.5},
    "(": {"ſ": 0.1},
    "[": {"ſ": 0.3},
    "ñ": {"ſſ": 0.3, "ſi": 0.3},
    "&": {"c": 0.05, "ct": 0.05},
}
_NO_AE: ConfusionTable = {"z": {"æ": 0.3}, "x": {"æ": 0.1}, "e": {"æ": 0.01}, "a": {"æ": 0.003}}
# The Fraktur pack outputs the ch and ck ligatures as < and >.
_FRAKTUR: ConfusionTable = {
    "<": {"c": 1, "ch": 1},
    ">": {"c": 1, "ck": 1},
    "=": {"-": 2},
    "f": {"ſ": 0.1, "k": 0.03},
    "ſ": {"f": 0.05},
    "ß": {"tz": 0.1},
    "B": {"V": 0.03},
    "V": {"B": 0.03},
    "N": {"R": 0.03},
    "R": {"N": 0.03},
    "J": {"I": 0.3},
    "n": {"u": 0.01},
    "u": {"n": 0.01},
    "x": {"r": 0.05},
    "r": {"x": 0.01},
    "8": {"s": 0.3},
    "3": {"s": 0.1},
    "D": {"O": 0.03},
    "M": {"W": 0.01},
    "W": {"M": 0.01},
    "b": {"tz": 0.01, "h": 0.01},
    "d": {"ch": 0.01},
    "h": {"ch": 0.01},
    "H": {"ch": 0.03},
    "c": {"ch": 0.03, "ck": 0.03},
    "z": {"tz": 0.03},
    "t": {"tz": 0.01, "k": 0.01},
    "i": {"t": 0.01},
}


def has_long_s(text: str) -> bool:
    """Detect long s: within words, s is far more frequent than f unless it is misread as f."""
    return len(re.findall("[fſ][a-z]", text)) > 3 + 1.2 * len(re.findall("s[a-z]", text))


def build_character_candidates(
    alphabet: Sequence[str], restore_long_s: bool
) -> list[list[tuple[str, float]]]:
    """Return the weighted candidates for each character of `alphabet`, the character first."""
    tables = [_WORN_TYPE]
    if "ſ" in alphabet:
        tables.append(_FRAKTUR)
    elif restore_long_s:
        tables += [_LONG_S] if "æ" in alphabet else [_LONG_S, _NO_AE]
    return [
        [
            (letter, 1.0),
            *(candidate for table in tables for candidate in table.get(letter, {}).items()),
        ]
        for letter in alphabet
    ]
