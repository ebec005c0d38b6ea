import json
from io import BytesIO

import pypdfium2
import pytest
from PIL import ExifTags, Image

from app.exports import rate_limiter
from app.exports.jpeg_encoding import convert_to_jpeg
from manifests.iiif.parsing.document import parse_document
from models.page import Size
from store.ingest.volume_upsert import upsert_volume
from store.volumes import set_volume_private
from tests.support.served import add_served_volume
from workers.http import client as client_module

pytestmark = pytest.mark.parametrize("database_url", [None])
TEXTS = ["first page", None, "third page", "fourth", "fifth", "sixth"]


@pytest.fixture(autouse=True)
def _disable_retries(monkeypatch, database_url):
    monkeypatch.setattr(client_module, "RETRY_DELAYS_SECONDS", ())


@pytest.fixture
def pdf_url(context, library):
    return f"/iiif/{add_served_volume(context, library, TEXTS)}/export/pdf"


def read_pdf_pages(response):
    """Return each page's text and the gray level of its top-left corner."""
    return [
        (page.get_textpage().get_text_range(), page.render(0.1).to_pil().getpixel((2, 2))[0])
        for page in pypdfium2.PdfDocument(response.raise_for_status().content)
    ]


def test_each_page_has_image_and_text_and_images_are_fetched_once(client, library, pdf_url):
    expected = [(text or "", 20 * index) for index, text in enumerate(TEXTS)]
    assert read_pdf_pages(client.get(pdf_url)) == expected
    document = pypdfium2.PdfDocument(client.get(pdf_url).content)
    assert document.get_metadata_value("Subject") == "Lent by the library"
    assert len(library.image_requests) == len(TEXTS)


def test_head_request_fetches_no_images(client, library, pdf_url):
    assert client.head(pdf_url).headers["content-type"] == "application/pdf"
    assert not library.requests


def test_missing_image_is_replaced_by_placeholder(client, library, pdf_url):
    library.inject_fault("/book/2/", status=404, times=100)
    assert read_pdf_pages(client.get(pdf_url))[1:4] == [
        ("", 20),
        ("third page", 255),
        ("fourth", 60),
    ]


def test_image_server_outage_returns_503(client, library, pdf_url):
    library.inject_fault("/book/", status=500, times=1000)
    response = client.get(pdf_url)
    assert response.status_code == 503 and "500" in response.json()["detail"]


def test_anonymous_user_cannot_trigger_large_download(
    monkeypatch, client, library, pdf_url, editor_headers
):
    monkeypatch.setattr(rate_limiter, "DOWNLOAD_SECONDS_PER_HOUR", 5)
    assert client.get(pdf_url).status_code == 403
    assert not library.requests
    assert read_pdf_pages(client.get(pdf_url, headers=editor_headers)) == read_pdf_pages(
        client.get(pdf_url)
    )


def test_anonymous_users_share_download_budget(monkeypatch, context, client, library, pdf_url):
    monkeypatch.setattr(rate_limiter, "DOWNLOAD_SECONDS_PER_HOUR", 8)
    other = add_served_volume(context, library, TEXTS, name="other")
    assert client.get(pdf_url).status_code == 200
    response = client.get(f"/iiif/{other}/export/pdf")
    assert response.status_code == 429
    assert int(response.headers["retry-after"]) == pytest.approx(1800, abs=60)
    assert client.get(pdf_url).status_code == 200


def test_anonymous_pdf_omits_images_in_copyright(context, client, library, editor_headers):
    volume = add_served_volume(context, library, TEXTS[:2])
    url, manifest = f"/iiif/{volume}/export/pdf", library.documents["/book/manifest.json"]

    def harvest_again():
        source = parse_document(json.dumps(manifest).encode(), manifest["id"])
        with context.database.write() as connection:
            upsert_volume(connection, source, manifest["id"], manifest["id"], private_source=True)
            set_volume_private(connection, volume, False)

    manifest["items"][0]["rights"] = "https://rightsstatements.org/page/InC-EDU/1.0/"
    harvest_again()
    assert [gray for _, gray in read_pdf_pages(client.get(url))] == [255, 20]
    manifest["rights"] = "http://rightsstatements.org/vocab/InC/1.0/"
    harvest_again()
    assert client.get(url).status_code == 403
    assert url not in client.get(f"/iiif/{volume}/manifest").text
    assert url not in client.get(f"/volumes/{volume}").text
    assert url in client.get(f"/volumes/{volume}", headers=editor_headers).text
    assert [gray for _, gray in read_pdf_pages(client.get(url, headers=editor_headers))] == [0, 20]


@pytest.mark.parametrize(
    ("mode", "format", "orientation", "size"),
    [
        ("CMYK", "JPEG", 1, Size(40, 20)),
        ("RGBA", "PNG", 1, Size(40, 20)),
        ("RGB", "JPEG", 6, Size(20, 40)),
    ],
)
def test_incompatible_images_are_converted_to_upright_rgb_jpeg(mode, format, orientation, size):
    file, exif = BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new(mode, (80, 40)).save(file, format, exif=exif)
    jpeg = convert_to_jpeg(file.getvalue(), 80)
    converted = Image.open(BytesIO(jpeg.data))
    assert (converted.format, converted.mode) == ("JPEG", "RGB")
    assert converted.size == (jpeg.size.width, jpeg.size.height)
    assert convert_to_jpeg(file.getvalue(), 40).size == size
