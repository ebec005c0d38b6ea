"""Only a fault in the request gives HTTP 400."""

import io
import os

import pytest

from app.server.error_handlers import get_error_status
from app.services import inference
from models import errors
from tests.support.pages import render_word_page
from tests.support.volumes import add_volume
from workers.execution.process_pool import WorkerError, WorkerPool
from workers.http import errors as http_errors


@pytest.fixture
def database_url():
    return None


class CrashingPool(WorkerPool):
    def submit_call(self, *_):
        return super().submit_call(os._exit, 1)


def list_error_types(module):
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__
    ]


@pytest.fixture
def png_data():
    file = io.BytesIO()
    render_word_page("apple").save(file, "PNG")
    return file.getvalue()


def test_only_input_errors_map_to_400():
    error_types = [*list_error_types(errors), *list_error_types(http_errors), WorkerError]
    assert {error_type for error_type in error_types if get_error_status(error_type) == 400} == {
        errors.BadInputError,
        errors.LimitError,
        errors.UnavailableOptionError,
    }
    assert {get_error_status(error_type) for error_type in list_error_types(http_errors)} == {
        502,
        503,
    }


def test_worker_crash_returns_500_from_every_model_route(
    context, client, admin_headers, monkeypatch
):
    monkeypatch.setattr(inference, "WorkerPool", CrashingPool)
    volume = add_volume(context, ["one two"])
    page_url = f"/api/volumes/{volume}/pages/1"
    line = client.get(f"/iiif/{volume}/canvas/1/lines/1").json()
    for method, url, body in [
        ("POST", "/api/ocr", None),
        ("POST", "/api/classify", None),
        ("POST", "/api/entities", {"text": "London"}),
        ("GET", "/api/review/clusters", None),
        ("POST", "/api/review/retrain", {"classifier": "manuscript"}),
        ("POST", f"{page_url}/lines", {"text": "London", "box": [1, 1, 9, 9]}),
        ("PUT", f"{page_url}/lines/1", {"text": "London"}),
        ("PUT", line["id"], line),
    ]:
        response = client.request(method, url, json=body, headers=admin_headers)
        assert (response.status_code, "crash" in response.json()["detail"]) == (500, True), url
    assert client.get("/api/changes", headers=admin_headers).json() == {"changes": []}


def test_missing_tesseract_returns_503(client, admin_headers, png_data, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TESSDATA_PREFIX", raising=False)
    response = client.post("/api/ocr?lang=eng", content=png_data, headers=admin_headers)
    assert response.status_code == 503
    assert "Tesseract 5 is not installed" in response.json()["detail"]


def test_unknown_model_or_language_returns_400(client, admin_headers, png_data):
    for url, data in [
        ("/api/ocr?lang=zzz", png_data),
        ("/api/classify?classifier=zzz", png_data),
        ("/api/entities?tagger=zzz", b"London"),
    ]:
        response = client.post(url, content=data, headers=admin_headers)
        assert (response.status_code, "zzz" in response.json()["detail"]) == (400, True), url
