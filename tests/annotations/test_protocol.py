from datetime import datetime

import pytest

from manifests.iiif import annotation_protocol
from store.pages import get_page, update_page
from store.volumes import delete_volume, get_volume, set_volume_private
from tests.support.presentation import list_schema_errors
from tests.support.shared import needs_shared
from tests.support.volumes import add_volume

TEXT = "We left the harbonr of New\nYork with James Cook & <crew>"
CANVAS = "https://library.example/canvas/a-voyage-north-1"
NOTE = {
    "@context": "http://www.w3.org/ns/anno.jsonld",
    "type": "Annotation",
    "motivation": "describing",
    "body": {"type": "TextualBody", "format": "text/html", "value": "<p>A <b>manicule</b></p>"},
    "target": f"{CANVAS}#xywh=10,20,30,40",
    "maeData": {"templateType": "text", "nul": "\0"},
}
sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def volume(context):
    return add_volume(context, [TEXT, None, TEXT], names={"James Cook": "PER", "New York": "LOC"})


@pytest.fixture
def volume_url(volume):
    return f"http://testserver/iiif/{volume}"


@sqlite_only
def test_annotation_pages_list_lines_names_and_words(client, volume_url):
    first, second = client.get(f"{volume_url}/canvas/1/lines").json()["items"]
    assert first["body"]["value"] == "We left the harbonr of New"
    assert (first["body"]["language"], first["generator"]["name"]) == ("en", "Test reader")
    assert first["target"] == f"{CANVAS}#xywh=100,100,520,40"
    assert second["body"]["value"] == "<span>York with James Cook &amp; &lt;crew&gt;</span>"
    place, person = client.get(f"{volume_url}/canvas/1/names").json()["items"]
    assert [body["value"] for body in person["body"]] == ["James Cook", "Person"]
    assert place["target"] == f"{CANVAS}#xywh=560,100,60,40"
    assert len(client.get(f"{volume_url}/canvas/1/words").json()["items"]) == 12
    assert client.get(f"{volume_url}/canvas/2/lines").json()["items"] == []


@needs_shared
@sqlite_only
def test_annotation_pages_match_presentation_schema(client, volume_url, editor_headers):
    malformed = NOTE | {
        "motivation": 7,
        "body": [{"source": "x"}, None],
        "creator": {"name": ["A"]},
    }
    for note in (NOTE, malformed):
        assert (
            client.post(f"{volume_url}/annotations/", json=note, headers=editor_headers).status_code
            == 201
        )
    for layer in ("lines", "names", "words", "notes"):
        assert list_schema_errors(client.get(f"{volume_url}/canvas/1/{layer}").json()) == []


def test_put_on_line_creates_correction(client, volume_url, editor_headers):
    get_response = client.get(f"{volume_url}/canvas/1/lines/2")
    assert get_response.headers["Content-Type"] == annotation_protocol.ANNOTATION_MEDIA_TYPE
    assert "PUT" in get_response.headers["Allow"]
    line, conditional_headers = (
        get_response.json(),
        editor_headers | {"If-Match": get_response.headers["ETag"]},
    )
    line["body"]["value"] = line["body"]["value"].replace("crew", "sailors")
    put_response = client.put(line["id"], json=line, headers=conditional_headers)
    assert put_response.json()["creator"] == {"type": "Person", "name": "cataloguer"}
    assert put_response.json()["body"] == line["body"]
    assert put_response.headers["ETag"] == client.get(line["id"]).headers["ETag"]
    assert client.get("/api/search?q=sailors").json()["total"] == 1
    assert "Cook & <sailors>" in client.get(f"{volume_url}/export/text").text
    assert client.put(line["id"], json=line, headers=conditional_headers).status_code == 412
    assert client.delete(line["id"], headers=conditional_headers).status_code == 412
    assert client.delete(line["id"], headers=editor_headers).status_code == 204
    assert client.get(line["id"]).status_code == 404


@sqlite_only
def test_put_on_name_changes_entity_type(client, volume_url, editor_headers):
    name = client.get(f"{volume_url}/canvas/1/names").json()["items"][0]
    name["body"][1]["value"] = "Organisation"
    put_response = client.put(name["id"], json=name, headers=editor_headers).json()
    assert (put_response["body"], put_response["creator"]["name"]) == (name["body"], "cataloguer")
    name["body"][1]["value"] = "Ship"
    assert (
        "one of: Person"
        in client.put(name["id"], json=name, headers=editor_headers).json()["detail"]
    )


