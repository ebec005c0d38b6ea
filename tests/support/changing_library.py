"""A mock library whose volumes can be rearranged, moved and rescanned between ingests."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from tests.support.mock_iiif_server import MockIiifServer, MockResponse
from tests.support.printing import ENGLISH

_FONT = ImageFont.load_default(26)
_VOCABULARY = sorted({word.strip(",.").lower() for line in ENGLISH for word in line.split()})
_WIDTH, _HEIGHT = 600, 800


@dataclass(frozen=True)
class Leaf:
    """One scan of a leaf. Its first word is `name`."""

    name: str
    scale: float = 1.0
    brightness: float = 1.0
    crop: int = 0
    """The pixels that are cut from the left and from the top, before scaling."""
    is_placeholder: bool = False

    def list_lines(self):
        """Return each line as (text, left, top, right, bottom) tuples, before `scale`."""
        rng, lines = Random(self.name), []
        for row in range(8):
            words, left, top = [], 80 - self.crop, 100 + 70 * row - self.crop
            for text in [self.name] * (row == 0) + rng.sample(_VOCABULARY, 3 + (row > 0)):
                right = left + round(_FONT.getlength(text))
                words.append((text, left, top, right, top + 30))
                left = right + 14
            lines.append(words)
        return lines

    @cache  # noqa: B019
    def render_image(self):
        image = Image.new("L", (_WIDTH - self.crop, _HEIGHT - self.crop), 240)
        for text, left, top, *_ in (word for line in self.list_lines() for word in line):
            ImageDraw.Draw(image).text((left, top), text, 20, _FONT)
        size = round(image.width * self.scale), round(image.height * self.scale)
        return ImageEnhance.Brightness(image.resize(size)).enhance(self.brightness)

    def build_alto(self):
        lines = "".join(
            "<TextLine>"
            + "".join(
                f'<String CONTENT="{text}" HPOS="{x}" VPOS="{y}" WIDTH="{right - x}" HEIGHT="30"/>'
                for text, x, y, right, _ in line
            )
            + "</TextLine>"
            for line in self.list_lines()
        )
        size = f'WIDTH="{_WIDTH - self.crop}" HEIGHT="{_HEIGHT - self.crop}"'
        return f"<alto><Layout><Page {size}><TextBlock>{lines}</TextBlock></Page></Layout></alto>"


@dataclass
class Book:
    name: str
    leaves: list[Leaf]
    positional: frozenset[str] = frozenset()
    """Which of "image", "canvas" and "label" are numbered by position, not named by leaf."""
    image_prefix: str = "iiif/2"
    path: str = ""
    extras: dict = field(default_factory=dict)

    def rescan_leaf(self, index, **changes):
        self.leaves[index] = replace(self.leaves[index], **changes)


def build_book(name, leaf_names, positional=""):
    return Book(name, list(map(Leaf, leaf_names.split())), frozenset(positional.split()))


class ChangingLibrary(MockIiifServer):
    """Every page has ALTO, so an ingest of `steps=["ocr"]` runs no model."""

    has_etags = False

    def __init__(self, **options):
        super().__init__(**options)
        self.statuses = []
        """The path and status of each response."""

    def publish_book(self, book):
        """Serve the current state of `book`, and only that. Return the manifest's URL."""
        for resources in (self.services, self.documents):
            for path in [path for path in resources if f"/{book.name}/page-" in path]:
                del resources[path]
        canvases = [self._publish_leaf(book, index) for index in range(len(book.leaves))]
        path = book.path or f"{book.name}/manifest.json"
        manifest = {"id": f"{self.url}/{path}", "type": "Manifest", "label": {"en": [book.name]}}
        return self.add_document(path, manifest | {"items": canvases} | book.extras)

    def add_redirect(self, url, target_url, status=301):
        response = MockResponse(status, headers={"Location": target_url})
        return self.add_document(url.removeprefix(self.url), lambda _: response)

    def _publish_leaf(self, book, index):
        leaf = book.leaves[index]
        image_name, canvas_name, label = (
            f"f{index + 1}" if signal in book.positional else leaf.name
            for signal in ("image", "canvas", "label")
        )
        path = f"{book.image_prefix}/{book.name}/page-{image_name}"
        alto_path = f"alto/{book.name}/page-{image_name}.xml"
        if leaf.is_placeholder:
            service = self.add_image("unavailable", Leaf("unavailable").render_image())
        else:
            service = self.add_image(path, leaf.render_image())
        size = dict(zip(("width", "height"), service.picture.size, strict=True))
        body = {"id": service.get_full_url(), "type": "Image", **size}
        body["service"] = [service.build_reference()]
        canvas_id = f"https://library.example/{book.name}/canvas/{canvas_name}"
        painting = {
            "type": "Annotation",
            "motivation": "painting",
            "body": body,
            "target": canvas_id,
        }
        alto = {"id": self.add_document(alto_path, leaf.build_alto()), "profile": "alto"}
        canvas = {"id": canvas_id, "type": "Canvas", "label": {"none": [label]}, **size}
        return canvas | {
            "items": [{"type": "AnnotationPage", "items": [painting]}],
            "seeAlso": [alto | {"type": "Dataset"}],
        }

    def _build_response(self, request):
        response = super()._build_response(request)
        if self.has_etags and response.status == 200:
            etag = f'"{hashlib.sha256(response.body).hexdigest()}"'
            response = replace(response, headers=response.headers | {"ETag": etag})
            if request.headers.get("if-none-match") == etag:
                response = MockResponse(304, headers={"ETag": etag})
        self.statuses.append((request.path, response.status))
        return response
