import pypdfium2
import pytest

from tests.support.pages import get_word_box, render_word_page
from tests.support.server import ServerProcess


def test_pdf_of_ingested_volume_is_searchable_and_uses_cached_images(library):
    url = library.add_volume("book", [render_word_page("apple")], canvas_scale=0.5)
    with ServerProcess(workers=1) as server:
        options = {"steps": ["ocr"], "languages": ["eng"], "material": "print", "max_size": 1200}
        manifest = server.run_ingest(url, **options)["volumes"][0]["manifest"]
        links = {
            link["format"]: link["id"] for link in server.client.get(manifest).json()["rendering"]
        }
        request_count = len(library.requests)
        page = pypdfium2.PdfDocument(server.client.get(links["application/pdf"]).content)[0]
    assert len(library.requests) == request_count
    layer, scale = page.get_textpage(), 1400 / page.get_height()
    layer.count_rects(*layer.search("apple").get_next())
    left, bottom, right, top = (edge * scale for edge in layer.get_rect(0))
    assert (left, 1400 - top, right, 1400 - bottom) == pytest.approx(get_word_box("apple"), abs=6)
