"""Catalogue fields: derivation from metadata, queries, facets and sorting."""

import pytest
from msgspec.structs import replace

from manifests.catalog.dates import parse_date_statement
from manifests.catalog.record import CatalogRecord, derive_catalog_record
from manifests.iiif.source import SourceVolume
from store.ingest.volume_upsert import upsert_volume
from tests.support.volumes import LIBRARY_URL, add_volume, build_source_page

DATE_CASES = {
    "ca. 1475": (1465, 1485),
    "um 1430": (1420, 1440),
    "c1475": (1465, 1485),
    "ca. 1450-1460": (1450, 1460),
    "1470?": (1470, 1470),
    "1460-70": (1460, 1470),
    "1882-04-12": (1882, 1882),
    "1914-18": (1914, 1918),
    "[between 1430 and 1440?]": (1430, 1440),
    "1920s": (1920, 1929),
    "[14--]": (1400, 1499),
    "187-?": (1870, 1879),
    "XVe siècle": (1401, 1500),
    "s. xv": (1401, 1500),
    "s. xv²": (1451, 1500),
    "s. XV 3/4": (1451, 1475),
    "saec. XIV ex.": (1371, 1400),
    "sec. XV": (1401, 1500),
    "14e s.-15e s.": (1301, 1500),
    "XIVe-XVe siècles": (1301, 1500),
    "15e s. (1470-1475)": (1470, 1475),
    "15e s. (début)": (1401, 1430),
    "2. Hälfte 15. Jh.": (1451, 1500),
    "[4. Viertel 14. Jahrhundert]": (1376, 1400),
    "second half of the 15th century": (1451, 1500),
    "first third of the fifteenth century": (1401, 1433),
    "third quarter of the 15th century": (1451, 1475),
    "fin du XIVe - début du XVe siècle": (1371, 1430),
    "15de eeuw": (1401, 1500),
    "around 900 or 10th century": (890, 1000),
    "s.d.": None,
    "Neues Reich, 18. Dynastie": None,
    "300 BC": None,
    "after 1450": None,
    "12 January": None,
}


def build_description(**values):
    metadata = [
        {"label": {"none": [label.replace("_", " ")]}, "value": {"none": [value]}}
        for label, value in values.items()
    ]
    return {"metadata": metadata}


def add_described_volume(context, label, description, page_labels=("1r", "1v"), private=False):
    pages = tuple(
        replace(build_source_page(f"{label}{index}"), label=page_label)
        for index, page_label in enumerate(page_labels)
    )
    source = SourceVolume(label, pages, shelfmark=f"MS {label}", description=description)
    url = f"{LIBRARY_URL}/{label}/manifest"
    with context.database.write() as connection:
        return upsert_volume(connection, source, url, url, private_source=private)


def test_date_statements_parse_to_year_ranges():
    assert {statement: parse_date_statement(statement) for statement in DATE_CASES} == DATE_CASES


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (
            build_description(Entstehungsort="Tours, 1490-1495", Sprache="Latein; Deutsch"),
            CatalogRecord((1490, 1495), ("Tours",), ("Latin", "German")),
        ),
        (
            build_description(Publisher="[Rouen, France] : [s.n.], 1508", Language="fre"),
            CatalogRecord((1508, 1508), ("Rouen", "France"), ("French",)),
        ),
        (
            build_description(Date_Added="2014", Ort="[S.l.]", Language="No linguistic content"),
            CatalogRecord(),
        ),
        ({"navDate": "1789-01-01T00:00:00Z"}, CatalogRecord((1789, 1789))),
        (
            build_description(Datation="15e s.") | {"navDate": "1400-01-01T00:00:00Z"},
            CatalogRecord((1401, 1500)),
        ),
    ],
)
def test_record_is_derived_from_description(description, expected):
    assert derive_catalog_record(description) == expected


def test_unread_volumes_are_found_filtered_and_sorted_by_catalog(context, client, search_api):
    hours = build_description(Origin="Rouen", Date="ca. 1475", Language="Latin")
    add_described_volume(context, "Hours", hours | {"summary": {"en": ["<p>Gilt borders</p>"]}})
    add_described_volume(context, "Secret", hours, private=True)
    add_described_volume(context, "Psalter", build_description(Date="s. xiii", Langue="français"))
    add_described_volume(context, "Album", {}, ["Page 1", "The harbour at Dieppe"])

    def list_titles(q, **parameters):
        return [result["title"] for result in search_api(q, **parameters)["results"]]

    for q in (
        "origin:rouen",
        "meta:gilt",
        "meta:rou*",
        "date:1475",
        "date:[1450 TO *]",
        "language:la",
    ):
        assert list_titles(q) == ["Hours"] * 2, q
    assert list_titles("dieppe") == list_titles("meta:dieppe") == ["Album"]
    assert (list_titles("page"), list_titles("label:1v language:french")) == ([], ["Psalter"])
    assert [volume["label"] for volume in search_api("Rouen")["volumes"]] == ["Hours"]
    assert list_titles("-x", sort="date", offset=1, limit=4) == [
        "Psalter",
        "Hours",
        "Hours",
        "Album",
    ]
    assert list_titles("-x", sort="-date")[::2] == ["Hours", "Psalter", "Album"]
    facets = search_api("-x")["facets"]
    assert facets["origin"] == [{"value": "Rouen", "count": 2}]
    assert facets["date"][0] == {"value": "1201-1225", "count": 2}
    for facet in ("date", "origin", "language"):
        for bucket in facets[facet]:
            assert search_api("-x", **{facet: bucket["value"]})["total"] == bucket["count"]
    assert "1201-1225" in client.get("/search?q=-x&sort=date").text
    add_described_volume(context, "Hours", build_description(Origin="Paris"))
    assert (list_titles("origin:rouen"), list_titles("origin:paris")) == ([], ["Hours"] * 2)


@pytest.mark.parametrize("database_url", [None])
def test_shelfmark_match_has_no_suggestions(context, search_api):
    add_volume(context, ["ms hour"])
    add_described_volume(context, "Hours", {})
    body = search_api("MS Hours")
    assert (body["total"], body["total_catalog_matches"], body["suggestions"]) == (0, 1, [])
