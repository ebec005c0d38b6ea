"""Seed data that populates every web page, with markup in its names to test escaping."""

from dataclasses import dataclass
from random import Random

import msgspec
from PIL import Image
from sqlalchemy import insert

from manifests.iiif.parsing.document import parse_document
from models.ingest_options import IngestOptions
from models.page import Classification
from store.collections import add_member, create_collection
from store.corrections.operations import relabel_pages
from store.corrections.user_annotations import add_user_annotation
from store.entities.queries import list_entities
from store.entities.resolution import resolve_entities
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_classification, save_machine_content
from store.pages import list_pages, update_page
from store.review.quality import update_volume_quality
from store.schema.core_tables import page_features
from store.tokens import create_token
from tests.support.volumes import CANVAS_SIZE, build_page_content

MARKUP = "\"'><x-stray>"
"""If it is not escaped, it closes an attribute and opens an element."""
NAMES = {"James Cook": "PER", "Captain Cooke": "PER", "Plymouth": "LOC", f"{MARKUP}Ltd": "ORG"}
TEXTS = (
    f"James Cook left Plymouth\nin the Endcavour of {MARKUP}Ltd\nwith Joseph Banks aboard",
    "Captain Cooke came home to Plymouth",
    None,
)
_IMAGE = Image.new("L", (CANVAS_SIZE.width, CANVAS_SIZE.height), 230)
_FEATURE_BYTES = 3073


@dataclass
class SeededData:
    volume: str
    other: str
    collection: str
    entities: dict
    ingest: str


def seed_database(context, library):
    volume = _add_volume(context, library, "voyage", f"A Voyage North {MARKUP}", TEXTS)
    other = _add_volume(context, library, "almanac", "An Almanac", ["Rain is likely", None])
    with context.database.write() as connection:
        parent_collection = create_collection(connection, f"Travels {MARKUP}", None, private=False)
        collection = create_collection(
            connection, f"Voyages {MARKUP}", parent_collection, private=False
        )
        add_member(connection, collection, volume)
        create_token(connection, MARKUP, "editor")
        first, _, last = list_pages(connection, volume)
        relabel_pages(connection, [last.id], MARKUP, MARKUP)
        update_page(connection, last.id, error=MARKUP, notes={"image": MARKUP})
        entities = {entity.name: entity.id for entity in list_entities(connection, True)[1]}
    with context.database.write() as connection:
        note = {"type": "Annotation", "target": "", "body": {"value": f"A gloss {MARKUP}"}}
        add_user_annotation(connection, first, note, MARKUP)
    ingest = context.submit_ingest([f"{library.url}/waiting.json"], IngestOptions(), MARKUP)
    context.search_index.wait_until_current()
    return SeededData(volume, other, collection, entities, ingest)


def list_web_page_paths(seeded):
    """Return one path, relative to the base URL, for each kind of web page."""
    volume, cook = f"/volumes/{seeded.volume}", f"/entities/{seeded.entities['James Cook']}"
    return [
        *("/", "/sign-in", "/tokens", "/ingests", f"/ingests/{seeded.ingest}"),
        *("/search", "/search?q=plymouth&class=text", "/volumes", volume),
        *(f"{volume}/pages/1?tab={tab}" for tab in ("text", "lines", "names", "history")),
        *(f"{volume}/pages/1/similar", "/collections", f"/collections/{seeded.collection}?add=a"),
        *("/entities", cook, f"{cook}/edit", "/quality", f"/quality/{seeded.volume}"),
        *(
            f"/review{part}"
            for part in ("", "/clusters", "/names", "/retrain", "/history", "/unplaced")
        ),
    ]


def _add_volume(context, library, name, label, texts):
    metadata_entry = {"label": {"en": [f"Shelfmark {MARKUP}"]}, "value": {"en": [MARKUP]}}
    extras = {
        "metadata": [metadata_entry],
        "summary": metadata_entry["value"],
        "rights": "javascript:alert(1)",
    }
    extras["homepage"] = [
        {"id": "javascript:alert(1)", "type": "Text", "label": metadata_entry["value"]}
    ]
    url = library.add_volume(name, [_IMAGE] * len(texts), label=label, extras=extras)
    source = parse_document(msgspec.json.encode(library.documents[f"/{name}/manifest.json"]), url)
    model, rng = context.model_registry.get_model("classifier", "manuscript"), Random(name)
    with context.database.write() as connection:
        volume = upsert_volume(connection, source, url, url, private_source=False)
        for page, text in zip(list_pages(connection, volume), texts, strict=True):
            if text:
                save_machine_content(connection, page.id, build_page_content(text, NAMES))
                update_page(connection, page.id, quality=0.95)
            score = round(rng.uniform(0.6, 0.9), 2)
            classification = Classification(
                "text", score, {"text": score, "binding": 0.1}, str(model)
            )
            save_machine_classification(connection, page.id, classification)
            features = b"\x01" + rng.randbytes(_FEATURE_BYTES - 1)
            connection.execute(insert(page_features), {"page_id": page.id, "features": features})
        update_volume_quality(connection, volume, model)
        resolve_entities(connection, volume)
    return volume
