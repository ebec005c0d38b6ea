"""Derive a volume's date range, origins and languages from its IIIF description."""

import re
from collections.abc import Iterator

from manifests.catalog.dates import YearRange, parse_date_statement
from manifests.catalog.languages import find_languages
from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.source import Json
from models.page import CompactStruct

_MAX_ORIGIN_COUNT = 8
_MAX_ORIGIN_LENGTH = 60
_MAX_ORIGIN_WORDS = 4
_MAX_DATE_SPAN = 700

_LANGUAGE_LABEL = re.compile(r"language|langue|sprache|lingua|idioma|\btaal|\biaith|język|språk")
# The dates of records, digitization, acquisition and subjects are not those of the object.
_OTHER_LABEL = re.compile(
    r"digit|numéris|record|added|modif|updat|availab|accession|acqui|online|subject|\bsort|scan"
    r"|gewijzigd|binding|reliure|einband|note|metadata|birth|death|author|creator|licen|rights"
)
_DATE_LABEL = re.compile(
    r"date\b|^date|datation|datier|dater|datum|^data\b|datazione|fecha|dyddiad|\byear|jahr\b"
    r"|entstehung(?!sort$)|^zeit|^created$|^issued$|année|^anno$|^año$"
)
_CENTURY_LABEL = re.compile(r"^(?:century|siècle|jahrhundert|secolo|siglo|period)")
_ORIGIN_LABEL = re.compile(
    r"^(?:origine?|origen|place|lieu|ort|luogo|lugar|plaats|herkunft|herkomst|schreibort)$"
    r"|place.(?:of.)?(?:origin|publi|produc|creat|print)|(?:origin|publi\w+|produc\w+|creation).place"
    r"|(?:entstehungs|erscheinungs|druck|verlags|herstellungs)ort|country of origin|miejsce wyd"
    r"|(?:lieu|luogo|lugar|plaats) (?:d|van).*(?:orig|produ|copi|publi|pubbli|dition|impr|uitg)"
    r"|^entstehung$"
)
# "Place : Publisher, year"
_IMPRINT_LABEL = re.compile(r"imprint|^publi(?:sh|cation)|^created.publi|erschienen|^éditeur")
_TIMESTAMP = re.compile(r"20\d\d-\d\d-\d\dT(?!00:00)")
_UNKNOWN_PLACE = re.compile(
    r"^(?:s\.? ?l|o\.? ?o|n\.? ?p)\.?$|unknown|not identified|unbekannt|inconnu|sine loco",
    re.IGNORECASE,
)
_PLACE_QUALIFIER = re.compile(
    r"\b(?:probably|possibly|perhaps|probablement|wohl|vermutlich|um|ca|circa|vers)\b\.?"
    r"|\((?-i:[a-z])[^()]*\)|[\[\]?]",
    re.IGNORECASE,
)


class CatalogRecord(CompactStruct, frozen=True):
    years: YearRange | None = None
    origins: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()


def list_description_values(description: Json) -> list[str]:
    """Return the summary and every metadata value of a manifest or canvas, as plain text."""
    language_maps = [entry["value"] for entry in description.get("metadata", ())]
    return _list_texts(description.get("summary", {}), *language_maps)


def derive_catalog_record(description: Json) -> CatalogRecord:
    imprints = _find_values(description, _IMPRINT_LABEL)
    origin_values = _find_values(description, _ORIGIN_LABEL) or [
        value.partition(":")[0] for value in imprints if re.search(r"[\s\]]:", value)
    ]
    origins = dict.fromkeys(place for value in origin_values for place in _iter_places(value))
    languages = dict.fromkeys(
        language
        for value in _find_values(description, _LANGUAGE_LABEL)
        for language in find_languages(value)
    )
    return CatalogRecord(
        _derive_years(description, imprints), tuple(origins)[:_MAX_ORIGIN_COUNT], tuple(languages)
    )


def _derive_years(description: Json, imprints: list[str]) -> YearRange | None:
    """Prefer the metadata to `navDate`, which reduces a range to one instant."""
    centuries = [
        f"{value} century" if value.isdigit() and len(value) < 3 else value
        for value in _find_values(description, _CENTURY_LABEL)
    ]
    dated_origins = [
        value for value in _find_values(description, _ORIGIN_LABEL) if not value.isdigit()
    ]
    for statements in (_find_values(description, _DATE_LABEL), centuries, dated_origins, imprints):
        ranges = [
            years
            for statement in statements
            if not _TIMESTAMP.match(statement) and (years := parse_date_statement(statement))
        ]
        if ranges:
            # A recent date beside an old one is that of a reproduction or a record.
            ranges = [years for years in ranges if years[0] < 1990] or ranges
            start, end = min(ranges)[0], max(end for _, end in ranges)
            return (start, end) if end - start <= _MAX_DATE_SPAN else None
    nav_year = description.get("navDate", "")[:4]
    return (int(nav_year), int(nav_year)) if nav_year.isdecimal() and int(nav_year) > 1 else None


def _find_values(description: Json, label_pattern: re.Pattern[str]) -> list[str]:
    values = []
    for entry in description.get("metadata", ()):
        labels = [
            part.strip(" :")
            for label in _list_texts(entry["label"])
            for part in re.split(r"[/(]", label.casefold())
        ]
        if any(map(label_pattern.search, labels)) and not any(map(_OTHER_LABEL.search, labels)):
            values += _list_texts(entry["value"])
    return values


def _iter_places(value: str) -> Iterator[str]:
    """Split "France (Rouen?), ca. 1475" into France and Rouen."""
    for part in re.split(
        r"[,;:|>/()]| (?:and|or|et|ou|und|oder) ", _PLACE_QUALIFIER.sub("", value)
    ):
        place = re.sub(r"\s+\d.*", "", part).strip(" -")
        place = place.removesuffix(".") if place.count(".") == 1 else place
        if (
            len(place) <= _MAX_ORIGIN_LENGTH
            and 0 < len(place.split()) <= _MAX_ORIGIN_WORDS
            and place[0].isalpha()
            and not place.islower()
            and not _UNKNOWN_PLACE.search(place)
            and not parse_date_statement(place)
        ):
            yield place


def _list_texts(*language_maps: Json) -> list[str]:
    texts = (text for values in language_maps for texts in values.values() for text in texts)
    return list(dict.fromkeys(filter(None, map(to_plain_label, texts))))
