import csv
import io
import json

import pytest
from typer.testing import CliRunner

from app.cli.command_table import cli
from store.collections import add_members, get_or_create_collection
from store.search import facets
from store.visibility import record_user_choice
from store.volumes import delete_volume, set_volume_private, update_volume
from tests.support.volumes import add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])

NAMES = {"Winston Churchill": "PER", "Germany": "LOC", "France": "LOC", "Admiralty": "ORG"}
TEXTS = [
    "Winston Churchill spoke of Germany.",
    "At the Admiralty, Winston Churchill planned a voyage <north> & a voyage home.",
    "France and Germany, in a long voyage of many more words than fit on the other pages here.",
    "Winston is a town.",
]


@pytest.fixture
def volume(context):
    classes = ["text", "text", "miniature-and-text", "miniature"]
    volume_id = add_volume(context, TEXTS, label="War Papers", names=NAMES, classes=classes)
    with context.database.write() as connection:
        update_volume(
            connection, volume_id, shelfmark="MS. Add. 72", institution="Bibliothèque du Port"
        )
        add_members(
            connection, get_or_create_collection(connection, "Modern/Cabinet papers"), [volume_id]
        )
    return volume_id


def test_query_operators_and_fields_select_expected_pages(volume, search_pages):
    for q, expected in {
        "person:Winston -(Germany OR France)": [2],
        "winston": [1, 2, 4],
        "winston germany": [1],
        "france OR town": [3, 4],
        "france OR winston -germany": [2, 4],
        "france OR winston AND town": [3, 4],
        "NOT winston": [3],
        "“spoke of”": [1],
        'person:"churchill winston"': [],
        'place:"france germany"': [],
        "place:(france germany)": [3],
        "organisation:admiralty OR misc:admiralty": [2],
        "entity:germ* -entity:churchil~": [3],
        "person:*": [1, 2],
        "class:miniature": [4],
        "class:miniature*": [3, 4],
        "class:miniature-and-text": [3],
        f"volume:{volume} town": [4],
        'volume:"add. 72" town': [4],
        "volume:elsewhere": [],
        "collection:modern town": [4],
        "-collection:cabinet": [],
    }.items():
        assert search_pages(q) == expected, q


@sqlite_only
def test_result_has_snippet_image_region_and_viewer_url(volume, search_api):
    body = search_api("voyage")
    assert (body["total"], body["total_volumes"]) == (2, 1)
    assert body["results"][0] == {
        "volume": volume,
        "title": "War Papers",
        "manifest": f"http://testserver/iiif/{volume}/manifest",
        "page": 2,
        "label": "war-papers-2",
        "canvas": "https://library.example/canvas/war-papers-2",
        "class": "text",
        "years": None,
        "hits": 2,
        "approximate": False,
        "snippet": TEXTS[1],
        "snippet_html": "At the Admiralty, Winston Churchill planned a <mark>voyage</mark> "
        "&lt;north&gt; &amp; a <mark>voyage</mark> home.",
        "boxes": ["1020,100,120,40"],
        "image": "https://library.example/images/war-papers-2/700,40,760,160/600,/0/default.jpg",
        "viewer": f"http://testserver/view/{volume}?page=2&q=voyage",
    }
    assert [result["page"] for result in search_api("voyage", offset=1, limit=5)["results"]] == [3]
    assert (
        search_api("voyage", limit=0)["results"] == search_api("voyage", offset=2)["results"] == []
    )


@sqlite_only
def test_facet_filter_total_equals_facet_count(volume, search_api):
    counts = search_api("winston OR france")["facets"]
    assert counts["place"] == [{"value": "Germany", "count": 2}, {"value": "France", "count": 1}]
    assert counts["volume"] == [{"value": volume, "label": "War Papers", "count": 4}]
    assert all(counts[facet] for facet in ("person", "organisation", "class"))
    for facet, values in counts.items():
        for bucket in values:
            assert (
                search_api("winston OR france", **{facet: bucket["value"]})["total"]
                == bucket["count"]
            )


@sqlite_only
def test_volumes_are_found_by_title_shelfmark_and_institution(context, volume, search_api):
    add_volume(context, ["Nothing"], label="Peace Papers")
    for q in ("war", '"MS add 72"', "bibliotheque papers", "pap* -peace"):
        assert [match["id"] for match in search_api(q)["volumes"]] == [volume], q
    assert search_api('"papers ms"')["volumes"] == search_api("-peace")["volumes"] == []


@sqlite_only
def test_empty_result_suggests_original_spellings(volume, search_api):
    assert search_api("voyoge")["suggestions"] == ["voyage"]
    assert search_api("person:churchil AND germny")["suggestions"] == [
        "person:Churchill AND Germany"
    ]
    assert search_api("voyage")["suggestions"] == search_api("town france")["suggestions"] == []


