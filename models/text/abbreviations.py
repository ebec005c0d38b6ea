"""Expand the abbreviations of medieval scribes and early printers.

Most signs are ambiguous (ꝑ is per, par or por), so a word has several expansions, and a search
matches any of them. All tables use normalized spelling: u for v, i for j.
"""

import re
import unicodedata
from itertools import islice, product

from models.text.normalization import SIGN_FOR_ENDING, SIGNS_FOR_ET, normalize_term

LANGUAGES_WITH_TILDES = frozenset({"spa", "por", "glg", "eus", "bre", "est", "lav", "lit", "vie"})
"""In these languages, tildes and macrons are ordinary spelling, not abbreviation marks."""

MAX_EXPANSIONS = 16

_SIGNS = {
    "ꝑ": "per par por",
    "ꝓ": "pro",
    "ꝙ": "quod qu",
    "ꝗ": "qui qu",
    "ꝯ": "con com cum",
    "ↄ": "con com",
    "ꝰ": "us os ous",
    "ꝵ": "rum",
    "ꝝ": "rum",
    "ꝭ": "is",
    "÷": "est",
    "ẜ": "ser s",
    "ł": "l ul el",
    "đ": "d de",
    "ħ": "h",
    "ƀ": "b ber",
} | dict.fromkeys(SIGNS_FOR_ET, "et")
_ENDING_SIGNS = SIGN_FOR_ENDING + "ꝫ"
_ENDING_AFTER = {"q": "ue", "b": "us", "s": "ed et"}
_BARS = "\u0303\u0304\u0305"
_UNDER_A_BAR = {"q": "ue uae uam", "p": "re rae", "m": "n en m", "n": "n", "t": "er ur", "⁊": "iam"}
_MARKS = {"\u033e": "er re ir e", "\u035b": "er re ir e", "\u1dd1": "ur", "\u0336": "um"}
_RAISED = dict(zip(map(chr, range(0x363, 0x370)), "aeioucdhmrtux", strict=True)) | {
    "\u1de4": "s",
    "\u1ddd": "l",
    "\u1de0": "n",
}
_VOWELS = frozenset("aeiou")

# Contractions keep a word's ending, so one stem gives every case: dñs, dñi, dño, dñm.
_STEMS = {
    "dn": "domin", "d": "de", "sc": "sanct", "nr": "nostr", "ur": "uestr", "xp": "christ",
    "ih": "ies", "sp": "spirit", "ep": "episcop", "ip": "ips", "bt": "beat", "apl": "apostol",
    "angl": "angel", "ppl": "popul", "scl": "secul", "gl": "glori", "gli": "glori", "gr": "grati",
    "ai": "anim", "mi": "misericordi", "miscdi": "misericordi", "eccl": "ecclesi",
    "eccli": "ecclesi", "om": "omn", "o": "omn", "hoi": "homin", "noi": "nomin", "pr": "patr",
    "fr": "fratr", "mr": "matr", "tpr": "tempor", "pcc": "peccat", "scd": "secund", "dc": "dict",
    "fc": "fact",
}  # fmt: skip
_ENDINGS = {"s": "us", "m": "um"} | {
    ending: ending
    for ending in re.split(" ", "a e i o u ae am as em es ia is os ui ium ibus arum orum")
}
_WORDS = {
    "e": "est", "ee": "esse", "eet": "esset", "n": "non", "st": "sunt", "tn": "tamen",
    "tm": "tantum", "qd": "quod", "qm": "quoniam quam", "qn": "quando", "qr": "quia",
    "aut": "autem", "au": "autem", "sic": "sicut", "sn": "sine", "bn": "bene bien", "tc": "tunc",
    "nc": "nunc", "ht": "habet", "hnt": "habent", "dr": "dicitur", "dix": "dixit", "ul": "uel",
    "l": "uel", "h": "hoc hec haec", "io": "ideo", "pp": "propter papa", "pt": "potest",
    "ps": "psalmus", "am": "amen", "an": "ante antiphona", "nr": "noster", "ur": "uester",
    "pr": "pater", "fr": "frater", "mr": "mater", "tps": "tempus", "omps": "omnipotens",
    "ihc": "iesus", "xpc": "christus", "nob": "nobis", "uob": "uobis", "ca": "causa",
    "ro": "ratio", "ho": "homo", "go": "ergo", "gi": "igitur", "uo": "uero", "mo": "modo",
    "mi": "mihi michi", "ti": "tibi", "ni": "nisi", "pos": "post", "mlt": "molt moult mout",
    "gnat": "grant", "qnat": "quant", "dd": "dauid", "kl": "kalendas", "sm": "secundum",
    "si": "sibi", "oms": "omnes", "ecca": "ecclesia", "chr": "cheualier",
    "no": "non", "i": "in",
}  # fmt: skip
_CONTRACTIONS = {
    short + ending: [stem + full_ending]
    for short, stem in _STEMS.items()
    for ending, full_ending in _ENDINGS.items()
} | {short: words.split() for short, words in _WORDS.items()}

