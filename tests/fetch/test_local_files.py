import json
import os

import pypdfium2 as pdfium
import pytest
from PIL import ExifTags, Image

from models.errors import BadInputError
from models.imaging.decoding import open_image
from models.page import Size
from store.files.local_images import LocalImageStore
from tests.support.charts import encode_image, matches_image, render_test_chart
from workers.images.fetcher import ImageFetcher
from workers.sources import local_files
from workers.sources.local_files import parse_file_uri, read_local_source

CHARTS = [render_test_chart(300, 400, blue) for blue in (0, 120, 240)]


@pytest.fixture
def scan_directory(tmp_path):
    (directory := tmp_path / "Book of hours").mkdir()
    return directory


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


def read_page_image(page, data_dir):
    return LocalImageStore(data_dir).read_image(
        page.images[0].service.id.removeprefix("local:"), 10**6
    )


def test_directory_is_read_in_natural_order_without_unrelated_files(scan_directory, data_dir):
    for name in ("f10r.JPG", "F2v.png", "f2r.tif", "e\u0301.jpeg"):
        CHARTS[0].save(scan_directory / name)
    (scan_directory / "f3r.jpg").write_bytes(encode_image(CHARTS[1])[:900])
    (scan_directory / "f4r.jpg").write_bytes((scan_directory / "f10r.JPG").read_bytes())
    for name in ("._f2r.jpg", "Thumbs.db", "notes.txt", "whole.pdf"):
        (scan_directory / name).write_bytes(b"x")
    volume = read_local_source(scan_directory, data_dir)
    assert volume.label == "Book of hours"
    assert [page.label for page in volume.pages] == ["f2r", "F2v", "f3r", "f4r", "f10r", "é"]
    assert volume.pages[2].skip == "f3r.jpg: The image file is truncated."
    assert len({page.key for page in volume.pages}) == 6
    assert "whole.pdf" in volume.repairs[0]


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
def test_page_keys_are_stable_when_file_gains_a_page(scan_directory, data_dir, suffix, monkeypatch):
    file = scan_directory / f"book.{suffix}"
    CHARTS[1].save(file, save_all=True, append_images=CHARTS[2:], dpi=(200, 200))
    before = read_local_source(file, data_dir)
    CHARTS[0].save(file, save_all=True, append_images=CHARTS[1:], dpi=(200, 200))
    after = read_local_source(file, data_dir)
    assert [page.key for page in after.pages[1:]] == [page.key for page in before.pages]
    assert [(page.label, page.size) for page in after.pages] == [(n, Size(300, 400)) for n in "123"]
    assert all(
        matches_image(read_page_image(page, data_dir), chart)
        for page, chart in zip(after.pages, CHARTS, strict=True)
    )
    monkeypatch.delattr(local_files, "_store_images")  # An unchanged file is not decoded again.
    assert read_local_source(file, data_dir) == after


def test_vector_pdf_page_is_rendered_upright_at_300_dpi(scan_directory, data_dir):
    document = pdfium.PdfDocument.new()
    document.new_page(72, 144).set_rotation(90)
    document.save(scan_directory / "letter.pdf")
    assert read_local_source(scan_directory / "letter.pdf", data_dir).pages[0].size == Size(
        600, 300
    )


@pytest.mark.anyio
async def test_fetcher_returns_upright_preview_or_original_from_store(
    scan_directory, data_dir, http_client
):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    render_test_chart(1500, 1000).save(scan_directory / "photo.jpg", exif=exif)
    [page] = read_local_source(scan_directory / "photo.jpg", data_dir).pages
    (scan_directory / "photo.jpg").unlink()
    for max_size, height in ((448, 1023), (2000, 1500)):
        image = await ImageFetcher(http_client, data_dir).fetch_page_image(page, max_size, "v")
        assert (image.canvas_size, image.restrictions) == (Size(1000, 1500), {"private_source"})
        assert open_image(image.data).height == height
        assert matches_image(image.data, render_test_chart(1500, 1000).rotate(-90, expand=True))


def test_directory_of_directories_and_pdfs_is_a_collection(scan_directory, data_dir):
    for directory in ("MS 10", "MS 9 100%", "series/MS 1"):
        (scan_directory / directory).mkdir(parents=True)
        CHARTS[0].save(scan_directory / directory / "1.jpg")
    (scan_directory / "empty").mkdir()
    (scan_directory / "loop").symlink_to(scan_directory)
    CHARTS[0].save(scan_directory / "letter.pdf")
    members = read_local_source(scan_directory, data_dir).members
    assert [(parse_file_uri(member.url).name, member.kind) for member in members] == [
        ("letter.pdf", "manifest"),
        ("MS 9 100%", "manifest"),
        ("MS 10", "manifest"),
        ("series", "collection"),
    ]


def test_saved_manifest_is_parsed(scan_directory, data_dir, library):
    library.add_volume("v", CHARTS)
    manifest = json.dumps(library.documents["/v/manifest.json"]).encode()
    (scan_directory / "manifest.json").write_bytes(b"\xef\xbb\xbf" + manifest)
    assert len(read_local_source(scan_directory / "manifest.json", data_dir).pages) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent", None, "No such file"),
        (".", None, "contains no images"),
        ("a.jpg", b"", "a.jpg: This is not a JPEG"),
        ("a.pdf", b"%PDF-1.4 and no more", "a.pdf: This is not a PDF, or it is damaged"),
        ("a.docx", b"PK\x03\x04", "not a IIIF manifest"),
    ],
)
def test_invalid_source_error_names_the_cause(scan_directory, data_dir, name, content, message):
    if content is not None:
        (scan_directory / name).write_bytes(content)
    with pytest.raises(BadInputError, match=message):
        read_local_source(scan_directory / name, data_dir)


def test_import_succeeds_on_retry_after_full_disk(scan_directory, data_dir, monkeypatch):
    def raise_no_space(_):
        raise OSError(28, "No space left on device")

    CHARTS[0].save(scan_directory / "1.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_no_space)
        with pytest.raises(BadInputError, match="No space left"):
            read_local_source(scan_directory, data_dir)
    assert matches_image(
        read_page_image(read_local_source(scan_directory, data_dir).pages[0], data_dir), CHARTS[0]
    )
