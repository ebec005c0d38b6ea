import csv
import io

import pytest

from store.collections import add_member, create_collection
from store.sections.queries import get_volume_contents
from tests.support.books_of_hours import BOOK, CROSS, VIRGIN, add_book, detect_and_save
from tests.support.seed_data import MARKUP

SECTIONS = ["gospel-lessons", VIRGIN, CROSS, VIRGIN, "penitential-psalms", "litany"]


@pytest.fixture
def volume(context):
    return add_book(context, "Hours A")


def get_sections(client, volume):
    return client.get(f"/api/volumes/{volume}/sections").json()["sections"]


def build_request(entry, **overrides):
    anchors = {
        f"{end}_{key}": entry[end][key] for end in ("first", "last") for key in ("page", "line")
    }
    return {"section": entry["section"], "hour": entry["hour"], **anchors} | overrides


def search_pages(context, client, query):
    context.search_index.wait_until_current()
    return {
        result["page"]
        for result in client.get("/api/search", params={"q": query}).json()["results"]
    }


def test_contents_are_published_as_ranges_annotations_and_search_fields(context, client, volume):
    sections = get_sections(client, volume)
    assert [entry["section"] for entry in sections] == SECTIONS
    psalm = sections[4]["texts"][2]
    pages = set(range(psalm["first"]["page"], psalm["last"]["page"] + 1))
    assert search_pages(context, client, "psalm:50") == pages
    assert sections[1]["hours"][1]["first"]["page"] in search_pages(context, client, "hour:lauds")

    manifest = client.get(f"/iiif/{volume}/manifest").json()
    node = manifest["structures"][0]
    for label in ("Hours of the Virgin", "Lauds", "Psalm 99"):
        node = next(item for item in node["items"] if item.get("label") == {"en": [label]})
    canvas = next(item for item in manifest["items"] if item["id"] == node["items"][0]["id"])
    annotations = client.get(canvas["annotations"][-1]["id"]).json()["items"]
    (annotation,) = (item for item in annotations if item["body"]["value"] == "Psalm 99")
    assert annotation["motivation"][0] == "identifying"
    assert "Penitential Psalms" in client.get(f"/volumes/{volume}").text


def test_edits_survive_detection_and_can_be_undone(context, client, editor_headers, volume):
    original, path = get_sections(client, volume), f"/api/volumes/{volume}/sections"

    def send_edit(method, url, body=None):
        response = client.request(method, url, json=body, headers=editor_headers)
        assert response.is_success, response.text
        return response.json()["change"]

    litany_page = original[5]["first"]["page"] + 2
    moved = build_request(original[5], first_page=litany_page, first_line=None)
    changes = [
        send_edit("PUT", f"{path}/{original[1]['id']}", build_request(original[1], title=MARKUP)),
        send_edit("PUT", f"{path}/{original[5]['id']}", moved),
        send_edit("DELETE", f"{path}/{original[2]['id']}"),
        send_edit("POST", path, {"section": "calendar", "first_page": 1, "last_page": 1}),
    ]
    edited = get_sections(client, volume)
    assert [entry["section"] for entry in edited] == ["calendar", *SECTIONS[:2], "", *SECTIONS[3:]]
    assert (edited[2]["title"], edited[2]["creator"]) == (MARKUP, "cataloguer")
    assert [hour["hour"] for hour in edited[2]["hours"]] == ["matins", "lauds"]
    assert edited[-2]["last"]["page"] == litany_page - 1
    assert search_pages(context, client, "section:calendar") == {1}
    for page in ("", "/contents", f"/contents?edit={edited[2]['id']}"):
        html = client.get(f"/volumes/{volume}{page}", headers=editor_headers).text
        assert "x-stray" in html and "<x-stray>" not in html

    detect_and_save(context, volume)
    assert get_sections(client, volume) == edited
    history = client.get("/api/changes", headers=editor_headers).json()["changes"]
    assert [change["kind"] for change in history] == ["section"] * 4
    for change in changes:
        assert client.post(f"/api/changes/{change}/undo", headers=editor_headers).is_success
    assert get_sections(client, volume) == original
    assert search_pages(context, client, "section:calendar") == set()


def test_invalid_and_stale_edits_change_nothing(client, editor_headers, volume):
    original, path = get_sections(client, volume), f"/api/volumes/{volume}/sections"
    valid = {"section": "litany", "first_page": 2, "last_page": 3}
    for invalid in (
        {"section": "x"},
        {"hour": "lauds"},
        {"last_page": 1},
        {"last_page": 999},
        {"first_line": 999},
    ):
        assert client.post(path, json=valid | invalid, headers=editor_headers).is_client_error
    assert client.post(path, json=valid).status_code == 401
    assert (
        client.post(path, json=valid, headers=editor_headers | {"If-Match": '"0"'}).status_code
        == 412
    )
    assert get_sections(client, volume) == original


def test_comparison_shows_differences_and_hides_private_volumes(
    context, client, admin_headers, volume
):
    reordered = add_book(
        context, "Hours B", [*BOOK[:5], ("", "", "psalm-31 psalm-50 psalm-6 psalm-37")]
    )
    short = add_book(context, "Hours C", BOOK[5:])
    private = add_book(context, "Hours D", private=True)
    rows = client.get("/api/comparison", params={"volume": [volume, reordered]}).json()["rows"]
    states = {row["title"]: [cell["state"] for cell in row["cells"]] for row in rows}
    assert states["Psalm 50"] == ["present", "present"]
    assert states["Psalm 6"] == ["elsewhere", "present"]
    assert states["Psalm 37"] == ["absent", "present"]

    similar = client.get(f"/api/volumes/{volume}/similar").json()["volumes"]
    assert [other["id"] for other in similar] == [reordered, short]
    for path in (
        f"/api/comparison?volume={volume}&volume={private}",
        f"/compare?volume={private}",
        f"/compare/view?volume={private}&page=1",
        f"/api/volumes/{private}/sections",
        f"/api/volumes/{private}/similar",
        f"/volumes/{private}/contents",
        f"/iiif/{private}/canvas/1/texts",
    ):
        assert client.get(path).status_code == 404, path
        assert client.get(path, headers=admin_headers).status_code == 200, path

    with context.database.write() as connection:
        collection = create_collection(connection, "Hours", None, private=False)
        for member in (volume, short, private):
            add_member(connection, collection, member)
    text = client.get(f"/api/collections/{collection}/texts.csv").content.decode("utf-8-sig")
    table = [
        (row["label"], row["psalm-94"], row["psalm-6"]) for row in csv.DictReader(io.StringIO(text))
    ]
    assert table == [("Hours A", "1", "1"), ("Hours C", "0", "1")]

    client.delete(f"/api/volumes/{short}", headers=admin_headers)
    with context.database.read() as connection:
        assert not get_volume_contents(connection, short).entries
