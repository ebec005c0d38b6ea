"""The IIIF collection documents that Rubricator publishes."""

from collections.abc import Sequence

from manifests.iiif.builders.manifest import (
    build_search_services,
    build_source_links,
    select_context,
)
from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.json_access import omit_empty, select_text
from manifests.iiif.parsing.metadata import unify_link_types
from manifests.iiif.published import ResourceReference
from manifests.iiif.query_strings import compile_credential_pattern, redact_credentials
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder


def build_collection(
    collection: ResourceReference,
    members: Sequence[ResourceReference],
    urls: UrlBuilder,
    description: Json,
    source_url: str = "",
) -> Json:
    """`description` comes from a `SourceCollection`, or is empty for a user's collection."""
    # The import takes 0.4 s, which would delay server startup.
    from iiif_prezi3 import Collection, CollectionRef, ManifestRef

    items = [
        ManifestRef(
            id=urls.build_manifest_url(member.id), type="Manifest", label=_build_label(member)
        )
        if member.kind == "volume"
        else CollectionRef(
            id=urls.build_collection_url(member.id), type="Collection", label=_build_label(member)
        )
        for member in members
    ]
    model = Collection(
        id=urls.build_collection_url(collection.id), label=_build_label(collection), items=items
    )
    source_entry, source_link = build_source_links(source_url, None, "collection")
    added = omit_empty(
        metadata=description.get("metadata", []) + source_entry,
        seeAlso=source_link + description.get("seeAlso", []),
        service=build_search_services(
            urls.build_collection_search_url(collection.id, 1),
            urls.build_collection_autocomplete_url(collection.id, 1),
            urls.build_collection_search_url(collection.id, 2),
            urls.build_collection_autocomplete_url(collection.id, 2),
        ),
    )
    skeleton: Json = model.model_dump(mode="json", by_alias=True, exclude_none=True)
    # Keep the source's multilingual label unless the collection was renamed.
    if select_text(description.get("label", {})) == collection.label:
        del skeleton["label"]
    # `description` bypasses iiif-prezi3, which would drop or rewrite parts of it.
    document = {"@context": select_context(description)} | unify_link_types(description | added)
    return redact_credentials(document, compile_credential_pattern(source_url, None)) | skeleton


def _build_label(reference: ResourceReference) -> Json:
    return {"none": [to_plain_label(reference.label)]}
