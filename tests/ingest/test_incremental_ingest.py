"""Which work a repeated ingest of the same volume redoes."""

import copy
import io
import json

import msgspec
import pytest
from PIL import Image

from models.classification.sequence_smoothing import smooth_classifications
from models.imaging.decoding import open_image
from models.ocr.tesseract import language_packs
from models.page import PageText, Size
from store.pages import list_pages
from store.volumes import get_volume
from tests.support.pages import render_word_page, render_word_pages
from tests.support.server import wait_until
from workers.ingest import volume_processor
from workers.pipeline.ocr import recognition

pytestmark = pytest.mark.parametrize("database_url", [None])
ENGLISH_PRINT = {"material": "print", "languages": ["eng"]}


def get_canvases(library, name="v"):
    return library.documents[f"/{name}/manifest.json"]["items"]


def get_image_body(canvas):
    return canvas["items"][0]["items"][0]["body"]


def get_marker_words(server, progress):
    texts = server.get_page_texts(progress["volumes"][0]["manifest"])
    return [lines[-1].split()[0] if lines else None for lines in texts]


def count_ocr_plannings(server):
    return sum(call[0] == "plan_ocr_from_encoded_images" for call in server.calls)


def encode_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def test_unrecognized_pages_are_retried_after_language_pack_is_installed(
    server, library, monkeypatch, tmp_path
):
    system_directory = language_packs.get_pack_directory()
    (pack_directory := tmp_path / "packs").mkdir()
    for name in ("eng", "osd"):
        (pack_directory / f"{name}.traineddata").symlink_to(
            system_directory / f"{name}.traineddata"
        )
    monkeypatch.setattr(language_packs, "get_pack_directory", lambda: pack_directory)
    recognize_page = recognition.recognize_page

    def recognize_if_french_is_installed(image, *arguments):
        if image.width == 900 and "fra" not in language_packs.list_installed_languages():
            return recognition.OcrResult(PageText(Size(*image.size), ()), "", unread="No pack.")
        return recognize_page(image, *arguments)

    monkeypatch.setattr(recognition, "recognize_page", recognize_if_french_is_installed)
    source = library.add_volume(
        "v", [render_word_page("apple"), render_word_page("bridge").resize((900, 1260))]
    )
    assert get_marker_words(server, server.run_ingest(source, material="print")) == ["apple", None]
    server.pop_page_jobs()
    server.run_ingest(source)
    assert server.calls == []

    (pack_directory / "fra.traineddata").symlink_to(system_directory / "fra.traineddata")
    assert get_marker_words(server, server.run_ingest(source)) == ["apple", "bridge"]
    assert (count_ocr_plannings(server), len(server.pop_page_jobs())) == (1, 1)


@pytest.mark.parametrize("option", [{"languages": ["eng"]}, {"max_size": 1200}])
def test_changed_ocr_option_repeats_planning_and_ocr(server, library, option):
    source = library.add_volume("v", render_word_pages(1))
    server.run_ingest(source, material="print", steps=["ocr"])
    server.pop_page_jobs()
    server.run_ingest(source, steps=["ocr"], **option)
    assert (count_ocr_plannings(server), len(server.pop_page_jobs())) == (1, 1)


def test_volume_is_replanned_when_most_pages_are_added(server, library):
    source = library.add_volume("v", render_word_pages(4))
    all_canvases = get_canvases(library)[:]
    for count, expected in ((1, 1), (2, 0), (4, 1)):
        get_canvases(library)[:] = all_canvases[:count]
        server.calls.clear()
        server.run_ingest(source, steps=["ocr"], **ENGLISH_PRINT)
        assert count_ocr_plannings(server) == expected


def test_only_changed_image_invalidates_page_results(server, library):
    source = library.add_volume("v", render_word_pages(2))
    server.run_ingest(source, **ENGLISH_PRINT)
    server.pop_page_jobs()
    first, second = map(get_image_body, get_canvases(library))
    first["id"] += "?token=changed"
    first["service"][0]["profile"] = "level1"
    second["height"] += 1
    server.run_ingest(source)
    assert len(server.pop_page_jobs()) == 1


def test_changed_source_text_is_imported_again(server, library):
    source = library.add_volume("v", render_word_pages(1))
    (canvas,) = get_canvases(library)
    for text in ("first reading", "second reading"):
        line = {"type": "Annotation", "motivation": "supplementing"}
        line["body"] = {"type": "TextualBody", "value": text}
        line["target"] = f"{canvas['id']}#xywh=10,10,300,40"
        canvas["annotations"] = [{"type": "AnnotationPage", "items": [line]}]
        assert (
            get_marker_words(server, server.run_ingest(source, **ENGLISH_PRINT)) == text.split()[:1]
        )


