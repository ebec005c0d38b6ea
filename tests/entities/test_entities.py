"""Entities through the API, on both databases."""

import csv
import io

import pytest

from store.corrections.operations import remove_mention
from store.entities.resolution import list_indexed_names, resolve_entities
from store.page_contents import save_machine_content
from store.pages import get_content, list_pages
from store.volumes import delete_volume, get_volume, set_volume_private
from tests.support.volumes import add_volume, build_page_content
from workers.training.tagger.corrections_dataset import load_reviewed_sentences

NAMES = dict.fromkeys(["James Cook", "JAMES COOK", "Jarnes Cook", "Joseph Banks", "Tupaia"], "PER")
NAMES |= {"Plymouth": "LOC", "Admiralty": "ORG", "Endeavour": "MISC", "=SUM(A1)": "ORG"}
VOYAGE = [
    "In August James Cook left Plymouth. The wind was fair.\nThe Admiralty sent the Endeavour.",
    "Then James Cook met Joseph Banks and Tupaia.",
]
on_sqlite = pytest.mark.parametrize("database_url", [None])


def add_resolved_volume(context, texts, label, **options):
    volume = add_volume(context, texts, label=label, names=NAMES, **options)
    with context.database.write() as connection:
        resolve_entities(connection, volume)
    return volume


def reprocess_volume(context, volume, texts):
    with context.database.write() as connection:
        for page, text in zip(list_pages(connection, volume), texts, strict=True):
            save_machine_content(connection, page.id, build_page_content(text, NAMES))
        resolve_entities(connection, volume)


def get_entities(client, headers=None, **query):
    response = client.get("/api/entities", params=query, headers=headers).json()
    return {entity["name"]: entity for entity in response["entities"]}


def get_entity_url(client, name, headers=None):
    return f"/api/entities/{get_entities(client, headers)[name]['id']}"


@pytest.fixture
def voyage(context):
    return add_resolved_volume(context, VOYAGE, "A Voyage")


def test_an_entity_has_its_variants_counts_and_mentions_across_volumes(context, client, voyage):
    add_resolved_volume(context, ["THE LIFE OF JAMES COOK\nHere Jarnes Cook was born."], "Lives")
    cook = client.get(get_entity_url(client, "James Cook")).json()
    assert (cook["type"], cook["mentions"], cook["volumes"]) == ("PER", 4, 2)
    assert [
        (variant["text"], variant["label"], variant["mentions"]) for variant in cook["variants"]
    ] == [
        ("James Cook", "A Voyage", 2),
        ("JAMES COOK", "Lives", 1),
        ("Jarnes Cook", "Lives", 1),
    ]
    mentions = client.get(f"/api/entities/{cook['id']}/mentions?offset=1&limit=2").json()
    assert mentions["total"] == 4
    assert [
        (mention["page"], mention["before"], mention["text"], mention["after"])
        for mention in mentions["mentions"]
    ] == [
        (2, "Then", "James Cook", "met Joseph Banks and Tupaia."),
        (1, "THE LIFE OF", "JAMES COOK", "Here Jarnes Cook was born."),
    ]
    assert mentions["mentions"][0]["xywh"] == "200,100,200,40"


def test_lists_are_filtered_ordered_and_paged(context, client, voyage):
    lives = add_resolved_volume(context, ["Jarnes Cook and Tupaia and Tupaia"], "Lives")
    assert list(get_entities(client, type="PER", order="name")) == [
        "Joseph Banks",
        "James Cook",
        "Tupaia",
    ]
    assert list(get_entities(client, order="name", offset=1, limit=2)) == [
        "Joseph Banks",
        "James Cook",
    ]
    assert list(get_entities(client, q="coo JARN")) == ["James Cook"]
    assert get_entities(client, q="ook") == {}
    in_lives = [
        (name, entity["mentions"]) for name, entity in get_entities(client, volume=lives).items()
    ]
    assert in_lives == [("Tupaia", 2), ("James Cook", 1)]
    assert client.get("/api/entities?limit=1").json()["total"] == 6


