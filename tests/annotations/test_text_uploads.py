"""Upload of ALTO, hOCR and PAGE as the text of a page or a volume."""

import io
import zipfile

import pytest

from manifests.export_formats import EXPORT_FORMATS
from manifests.export_types import ExportPage
from manifests.text.text_archive import match_layouts_to_pages, read_text_archive
from models.errors import BadInputError
from models.page import PageContent, Size
from tests.support.page_editor import TEXT
from tests.support.volumes import build_page_content, build_page_text

UPLOADED_TEXT = "We left the harbour of London\nwith William Smith and\nhis crew in May"


def write_text_file(text, format_name="alto", size=None, image_name=""):
    (export_format,) = (entry for entry in EXPORT_FORMATS if entry.name == format_name)
    page_text = build_page_text(text).map_to_canvas(size or Size(1000, 1500))
    return export_format.serialize_page(ExportPage(page_text, load_image_name=lambda: image_name))


def write_archive(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def upload_text(editor, path, data, status=200):
    url = f"/api/volumes/{editor.volume}{path}/text"
    response = editor.client.put(url, content=data, headers=editor.headers)
    assert response.status_code == status, response.text
    return response.json()


@pytest.fixture
def untagged(context, monkeypatch, name_list):
    monkeypatch.setattr(context.inference, "tag_uploaded_text", lambda text, _: PageContent(text))


@pytest.mark.parametrize("database_url", [None])
def test_page_upload_is_tagged_searchable_and_in_history(editor):
    for format_name in ("alto", "hocr", "page"):
        state = upload_text(editor, "/pages/1", write_text_file(UPLOADED_TEXT, format_name))
        assert editor.get_lines() == list(enumerate(UPLOADED_TEXT.splitlines(), 1))
        assert state["lines"][0]["box"] == [100, 100, 580, 40]
    assert ("William Smith", "PER") in editor.get_names()
    assert editor.count_search_hits("place:London") == 1
    assert [state["changes"][0][key] for key in ("kind", "author")] == ["text", "cataloguer"]


def test_upload_outlives_reprocessing_and_undo_restores_corrections(editor, untagged):
    editor.send_request("PUT", "lines/1", text="an earlier correction")
    original = editor.get_lines()
    upload = upload_text(editor, "/pages/1", write_text_file(f"{UPLOADED_TEXT}\nFinis"))
    later = editor.send_request("PUT", "lines/4", text="The end")
    expected = [*enumerate(UPLOADED_TEXT.splitlines(), 1), (4, "The end")]
    editor.save_ocr_result(build_page_content(TEXT))
    assert editor.get_lines() == expected
    assert "The end" in editor.undo_change(upload, status=400)
    editor.undo_change(later)
    editor.undo_change(upload)
    assert editor.get_lines() == original
    editor.send_request("POST", "lines", text="a gloss", box=[100, 900, 200, 40])
    assert editor.get_lines()[-1] == (5, "a gloss")


def test_exported_volume_is_uploaded_as_one_change(editor, client, untagged):
    editor.send_request("POST", "lines", page=2, text="second page", box=[10, 10, 500, 50])
    archive = client.get(f"/iiif/{editor.volume}/export/alto").content
    editor.send_request("DELETE", "lines/1", page=2)
    result = upload_text(editor, "", archive)
    assert (result["pages"], editor.get_lines(2)[0][1]) == ([1, 2], "second page")
    editor.undo_change(result)
    assert editor.get_lines(2) == []


@pytest.mark.parametrize("database_url", [None])
def test_invalid_upload_changes_nothing(editor, client, untagged):
    valid = write_text_file("valid")
    for path, data, message in (
        ("/pages/1", b"plain text", "not well-formed"),
        ("/pages/1", write_text_file(""), "no transcribed lines"),
        ("/pages/1", write_text_file("rotated", size=Size(1500, 1000)), "1500 × 1000"),
        ("", write_archive({"1.xml": valid, "2.xml": b"<a>"}), "2.xml: "),
        ("", write_archive({"unknown.xml": valid}), "found for unknown.xml"),
        ("", write_archive({"scan.jpg": b""}), "no file ending in"),
        ("", write_archive({"1.xml": valid})[:-30], "cannot be read"),
    ):
        assert message in upload_text(editor, path, data, 400)["detail"]
    assert client.put(f"/api/volumes/{editor.volume}/text", content=b"PK").status_code == 401
    assert editor.send_request("GET", "text")["changes"] == []


@pytest.mark.parametrize(
    ("image_names_by_file", "expected"),
    [
        ({"doc/page/0001_f2r.xml": "f2r.jpg", "doc/alto/0001_f2r.xml": "f2r.jpg"}, [2]),
        ({"SCAN_3.xml": "", "Scan_1.xml": "default.jpg"}, [0, 2]),
        ({f"7_{number}_default.xml": "default.jpg" for number in (10, 9, 8)}, [0, 1, 2]),
        ({"a.xml": "f1v.jpg", "b.xml": "", "c.xml": ""}, None),
        ({"a.xml": "f1v.jpg", "b.xml": "f1v.jpg"}, None),
    ],
)
def test_archive_files_are_matched_by_name_or_order(image_names_by_file, expected):
    files = {
        name: write_text_file(name, "page", image_name=image_name)
        for name, image_name in image_names_by_file.items()
    }
    layouts = read_text_archive(write_archive(files | {"METS.xml": b"", "__MACOSX/._a.xml": b""}))
    page_names = [
        [label, f"https://library.example/scan_{number}.jp2", f"{number}/full/max/0/default.jpg"]
        for number, label in enumerate(("f1r", "f1v", "f2r"), 1)
    ]
    if expected is None:
        with pytest.raises(BadInputError, match="No page of its own"):
            match_layouts_to_pages(layouts, page_names)
    else:
        assert match_layouts_to_pages(layouts, page_names) == expected
        assert "_10_" not in layouts[0].filename


@pytest.mark.parametrize("format_name", ["alto", "hocr", "page"])
def test_partial_export_is_matched_by_image_url_and_not_by_position(format_name):
    service_urls = [f"https://library.example/images/{name}" for name in "abc"]
    labels = ["cover", "0001", "0002"]
    image_url = f"{service_urls[0]}/full/max/0/default.jpg"
    data = write_text_file(UPLOADED_TEXT, format_name, image_name=image_url)
    layouts = read_text_archive(write_archive({"0001.xml": data}))
    assert match_layouts_to_pages(layouts, list(zip(labels, service_urls, strict=True))) == [0]
