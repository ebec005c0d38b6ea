"""Store volumes with predefined text, for tests of the features that follow OCR."""

from manifests.iiif.source import ImageService, SourceImage, SourcePage, SourceVolume
from models.page import (
    Box,
    CanvasText,
    Classification,
    Line,
    Mention,
    PageContent,
    PageText,
    Size,
)
from models.text.word_boxes import distribute_words
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_classification, save_machine_content
from store.pages import list_pages

CANVAS_SIZE = Size(2000, 3000)
# URLs on this host are never requested.
LIBRARY_URL = "https://library.example"


def build_page_text(text, language="eng"):
    """Lay out `text` with 20 pixels per character and one block per paragraph."""
    lines = []
    for block, paragraph in enumerate(text.split("\n\n")):
        for line in filter(str.strip, paragraph.splitlines()):
            box = Box(100, 100 + len(lines) * 60, 20 * len(" ".join(line.split())), 40)
            lines.append(Line(tuple(distribute_words(line, box, 95)), box, block))
    return CanvasText(PageText(CANVAS_SIZE, tuple(lines), language))


def build_page_content(text, names=None):
    """`names` maps a name to its type: `{"James Cook": "PER"}`."""
    page = build_page_text(text)
    words = [word.text.strip(".,;") for word in page.words]
    mentions = [
        Mention(type, name, start, start + len(name.split()), 90)
        for start in range(len(words))
        for name, type in (names or {}).items()
        if words[start : start + len(name.split())] == name.split()
    ]
    return PageContent(page, tuple(mentions), "Test reader", "Test tagger")


def build_source_page(name):
    service = ImageService(f"{LIBRARY_URL}/images/{name}", 3, 1)
    image = SourceImage(f"{service.id}/full/max/0/default.jpg", service, CANVAS_SIZE)
    return SourcePage(service.id, name, f"{LIBRARY_URL}/canvas/{name}", CANVAS_SIZE, (image,))


def add_volume(context, texts, *, label="A Voyage North", private=False, names=None, classes=None):
    """Store a page for each of `texts` (`None`: no OCR result), and return the volume's id."""
    slug = "-".join(label.lower().split())
    pages = tuple(build_source_page(f"{slug}-{index}") for index in range(1, len(texts) + 1))
    source = SourceVolume(label, pages, description={"label": {"none": [label]}})
    url = f"{LIBRARY_URL}/{slug}/manifest"
    with context.database.write() as connection:
        volume = upsert_volume(connection, source, url, url, private_source=private)
        for page, text in zip(list_pages(connection, volume), texts, strict=True):
            if text is not None:
                save_machine_content(connection, page.id, build_page_content(text, names))
            page_class = classes[page.position] if classes else "text"
            classification = Classification(page_class, 0.9, {page_class: 0.9}, "test")
            save_machine_classification(connection, page.id, classification)
    return volume
