"""The URLs of names, lines and entities keep their meaning through corrections."""

import random

import pytest
from sqlalchemy import select

from store.entities.aggregates import refresh_aggregates
from store.entities.resolution import resolve_entities
from store.schema.entity_tables import entities, entity_listings, variants
from store.volumes import set_volume_private
from tests.support.page_editor import NAMES, TEXT
from tests.support.volumes import add_volume, build_page_content

AUTHORITY = "https://names.example/1"


def get_name_ids(editor):
    return {name["text"]: name["id"] for name in editor.send_request("GET", "text")["names"]}


def find_entity_path(editor, name):
    with editor.context.database.write() as connection:
        resolve_entities(connection, editor.volume)
    (entity,) = editor.client.get("/api/entities", params={"q": name}).json()["entities"]
    return f"/api/entities/{entity['id']}"


def test_name_url_follows_its_words_and_is_never_reused(editor, client, name_list):
    def get_annotation(mention_id):
        return client.get(f"/iiif/{editor.volume}/canvas/1/names/{mention_id}")

    name_list |= NAMES | {"Banks": "PER", "Jarnes Cook": "PER"}
    editor.send_request("PUT", "lines/2", text="York with Banks and Jarnes Cook and")
    ids = get_name_ids(editor)
    assert ids == {"New York": "1-5", "Banks": "2-2-2", "Jarnes Cook": "2-2"}
    assert get_annotation("2-2-2").json()["body"][0]["value"] == "Banks"
    removal = editor.send_request("DELETE", "names/2-2")
    assert get_annotation("2-2").status_code == 404
    editor.undo_change(removal)
    editor.save_ocr_result(build_page_content(TEXT))
    editor.save_ocr_result(build_page_content(TEXT, NAMES))
    assert get_name_ids(editor) == ids


def test_line_id_is_not_reused_after_reprocessing_drops_the_line(editor):
    editor.save_ocr_result(build_page_content(TEXT.rpartition("\n")[0]))
    editor.save_ocr_result(build_page_content(TEXT))
    assert [line_id for line_id, _ in editor.get_lines()] == [1, 2, 4]


@pytest.mark.parametrize("tagged_type", ["PER", "ORG", None])
def test_respelling_only_mention_keeps_entity(editor, client, name_list, tagged_type):
    name_list |= {"James Cooper": tagged_type} if tagged_type else {}
    path, edit = find_entity_path(editor, "Cook"), {"name": "The captain", "authority": AUTHORITY}
    expected = client.patch(path, json=edit, headers=editor.headers).json()
    correction = editor.send_request("PUT", "lines/2", text="York with James Cooper and")
    entity = client.get(path).json()
    assert [variant["text"] for variant in entity["variants"]] == ["James Cooper"]
    assert entity | {"variants": None} == expected | {"variants": None}
    editor.undo_change(correction)
    assert client.get(path).json() == expected


def test_entity_whose_last_mention_joins_another_passes_on_url_and_link(editor, client, name_list):
    name_list["James Cooper"] = "PER"
    other = add_volume(editor.context, ["James Cooper"], label="Other", names=name_list)
    with editor.context.database.write() as connection:
        resolve_entities(connection, other)
    path = find_entity_path(editor, "Cook")
    client.patch(path, json={"authority": AUTHORITY}, headers=editor.headers)
    correction = editor.send_request("PUT", "lines/2", text="York with James Cooper and")
    entity = client.get(path).json()
    assert (entity["name"], entity["mentions"], entity["authority"]) == (
        "James Cooper",
        2,
        AUTHORITY,
    )
    editor.undo_change(correction)
    assert client.get(path).json()["name"] == "James Cook"


def test_name_from_private_volume_does_not_pass_to_public_entity(editor, client, name_list):
    name_list["James Cooper"] = "PER"
    other = add_volume(editor.context, ["James Cooper"], label="Other", names=name_list)
    path = find_entity_path(editor, "Cook")
    with editor.context.database.write() as connection:
        resolve_entities(connection, other)
        set_volume_private(connection, editor.volume, True)
    client.patch(path, json={"name": "The donor"}, headers=editor.headers).raise_for_status()
    editor.send_request("PUT", "lines/2", text="York with James Cooper and")
    assert client.get(path).json()["name"] == "James Cooper"


