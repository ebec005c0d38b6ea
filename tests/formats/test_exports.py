import asyncio
import json
import tracemalloc
from io import BytesIO
from zipfile import ZipFile

import pytest
from lxml import etree

from app.exports import download
from app.exports.text import TextExporter
from manifests.export_formats import get_export_format
from manifests.text.format_detection import read_layouts, read_text_file
from models.errors import GoneError
from store.entities.resolution import resolve_entities
from store.page_contents import save_machine_content
from store.pages import list_pages
from store.volumes import delete_volume, get_volume
from tests.support.volumes import CANVAS_SIZE, add_volume, build_page_content, build_page_text

TEXTS = ["We left the har-\nbour of Leith.", None, "a <b> & c"]
SQLITE_ONLY = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def volume(context):
    return add_volume(context, TEXTS, names={"Leith": "LOC"})


def load_volume(context, volume):
    with context.database.read() as connection:
        return get_volume(connection, volume, include_private=True)


def extract_zip(data):
    archive = ZipFile(BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def test_every_format_contains_every_page_in_order(client, volume):
    def download_export(format):
        return client.get(f"/iiif/{volume}/export/{format}").raise_for_status().content

    expected = [text or "" for text in TEXTS]
    assert download_export("text") == b"We left the har-\nbour of Leith.\n\f\fa <b> & c\n\f"
    assert [
        layout.page_text.plain_text for layout in read_layouts(download_export("hocr"))
    ] == expected
    for format in ("alto", "page"):
        files = extract_zip(download_export(format))
        assert list(files) == ["0001.xml", "0002.xml", "0003.xml"]
        assert [read_text_file(data).plain_text for data in files.values()] == expected
    words = [json.loads(data)["items"] for data in extract_zip(download_export("words")).values()]
    assert list(map(len, words)) == [7, 0, 4]
    assert (words[0][1]["textGranularity"], words[0][1]["body"]["value"]) == ("word", "left")


@SQLITE_ONLY
@pytest.mark.parametrize("format", ["alto", "hocr", "page"])
def test_page_export_uses_canvas_coordinates(client, volume, format):
    text = read_text_file(client.get(f"/iiif/{volume}/canvas/1/{format}").content)
    assert (text.size, text.words) == (CANVAS_SIZE, build_page_text(TEXTS[0]).words)
    assert read_text_file(client.get(f"/iiif/{volume}/canvas/2/{format}").content).lines == ()
    assert client.get(f"/iiif/{volume}/canvas/4/{format}").status_code == 404


@SQLITE_ONLY
def test_manifest_links_return_their_declared_media_types(client, volume):
    manifest = client.get(f"/iiif/{volume}/manifest").json()
    links = [*manifest["rendering"], *manifest["items"][0]["seeAlso"]]
    assert len(links) > 5
    for link in links:
        response = client.head(link["id"]).raise_for_status()
        assert response.headers["content-type"].partition(";")[0] == link["format"]
    alto = etree.fromstring(client.get(links[-1]["id"]).content)
    assert alto.find(".//{*}NamedEntityTag").get("LABEL") == "Leith"


@SQLITE_ONLY
@pytest.mark.parametrize("path", ["export/text", "canvas/1/text"])
def test_text_export_can_omit_stop_words_and_punctuation(client, volume, path):
    response = client.get(f"/iiif/{volume}/{path}?stop_words=false&punctuation=false")
    assert response.text.startswith("left harbour\nLeith\n")


@pytest.mark.parametrize("path", ["export/hocr", "canvas/1/alto"])
def test_etag_is_valid_until_text_changes(context, client, volume, path):
    url = f"/iiif/{volume}/{path}"
    conditional_headers = {"If-None-Match": client.get(url).headers["etag"]}
    assert client.get(url, headers=conditional_headers).status_code == 304
    with context.database.write() as connection:
        page = list_pages(connection, volume)[0]
        save_machine_content(connection, page.id, build_page_content("Aberdeen"))
    assert "Aberdeen" in client.get(url, headers=conditional_headers).text


@SQLITE_ONLY
def test_exports_include_corrections(client, volume, editor_headers):
    url = client.get(f"/iiif/{volume}/canvas/1/lines").json()["items"][1]["id"]
    response = client.get(url)
    line = response.json()
    line["body"]["value"] = "bour of Dundee."
    headers = editor_headers | {"If-Match": response.headers["etag"]}
    client.put(url, json=line, headers=headers).raise_for_status()
    assert "bour of Dundee." in client.get(f"/iiif/{volume}/export/text").text
    assert 'CS="true"' in client.get(f"/iiif/{volume}/canvas/1/alto").text


@SQLITE_ONLY
def test_alto_uses_corrected_entity_type(context, client, editor_headers):
    volume = add_volume(context, ["aboard the Endeavour"], names={"Endeavour": "PER"})
    with context.database.write() as connection:
        resolve_entities(connection, volume)
    url = f"/iiif/{volume}/canvas/1/alto"
    conditional_headers = {"If-None-Match": client.get(url).headers["ETag"]}
    (entity,) = client.get("/api/entities").json()["entities"]
    client.patch(f"/api/entities/{entity['id']}", json={"type": "MISC"}, headers=editor_headers)
    assert 'TYPE="misc" LABEL="Endeavour"' in client.get(url, headers=conditional_headers).text


@SQLITE_ONLY
def test_private_volume_requires_token(context, client, editor_headers):
    volume = add_volume(context, ["secret"], private=True)
    paths = [f"export/{name}" for name in ("text", "alto", "hocr", "page", "words")]
    paths += [f"canvas/1/{name}" for name in ("text", "alto", "hocr", "page")]
    for path in paths:
        assert client.get(f"/iiif/{volume}/{path}").status_code == 404
        response = client.get(f"/iiif/{volume}/{path}", headers=editor_headers).raise_for_status()
        assert "private" in response.headers["cache-control"]
    assert client.get(f"/iiif/{volume}/export/pdf").status_code == 404


@SQLITE_ONLY
def test_title_is_sanitized_in_download_filename(context, client):
    volume = add_volume(context, ["a"], label='../Été "x";\r\nSet-Cookie: y')
    header = client.get(f"/iiif/{volume}/export/text").headers["content-disposition"]
    name = "%C3%89t%C3%A9-x-Set-Cookie-y.txt"
    assert header == f"attachment; filename=\"{volume}.txt\"; filename*=UTF-8''{name}"


@SQLITE_ONLY
def test_deleting_volume_during_export_raises(context, volume):
    chunks = TextExporter(context.database, context.urls).stream_volume(
        load_volume(context, volume), get_export_format("text")
    )
    next(chunks)
    with context.database.write() as connection:
        delete_volume(connection, volume)
    with pytest.raises(GoneError):
        list(chunks)


@SQLITE_ONLY
def test_memory_is_independent_of_page_count(context):
    def measure_peak_memory(page_count):
        volume = add_volume(
            context, ["a few words on a line\n" * 10] * page_count, label=f"Of {page_count}"
        )
        chunks = TextExporter(context.database, context.urls).stream_volume(
            load_volume(context, volume), get_export_format("hocr")
        )
        tracemalloc.start()
        try:
            assert sum(map(len, chunks)) > 5000 * page_count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_memory(100) * 1.3 > measure_peak_memory(400)


@pytest.mark.parametrize("behavior", ["disconnects", "stalls"])
def test_stream_is_closed_when_client_disconnects_or_stalls(monkeypatch, behavior):
    monkeypatch.setattr(download, "SEND_TIMEOUT_SECONDS", 0.01)
    closed = []

    async def generate_chunks():
        try:
            while True:
                yield b"page"
                await asyncio.sleep(0)
        finally:
            closed.append(True)

    async def receive():
        await asyncio.sleep(0.005 if behavior == "disconnects" else 60)
        return {"type": "http.disconnect"}

    async def send(message):
        await asyncio.sleep(0 if behavior == "disconnects" else 60)

    async def send_response():
        await download.StreamingDownload(generate_chunks(), "text/plain", {})(
            {"type": "http"}, receive, send
        )
        assert closed

    asyncio.run(send_response())
