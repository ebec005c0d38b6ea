"""Builders for small source manifests, and for the manifests published from them."""

import json

import msgspec

from manifests.iiif.builders.manifest import build_manifest
from manifests.iiif.parsing.document import parse_document
from manifests.iiif.published import PublishedPage, PublishedVolume
from manifests.iiif.url_builder import UrlBuilder
from models.page import Size

LIBRARY_URL = "https://library.example"
MANIFEST_URL = f"{LIBRARY_URL}/book/manifest"
URLS = UrlBuilder("https://ours.example/prefix/")


def build_v2_image(name, **overrides):
    service = {
        "@id": f"{LIBRARY_URL}/images/{name}",
        "profile": "http://iiif.io/api/image/2/level2.json",
    }
    url = f"{service['@id']}/full/full/0/default.jpg"
    image = {"@id": url, "@type": "dctypes:Image", "width": 1000, "height": 2000}
    return image | {"service": service} | overrides


def build_v2_canvas(name, image=None, **overrides):
    url = f"{LIBRARY_URL}/canvas/{name}"
    painting = {
        "motivation": "sc:painting",
        "resource": image or build_v2_image(name),
        "on": url,
    }
    canvas = {"@id": url, "@type": "sc:Canvas", "label": name, "width": 1000, "height": 2000}
    return canvas | {"images": [painting]} | overrides


def build_v2_manifest(*canvases, **overrides):
    sequence = {"canvases": list(canvases or [build_v2_canvas("a")])}
    return {
        "@id": MANIFEST_URL,
        "@type": "sc:Manifest",
        "label": "Hours",
        "sequences": [sequence],
    } | overrides


def parse_json_document(document, url=MANIFEST_URL):
    return parse_document(json.dumps(document).encode(), url)


def publish_manifest(volume, measured_size=None, names=(), **page_fields):
    """`page_fields` sets the same classification, word count and so on for every page."""
    pages = []
    for number, page in enumerate(volume.pages, 1):
        size = page.get_published_size(measured_size) or Size(1000, 1400)
        pages.append(
            PublishedPage(number, page, size, page.get_reusable_canvas_id(size), **page_fields)
        )
    manifest = build_manifest(PublishedVolume("v", volume, MANIFEST_URL, names), pages, URLS)
    return msgspec.json.decode(msgspec.json.encode(manifest))
