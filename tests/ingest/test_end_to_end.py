import json

import httpx
import pytest
from PIL import Image

from manifests.text.alto_writer import write_alto
from tests.support.pages import WORDS, get_word_box, render_word_page, render_word_pages
from tests.support.ports import find_free_port
from tests.support.presentation import list_schema_errors
from tests.support.shared import needs_shared
from tests.support.volumes import build_page_text

ENGLISH_PRINT = {"material": "print", "languages": ["eng"]}


def get_manifest_url(progress):
    assert progress["state"] == "done", progress
    return progress["volumes"][0]["manifest"]


def get_marker_words(server, progress):
    return [
        lines and lines[-1].split()[0]
        for lines in server.get_page_texts(get_manifest_url(progress))
    ]


def get_metadata(resource):
    entries = resource.get("metadata", [])
    return {entry["label"]["en"][0]: entry["value"].get("en", [""])[0] for entry in entries}


@pytest.mark.parametrize(("presentation", "api"), [(2, 2), (3, 3)])
def test_ingest_publishes_classes_text_mentions_and_search(server, library, presentation, api):
    source = library.add_volume(
        "v", render_word_pages(3), presentation=presentation, api=api, canvas_scale=0.5
    )
    progress = server.run_ingest(source)

    assert progress["pages"] == {"total": 3, "done": 3, "failed": 0, "skipped": 0}
    assert progress["errors"] == []
    assert "(detected)" in progress["volumes"][0]["note"]
    assert get_marker_words(server, progress) == list(WORDS[:3])
    assert len(library.image_requests) == 3
    manifest = server.client.get(get_manifest_url(progress)).json()
    assert "3 of 3 pages read" in get_metadata(manifest)["Automatic text"]
    canvas = manifest["items"][1]
    assert (canvas["width"], canvas["height"]) == (1000, 1400)
    assert 0 < float(get_metadata(canvas)["Class score"]) <= 1
    mentions = server.client.get(canvas["annotations"][1]["id"]).json()["items"]
    assert "London" in json.dumps(mentions)
    assert all(mention["generator"] for mention in mentions)

    (hit,) = server.client.get(manifest["service"][0]["@id"], params={"q": "bridge"}).json()[
        "resources"
    ]
    target, _, xywh = hit["on"].partition("#xywh=")
    x, y, width, height = map(int, xywh.split(","))
    assert target == canvas["id"]
    assert (x, y, x + width, y + height) == pytest.approx(get_word_box("bridge"), abs=14)


@needs_shared
def test_published_manifest_matches_schema(server, library):
    progress = server.run_ingest(
        library.add_volume("v", render_word_pages(2), presentation=2), **ENGLISH_PRINT
    )
    assert list_schema_errors(server.client.get(get_manifest_url(progress)).json()) == []


def test_invalid_source_reports_one_line_and_stores_nothing(server, library):
    volume_count = server.client.get("/api/volumes").json()["total"]
    for source, expected_text in {
        f"http://127.0.0.1:{find_free_port()}/manifest": "connect",
        f"{library.url}/missing": "404",
        library.add_document("page", "<!doctype html><html>A catalogue</html>"): "web page",
        library.add_document("other", {"hello": 1}): "manifest",
    }.items():
        progress = server.run_ingest(source)
        (error,) = progress["errors"]
        assert (progress["state"], progress["volumes"]) == ("failed", [])
        assert expected_text in error.lower()
        assert "\n" not in error
    assert server.client.get("/api/volumes").json()["total"] == volume_count


def test_only_new_pages_and_steps_are_run(server, library):
    source = library.add_volume("v", render_word_pages(2))
    first = server.run_ingest(source, steps=["classify"], material="print")
    assert get_marker_words(server, first) == [[], []]
    assert library.image_requests
    assert all("/max/" not in request.path for request in library.image_requests)

    assert get_marker_words(server, server.run_ingest(source, languages=["eng"])) == [
        "apple",
        "bridge",
    ]
    etag, request_count = (
        server.client.get(get_manifest_url(first)).headers["etag"],
        len(library.image_requests),
    )
    repeated = server.run_ingest(source)
    assert repeated["pages"]["done"] == 2
    assert server.client.get(get_manifest_url(repeated)).headers["etag"] == etag
    assert len(library.image_requests) == request_count


def test_correction_survives_page_insertion_and_reprocessing(server, library):
    source = library.add_volume("v", render_word_pages(3))
    canvases = library.documents["/v/manifest.json"]["items"]
    inserted_canvas = canvases.pop(0)
    url = get_manifest_url(server.run_ingest(source, **ENGLISH_PRINT))
    layer_url = server.client.get(url).json()["items"][0]["annotations"][0]["id"]
    line = server.client.get(server.client.get(layer_url).json()["items"][-1]["id"])
    corrected_line = line.json() | {"body": {"type": "TextualBody", "value": "viaduct is the word"}}
    server.client.put(
        line.url, json=corrected_line, headers={"If-Match": line.headers["etag"]}
    ).raise_for_status()

    canvases.insert(0, inserted_canvas)
    assert get_marker_words(server, server.run_ingest(source, reprocess=True)) == [
        "apple",
        "viaduct",
        "candle",
    ]
    assert server.client.get(line.url).json()["body"]["value"] == "viaduct is the word"


