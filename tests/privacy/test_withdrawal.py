"""Visibility when a source is withdrawn or restored, and when users and ingests disagree."""

import pytest

from tests.support.pages import render_word_pages

NO_MODELS = {"steps": ["entities"]}
MANIFEST_PATH = "/v/manifest.json"


def ingest_volume(server, url, **options):
    return server.run_ingest(url, **NO_MODELS, **options)["volumes"][0]["id"]


def get_reason(server, volume):
    """Return the privacy reason, after checking that anonymous access agrees with it."""
    reason = server.client.get(f"/api/volumes/{volume}").json()["privacy_reason"]
    assert server.get_anonymously(f"/iiif/{volume}/manifest").status_code == (
        404 if reason else 200
    )
    return reason


def set_public(server, path, public):
    server.client.patch(f"/api/{path}", json={"public": public}).raise_for_status()


def list_public_collections(server):
    return {item["label"] for item in server.get_anonymously("/api/collections").json()}


@pytest.fixture
def source(public_library):
    return public_library.add_volume("v", render_word_pages(1))


def reingest_with_fault(server, library, source, *fault, **fault_options):
    library.inject_fault(source.removeprefix(library.url), *fault, times=None, **fault_options)
    assert server.run_ingest(source, **NO_MODELS)["state"] == "failed"
    library.clear_faults()


def test_published_volume_is_private_while_source_is_withdrawn(server, library, source):
    volume = ingest_volume(server, source, public=True)
    for status in (401, 403, 404, 410):
        reingest_with_fault(server, library, source, status, body=b"<h1>Forbidden</h1>")
        assert get_reason(server, volume) == "withdrawn"
        stored = server.client.get(f"/api/volumes/{volume}").json()
        assert f"HTTP {status}" in stored["privacy_note"]
        assert stored["page_count"] == 1
        ingest_volume(server, source)
        assert get_reason(server, volume) is None


def test_outage_or_challenge_changes_nothing(server, library, source):
    volume = ingest_volume(server, source)
    for status, options in (
        (403, {"headers": {"cf-mitigated": "challenge"}}),
        (403, {"body": b"<title>Just a moment...</title>"}),
        (403, {"headers": {"Retry-After": "1"}}),
        (200, {"body": b"<html>Making sure you're not a bot!"}),
        (500, {}),
        (429, {"headers": {"Retry-After": "0"}}),
    ):
        reingest_with_fault(server, library, source, status, **options)
        assert get_reason(server, volume) is None, (status, options)


def test_choice_during_withdrawal_outlasts_it(server, library, source):
    volume = ingest_volume(server, source)
    reingest_with_fault(server, library, source, 404)
    set_public(server, f"volumes/{volume}", True)
    reingest_with_fault(server, library, source, 404)
    assert get_reason(server, volume) is None
    set_public(server, f"volumes/{volume}", False)
    ingest_volume(server, source)
    assert get_reason(server, volume) == "choice"


def test_withdrawn_collection_is_private_but_its_volumes_are_not(server, library, source):
    collection = library.add_collection("c", [source])
    volume = ingest_volume(server, collection)
    reingest_with_fault(server, library, collection, 410)
    assert (list_public_collections(server), get_reason(server, volume)) == (set(), None)
    ingest_volume(server, collection)
    assert list_public_collections(server) == {"c"}


def test_retry_of_old_public_ingest_keeps_volume_private(server, library, source):
    library.inject_fault(MANIFEST_PATH, 400)
    old_ingest = server.run_ingest(source, **NO_MODELS, public=True)["id"]
    volume = ingest_volume(server, source)
    set_public(server, f"volumes/{volume}", False)
    server.client.post(f"/api/ingests/{old_ingest}/retry").raise_for_status()
    assert server.wait_for_ingest(old_ingest)["state"] == "done"
    assert get_reason(server, volume) == "choice"


def test_new_restriction_overrides_earlier_publication(server, library):
    source = library.add_volume("v", render_word_pages(1))
    volume = ingest_volume(server, source, public=True)
    ingest_volume(server, source)
    assert get_reason(server, volume) is None
    library.documents[MANIFEST_PATH]["service"] = {"profile": "http://iiif.io/api/auth/1/external"}
    ingest_volume(server, source)
    assert get_reason(server, volume) == "authentication"


def test_ingested_collection_is_no_more_visible_than_its_volumes(server, library):
    source = library.add_volume("v", render_word_pages(1))
    volume = ingest_volume(server, source, collection="Embargoed/Donor files")
    assert list_public_collections(server) == set()
    for public in (True, False, True):
        set_public(server, f"volumes/{volume}", public)
        assert list_public_collections(server) == (
            {"Embargoed", "Donor files"} if public else set()
        )
    server.client.delete(f"/api/volumes/{volume}").raise_for_status()
    assert list_public_collections(server) == set()
    set_public(server, f"collections/{server.client.get('/api/collections').json()[0]['id']}", True)
    assert list_public_collections(server) == {"Donor files"}


def test_deleted_private_volume_is_not_found_and_returns_as_private(server, source):
    volume = ingest_volume(server, source, public=False)
    server.client.delete(f"/api/volumes/{volume}").raise_for_status()
    assert server.get_anonymously(f"/iiif/{volume}/manifest").status_code == 404
    assert server.client.get(f"/iiif/{volume}/manifest").status_code == 410
    assert get_reason(server, ingest_volume(server, source)) == "choice"
