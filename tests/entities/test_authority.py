import asyncio
import json
from urllib.parse import parse_qs

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from manifests.iiif.source import SourceVolume
from models.errors import BadInputError, TransientError
from store.entities.link_suggestions import list_suggestions
from store.entities.operations import edit_entity
from store.entities.queries import list_entities
from store.entities.resolution import resolve_entities
from store.ingest.volume_upsert import upsert_volume
from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from tests.support.volumes import LIBRARY_URL, add_volume, build_source_page
from workers.authority.linking import link_unlinked_entities, open_authority
from workers.http.client import HttpClient

pytestmark = pytest.mark.parametrize("database_url", [None])

NAMES = {
    "James Cook": "PER",
    "Mr. Gore": "PER",
    "Tupaia": "PER",
    "Plymouth": "LOC",
    "Zürich": "LOC",
}


@pytest.fixture(autouse=True)
def _volumes(context):
    for label, text in {"Open": "James Cook Mr. Gore Plymouth Zürich", "Secret": "Tupaia"}.items():
        volume = add_volume(context, [text], label=label, names=NAMES, private=label == "Secret")
        with context.database.write() as connection:
            resolve_entities(connection, volume)


def load_entities(context):
    with context.database.read() as connection:
        return {entity.name: entity for entity in list_entities(connection, True)[1]}


def link_to_authority(context, source):
    async def run_linking():
        async with HttpClient() as client:
            await link_unlinked_entities(context.database, open_authority(str(source), client))

    asyncio.run(run_linking())
    return {
        name: entity.authority
        for name, entity in load_entities(context).items()
        if entity.authority
    }


@pytest.fixture
def service():
    """A reconciliation service that requires POST queries and has no confident Plymouth match."""

    def handle_request(request):
        if not (queries := parse_qs(request.body.decode()).get("queries")):
            manifest = {"identifierSpace": "urn:x", "view": {"url": "https://names.example/{{id}}"}}
            return MockResponse(200, json.dumps(manifest).encode())
        results = {
            key: {"result": [{"id": name, "name": name, "score": 9, "match": name != "Plymouth"}]}
            for key, query in json.loads(queries[0]).items()
            for name in [query["query"]]
        }
        return MockResponse(200, json.dumps(results).encode())

    with MockIiifServer() as iiif_server:
        iiif_server.add_document("api", handle_request)
        iiif_server.add_document("old", lambda _: MockResponse(307, headers={"Location": "/api"}))
        yield iiif_server


@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_authority_links_only_unique_matches(context, tmp_path, delimiter):
    table = (
        "\ufeffOur names\n\nURI|Name|Type\n"
        'https://names.example/1|"Cook, James, 1728-1779"|person\n'
        "https://names.example/2|Plymouth (Devon)|place\n"
        "https://names.example/3|Plymouth (Mass.)|place\n"
        "https://names.example/4|ZUERICH|\n"
        "https://names.example/5|Tupaia|place\n\n"
    )
    (file := tmp_path / "names.csv").write_text(table.replace("|", delimiter), encoding="utf-8")
    assert link_to_authority(context, file) == {
        "James Cook": "https://names.example/1",
        "Zürich": "https://names.example/4",
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("who,where\nTupaia,https://names.example/1", "name and uri"),
        ("name,uri\nTupaia,javascript:alert(1)", "row 2"),
        ("name,uri,type\nTupaia,https://names.example/1,ship", "'ship'"),
    ],
)
def test_invalid_csv_authority_is_rejected(context, tmp_path, table, cause):
    (file := tmp_path / "names.csv").write_text(table)
    with pytest.raises(BadInputError, match=cause):
        link_to_authority(context, file)


@pytest.mark.parametrize("path", ["api", "old"])
def test_service_links_confident_matches_and_receives_no_private_names(context, service, path):
    cook = load_entities(context)["James Cook"].id
    with context.database.write() as connection:
        edit_entity(connection, cook, "editor", authority="")
    assert link_to_authority(context, f"{service.url}/{path}") == {
        "Zürich": "https://names.example/Z%C3%BCrich"
    }
    request_bodies = " ".join(request.body.decode() for request in service.requests)
    assert "Plymouth" in request_bodies
    assert not any(name in request_bodies for name in ("Tupaia", "Gore", "Cook"))


def test_invalid_service_response_raises_transient_error(context):
    with (
        MockIiifServer() as iiif_server,
        pytest.raises(TransientError, match="reconciliation service"),
    ):
        link_to_authority(context, iiif_server.add_document("api", "<html>"))


def test_candidates_require_editor_and_configured_authority(
    context, client, editor_headers, service
):
    path = f"/api/entities/{load_entities(context)['Plymouth'].id}/candidates"
    assert client.get(path, headers=editor_headers).json() == {
        "configured": False,
        "candidates": [],
    }
    configured = AppContext(Settings(authority=f"{service.url}/api"))
    with TestClient(create_app(configured)) as configured_client:
        assert configured_client.get(path).status_code == 401
        assert not service.requests
        (candidate,) = configured_client.get(path, headers=editor_headers).json()["candidates"]
    configured.database.close()
    assert (candidate["uri"], candidate["match"]) == ("https://names.example/Plymouth", False)


def add_resolved_volume(context, label, names, year=None):
    volume = add_volume(context, [" ; ".join(names)], label=label, names=names)
    with context.database.write() as connection:
        if year:
            url = f"{LIBRARY_URL}/{label.lower()}/manifest"
            description = {"metadata": [{"label": {"en": ["Date"]}, "value": {"none": [year]}}]}
            source = SourceVolume(
                label, (build_source_page(f"{label.lower()}-1"),), description=description
            )
            assert upsert_volume(connection, source, url, url, private_source=False) == volume
        resolve_entities(connection, volume)
    return volume