def test_page_failure_is_isolated_and_retryable(server, library):
    source = library.add_volume("v", render_word_pages(3))
    library.documents["/v/manifest.json"]["items"].append(
        {"type": "Canvas", "width": 9, "height": 9}
    )
    library.inject_fault(
        "/images/v/1/", 200, times=None, body=b"<html>Checking your browser</html>"
    )
    ingest_id = server.submit_ingest(source, **ENGLISH_PRINT)
    progress = server.wait_for_ingest(ingest_id)
    assert progress["pages"] == {"total": 4, "done": 2, "failed": 1, "skipped": 1}
    assert [error.partition(":")[0] for error in progress["errors"]] == ["v, page 2"]

    library.clear_faults()
    server.client.post(f"/api/ingests/{ingest_id}/retry").raise_for_status()
    progress = server.wait_for_ingest(ingest_id)
    assert progress["pages"] == {"total": 4, "done": 3, "failed": 0, "skipped": 1}
    assert (progress["errors"], get_marker_words(server, progress)) == ([], [*WORDS[:3], []])


def test_ingest_finishes_when_all_images_are_missing(server, library):
    library.inject_fault("/images/", 404, times=None)
    progress = server.run_ingest(library.add_volume("v", render_word_pages(5)))
    assert progress["pages"] == {"total": 5, "done": 0, "failed": 5, "skipped": 0}


def test_source_text_is_imported_unless_own_ocr_is_set(server, library):
    source = library.add_volume("v", render_word_pages(2))
    alto = library.add_document(
        "0.xml", write_alto(build_page_text("Transcribed in London by the library"))
    )
    for canvas, url in zip(
        library.documents["/v/manifest.json"]["items"], (alto, f"{alto}x"), strict=True
    ):
        canvas["seeAlso"] = [{"id": url, "type": "Dataset", "format": "application/alto+xml"}]
    assert get_marker_words(server, server.run_ingest(source, material="print")) == [
        "Transcribed",
        "bridge",
    ]
    assert get_marker_words(server, server.run_ingest(source, own_ocr=True)) == ["apple", "bridge"]


def test_blank_page_has_no_text(server, library):
    images = [render_word_page("apple"), Image.new("L", (1000, 1400), 240)]
    assert get_marker_words(
        server, server.run_ingest(library.add_volume("v", images), **ENGLISH_PRINT)
    ) == [
        "apple",
        [],
    ]


def test_volume_from_private_host_is_private_by_default(server, library):
    source = library.add_volume("v", render_word_pages(1))
    assert (
        server.get_anonymously(
            get_manifest_url(server.run_ingest(source, **ENGLISH_PRINT))
        ).status_code
        == 404
    )
    response = server.get_anonymously(get_manifest_url(server.run_ingest(source, public=True)))
    assert response.status_code == 200
    assert response.headers["access-control-allow-origin"] == "*"


def test_uploaded_manifest_or_url_list_is_ingested(server, library):
    source = library.add_volume("v", render_word_pages(1))
    for file in (
        ("saved.json", httpx.get(source).content),
        ("list.csv", f"Title;URL\nV;{source}\n"),
    ):
        response = server.client.post(
            "/api/ingests/upload", files={"file": file}, data={"options": json.dumps(ENGLISH_PRINT)}
        )
        assert get_marker_words(server, server.wait_for_ingest(response.json()["id"])) == ["apple"]


def test_errors_redact_private_urls_without_token(server, library):
    library.inject_fault("/images/", 404, times=None)
    members = [library.add_volume("secret", render_word_pages(1)), f"{library.url}/secret/missing"]
    ingest_id = server.submit_ingest(
        library.add_collection("c", members), f"{library.url}/m?key=secret"
    )
    assert sum("secret" in error for error in server.wait_for_ingest(ingest_id)["errors"]) == 3
    response = server.get_anonymously(f"/api/ingests/{ingest_id}")
    assert "secret" not in response.text
    assert ["404" in error for error in response.json()["errors"]] == [True, False, True]


def test_repairs_are_listed(server, library):
    source = library.add_volume("v", render_word_pages(2))
    del library.documents["/v/manifest.json"]["items"][0]["id"]
    (volume,) = server.run_ingest(source, steps=["entities"])["volumes"]
    (repair,) = server.client.get(f"/api/volumes/{volume['id']}/repairs").json()
    assert repair.startswith("1 of 2 pages: The canvas's id is missing")


def test_manifest_with_unsupported_images_is_still_published(server, library):
    source = library.add_volume("v", render_word_pages(1))
    painting = library.documents["/v/manifest.json"]["items"][0]["items"][0]["items"][0]
    rotation_selector = {"type": "ImageApiSelector", "rotation": "12"}
    painting["body"] = {
        "type": "SpecificResource",
        "source": painting["body"],
        "selector": rotation_selector,
    }
    progress = server.run_ingest(source)
    assert progress["pages"]["skipped"] == 1
    assert len(server.client.get(get_manifest_url(progress)).json()["items"]) == 1
