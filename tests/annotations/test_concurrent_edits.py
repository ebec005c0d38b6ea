"""Conflict checks of lines, names, labels and entities, and undo of replaced changes."""

import pytest

from store.entities.resolution import resolve_entities
from tests.support.page_editor import NAMES

pytestmark = pytest.mark.usefixtures("name_list")


def test_lines_conflict_only_with_edits_of_the_same_line(editor):
    first, second, third = editor.send_request("GET", "text")["lines"]
    editor.send_request("PUT", "lines/2", if_match=second["etag"], text="their words")
    editor.send_request("DELETE", "lines/3", if_match=third["etag"])
    editor.send_request("PUT", "lines/1", if_match=first["etag"], text="my words")
    for method in ("PUT", "DELETE"):
        changed = editor.send_request(method, "lines/2", 1, 412, second["etag"], text="stale")
        assert "cataloguer changed this line to “their words”" in changed["detail"]
        removed = editor.send_request(method, "lines/3", 1, 412, third["etag"], text="stale")
        assert "removed" in removed["detail"]
    assert editor.get_lines() == [(1, "my words"), (2, "their words")]


def test_name_edits_conflict_only_with_edits_of_their_lines(editor, name_list):
    name_list |= NAMES
    first, second, third = (
        line["names_etag"] for line in editor.send_request("GET", "text")["lines"]
    )
    editor.send_request("PUT", "lines/1", text="And then we left the harbour of New")
    crew = {"type": "ORG", "line": 3, "start": 1, "end": 2}
    editor.send_request("POST", "names", if_match=third, **crew)
    assert ("crew", "ORG") in editor.get_names()
    editor.send_request("POST", "names", 1, 412, third, **crew | {"type": "MISC"})
    editor.send_request(
        "POST", "names", 1, 412, f"{first}, {second}", type="LOC", line=1, start=5, end=7
    )
    editor.send_request("POST", "names/confirm", 1, 412, first, line=1, start=0, end=6)
    editor.send_request("POST", "names/confirm", if_match=second, line=2, start=1, end=5)
    editor.send_request("DELETE", "names/2-2", 1, 412, second)
    assert ("James Cook", "PER") in editor.get_names()


def test_labels_conflict_only_with_another_users_different_label(editor, client):
    def send_label(label, *expected_labels):
        pages = [
            {"volume": editor.volume, "page": number, "expected_label": expected_label}
            for number, expected_label in enumerate(expected_labels, 1)
        ]
        return client.post(
            "/api/labels", json={"label": label, "pages": pages}, headers=editor.headers
        )

    assert send_label("calendar", None).status_code == 200
    rejected = send_label("binding", None, None)
    assert rejected.status_code == 412
    assert "cataloguer labelled page a-voyage-north-1 as “calendar”" in rejected.json()["detail"]
    assert editor.send_request("GET", "text", 2)["class"]["creator"] is None
    assert send_label("calendar", None, None).status_code == 200
    assert send_label("binding", "calendar", "calendar").status_code == 200


def test_entity_edits_with_stale_etag_are_rejected(editor, context, client):
    with context.database.write() as connection:
        resolve_entities(connection, editor.volume)
    cook, york = (
        entity["id"] for entity in client.get("/api/entities?order=name").json()["entities"]
    )
    response = client.get(f"/api/entities/{cook}", headers=editor.headers)
    headers = editor.headers | {"If-Match": response.headers["ETag"]}
    renamed = client.patch(f"/api/entities/{cook}", json={"name": "Cook"}, headers=headers)
    for method, path, body in (
        ("PATCH", "", {"name": "Cooke"}),
        ("POST", "/merge", {"entities": [york]}),
        ("POST", "/split", {"variants": [1]}),
    ):
        rejected = client.request(method, f"/api/entities/{cook}{path}", json=body, headers=headers)
        assert rejected.status_code == 412
        assert "cataloguer: Renamed to Cook" in rejected.json()["detail"]
    headers["If-Match"] = renamed.headers["ETag"]
    client.patch(f"/api/entities/{cook}", json={"type": "ORG"}, headers=headers).raise_for_status()


@pytest.mark.parametrize("kind", ["line", "name", "class"])
def test_undo_of_replaced_change_is_rejected_until_later_change_is_undone(editor, client, kind):
    def send_edit(text, entity_type):
        if kind == "line":
            return editor.send_request("PUT", "lines/3", text=text)
        if kind == "name":
            return editor.send_request("POST", "names", type=entity_type, start=12, end=13)
        body = {"label": text, "pages": [{"volume": editor.volume, "page": 1}]}
        return client.post("/api/labels", json=body, headers=editor.headers).json()

    def get_state():
        state = editor.send_request("GET", "text")
        return state["lines"], state["names"], state["class"]

    original = get_state()
    first, second = send_edit("first", "ORG"), send_edit("second", "MISC")
    assert f"cataloguer later set the {kind}" in editor.undo_change(first, status=400)
    assert not any(change["undone"] for change in editor.send_request("GET", "text")["changes"])
    for change in (second, first, first):
        editor.undo_change(change)
    assert get_state() == original
