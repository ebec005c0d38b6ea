"""The upgrade repairs what release 0.1.0 detached or duplicated."""

import sqlite3
import zipfile
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from store.ingest.source_records import list_sync_roots
from store.volumes import compute_resource_id
from tests.support.first_release import FIXTURE_PATH

EDITOR_HEADERS = {"Authorization": "Bearer an-editor-of-the-first-release"}
VOLUME_ID = "e037afbd5b1f7538"


@pytest.fixture
def release_database(tmp_path):
    with zipfile.ZipFile(FIXTURE_PATH) as archive:
        archive.extractall(tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / "rubricator.db", autocommit=True)) as database:
        database.row_factory = sqlite3.Row
        yield database


def copy_row(database, table, column, value, **changes):
    row = database.execute(f"SELECT * FROM {table} WHERE {column} = ?", [value]).fetchone()
    values = dict(row) | changes
    statement = f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})"
    return database.execute(statement, list(values.values())).lastrowid


def replace_page(database, number):
    """Do what release 0.1.0 did when an image moved: detach its page, and add one without work."""
    query = "SELECT * FROM pages WHERE volume_id = ? AND number = ?"
    page = database.execute(query, [VOLUME_ID, number]).fetchone()
    values = {"id": None, "number": number + 2, "page_class": "text", "score": 0.9}
    values["classification"] = page["machine_classification"]
    new_id = copy_row(database, "pages", "id", page["id"], **values)
    copy_row(database, "page_sources", "page_id", page["id"], page_id=new_id)
    copy_row(database, "page_contents", "page_id", page["id"], page_id=new_id)
    statement = "UPDATE page_contents SET content = coalesce(machine, content), machine = NULL"
    database.execute(f"{statement} WHERE page_id = ?", [new_id])
    database.execute("UPDATE pages SET position = NULL, revision = 1 WHERE id = ?", [page["id"]])


@pytest.mark.parametrize("numbers", [[1], [1, 2]], ids=["one scan", "whole volume"])
def test_detached_work_is_attached_again(release_database, numbers):
    for number in numbers:
        replace_page(release_database, number)
    context = AppContext()
    with TestClient(create_app(context), headers=EDITOR_HEADERS) as client:
        page = f"/iiif/{VOLUME_ID}/canvas"
        assert client.get(f"{page}/1/lines/2").json()["body"]["value"] == "in the Endeavour"
        assert client.get(f"{page}/3/lines").json() == client.get(f"{page}/1/lines").json()
        assert client.get("/api/unplaced").json()["total"] == 0
        (result,) = client.get("/api/search?q=class:miniature").json()["results"]
        assert result["page"] == 2
    context.search_index.close()
    context.database.close()


def test_public_duplicate_of_private_volume_is_hidden_and_sources_can_be_synced(release_database):
    query = "SELECT source FROM volumes WHERE id = ?"
    url = release_database.execute(query, [VOLUME_ID]).fetchone()["source"]
    duplicate_url = url.replace("https:", "http:")
    duplicate_id = compute_resource_id(duplicate_url)
    values = {"id": duplicate_id, "source": duplicate_url, "created": "2100-01-01 00:00:00"}
    copy_row(release_database, "volumes", "id", VOLUME_ID, **values)
    release_database.execute("UPDATE volumes SET private = 1 WHERE id = ?", [VOLUME_ID])
    context = AppContext()
    with TestClient(create_app(context)) as client, context.database.read() as connection:
        assert client.get("/api/volumes").json()["total"] == 0
        assert {record.url for record in list_sync_roots(connection)} == {url, duplicate_url}
    context.database.close()