def test_private_volume_entities_are_hidden_until_public(context, client, editor_headers):
    add_resolved_volume(context, ["THE LIFE OF JAMES COOK"], "Lives")
    private_volume = add_resolved_volume(context, VOYAGE, "Secret", private=True)
    cook, banks = (
        get_entity_url(client, name, editor_headers) for name in ("James Cook", "Joseph Banks")
    )

    def check_hidden():
        assert [
            (entity["name"], entity["mentions"], entity["volumes"])
            for entity in get_entities(client).values()
        ] == [("JAMES COOK", 1, 1)]
        assert get_entities(client, q="banks") == {}
        for path in (cook, f"{cook}/mentions", f"{cook}/mentions?volume={private_volume}"):
            assert private_volume not in client.get(path).text
        summary = f"/api/volumes/{private_volume}/summary"
        for path in (banks, f"{banks}/mentions", f"/api/entities?volume={private_volume}"):
            assert client.get(path).status_code == 404
        assert client.get(summary).status_code == client.get(f"{summary}.csv").status_code == 404

    check_hidden()
    assert client.get(cook, headers=editor_headers).json()["mentions"] == 3
    with context.database.write() as connection:
        set_volume_private(connection, private_volume, False)
    assert get_entities(client)["James Cook"]["volumes"] == 2
    with context.database.write() as connection:
        set_volume_private(connection, private_volume, True)
    check_hidden()
    with context.database.write() as connection:
        delete_volume(connection, private_volume)
    assert list(get_entities(client, editor_headers)) == ["JAMES COOK"]


def test_edits_survive_reprocessing_and_apply_to_later_volumes(
    context, client, editor_headers, voyage
):
    banks, tupaia, ship = (
        get_entity_url(client, name) for name in ("Joseph Banks", "Tupaia", "Endeavour")
    )
    change = {"name": "HMS Endeavour", "type": "ORG", "authority": "https://names.example/1"}
    client.patch(ship, json=change, headers=editor_headers).raise_for_status()
    merge = {"entities": [client.get(tupaia).json()["id"]]}
    client.post(f"{banks}/merge", json=merge, headers=editor_headers).raise_for_status()
    assert client.get(tupaia).json() == client.get(banks).json()
    before = get_entities(client)
    assert before["HMS Endeavour"].items() >= change.items()

    reprocess_volume(context, voyage, VOYAGE)
    assert get_entities(client) == before
    reprocess_volume(context, voyage, ["Nothing", "was read"])
    assert get_entities(client) == {}
    reprocess_volume(context, voyage, VOYAGE)
    assert get_entities(client)["HMS Endeavour"] == before["HMS Endeavour"]
    add_resolved_volume(context, ["Tupaia again"], "Later")
    assert client.get(banks).json()["mentions"] == 3


def test_split_entity_stays_separate_after_reprocessing(context, client, editor_headers, voyage):
    parish = add_resolved_volume(context, ["James Cook the baker"], "Parish")
    cook = get_entity_url(client, "James Cook")
    baker = [
        variant["id"]
        for variant in client.get(cook).json()["variants"]
        if variant["volume"] == parish
    ]
    split_response = client.post(f"{cook}/split", json={"variants": baker}, headers=editor_headers)
    assert split_response.status_code == 201

    reprocess_volume(context, parish, ["James Cook the baker, or Jarnes Cook"])
    add_resolved_volume(context, ["JAMES COOK"], "Lives")
    assert client.get(f"/api/entities/{split_response.json()['id']}").json()["mentions"] == 2
    assert {variant["label"] for variant in client.get(cook).json()["variants"]} == {
        "A Voyage",
        "Lives",
    }


@on_sqlite
def test_invalid_edits_are_rejected_without_changes(client, editor_headers, voyage):
    cook, banks = get_entity_url(client, "James Cook"), get_entity_url(client, "Joseph Banks")
    for path in (cook, banks):
        client.patch(
            path, json={"authority": f"https://names.example{path}"}, headers=editor_headers
        )
    before, other = get_entities(client), client.get(banks).json()
    variant_ids = [variant["id"] for variant in client.get(cook).json()["variants"]]
    for method, path, body, status in [
        ("PATCH", cook, {"authority": "javascript:alert(1)"}, 400),
        ("PATCH", cook, {"name": "x" * 201}, 400),
        ("POST", f"{cook}/merge", {"entities": [other["id"]]}, 400),
        ("POST", f"{cook}/merge", {"entities": [9999]}, 404),
        ("POST", f"{cook}/split", {"variants": variant_ids}, 400),
        ("POST", f"{cook}/split", {"variants": [other["variants"][0]["id"]]}, 400),
    ]:
        assert client.request(method, path, json=body, headers=editor_headers).status_code == status
        assert client.request(method, path, json=body).status_code == 401
    assert get_entities(client) == before


@on_sqlite
def test_entity_type_and_authority_appear_in_annotations(client, editor_headers, voyage):
    change = {"type": "ORG", "authority": "https://names.example/1"}
    client.patch(get_entity_url(client, "Endeavour"), json=change, headers=editor_headers)
    ship = client.get(f"/iiif/{voyage}/canvas/1/names").json()["items"][-1]
    bodies = [body.get("value") or body["source"] for body in ship["body"]]
    assert bodies == ["Endeavour", "Organisation", "https://names.example/1"]


