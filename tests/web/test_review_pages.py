"""The quality, review, history and ingest pages, and the messages of forms."""

import re

import pytest
from sqlalchemy import insert, update

from models.ingest_options import IngestOptions
from models.ocr.tesseract.language_packs import format_missing_pack_message
from store.collections import create_collection, get_parent_collection_ids, list_collections
from store.corrections.operations import correct_line
from store.pages import get_page, update_page
from store.schema.core_tables import sources, tasks
from store.volumes import get_volume
from tests.support.volumes import LIBRARY_URL, add_volume

pytestmark = pytest.mark.parametrize("database_url", [None])


def test_typed_class_is_lowercased_and_offered_at_once(context, client, editor_headers):
    volume = add_volume(context, ["one", "two", "three"])
    for page, label in ((1, "Herbal"), (2, "TEXT")):
        body = {"label": label, "pages": [{"volume": volume, "page": page}]}
        client.post("/api/labels", json=body, headers=editor_headers).raise_for_status()
    changes = client.get("/api/changes", headers=editor_headers).json()["changes"]
    assert [change["new"] for change in changes] == ["text", "herbal"]
    assert "Labelled herbal." in client.get("/review", headers=editor_headers).text
    page = client.get(f"/volumes/{volume}/pages/3", headers=editor_headers)
    assert '<option value="herbal">' in page.text
    assert "A Voyage North" in client.get("/review/history", headers=editor_headers).text


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/api/collections", {}, "The field “label” is required."),
        (
            "/api/labels",
            {"label": "a", "pages": []},
            "The field “pages” must have at least 1 item.",
        ),
        ("/api/labels", None, "The request body is required."),
        ("/api/changes/x/undo", None, "The parameter “change” must be a valid integer."),
    ],
)
def test_validation_error_is_a_sentence(client, admin_headers, path, body, expected):
    assert client.post(path, json=body, headers=admin_headers).json() == {"detail": expected}


def test_manifest_omits_shell_command_of_processing_note(context, client):
    volume = add_volume(context, [""])
    with context.database.write() as connection:
        page_id = get_page(connection, volume, 1).id
        update_page(connection, page_id, notes={"ocr": format_missing_pack_message("pol")})
    manifest = client.get(f"/iiif/{volume}/manifest").text
    assert "no pack" in manifest
    assert "install" not in manifest


def test_quality_lists_worst_pages_and_follows_corrections(context, client, editor_headers):
    volume = add_volume(context, ["a good page", "a doubtful line\nand one more"])
    with context.database.write() as connection:
        for number, quality in ((1, 0.75), (2, 0.6)):
            update_page(connection, get_page(connection, volume, number).id, quality=quality)

    def list_page_numbers():
        html = client.get(f"/quality/{volume}", headers=editor_headers).text
        return re.findall(r"pages/(\d)\?tab=lines#line-(\d)", html)

    def get_text_quality():
        with context.database.read() as connection:
            return get_volume(connection, volume, include_private=True).text_quality

    assert list_page_numbers() == [("2", "1"), ("2", "2"), ("1", "1")]
    with context.database.write() as connection:
        page = get_page(connection, volume, 2)
        change = correct_line(connection, page, 1, "a certain line", None, "editor", lambda _: ())
    assert list_page_numbers() == [("1", "1"), ("2", "2")]
    assert get_text_quality() == pytest.approx((3 * 0.75 + 6 * 0.8) / 9)
    client.post(f"/api/changes/{change}/undo", headers=editor_headers)
    assert get_text_quality() == pytest.approx((3 * 0.75 + 6 * 0.6) / 9)


def test_ingest_joins_collection_by_id_among_namesakes(context, client, admin_headers):
    with context.database.write() as connection:
        outer = create_collection(connection, "Donors", None, private=True)
        ids = [create_collection(connection, "A/B", parent, True) for parent in (outer, None, None)]
    form = client.get("/", headers=admin_headers).text
    assert f'"{ids[0]}">Donors › A/B<' in form
    assert f'"{ids[1]}">A/B ({ids[1][:6]})<' in form
    volume = add_volume(context, ["text"])
    body = {"sources": [f"{LIBRARY_URL}/a-voyage-north/manifest"], "collection_id": ids[1]}
    for changes, status in (({"collection": "X"}, 400), ({"collection_id": "x"}, 404), ({}, 202)):
        response = client.post("/api/ingests", json=body | changes, headers=admin_headers)
        assert response.status_code == status
    with context.database.read() as connection:
        assert get_parent_collection_ids(connection, volume) == {ids[1]}
        assert len(list_collections(connection, include_private=True)) == 4


def test_ingests_are_paged_and_count_failed_sources(context, client, admin_headers):
    ids = [context.submit_ingest([f"{LIBRARY_URL}/{n}"], IngestOptions(), "a") for n in range(26)]
    with context.database.write() as connection:
        connection.execute(update(sources).values(state="failed", error="Not found."))
    assert "offset=25" in client.get("/ingests", headers=admin_headers).text
    last_page = client.get("/ingests?offset=25", headers=admin_headers).text
    assert [ingest_id for ingest_id in ids if ingest_id in last_page] == ids[:1]
    assert "1 source failed" in last_page


def test_cancelled_ingest_keeps_names_of_finished_pages(context, client, admin_headers):
    volume = add_volume(context, ["James Cook", None], names={"James Cook": "PER"})
    ingest = context.submit_ingest([f"{LIBRARY_URL}/manifest"], IngestOptions(), "admin")
    with context.database.write() as connection:
        statement = update(sources).values(state="harvested", volume_id=volume, total=2, done=1)
        source_id = connection.scalar(statement.returning(sources.c.id))
        task = {"source_id": source_id, "page_id": get_page(connection, volume, 2).id}
        connection.execute(insert(tasks), task)
    assert "still being read: 1 page to go" in client.get(f"/volumes/{volume}").text
    client.post(f"/api/ingests/{ingest}/cancel", headers=admin_headers).raise_for_status()
    page = client.get(f"/volumes/{volume}").text
    assert "James Cook" in page
    assert "still being read" not in page
