"""Parse a catalogue's date statement into a range of years."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

type YearRange = tuple[int, int]

CIRCA_YEARS = 10
_MAX_LENGTH = 300
_MAX_YEAR = 2100
_ROMAN_NUMERALS = {
    tens + units: 10 * tens_count + units_count
    for tens_count, tens in enumerate(("", "x", "xx"))
    for units_count, units in enumerate(
        ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
    )
    if 0 < 10 * tens_count + units_count <= 21
}
_ORDINAL_WORDS = (
    "first|premiere?|erstes?|prim[ao]|primera?|eerste|1ere?|1re",
    "seconde?|deuxieme|zweites?|second[ao]|segund[ao]|tweede",
    "third|troisieme|drittes?|terzo|tercer|derde",
    "fourth|quatrieme|viertes?|vierde",
)
_CENTURY_WORDS = (
    *("eighth", "ninth", "tenth", "eleventh", "twelfth", "thirteenth", "fourteenth"),
    *("fifteenth", "sixteenth", "seventeenth", "eighteenth", "nineteenth", "twentieth"),
)
_CENTURY_UNIT = (
    r"(?:centur(?:y|ies)|cent|siecles?|jahrhunderts?|jhd?t?s?|saec(?:ulum|uli)?|secol[oi]|sec"
    r"|siglos?|seculos?|eeuw|wiek|[scw])\b\.?"
)
_CENTURY_NUMBER = re.compile(
    r"(?<![\w?])(\d\d?|[xvi]+)(?:th|st|nd|rd|eme|de|ste|e)?(?![a-z\d])\.?"
    r"(?!\s*(?:half|halfte|h\.|moitie|meta|mitad|helft|quart|viertel|kwart|third|tiers|drittel))"
)
_UNIT_BEFORE = re.compile(rf"(?<![\w.]){_CENTURY_UNIT}\s*$")
_UNIT_AFTER = re.compile(rf"[\s-]*{_CENTURY_UNIT}")
_FRACTION = re.compile(
    r"\b([1-4]|last|dernier|letztes?|ultimo|laatste)(?:st|nd|rd|th|de|eme|e|a|o)?\.?\s*"
    r"(?:(half|halfte|h\.|moitie|meta|mitad|helft)|(third|tiers|drittel|terzo|tercio)"
    r"|quart|viertel|kwart|cuarto)"
)
_PARTS = (
    (re.compile(r"\b(?:early|beginning|debut|anfang|fruhes|inizio|principios|begin)\b"), (1, 30)),
    (re.compile(r"\b(?:mid|middle|milieu|mitte|meta|mediados|midden)\b"), (35, 65)),
    (re.compile(r"\b(?:late|end|fin|ende|spates|fine|finales|einde?)\b"), (71, 100)),
)
# Palaeographers' suffixes: s. xv2, s. xv 3/4, s. xv ex.
_SUFFIX = re.compile(r"\s*\^?\(?(?:([1-4])/([2-4])|([12])|(in(?=\.|\)|$)|med|ex))(?![\w/])")
_SUFFIX_PARTS = {"in": (1, 30), "med": (35, 65), "ex": (71, 100)}
_YEAR = re.compile(
    r"(?<![\d:])(?P<circa>\b(?:ca?|circa|approx|approximately|about|around|vers|um|hacia|omstreeks)"
    r"\b\.?\s*|\bca?(?=\d))?"
    r"(?:(?P<year>\d{4}|\d{3}(?!-(?!\s*\d)))(?P<decade>'?s\b|er\b)?"
    r"(?:\s*[-/]\s*(?P<short>\d\d)(?![-/\d]))?(?![\d?u])"
    r"|(?P<guess>\d{4})\?|(?P<stem>[12]\d\d(?=[-?ux.])|[12]\d(?=[-?ux.]{2}))[-?ux.]{1,2}(?!\d))"
)
_UNCLEAR = re.compile(
    r"\b(?:b\.? ?c\.?e?|v\.? ?chr|av\.? ?j|a\.? ?h|hijri"
    r"|before|after|avant|apres|vor|nach|ante|post)\b|^-\d"
)


def parse_date_statement(statement: str) -> YearRange | None:
    """Return the first and last year that `statement` allows, or `None` if that is unclear."""
    decomposed = unicodedata.normalize("NFKD", statement[:_MAX_LENGTH].casefold())
    text = "".join(c for c in decomposed if not unicodedata.combining(c))
    text = re.sub("[\u2010-\u2015]", "-", text)
    if _UNCLEAR.search(text):
        return None
    years = list(_iter_year_ranges(text))
    centuries = list(_iter_century_ranges(_YEAR.sub("#", text)))
    # In "15e s. (1470-1475)" the years refine the century.
    is_refined = len(centuries) == 1 and any(
        centuries[0][0] <= start and end <= centuries[0][1] for start, end in years
    )
    ranges = years if is_refined else years + centuries
    return (min(ranges)[0], max(end for _, end in ranges)) if ranges else None


def _iter_year_ranges(text: str) -> Iterator[YearRange]:
    matches = list(_YEAR.finditer(text))
    has_four_digits = any(len(match["year"] or "year") == 4 for match in matches)
    for match in matches:
        if stem := match["stem"]:
            start, end = int(stem.ljust(4, "0")), int(stem.ljust(4, "9"))
        else:
            start = end = int(match["year"] or match["guess"])
            if start < 1000 and has_four_digits and not re.match(r"\s*-", text[match.end() :]):
                continue  # A page count or a shelfmark.
            if match["decade"]:
                end += 9 if start % 100 else 99
            elif match["short"]:
                end = max(start, start // 100 * 100 + int(match["short"]))
        if match["circa"] and start == end and not text.startswith(("-", " -"), match.end()):
            start, end = start - CIRCA_YEARS, end + CIRCA_YEARS
        if 100 <= start <= end <= _MAX_YEAR:
            yield start, end


def _iter_century_ranges(text: str) -> Iterator[YearRange]:
    text = re.sub(r"\b([xvi]+)(?=[1-4]|ex\b|in\b|med\b)", r"\1 ", text)
    for number, word in enumerate(_CENTURY_WORDS, 8):
        text = re.sub(rf"\b{word}\b", f"{number}th", text)
    for number, words in enumerate(_ORDINAL_WORDS, 1):
        # "Third" is an ordinal in "third quarter", and a fraction in "first third".
        text = re.sub(rf"\b(?:{words})\b(?!\s+(?:of|del)\b)", f"{number}.", text)
    numerals = [
        (match, century)
        for match in _CENTURY_NUMBER.finditer(text)
        if 4 < (century := _ROMAN_NUMERALS.get(match[1]) or _parse_integer(match[1])) <= 21
    ]
    if not any(
        _UNIT_AFTER.match(text, match.end())
        or (not match[1].isdigit() and _UNIT_BEFORE.search(text[: match.start()]))
        or re.search(r"\b(?:s|saec|sec)\.\s*$", text[: match.start()])
        for match, _ in numerals
    ):
        return
    ends = [0, *(match.end() for match, _ in numerals)]
    for (previous_end, end), (match, century) in zip(pairwise(ends), numerals, strict=True):
        after = text[end:] if match is numerals[-1][0] else ""
        first, last = _find_part(text[previous_end : match.start()], text[end:], after)
        yield (century - 1) * 100 + first, (century - 1) * 100 + last


def _find_part(before: str, suffix_text: str, after: str) -> YearRange:
    """Return the years, from 1 to 100, that the words around a century's number select."""
    for text in (before, after):
        if fraction := _FRACTION.search(text):
            count = 2 if fraction[2] else 3 if fraction[3] else 4
            return _get_fraction(_parse_integer(fraction[1]) or count, count)
        if parts := [years for pattern, years in _PARTS if pattern.search(text)]:
            return parts[0][0], parts[-1][1]
    if suffix := _SUFFIX.match(suffix_text):
        if suffix[4]:
            return _SUFFIX_PARTS[suffix[4]]
        return _get_fraction(int(suffix[1] or suffix[3]), int(suffix[2] or 2))
    return 1, 100


def _get_fraction(number: int, count: int) -> YearRange:
    return (100 * (number - 1) // count + 1, 100 * number // count) if number <= count else (1, 100)


def _parse_integer(text: str) -> int:
    return int(text) if text.isdecimal() else 0