@on_sqlite
def test_renaming_entity_updates_manifest_index(context, client, editor_headers, voyage):
    with context.database.read() as connection:
        revision = get_volume(connection, voyage, False).revision
    client.patch(
        get_entity_url(client, "James Cook"), json={"name": "Cook, James"}, headers=editor_headers
    )
    with context.database.read() as connection:
        assert get_volume(connection, voyage, False).revision > revision
        index = {name.label: name.pages for name in list_indexed_names(connection, voyage)}
    assert index["Cook, James"] == [1, 2]


def test_volume_summary_as_json_and_csv(context, client):
    volume = add_resolved_volume(
        context, [*VOYAGE, "paid =SUM(A1)"], "A Voyage", classes=["text", "map", "text"]
    )
    summary = client.get(f"/api/volumes/{volume}/summary").json()
    assert (summary["class"], summary["classes"]) == ("text", {"text": 2, "map": 1})
    people = [(name["name"], name["mentions"], name["pages"]) for name in summary["people"]]
    assert people == [("James Cook", 2, [1, 2]), ("Joseph Banks", 1, [2]), ("Tupaia", 1, [2])]
    assert "James Cook left Plymouth." in summary["places"][0]["context"]
    assert [name["name"] for name in summary["other"]] == ["Endeavour"]

    table = client.get(f"/api/volumes/{volume}/summary.csv").content.decode("utf-8-sig")
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(table))}
    assert (rows["James Cook"]["type"], rows["James Cook"]["mentions"]) == ("person", "2")
    assert "'=SUM(A1)" in rows
    with context.database.read() as connection:
        labels = {str(page.number): page.label for page in list_pages(connection, volume)}
    expected_labels = [labels[number] for number in rows["James Cook"]["pages"].split()]
    assert rows["James Cook"]["page_labels"].split("; ") == expected_labels


def test_reviewed_sentences_leave_the_queue_and_become_training_data(
    context, client, editor_headers, voyage
):
    def get_review_queue():
        return client.get("/api/entities/review", headers=editor_headers).json()["sentences"]

    assert client.get("/api/entities/review").status_code == 401
    first, second, third = get_review_queue()
    assert " ".join(first["words"]) == "In August James Cook left Plymouth."
    assert [name["text"] for name in first["names"]] == ["James Cook", "Plymouth"]
    path = f"/api/volumes/{voyage}/pages/1/names/confirm"
    body = {key: first[key] for key in ("revision", "start", "end")}
    assert client.post(path, json=body, headers=editor_headers).json() == {"confirmed": 2}
    assert client.post(path, json=body, headers=editor_headers).status_code == 412
    assert [sentence["words"] for sentence in get_review_queue()] == [
        second["words"],
        third["words"],
    ]

    with context.database.write() as connection:
        page = list_pages(connection, voyage)[1]
        remove_mention(connection, page, get_content(connection, page.id).mentions[-1], "editor")
    assert "Tupaia" not in get_entities(client)
    training_entities = [
        [" ".join(tokens[span.start : span.end]) for span in spans]
        for tokens, spans in load_reviewed_sentences(context.database)
    ]
    assert training_entities == [["James Cook", "Plymouth"], ["James Cook", "Joseph Banks"]]


@on_sqlite
def test_tagging_endpoint_accepts_raw_json_and_multipart_bodies(client, editor_headers):
    text = "Hier, Victor Hugo est arrivé à Genève."
    for request_options in (
        {"content": text},
        {"json": {"text": text}},
        {"files": {"file": text.encode()}},
    ):
        entities = client.post(
            "/api/entities?lang=fra", headers=editor_headers, **request_options
        ).json()["entities"]
        assert [(text[entity["start"] : entity["end"]], entity["type"]) for entity in entities] == [
            ("Victor Hugo", "PER"),
            ("Genève", "LOC"),
        ]
    assert client.post("/api/entities", content=text).status_code == 401
    for request_options, cause in [
        ({"content": text.encode("latin-1")}, "UTF-8"),
        ({"content": "a " * 1_000_001}, "2 MB"),
        ({"json": {"words": text}}, "text"),
        ({"json": {"text": text, "lang": "lat"}}, "not lat"),
        ({"json": {"text": text, "tagger": "../x"}}, "no tagger named"),
    ]:
        response = client.post("/api/entities", headers=editor_headers, **request_options)
        assert response.is_client_error
        assert cause in response.text
