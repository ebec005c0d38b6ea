"""Summarize a volume: its class, and its people, places, organisations and other names."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Connection

from app.schemas import SummaryEntityResponse, VolumeSummaryResponse
from manifests.csv_writer import write_csv
from models.page import ENTITY_TYPE_NAMES, EntityType
from store.entities.mention_contexts import get_first_mention_contexts
from store.entities.queries import build_entity_index
from store.pages import list_pages
from store.volumes import Volume

_SUMMARY_KEYS: dict[EntityType, Literal["people", "places", "organisations", "other"]] = {
    "PER": "people",
    "LOC": "places",
    "ORG": "organisations",
    "MISC": "other",
}


def build_entity_summary(connection: Connection, volume: Volume) -> VolumeSummaryResponse:
    """The volume's class is its most frequent page class. Entities are sorted by mention count."""
    pages = list_pages(connection, volume.id)
    classes = Counter(page.classification.label for page in pages if page.classification)
    entries = sorted(
        build_entity_index(connection, volume.id), key=lambda entry: -len(entry.locations)
    )
    contexts = get_first_mention_contexts(connection, volume.id, entries)

    def list_entities(entity_type: EntityType) -> list[SummaryEntityResponse]:
        return [
            {
                "id": entry.id,
                "name": entry.name,
                "mentions": len(entry.locations),
                "pages": entry.pages,
                "authority": entry.authority,
                "context": contexts.get(entry.id, ""),
            }
            for entry in entries
            if entry.type == entity_type
        ]

    return {
        "volume": volume.id,
        "label": volume.label,
        "class": classes.most_common(1)[0][0] if classes else None,
        "classes": dict(classes.most_common()),
        "people": list_entities("PER"),
        "places": list_entities("LOC"),
        "organisations": list_entities("ORG"),
        "other": list_entities("MISC"),
    }


def write_summary_csv(summary: VolumeSummaryResponse, page_labels: Mapping[int, str]) -> bytes:
    """Write one row per entity. `page_labels` maps the numbers in `pages` to displayed labels."""
    header = "volume label class type entity name mentions pages authority context page_labels"
    rows = (
        [
            *(summary["volume"], summary["label"], summary["class"]),
            *(ENTITY_TYPE_NAMES[entity_type], entity["id"], entity["name"], entity["mentions"]),
            *(" ".join(map(str, entity["pages"])), entity["authority"], entity["context"]),
            "; ".join(page_labels[number] for number in entity["pages"] if number in page_labels),
        ]
        for entity_type, key in _SUMMARY_KEYS.items()
        for entity in summary[key]
    )
    return write_csv(header.split(), rows)
