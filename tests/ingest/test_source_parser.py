import io
import zipfile

import openpyxl
import pytest

from models.errors import BadInputError
from models.ingest_options import IngestOptions
from store.volumes import list_volumes
from tests.support.pages import render_word_page
from workers.sources.parser import parse_source_argument, parse_upload

URL = "https://library.example/manifest"


def test_workbook_with_brace_in_zip_header_is_not_parsed_as_json():
    workbook = openpyxl.Workbook()
    workbook.active.append([URL])
    workbook.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(stamped := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name, (2020, 1, 1, 9, 3, 54)), old.read(name))
    assert b"{" in stamped.getvalue()[:16]
    assert parse_upload(stamped.getvalue(), "list.xlsx") == [URL]


@pytest.mark.parametrize("name", ["book.pdf", "page.JPG"])
def test_uploaded_image_or_pdf_error_names_the_ingest_command(name):
    with pytest.raises(BadInputError, match="rubricator ingest"):
        parse_upload(b"\xff\0", name)


@pytest.mark.parametrize("database_url", [None])
def test_directory_of_corrupt_files_does_not_block_siblings(context, tmp_path):
    for directory in ("Damaged", "Valid"):
        (tmp_path / "Collection" / directory).mkdir(parents=True)
    (tmp_path / "Collection/Damaged/cut.pdf").write_bytes(b"%PDF-1.4")
    render_word_page("apple").save(tmp_path / "Collection/Valid/1.png")
    warnings = []
    source = parse_source_argument(
        str(tmp_path / "Collection"), context.settings.data_dir, warnings.append
    )
    context.submit_ingest([source], IngestOptions(), "test")
    with context.database.read() as connection:
        assert [volume.label for volume in list_volumes(connection, True)] == ["Valid"]
    assert "cut.pdf" in warnings[0]