def test_cached_manifest_pages_follow_edits(editor, client, monkeypatch):
    def get_manifest_text():
        return client.get(f"/iiif/{editor.volume}/manifest").text

    monkeypatch.setattr("store.page_snapshots._MIN_CACHED_VOLUME_PAGES", 1)
    path = find_entity_path(editor, "Cook")
    assert "James Cook (1)" in get_manifest_text()
    client.patch(path, json={"name": "Cook, James"}, headers=editor.headers)
    assert "Cook, James (1)" in get_manifest_text()
    editor.send_request("DELETE", "names/2-2")
    assert "Cook" not in get_manifest_text()


def test_entity_edit_and_its_undo_reach_search_and_facets(editor, client):
    def count_hits():
        return [editor.count_search_hits(q) for q in ("person:Cook", "organisation:Cook")]

    path = find_entity_path(editor, "Cook")
    assert count_hits() == [1, 0]
    client.patch(path, json={"type": "ORG", "name": "Cook and Sons"}, headers=editor.headers)
    assert count_hits() == [0, 1]
    facets = client.get("/api/search?q=crew").json()["facets"]
    assert [facet["value"] for facet in facets["organisation"]] == ["Cook and Sons"]
    (change,) = client.get(f"{path}/changes", headers=editor.headers).json()["changes"]
    client.post(f"/api/entities/changes/{change['id']}/undo", headers=editor.headers)
    assert count_hits() == [1, 0]


def test_entity_type_reaches_review_and_later_edit_takes_precedence(editor, client):
    path = find_entity_path(editor, "Cook")
    client.patch(path, json={"type": "ORG"}, headers=editor.headers)
    (sentence,) = client.get("/api/entities/review", headers=editor.headers).json()["sentences"]
    assert [name["type"] for name in sentence["names"]] == ["LOC", "ORG"]
    editor.send_request("POST", "names/confirm", start=0, end=15)
    assert (editor.get_names()[1], client.get(path).json()["mentions"]) == (
        ("James Cook", "ORG"),
        1,
    )
    client.patch(path, json={"type": "MISC"}, headers=editor.headers)
    assert editor.get_names()[1] == ("James Cook", "MISC")
    editor.send_request("PUT", "names/2-2", type="ORG", start=8, end=10)
    assert editor.get_names()[1] == ("James Cook", "ORG")


def test_random_corrections_keep_ids_and_agree_with_full_resolution(editor, context, name_list):
    name_list |= dict.fromkeys(["James Cook", "Mrs Cook", "Mr Banks", "Joseph Banks"], "PER")
    name_list |= dict.fromkeys(["Holland", "Hollands", "Tahiti"], "LOC")
    other = add_volume(context, [" and ".join(name_list)], label="Other", names=name_list)
    rng, surnames_by_id = random.Random(0), {}

    def read_tables(connection):
        tables = (variants, entity_listings)
        return [connection.execute(select(t).order_by(*t.primary_key)).all() for t in tables]

    for _ in range(20):
        text = " and ".join(rng.sample(list(name_list), rng.randint(1, 3)))
        state = editor.send_request("PUT", f"lines/{rng.randint(1, 3)}", text=text)
        if rng.random() < 0.3:
            editor.undo_change(state)
        for name in editor.send_request("GET", "text")["names"]:
            surname = name["text"].split()[-1].rstrip("s")
            assert surnames_by_id.setdefault(name["id"], surname) == surname
        with context.database.write() as connection:
            resolve_entities(connection, other)
            set_volume_private(connection, other, rng.random() < 0.5)
            incremental = read_tables(connection)
            resolve_entities(connection, editor.volume)
            refresh_aggregates(connection, connection.scalars(select(entities.c.id)).all())
            assert read_tables(connection) == incremental