@sqlite_only
def test_invalid_query_returns_400_with_cause(client):
    for q, expected_message in {
        "": "no words",
        "?!": "no words",
        '"new york': "quotation mark",
        "(a OR b": "unmatched opening parenthesis",
        "a)": "unmatched closing parenthesis",
        "a OR": "at the end of the query",
        "AND a": "before AND",
        "date:may": "Invalid date may",
        "date:[1500 TO 1400]": "1500 is after 1400",
        "wo*d~": "not with *",
        "*a*b*c*": "3 asterisks",
        "word~7": "~1 or ~2",
        '"a b"~99': "~1 to ~50",
        "x" * 1001: "1000 characters",
        "a " * 65: "64 words",
        "a~ " * 9: "8 words with",
        "(" * 400: "16 levels",
    }.items():
        for format in ("json", "csv"):
            response = client.get("/api/search", params={"q": q, "format": format})
            assert response.status_code == 400, q
            assert expected_message in response.json()["detail"]


@sqlite_only
def test_csv_contains_all_results_and_escapes_formulas(context, client):
    add_volume(context, ["=cmd() voyage"] * 230, label="@Title")
    response = client.get("/api/search?q=voyage&format=csv")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert sorted(int(row["page"]) for row in rows) == list(range(1, 231))
    assert (rows[0]["title"], rows[0]["snippet"]) == ("'@Title", "'=cmd() voyage")


def test_private_volume_is_hidden_without_token(context, client, admin_headers, volume):
    names = {"Zebedee": "PER"}
    private_volume = add_volume(
        context, ["Zebedee's voyage", "Zebedee VOYAGE"], label="Zebedee", names=names
    )
    with context.database.write() as connection:
        add_members(
            connection,
            public_collection := get_or_create_collection(connection, "All"),
            [volume, private_volume],
        )
        add_members(
            connection,
            private_collection := get_or_create_collection(connection, "Closed"),
            [volume],
        )
        record_user_choice(connection, private_collection, public=False)
    urls = [
        *(f"/api/search?q={q}" for q in ("voyage", "zebe*", "zebedea", "-town", "collection:all")),
        f"/api/search?q=volume:{private_volume}",
        f"/api/search?q=voyage&volume={private_volume}",
        "/api/search?q=voyage&format=csv",
        "/api/search/autocomplete?q=ze",
        *(
            f"/iiif/{resource_path}/{service}"
            for resource_path in (private_volume, f"collection/{public_collection}")
            for service in (
                "search/1?q=voyage",
                "search/2?q=voyage",
                "autocomplete/1?q=ze",
                "autocomplete/2?q=ze&motivation=tagging",
            )
        ),
    ]
    assert all("Zebedee" in client.get(url).text for url in urls)
    with context.database.write() as connection:
        set_volume_private(connection, private_volume, True)
    for url in urls:
        assert "Zebedee" not in client.get(url).text, url
        assert "Zebedee" in client.get(url, headers=admin_headers).text, url
    body = client.get("/api/search?q=voyage").json()
    assert (body["total"], body["total_volumes"]) == (2, 1)
    terms = client.get("/api/search/autocomplete?q=voy").json()["terms"]
    assert terms == [{"value": "voyage", "count": 2}]
    assert client.get("/api/search?q=collection:closed").json()["total"] == 0
    assert client.get(f"/iiif/collection/{private_collection}/search/1?q=voyage").status_code == 404
    assert client.get(f"/iiif/{private_volume}/search/1?q=voyage").status_code == 404
    with context.database.write() as connection:
        delete_volume(connection, private_volume)
    assert not any("Zebedee" in client.get(url, headers=admin_headers).text for url in urls)
    assert client.get(f"/iiif/{private_volume}/search/1?q=voyage").status_code == 404


@sqlite_only
def test_search_command_works_without_server(context, volume):
    add_volume(context, ["A \x1b[2J town"], label="Kept back", private=True)

    def run_search(*arguments):
        result = CliRunner().invoke(cli, ["search", *arguments], catch_exceptions=False, color=True)
        assert result.exit_code == 0, result.output
        return result.output

    output = run_search("-germany", "town")
    assert output.startswith("2 pages in 2 volumes\n")
    assert "War Papers, war-papers-4\n  Winston is a town.\n" in output
    assert "\x1b" not in output
    assert "Did you mean: voyage" in run_search("voyoge")
    assert json.loads(run_search("voyage", "--json"))["total"] == 2
    assert len(run_search("voyage", "--csv").splitlines()) == 3


@sqlite_only
def test_volume_facet_counts_span_partitions(context, search_api, monkeypatch):
    monkeypatch.setattr(facets, "_MAX_VOLUMES_PER_PARTITION", 2)
    for size in range(1, 8):
        add_volume(context, ["amen"] * size, label=f"Volume {size}")
    body = search_api("amen")
    assert (body["total"], body["total_volumes"]) == (28, 7)
    assert [bucket["count"] for bucket in body["facets"]["volume"]] == [7, 6, 5, 4, 3, 2, 1]


@sqlite_only
def test_suggestions_without_matches_are_omitted(context, search_api):
    add_volume(context, ["Wilson was wanton", "wanton"], names={"Wilson": "PER"})
    assert search_api("person:winston")["suggestions"] == ["person:Wilson"]
