"""`rubricator ocr` and `POST /api/ocr`."""

import io

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from manifests.text.format_detection import read_text_file
from tests.support.printing import ENGLISH, render_printed_page
from tests.support.server import TOKEN, run_rubricator

PAGE, BOXES = render_printed_page(ENGLISH)
TEXT = "\n".join(ENGLISH)


def test_command_processes_valid_files_and_reports_invalid_files(tmp_path):
    PAGE.save(tmp_path / "één.png")
    PAGE.save(tmp_path / "both.tif", save_all=True, append_images=[PAGE])
    Image.new("L", (300, 400), 240).save(tmp_path / "blank.jpg")
    (tmp_path / "notes.jpg").write_text("no image")
    files, output_directory = [*tmp_path.glob("*.*"), tmp_path / "absent.png"], tmp_path / "text"
    result = run_rubricator("ocr", *files, "--out", output_directory)
    assert result.returncode == 1
    assert "notes.jpg: This is not a JPEG" in result.stderr
    assert "absent.png: No such file" in result.stderr
    assert "3 pages: Read as English (detected)." in result.stderr
    assert {file.name: file.read_text().split() for file in output_directory.iterdir()} == {
        "één.txt": TEXT.split(),
        "both.txt": TEXT.split() * 2,
        "blank.txt": [],
    }


def test_command_rejects_colliding_output_names(tmp_path):
    result = run_rubricator(
        "ocr", tmp_path / "a/1.png", tmp_path / "b/1.jpg", "--out", tmp_path / "text"
    )
    assert result.returncode == 1 and "the same file" in result.stderr


def test_upload_returns_boxes_in_image_coordinates(admin_headers):
    PAGE.save(upload := io.BytesIO(), "PNG")
    image = upload.getvalue()
    context = AppContext(Settings(token=TOKEN))
    context.set_listen_url("http://testserver")
    with TestClient(create_app(context), headers=admin_headers) as client:
        body = client.post("/api/ocr", content=image).json()
        assert (body["text"], body["language"], body["width"]) == (TEXT, "eng", PAGE.width)
        assert body["quality"] > 0.9

        form = {"lang": "eng", "format": "alto"}
        alto = client.post("/api/ocr", files={"file": image}, data=form)
        boxes = {word.text: word.box for word in read_text_file(alto.content).words}
        assert boxes["centuries"].x == pytest.approx(BOXES["centuries"].x, abs=5)

        for invalid_image in (b"", b"no image", image[:500]):
            assert client.post("/api/ocr", content=invalid_image).status_code == 400
        assert client.post("/api/ocr?lang=e.g", content=image).status_code == 400
        del client.headers["Authorization"]
        assert client.post("/api/ocr", content=image).status_code == 401
    context.database.close()
