"""The `ExportFormat` extension point."""

import subprocess
import sys
from zipfile import ZipFile

import pytest

from manifests.export_formats import EXPORT_FORMATS, PDF_FORMAT, get_export_format
from manifests.export_types import ExportPage
from models.errors import BadInputError
from tests.support.volumes import add_volume, build_page_text

SQLITE_ONLY = pytest.mark.parametrize("database_url", [None])

# Routes and options are derived from the list at import time, so this runs in a new process.
ADD_FORMAT_SCRIPT = """
import sys

from manifests import export_formats
from manifests.export_types import ExportFormat, ZipPackaging

export_formats.EXPORT_FORMATS += (
    ExportFormat(
        name="upper",
        label="Upper case",
        suffix=".up",
        media_type="text/x-upper",
        write_page=lambda page: page.text.plain_text.upper().encode(),
        packaging=ZipPackaging(),
    ),
)

from fastapi.testclient import TestClient
from typer.testing import CliRunner

from app.cli.command_table import cli
from app.context import AppContext
from app.server.application import create_app

volume_id, output_directory = sys.argv[1:]
client = TestClient(create_app(AppContext()))

response = client.get(f"/iiif/{volume_id}/canvas/1/upper")
assert response.text == "LEITH"
assert response.headers["content-type"].startswith("text/x-upper")

link = client.get(f"/iiif/{volume_id}/manifest").json()["rendering"][-1]
assert link["label"] == {"en": ["Upper case, one file a page"]}
assert client.get(link["id"]).headers["content-type"] == link["format"] == "application/zip"

for path in (f"/volumes/{volume_id}", f"/volumes/{volume_id}/pages/1"):
    assert '/upper" rel="nofollow">Upper case<' in client.get(path).text, path
assert "upper" in str(client.get("/openapi.json").json()["paths"]["/api/ocr"])
assert "upper" in CliRunner().invoke(cli, ["ocr", "--help"]).output

for options in (["upper"], ["static", "--base-url", "https://static.example"]):
    arguments = ["export", volume_id, "--out", output_directory, "--format", *options]
    assert CliRunner().invoke(cli, arguments, catch_exceptions=False).exit_code == 0
"""


@SQLITE_ONLY
def test_listed_format_reaches_routes_commands_manifest_and_web_pages(context, tmp_path):
    volume_id, output_directory = add_volume(context, ["Leith"]), tmp_path / "output"
    command = [sys.executable, "-c", ADD_FORMAT_SCRIPT, volume_id, output_directory]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    paths = list(output_directory.rglob(f"{volume_id}.upper.zip"))
    assert len(paths) == 2  # One from `--format upper`, and one in the static site.
    for path in paths:
        with ZipFile(path) as archive:
            assert archive.read("0001.up") == b"LEITH"


def test_format_names_and_volume_suffixes_are_unique():
    assert len({item.name for item in EXPORT_FORMATS}) == len(EXPORT_FORMATS)
    assert len({item.volume_suffix for item in EXPORT_FORMATS}) == len(EXPORT_FORMATS)


def test_unlisted_format_is_an_error():
    with pytest.raises(BadInputError, match=r"'docx'\. Expected one of: text, pdf, alto"):
        get_export_format("docx")


def test_pdf_cannot_write_a_single_page():
    with pytest.raises(BadInputError, match="'pdf' cannot write a single page"):
        PDF_FORMAT.serialize_page(ExportPage(build_page_text("Leith")))