# These stems begin no ordinary word, so they are contractions even if the mark was not recognized.
_UNAMBIGUOUS_STEMS = ("dn", "sc", "nr", "xp", "ih", "ppl", "scl", "gl", "miscdi", "omps", "oms")

_SIGN_OR_MARK = re.compile(f"[{''.join([*_SIGNS, *_MARKS, *_RAISED])}{_BARS}{_ENDING_SIGNS}]")


def expand_abbreviation(token: str, word: str) -> list[str]:
    """Return the expansions of `token`, a part of `word`; empty without an abbreviation sign."""
    if not (alternatives := _list_token_alternatives(token, word)):
        return []
    expanded = [
        normalize_term("".join(parts)) for parts in islice(product(*alternatives), MAX_EXPANSIONS)
    ]
    normalized = normalize_term(token)
    contracted = [
        full for short in (normalized, *expanded) for full in _CONTRACTIONS.get(short, ())
    ]
    return [
        expansion
        for expansion in dict.fromkeys(contracted + expanded)
        if expansion and expansion != normalized
    ]


def get_likeliest_expansion(token: str, word: str) -> str:
    """Return one normalized expansion of `token`, a part of `word`, or else its normalized form."""
    normalized = normalize_term(token)
    if not (alternatives := _list_token_alternatives(token, word)):
        is_contraction = normalized.startswith(_UNAMBIGUOUS_STEMS) and normalized in _CONTRACTIONS
        return _CONTRACTIONS[normalized][0] if is_contraction else normalized
    without_bars = normalize_term("".join(options[0] for options in alternatives))
    for short in (normalized, without_bars):
        if short in _CONTRACTIONS:
            return _CONTRACTIONS[short][0]
    parts = [next(filter(None, options), "") for options in alternatives]
    for index, options in enumerate(alternatives):
        if options == ["", "n", "m"] and "".join(parts[index + 1 :])[:1] in ("", "b", "m", "p"):
            parts[index] = "m"
    return normalize_term("".join(parts))


def _list_token_alternatives(token: str, word: str) -> list[list[str]]:
    """List the expansions of each character of `token`; empty without an abbreviation sign."""
    # Transcribers and printers put a semicolon for the sign in atq; and omnib;
    if f"{token};" in word and (token[-1] in "qb" or word in ("s;", "S;")):
        token += SIGN_FOR_ENDING
    if token.isascii() and token != "&":
        return []
    letters = unicodedata.normalize("NFD", token).lower()
    if not _SIGN_OR_MARK.search(letters):
        return []
    alternatives, base = [], ""
    for character in letters:
        alternatives.append(_list_character_expansions(character, base))
        if not unicodedata.combining(character):
            base = normalize_term(character)
    return alternatives


def _list_character_expansions(character: str, base: str) -> list[str]:
    """List the expansions of `character`, where `base` is the letter before or under it."""
    if character in _SIGNS:
        return _SIGNS[character].split()
    if character in _ENDING_SIGNS:
        return _ENDING_AFTER.get(base, "et m").split()
    if character in _BARS:
        return ["", *("n m" if base in _VOWELS else _UNDER_A_BAR.get(base, "")).split()]
    if character in _MARKS:
        return [*_MARKS[character].split(), ""]
    if character in _RAISED:
        raised = _RAISED[character]
        if raised not in _VOWELS or base in _VOWELS:
            return [raised]
        return ["u" + raised] if base == "q" else ["r" + raised, raised]
    return [character]


def apply_medieval_spelling(word: str) -> str:
    """Return `word` in medieval spelling: celum for caelum, gracia for gratia."""
    return re.sub("(?<![stx])ti(?=[aeiou])", "ci", re.sub("[ao]e", "e", word))