def test_note_is_stored_verbatim_linked_searchable_and_deletable(
    client, volume_url, editor_headers
):
    created = client.post(
        f"{volume_url}/annotations/", json=NOTE | {"id": "urn:mine"}, headers=editor_headers
    )
    url = created.headers["Location"]
    assert (created.status_code, created.json()["id"], created.json()["via"]) == (
        201,
        url,
        "urn:mine",
    )
    assert url == f"{volume_url}/annotations/1/1"
    note = client.get(url).json()
    assert note.items() >= NOTE.items()
    assert client.get("/api/search?q=manicule").json()["total"] == 1
    linked = client.get(f"{volume_url}/manifest").json()["items"][0]["annotations"][2]["id"]
    assert client.get(linked).json()["items"][0]["motivation"] == ["describing", "commenting"]

    note["body"]["value"] = "A catchword"
    conditional_headers = editor_headers | {"If-Match": created.headers["ETag"]}
    assert "modified" in client.put(url, json=note, headers=conditional_headers).json()
    assert client.put(url, json=note, headers=conditional_headers).status_code == 412
    assert client.get("/api/search?q=manicule").json()["total"] == 0
    assert client.delete(url, headers=editor_headers).status_code == 204
    assert client.get(url).status_code == 410
    assert client.get("/api/search?q=catchword").json()["total"] == 0


@sqlite_only
def test_notes_are_sanitized_for_viewers(client, volume_url, editor_headers):
    target = {"type": "SpecificResource", "source": CANVAS}
    target["selector"] = {"type": "FragmentSelector", "value": "xywh=pixel:1.4,2,3,4"}
    script = {"format": "text/html", "value": '<a href="javascript:x()">a</a><script>x()</script>'}
    link = {"type": "SpecificResource", "source": "https://authority.example/1"}
    for note in ({"body": script}, {"bodyValue": "x<y"}, {"motivation": "tagging", "body": link}):
        body = {"type": "Annotation", "target": target, **note}
        client.post(f"{volume_url}/annotations/1/", json=body, headers=editor_headers)
    page = client.get(f"{volume_url}/canvas/1/notes")
    assert "x()" not in page.text
    _, text, tag = page.json()["items"]
    assert text["body"]["value"] == "<span>x&lt;y</span>"
    assert text["target"] == f"{CANVAS}#xywh=1,2,3,4"
    assert tag["motivation"] == ["tagging", "commenting"]


@sqlite_only
def test_note_target_follows_canvas_size_and_base_url(
    context, client, volume, volume_url, editor_headers
):
    note = NOTE | {"target": [NOTE["target"], "https://edition.example/line/4"]}
    url = client.post(f"{volume_url}/annotations/", json=note, headers=editor_headers).headers[
        "Location"
    ]
    with context.database.write() as connection:
        page = get_page(connection, volume, 1)
        update_page(connection, page.id, width=4000, height=6000, canvas_id=None)
    context.set_listen_url("https://moved.example")
    moved = f"https://moved.example/iiif/{volume}/canvas/1#xywh=20,40,60,80"
    assert client.get(url).json()["target"] == [moved, note["target"][1]]


