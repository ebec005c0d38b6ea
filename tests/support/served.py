"""Store volumes with predefined text, whose images a mock IIIF server provides."""

import msgspec
from PIL import Image

from manifests.iiif.parsing.document import parse_document
from models.visibility import VisibilityChoice
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_content
from store.pages import list_pages
from tests.support.volumes import build_page_content
from workers.http.ssrf_guard import extract_hosts


def add_served_volume(context, library, texts, name="book", images=None):
    """By default, the image of page N, from 0, has the uniform grey level 20 * N."""
    images = images or [Image.new("L", (200, 300), 20 * index) for index in range(len(texts))]
    credit = {"label": {"en": ["Credit"]}, "value": {"en": ["Lent by <b>the library</b>"]}}
    url = library.add_volume(name, images, extras={"requiredStatement": credit})
    source = parse_document(msgspec.json.encode(library.documents[f"/{name}/manifest.json"]), url)
    hosts = tuple(extract_hosts([url]))
    with context.database.write() as connection:
        volume = upsert_volume(
            connection,
            source,
            url,
            url,
            private_source=True,
            choice=VisibilityChoice(True, 0),
            allowed_hosts=hosts,
        )
        for page, text in zip(list_pages(connection, volume), texts, strict=True):
            if text is not None:
                save_machine_content(connection, page.id, build_page_content(text))
    return volume
