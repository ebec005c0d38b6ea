import asyncio

from tests.support.manifests import build_v2_canvas, build_v2_manifest, parse_json_document
from tests.support.mock_iiif_server import MockIiifServer
from workers.http.client import HttpClient
from workers.http.ssrf_guard import extract_hosts
from workers.ingest.source_text import fetch_source_text


def test_paged_annotation_list_is_imported_atomically():
    def build_line(text, y):
        return {"motivation": "supplementing", "bodyValue": text, "target": f"c#xywh=0,{y},90,40"}

    async def import_text(url):
        page = parse_json_document(
            build_v2_manifest(build_v2_canvas("a", otherContent=[url]))
        ).pages[0]
        async with HttpClient() as client:
            return await fetch_source_text(client, page, extract_hosts([url]))

    with MockIiifServer() as library:
        url = library.add_document(
            "first", {"items": [build_line("Ave Maria", 0)], "next": "second"}
        )
        assert asyncio.run(import_text(url)) is None
        library.add_document("second", {"items": [build_line("gratia plena", 50)]})
        assert asyncio.run(import_text(url)).text.plain_text == "Ave Maria\ngratia plena"
