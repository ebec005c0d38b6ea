import pytest

from store.entities.resolution import resolve_entities
from tests.support.volumes import add_volume

NAMES = dict.fromkeys(["James Cook", "JAMES COOK", "Joseph Banks", "Daniel Solander"], "PER")
TEXT = "Then James Cook met Joseph Banks and Daniel Solander.\nJAMES COOK sailed."


def add_resolved_volume(context, label):
    volume = add_volume(context, [TEXT], label=label, names=NAMES)
    with context.database.write() as connection:
        resolve_entities(connection, volume)


def get_all_entities(client):
    entities = client.get("/api/entities").json()["entities"]
    return {
        entity["name"]: client.get(f"/api/entities/{entity['id']}").json() for entity in entities
    }


@pytest.fixture
def edited(context, client, editor_headers):
    """The entities before each of four edits, and the edits, newest first."""
    add_resolved_volume(context, "A Voyage")
    first = get_all_entities(client)
    cook, banks, solander = (
        first[name] for name in ("James Cook", "Joseph Banks", "Daniel Solander")
    )
    uppercase_variant = next(
        variant["id"] for variant in cook["variants"] if variant["text"].isupper()
    )
    states = []
    for method, path, body in [
        ("POST", f"{banks['id']}/merge", {"entities": [solander["id"]]}),
        ("POST", f"{cook['id']}/merge", {"entities": [banks["id"]]}),
        ("PATCH", cook["id"], {"name": "Crew", "type": "ORG", "authority": "https://a.example/1"}),
        ("POST", f"{cook['id']}/split", {"variants": [uppercase_variant]}),
    ]:
        states.append(get_all_entities(client))
        client.request(
            method, f"/api/entities/{path}", json=body, headers=editor_headers
        ).raise_for_status()

    def get_history(entity):
        return client.get(f"/api/entities/{entity['id']}/changes", headers=editor_headers).json()[
            "changes"
        ]

    return states, get_history, cook, banks


def undo_change(client, change, headers):
    return client.post(f"/api/entities/changes/{change['id']}/undo", headers=headers)


def test_edits_record_author_and_undo_in_reverse_order(client, admin_headers, edited):
    states, history, cook, banks = edited
    changes = history(cook)
    assert {change["author"] for change in changes} == {"cataloguer"}
    rejected = undo_change(client, changes[-1], admin_headers)
    assert rejected.status_code == 400 and "Split JAMES COOK from Crew" in rejected.text
    for change in changes:
        assert undo_change(client, change, admin_headers).status_code == 204
        assert get_all_entities(client) == states.pop()
    assert undo_change(client, changes[0], admin_headers).status_code == 404
    undone, active = history(banks)
    assert (undone["undone_by"], active["undone_by"]) == ("admin", None)
    page = client.get(f"/entities/{banks['id']}/edit", headers=admin_headers).text
    assert "undone by <bdi>admin</bdi>" in page and "<bdi>cataloguer</bdi>" in page
    assert f"POST /api/entities/changes/{active['id']}/undo" in page
    assert f"changes/{undone['id']}/undo" not in page
    undo_change(client, active, admin_headers)
    assert get_all_entities(client) == states.pop()


def test_undo_regroups_volume_added_after_edits(context, client, admin_headers, edited):
    _, history, cook, banks = edited
    add_resolved_volume(context, "Another Voyage")
    for change in history(cook):
        undo_change(client, change, admin_headers).raise_for_status()
    undo_change(client, history(banks)[-1], admin_headers).raise_for_status()
    mentions = {name: entity["mentions"] for name, entity in get_all_entities(client).items()}
    assert mentions == {"James Cook": 4, "Joseph Banks": 2, "Daniel Solander": 2}
