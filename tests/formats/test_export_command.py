import json
import re

import pypdfium2
import pytest
from PIL import Image
from typer.testing import CliRunner

from app.cli.command_table import cli
from store.collections import add_members, get_or_create_collection
from store.ingest.volume_upsert import upsert_volume
from tests.support.manifests import (
    MANIFEST_URL,
    build_v2_canvas,
    build_v2_manifest,
    parse_json_document,
)
from tests.support.presentation import list_schema_errors
from tests.support.served import add_served_volume
from tests.support.shared import DATA_DIRECTORY
from tests.support.volumes import LIBRARY_URL, add_volume
from workers.http import client as client_module
from workers.sources.local_files import read_local_source

pytestmark = pytest.mark.parametrize("database_url", [None])
BASE_URL = "https://static.example/books"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_export(context, output_directory):
    return lambda *arguments: CliRunner().invoke(
        cli, ["export", "--out", str(output_directory), *arguments]
    )


def test_volume_is_selected_by_id_url_source_or_collection(context, run_export, output_directory):
    volume = add_volume(context, ["the cold north"], private=True)
    add_volume(context, ["another"], label="Another")
    with context.database.write() as connection:
        add_members(connection, get_or_create_collection(connection, "Voyages"), [volume])
    source = f"{LIBRARY_URL}/a-voyage-north/manifest"
    for name in (volume, context.urls.build_manifest_url(volume), source, "Voyages"):
        assert run_export(name, "--no-stop-words").stdout == f"{output_directory / volume}.txt\n"
    assert [file.read_text() for file in output_directory.iterdir()] == ["cold north\n\f"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "Pass either the volumes"),
        (("--all",), "no volume to export"),
        (("nothing",), "matches 'nothing'"),
        (("--all", "--format", "static"), "--base-url"),
        (("--all", "--format", "static", "--base-url", "books"), "should look like"),
        (("--all", "--format", "alto", "--no-punctuation"), "Only --format text"),
    ],
)
def test_invalid_arguments_are_rejected(run_export, output_directory, arguments, cause):
    assert cause in str(run_export(*arguments).exception)
    assert not output_directory.exists()


def test_missing_pdf_image_is_reported(context, library, run_export, output_directory):
    volume = add_served_volume(context, library, ["one", "two"])
    library.inject_fault("/book/1/", status=404, times=100)
    result = run_export(volume, "--format", "pdf")
    assert result.exit_code == 1 and "lacks the image of page 2" in result.stderr
    assert len(pypdfium2.PdfDocument(output_directory / f"{volume}.pdf")) == 2


def test_failed_volume_leaves_no_file_and_others_are_exported(
    monkeypatch, context, library, run_export, output_directory
):
    monkeypatch.setattr(client_module, "RETRY_DELAYS_SECONDS", ())
    broken = add_served_volume(context, library, ["one", "two"], name="broken")
    intact = add_served_volume(context, library, ["one"], name="whole")
    library.inject_fault("/broken/1/", status=500, times=100)
    result = run_export("--all", "--format", "pdf")
    assert result.exit_code == 1 and f"{broken} was not exported" in result.stderr
    assert [file.name for file in output_directory.iterdir()] == [f"{intact}.pdf"]


def load_static_manifest(output_directory, url):
    """Assert that every file the manifest links to exists, and return the manifest."""
    data = (output_directory / url.removeprefix(f"{BASE_URL}/")).read_text()
    links = re.findall(rf'"{BASE_URL}/([^"]*\.[a-z]+)"', data)
    assert len(links) > 2 and all((output_directory / link).is_file() for link in links)
    assert "testserver" not in data and "SearchService" not in data and "local:" not in data
    if DATA_DIRECTORY.is_dir():  # The IIIF schema is part of the sample data.
        assert not list_schema_errors(json.loads(data))
    return json.loads(data)


def test_static_site_is_self_contained_and_omits_private_volumes(
    context, run_export, output_directory
):
    add_volume(context, ["We left Leith", None], names={"Leith": "LOC"})
    private_id = add_volume(context, ["secret"], label="Diary", private=True)
    result = run_export("--all", "--format", "static", "--base-url", f"{BASE_URL}/")
    canvas = load_static_manifest(output_directory, result.stdout.strip())["items"][0]
    lines, names = (
        json.loads((output_directory / page["id"].removeprefix(f"{BASE_URL}/")).read_bytes())[
            "items"
        ]
        for page in canvas["annotations"]
    )
    assert (lines[0]["body"]["value"], names[0]["body"][0]["value"]) == ("We left Leith", "Leith")
    assert lines[0]["target"].startswith(f"{canvas['id']}#")
    assert private_id in result.stderr and not (output_directory / "iiif" / private_id).exists()


def test_static_site_preserves_source_urls_under_its_base_url(
    context, run_export, output_directory
):
    source_image = {"@id": f"{BASE_URL}/iiif/image/a.jpg"}
    source = parse_json_document(
        build_v2_manifest(
            build_v2_canvas("a", source_image), within=f"{BASE_URL}/iiif/collection/hours"
        )
    )
    with context.database.write() as connection:
        upsert_volume(connection, source, MANIFEST_URL, MANIFEST_URL, private_source=False)
    assert run_export("--all", "--format", "static", "--base-url", BASE_URL).exit_code == 0
    manifest = json.loads(next(output_directory.rglob("manifest.json")).read_bytes())
    assert manifest["items"][0]["items"][0]["items"][0]["body"]["id"] == source_image["@id"]
    assert manifest["partOf"] == source.description["partOf"]


def test_static_site_includes_local_images(context, run_export, output_directory, tmp_path):
    scans = tmp_path / "scans"
    scans.mkdir()
    Image.new("L", (400, 600), 90).save(scans / "1.tif")
    source, url = read_local_source(scans, context.settings.data_dir), scans.as_uri()
    with context.database.write() as connection:
        upsert_volume(connection, source, url, url, private_source=True)
    result = run_export(str(scans), "--format", "static", "--base-url", BASE_URL)
    body = load_static_manifest(output_directory, result.stdout.strip())["items"][0]["items"][0][
        "items"
    ][0]["body"]
    image = Image.open(output_directory / body["id"].removeprefix(f"{BASE_URL}/"))
    assert (image.format, image.size, "service" in body) == ("JPEG", (400, 600), False)
