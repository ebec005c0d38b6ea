"""Build IIIF Presentation documents from stored volumes and collections."""

from msgspec.structs import replace
from sqlalchemy import Connection

from manifests.iiif.builders.collection import build_collection
from manifests.iiif.builders.manifest import build_manifest
from manifests.iiif.builders.nav_place import add_nav_place
from manifests.iiif.builders.ranges import MAX_NAMES, NAME_HEADINGS
from manifests.iiif.published import PublishedPage, PublishedVolume, ResourceReference
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder
from models.plan import IMPORTED_TEXT_VERSION
from models.sections.contents import walk_entries
from models.text.operator_advice import strip_shell_command
from store.collections import get_collection, list_members
from store.corrections.user_annotations import count_user_annotations_by_page
from store.entities.places import list_located_places
from store.page_snapshots import list_frequent_names, list_page_snapshots
from store.sections.queries import get_volume_contents
from store.volumes import Volume, get_volume_source

_MAX_NAV_PLACES = 200


def build_volume_manifest(connection: Connection, volume: Volume, urls: UrlBuilder) -> Json:
    snapshots = list_page_snapshots(connection, volume.id)
    note_counts = count_user_annotations_by_page(connection, volume.id)
    contents = get_volume_contents(connection, volume.id).entries
    pages_with_texts = {
        region.page
        for entry in walk_entries(contents)
        for text in entry.texts
        for region in text.regions
    }
    pages = [
        PublishedPage(
            page.number,
            source,
            page.size,
            page.canvas_id,
            page.classification,
            page.word_count,
            strip_shell_command(page.notes.get("source") or page.notes.get("ocr") or "") or None,
            page.id in note_counts,
            page.steps.get("ocr") == IMPORTED_TEXT_VERSION,
            has_identified_texts=page.number in pages_with_texts,
        )
        for page, source in ((snapshot.page, snapshot.source) for snapshot in snapshots)
    ]
    volume_source = get_volume_source(connection, volume.id)
    places = list_located_places(connection, [volume.id])[:_MAX_NAV_PLACES]
    published = PublishedVolume(
        volume.id,
        replace(volume_source, description=add_nav_place(volume_source.description, places)),
        volume.source,
        # One extra name tells the builder that its index is incomplete.
        list_frequent_names(connection, volume.id, snapshots, NAME_HEADINGS, MAX_NAMES + 1),
        contents=contents,
    )
    return build_manifest(published, pages, urls)


def build_collection_document(
    connection: Connection, collection_id: str, urls: UrlBuilder, include_private: bool
) -> Json:
    collection = get_collection(connection, collection_id, include_private)
    members = [
        ResourceReference(
            "volume" if isinstance(member, Volume) else "collection", member.id, member.label
        )
        for member in list_members(connection, collection_id, include_private)
    ]
    reference = ResourceReference("collection", collection.id, collection.label)
    return build_collection(
        reference, members, urls, collection.description, collection.source or ""
    )
