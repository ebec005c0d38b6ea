import pytest

from models.errors import SetupError
from models.imaging.decoding import open_image
from tests.support.pages import render_word_page, render_word_pages
from workers.execution.process_pool import WorkerError
from workers.pipeline import classification_step

pytestmark = pytest.mark.parametrize("database_url", [None])


def test_sample_that_crashes_worker_fails_only_its_page(server, library):
    def crash_on_narrow_image(function_name, argument, *_):
        images = {
            "plan_ocr_from_encoded_images": argument,
            "extract_encoded_image_features": [argument],
        }.get(function_name)
        images = [argument.image] if function_name == "run_page_pipeline" else images or []
        if any(open_image(image).width == 900 for image in images):
            raise WorkerError("The worker crashed.")

    server.before_call = crash_on_narrow_image
    crashing_image = render_word_page("apple").resize((900, 1260))
    progress = server.run_ingest(library.add_volume("v", [crashing_image, *render_word_pages(2)]))
    assert progress["pages"] == {"total": 3, "done": 2, "failed": 1, "skipped": 0}
    assert progress["errors"] == ["v, page 1: The worker crashed."]


def test_failed_samples_are_replaced(server, library):
    for missing_index in (2, 4):
        library.inject_fault(f"/images/v/{missing_index}/", 404, times=None)
    server.run_ingest(library.add_volume("v", render_word_pages(8)), steps=["classify"])
    assert sum(call[0] == "extract_encoded_image_features" for call in server.calls) >= 3


def test_failed_model_download_is_attempted_once_for_all_volumes(server, library, monkeypatch):
    attempts = []

    def fail_preparation():
        attempts.append(1)
        raise SetupError("Connect to the internet once.")

    monkeypatch.setattr(classification_step, "prepare_models", fail_preparation)
    progress = server.run_ingest(
        *(library.add_volume(name, render_word_pages(1)) for name in "abcd")
    )
    assert (len(attempts), len(progress["errors"]), progress["pages"]["failed"]) == (1, 4, 4)
