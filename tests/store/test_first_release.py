"""Data written by release 0.1.0 must remain fully readable in every later release.

The fixture is that release's data directory after a set of user edits, an ingest of one scan and
the training of a classifier. A backup has the same layout. Never regenerate it: add another
fixture for a later release.
"""

import zipfile

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.services.backups import restore_backup
from app.settings import Settings
from tests.support.first_release import FIXTURE_PATH, VOLUME_ID
from tests.support.pages import render_word_page
from tests.support.server import run_rubricator

EDITOR_HEADERS = {"Authorization": "Bearer an-editor-of-the-first-release"}


@pytest.fixture(params=["in place", "restored to postgresql"])
def release_client(request, tmp_path):
    url = None
    if request.param == "in place":
        with zipfile.ZipFile(FIXTURE_PATH) as archive:
            archive.extractall(tmp_path / "data")
    else:
        url = request.getfixturevalue("postgres").create_database()
    context = AppContext(Settings(database_url=url))
    if url:
        restore_backup(context, FIXTURE_PATH)
    context.set_listen_url("http://testserver")
    with TestClient(create_app(context), headers=EDITOR_HEADERS) as client:
        yield client
    context.search_index.close()
    context.database.close()


def test_release_data_is_readable_and_editable(release_client):
    def get_json(url):
        return release_client.get(url).raise_for_status().json()

    first, second = get_json(f"/iiif/{VOLUME_ID}/manifest")["items"]
    lines, names, notes = (get_json(page["id"])["items"] for page in first["annotations"])
    assert [(line["id"], line["body"]["value"]) for line in lines] == [
        (f"http://testserver/iiif/{VOLUME_ID}/canvas/1/lines/1", "James Cook left Plymouth"),
        (f"http://testserver/iiif/{VOLUME_ID}/canvas/1/lines/2", "in the Endeavour"),
    ]
    assert lines[0]["target"].endswith("#xywh=100,100,480,40")
    assert len(names) == 2
    assert get_json(notes[0]["id"])["ours"] == [1]
    assert get_json("/api/search?q=class:miniature")["results"][0]["canvas"] == second["id"]
    (cook,) = get_json("/api/entities?q=Cook")["entities"]
    assert cook["mentions"] == 2
    assert [collection["label"] for collection in get_json("/api/collections")] == ["Voyages"]

    (scan,) = get_json("/api/search?q=apple")["results"]
    assert release_client.get(scan["image"]).headers["content-type"] == "image/jpeg"
    assert release_client.get(scan["manifest"], headers={"Authorization": ""}).status_code == 404

    correction = min(change["id"] for change in get_json("/api/changes")["changes"])
    release_client.post(f"/api/changes/{correction}/undo").raise_for_status()
    assert get_json(lines[1]["id"])["body"]["value"] == "in the Endcavour"


def test_release_classifier_still_classifies(tmp_path):
    with zipfile.ZipFile(FIXTURE_PATH) as archive:
        archive.extractall(tmp_path / "data")
    render_word_page("apple").save(tmp_path / "page.png")
    result = run_rubricator("classify", tmp_path / "page.png", "--classifier", "ours", "--json")
    assert '"label":"written"' in result.stdout.replace(" ", ""), result.stderr