@sqlite_only
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"{", "not valid JSON"),
        (b'{"type": "Manifest"}', '"type": "Annotation"'),
        (b'{"type": "Annotation"}', "must be a canvas of this volume"),
        (b'{"type": "Annotation", "x": ' + b"[" * 300 + b"]" * 300 + b"}", "nested"),
        (b" " * 1_000_001, "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_note_returns_400_with_reason(client, volume_url, editor_headers, body, reason):
    response = client.post(f"{volume_url}/annotations/", content=body, headers=editor_headers)
    assert response.status_code == 400
    assert reason in response.json()["detail"]


@sqlite_only
def test_container_paginates_and_honors_prefer_header(
    client, volume_url, editor_headers, monkeypatch
):
    monkeypatch.setattr(annotation_protocol, "PAGE_SIZE", 4)
    before = client.get(f"{volume_url}/annotations/")
    client.post(f"{volume_url}/annotations/", json=NOTE, headers=editor_headers)
    response = client.get(f"{volume_url}/annotations/")
    assert response.headers["ETag"] != before.headers["ETag"]
    assert "ldp#BasicContainer" in response.headers["Link"]
    assert "POST" in client.options(f"{volume_url}/annotations/").headers["Allow"]
    pages = [response.json()["first"]]
    while "next" in pages[-1]:
        pages.append(client.get(pages[-1]["next"]).json())
    ids = [item["id"] for page in pages for item in page["items"]]
    assert len(set(ids)) == len(ids) == response.json()["total"] == 9
    assert pages[-1]["id"] == response.json()["last"]
    assert client.get(f"{volume_url}/annotations/?page=3").status_code == 404

    def get_container(preference):
        prefer = f'return=representation;include="{preference}"'
        return client.get(f"{volume_url}/annotations/1/", headers={"Prefer": prefer}).json()

    assert get_container("http://www.w3.org/ns/oa#PreferContainedIRIs")["first"]["items"] == ids[:4]
    minimal = get_container("http://www.w3.org/ns/ldp#PreferMinimalContainer")
    assert (minimal["total"], type(minimal["first"])) == (5, str)


@sqlite_only
def test_writes_and_private_reads_require_token(
    context, client, volume, volume_url, editor_headers
):
    client.post(f"{volume_url}/annotations/", json=NOTE, headers=editor_headers)
    page = f"/api/volumes/{volume}/pages/1"
    editable_urls = [
        f"{volume_url}/{suffix}"
        for suffix in ("canvas/1/lines/1", "canvas/1/names/1-5", "annotations/1/1")
    ]
    containers = [f"{volume_url}/annotations/", f"{volume_url}/annotations/1/"]
    protected_urls = {
        "POST": [
            *containers,
            f"{page}/lines",
            f"{page}/names",
            "/api/labels",
            "/api/changes/1/undo",
        ],
        "PUT": [*editable_urls, f"{page}/lines/1", f"{page}/names/1-5"],
        "DELETE": [*editable_urls, f"{page}/lines/1", f"{page}/names/1-5"],
        "GET": [f"{page}/text", "/api/changes"],
    }
    for method, urls in protected_urls.items():
        for url in urls:
            assert client.request(method, url, json=NOTE).status_code == 401, url
    with context.database.write() as connection:
        set_volume_private(connection, volume, True)
    layers = [f"{volume_url}/canvas/1/{layer}" for layer in ("lines", "names", "words", "notes")]
    for url in editable_urls + containers + layers:
        assert client.get(url).status_code == 404, url
        assert client.get(url, headers=editor_headers).status_code == 200, url
    for url in editable_urls + containers:
        assert client.options(url).status_code == 404, url


def test_change_discovery_hides_volumes_that_were_never_public(
    context, client, editor_headers, monkeypatch
):
    monkeypatch.setattr("manifests.iiif.builders.change_discovery.PAGE_SIZE", 2)

    def list_activities(headers=None):
        link, activities = client.get("/iiif/changes", headers=headers).json()["last"], []
        while link:
            page = client.get(link["id"], headers=headers).json()
            activities, link = page["orderedItems"] + activities, page.get("prev")
        return [(item["type"], item["object"]["id"].split("/")[-2]) for item in activities]

    assert list_activities() == []
    kept, hidden, deleted = (add_volume(context, [TEXT], label=label) for label in "abc")
    private = add_volume(context, [TEXT], label="d", private=True)
    with context.database.write() as connection:
        set_volume_private(connection, hidden, True)
        delete_volume(connection, deleted)
    client.delete(f"/iiif/{kept}/canvas/1/lines/1", headers=editor_headers)
    assert list_activities() == [
        ("Create", kept),
        ("Delete", hidden),
        ("Delete", deleted),
        ("Update", kept),
    ]
    assert ("Create", private) in list_activities(editor_headers)
    assert client.get("/iiif/changes/2").status_code == 404


@sqlite_only
def test_line_put_decodes_plain_and_html_values(client, volume_url, editor_headers):
    annotation = client.get(f"{volume_url}/canvas/1/lines/2").json()
    for value, expected in {
        annotation["body"]["value"]: "York with James Cook & <crew>",
        "if x<y &c. <unclear> then": "if x<y &c. <unclear> then",
        "<span>Cook &amp; <gap> &lt;crew&gt;</span>": "Cook & <gap> <crew>",
        "<p>Cook &amp; <i>crew</i></p>": "Cook & crew",
    }.items():
        line = annotation | {"body": annotation["body"] | {"value": value}}
        assert client.put(line["id"], json=line, headers=editor_headers).status_code == 200
        assert client.get(f"{volume_url}/canvas/1/text").text.splitlines()[1] == expected


def test_note_changes_record_author_and_can_be_undone(
    client, volume_url, editor_headers, admin_headers
):
    url = client.post(f"{volume_url}/annotations/", json=NOTE, headers=editor_headers).headers[
        "Location"
    ]
    client.put(url, json=NOTE | {"body": {"value": "A catchword"}}, headers=admin_headers)
    client.delete(url, headers=editor_headers)
    changes = client.get("/api/changes", headers=editor_headers).json()["changes"]
    assert [[change[key] for key in ("kind", "author", "old", "new")] for change in changes] == [
        ["note", "cataloguer", "A catchword", None],
        ["note", "admin", "A manicule", "A catchword"],
        ["note", "cataloguer", None, "A manicule"],
    ]
    deleted, edited, created = (f"/api/changes/{change['id']}/undo" for change in changes)
    client.post(deleted, headers=editor_headers)
    assert client.get("/api/search?q=catchword").json()["total"] == 1
    client.post(edited, headers=editor_headers)
    assert client.get(url).json().items() >= NOTE.items()
    client.post(created, headers=editor_headers)
    assert client.get(url).status_code == 410


@sqlite_only
def test_put_preserves_via_and_canonical(client, volume_url, editor_headers):
    body = NOTE | {"id": "urn:mine", "canonical": "urn:uuid:1"}
    url = client.post(f"{volume_url}/annotations/", json=body, headers=editor_headers).headers[
        "Location"
    ]
    kept = client.put(url, json=NOTE, headers=editor_headers).json()
    assert (kept["via"], kept["canonical"]) == ("urn:mine", "urn:uuid:1")
    changed = client.put(url, json=kept | {"canonical": "urn:uuid:2"}, headers=editor_headers)
    assert (changed.status_code, "canonical" in changed.json()["detail"]) == (400, True)


@sqlite_only
def test_activity_end_time_is_not_before_update(context, client, volume):
    with context.database.read() as connection:
        updated = get_volume(connection, volume, include_private=False).updated
    latest = client.get("/iiif/changes/0").json()["orderedItems"][-1]
    assert datetime.fromisoformat(latest["endTime"]) >= updated