def test_placeholder_image_is_retried_and_never_overwrites_results(server, library):
    source = library.add_volume("v", render_word_pages(1), api=None)
    placeholder = {
        "status": 200,
        "times": None,
        "body": encode_jpeg(Image.new("L", (300, 300), 200)),
    }
    library.inject_fault("/images/", **placeholder)
    progress = server.run_ingest(source, **ENGLISH_PRINT)
    with server.context.database.read() as connection:
        assert "placeholder" in list_pages(connection, progress["volumes"][0]["id"])[0].note

    library.clear_faults()
    assert get_marker_words(server, server.run_ingest(source)) == ["apple"]

    library.inject_fault("/images/", **placeholder)
    server.context.image_fetcher.cache._evict_to_size(0)
    progress = server.run_ingest(source, reprocess=True)
    assert (progress["pages"]["failed"], get_marker_words(server, progress)) == (1, ["apple"])


def test_image_replaced_during_processing_is_processed_again(server, library):
    source = library.add_volume("v", render_word_pages(1))
    library.add_volume("later", [render_word_page("bridge").resize((900, 1260))])
    second_ingest_ids = []

    def replace_image(function_name, *_):
        if function_name == "run_page_pipeline" and not second_ingest_ids:
            (canvas,), (new_canvas,) = get_canvases(library), get_canvases(library, "later")
            service = get_image_body(canvas)["service"][0]["id"]
            library.add_image("images/v/0", library.services["/images/later/0"].picture.source)
            canvas |= copy.deepcopy(new_canvas)
            get_image_body(canvas)["service"][0]["id"] = service
            second_ingest_ids.append(server.submit_ingest(source))
            wait_until(lambda: server.get_progress(second_ingest_ids[0])["volumes"])

    server.before_call = replace_image
    server.run_ingest(source, **ENGLISH_PRINT)
    assert get_marker_words(server, server.wait_for_ingest(second_ingest_ids[0])) == ["bridge"]


def test_entities_step_skips_pages_without_text(server, library):
    progress = server.run_ingest(library.add_volume("v", render_word_pages(2)), steps=["entities"])
    assert progress["pages"] == {"total": 2, "done": 0, "failed": 0, "skipped": 2}


EXPLICIT_OPTIONS = {
    "languages": ["eng"],
    "reader": "medieval",
    "max_size": 800,
    "material": "print",
    "classifier": "office",
    "tagger": "historical",
}


def get_stored_options(server, progress):
    with server.context.database.read() as connection:
        volume = get_volume(connection, progress["volumes"][0]["id"], include_private=True)
    return json.loads(msgspec.json.encode(volume.plan.options))


@pytest.mark.parametrize(
    ("reprocess_options", "expected"),
    [
        ({}, {"classifier": "office"}),
        ({"languages": ["eng"]}, {"languages": ["eng"], "classifier": "office"}),
        ({"steps": ["ocr"]}, {"material": "print", "classifier": "office", "tagger": "historical"}),
    ],
)
def test_reprocess_clears_omitted_options_of_its_steps(
    server, library, reprocess_options, expected
):
    source = library.add_volume("v", render_word_pages(1))
    server.run_ingest(source, **EXPLICIT_OPTIONS)
    assert get_stored_options(server, server.run_ingest(source)) == EXPLICIT_OPTIONS
    server.pop_page_jobs()

    progress = server.run_ingest(source, reprocess=True, **reprocess_options)
    assert get_stored_options(server, progress) == expected
    (job,) = server.pop_page_jobs()
    assert not job.plan.ocr_plan.is_htr_only
    assert job.plan.ocr_plan.is_language_detected == ("languages" not in expected)
    assert open_image(job.image).height == 1400


def test_reprocess_endpoint_keeps_volume_options(server, library):
    progress = server.run_ingest(library.add_volume("v", render_word_pages(1)), **EXPLICIT_OPTIONS)
    server.pop_page_jobs()
    response = server.client.post(f"/api/volumes/{progress['volumes'][0]['id']}/reprocess")
    progress = server.wait_for_ingest(response.json()["id"])
    assert get_stored_options(server, progress) == EXPLICIT_OPTIONS
    assert len(server.pop_page_jobs()) == 1


def test_smoothing_runs_outside_write_transactions(server, library, monkeypatch):
    smoothed_page_counts = []

    def write_then_smooth(classifications, roles):
        with server.context.database.write():  # This would block inside another write.
            smoothed_page_counts.append(len(classifications))
        return smooth_classifications(classifications, roles)

    monkeypatch.setattr(volume_processor, "smooth_classifications", write_then_smooth)
    source = library.add_volume("v", render_word_pages(3))
    assert server.run_ingest(source, steps=["classify"], material="print")["errors"] == []
    assert smoothed_page_counts == [3]