def load_doubts(context):
    with context.database.read() as connection:
        queue = list_suggestions(connection, 0, 100)[1]
    return {entity.name: suggestions[0].doubt for entity, suggestions in queue}


@pytest.mark.parametrize(
    "heading",
    [
        "Hugo, Victor (1802-1885)",
        "Hugo, Victor, 1802-1885",
        "Hugo, Victor 1802-1885",
        "Victor Hugo (b. 1802)",
    ],
)
def test_dated_heading_links_the_full_name_only(context, tmp_path, heading):
    add_resolved_volume(context, "Poet", {"Victor Hugo": "PER"}, "1860")
    add_resolved_volume(context, "Grocer", {"Mr. Hugo": "PER"})
    (file := tmp_path / "names.csv").write_text(f'name,uri\n"{heading}",https://names.example/1')
    assert link_to_authority(context, file) == {"Victor Hugo": "https://names.example/1"}


def test_volume_date_chooses_between_namesakes_or_queues_the_link(
    context, client, editor_headers, tmp_path
):
    add_resolved_volume(context, "Old", {"Victor Hugo": "PER", "Joseph Banks": "PER"}, "1790")
    (file := tmp_path / "names.csv").write_text(
        "name;uri\nHugo, Victor (1802-1885);https://names.example/1\n"
        "Banks, Joseph (1743-1820);https://names.example/2\n"
        "Banks, Joseph (1901-);https://names.example/3\n"
    )
    assert link_to_authority(context, file) == {"Joseph Banks": "https://names.example/2"}
    assert "Born in 1802" in client.get("/review/links", headers=editor_headers).text
    assert "Born in 1802" not in client.get("/review/links").text
    path = f"/api/entities/{load_entities(context)['Victor Hugo'].id}"
    client.patch(path, json={"authority": ""}, headers=editor_headers).raise_for_status()
    link_to_authority(context, file)
    assert load_doubts(context) == {}


def test_service_matches_are_checked_and_one_refusal_skips_one_name(context):
    add_resolved_volume(context, "More", {"Washington": "LOC", "Refused": "LOC", "Ghent": "LOC"})
    place, person = {"id": "/geo", "name": "Geographic Name"}, {"id": "/people/person"}
    records = {
        "Washington": [("1", "Washington", person)],
        "Plymouth": [("2", "Plymouth (Devon)", place), ("3", "Plymouth (Mass.)", place)],
        "James Cook": [("4", "James Cooke Brown", person)],
        "Ghent": [("a/b", "Ghent", place)],
    }
    requested_types = {}

    def handle_request(request):
        if not (form := parse_qs(request.body.decode()).get("queries")):
            view = {"url": "https://names.example/{{id}}"}
            return MockResponse(
                200, json.dumps({"view": view, "defaultTypes": [person, place]}).encode()
            )
        if "Refused" in form[0]:
            return MockResponse(403)
        results = {}
        for key, query in json.loads(form[0]).items():
            requested_types[query["query"]] = query["type"]
            found = enumerate(records.get(query["query"], []))
            results[key] = {
                "result": [
                    {"id": id, "name": name, "type": [type], "match": not rank}
                    for rank, (id, name, type) in found
                ]
            }
        return MockResponse(200, json.dumps(results).encode())

    with MockIiifServer() as server:
        links = link_to_authority(context, server.add_document("api", handle_request))
    assert links == {"Ghent": "https://names.example/a%2Fb"}
    assert (requested_types["Ghent"], requested_types["James Cook"]) == ("/geo", "/people/person")
    assert load_doubts(context) == {
        "Washington": "The record’s type is person.",
        "Plymouth": "Several records have this name.",
        "James Cook": "The record’s name differs.",
    }


def test_geonames_links_are_published_and_mapped(context, client, admin_headers):
    names = dict.fromkeys(["Rothomagus", "Genève", "Newport", "Virginia"], "LOC")
    volume = add_resolved_volume(context, "Places", names)
    secret = add_volume(context, ["Lisbon"], label="Hidden", names={"Lisbon": "LOC"}, private=True)
    with context.database.write() as connection:
        resolve_entities(connection, secret)
    links = link_to_authority(context, "geonames")
    assert links["Rothomagus"] == "https://sws.geonames.org/2982652/"
    assert {"Genève", "Lisbon"} <= links.keys()
    assert {"Newport", "Plymouth"} <= load_doubts(context).keys()
    assert "Virginia" not in links

    manifest = client.get(f"/iiif/{volume}/manifest").json()
    assert "navplace" in manifest["@context"][0]
    features = {f["properties"]["label"]["none"][0]: f for f in manifest["navPlace"]["features"]}
    assert features["Rothomagus"]["geometry"]["coordinates"] == pytest.approx([1.1, 49.4], abs=0.1)

    body = {"label": "Atlas", "public": True}
    collection = client.post("/api/collections", json=body, headers=admin_headers).json()["id"]
    for member in (volume, secret):
        client.put(f"/api/collections/{collection}/members/{member}", headers=admin_headers)
    page = client.get(f"/collections/{collection}/map").text
    assert (page.count("<circle"), "Lisbon" in page) == (2, False)
    assert "Lisbon" in client.get(f"/collections/{collection}/map", headers=admin_headers).text
