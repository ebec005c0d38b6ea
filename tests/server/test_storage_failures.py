"""A full disk, and the caching of error responses."""

import errno
import shutil
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from tests.support.volumes import add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])


def test_committed_write_succeeds_although_indexing_fails(
    context, client, admin_headers, monkeypatch
):
    def fail_to_index():
        raise OSError(errno.ENOSPC, "No space left on device")

    volume = add_volume(context, ["one"])
    assert client.get("/health").status_code == 200
    monkeypatch.setattr(context.search_index, "_update_index", fail_to_index)
    body = {"label": "plate", "pages": [{"volume": volume, "page": 1}]}
    assert client.post("/api/labels", json=body, headers=admin_headers).is_success
    assert "plate" in client.get(f"/iiif/{volume}/manifest").text
    health = client.get("/health")
    assert health.status_code == 503 and "disk" in health.json()["detail"]


@sqlite_only
def test_write_to_full_database_stores_nothing_and_says_so(context, client, admin_headers):
    volume = add_volume(context, ["one"])
    canvas = client.get(f"/iiif/{volume}/manifest").json()["items"][0]["id"]
    event.listen(
        context.database.engine,
        "checkout",
        lambda connection, *_: connection.execute("PRAGMA max_page_count = 1"),
    )
    note = {"type": "Annotation", "target": canvas, "body": {"value": "gloss " * 8000}}
    response = client.post(f"/iiif/{volume}/annotations/", json=note, headers=admin_headers)
    assert response.status_code == 503 and "not stored" in response.json()["detail"]
    assert "gloss" not in client.get(f"/iiif/{volume}/canvas/1/notes").text
    assert client.get("/health").status_code == 503


@sqlite_only
def test_health_reports_full_disk_before_any_write(client, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    response = client.get("/health")
    assert response.status_code == 503 and "is full" in response.json()["detail"]


@sqlite_only
def test_errors_are_not_cacheable(context, client, admin_headers):
    volume = add_volume(context, ["one"])
    client.delete(f"/api/volumes/{volume}", headers=admin_headers).raise_for_status()
    for path in (f"/iiif/{volume}/manifest", f"/volumes/{volume}", "/static/x", "/api/tokens/x"):
        for headers in ({}, {"Accept": "text/html"}, admin_headers):
            response = client.get(path, headers=headers)
            assert response.is_error and response.headers["cache-control"] == "no-store", path
