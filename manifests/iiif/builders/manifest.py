"""The published manifest of a volume.

It is rebuilt whenever a page finishes, so it uses plain dicts for speed: see docs/annotations.md.
"""

import html
from collections.abc import Sequence

from manifests.export_formats import EXPORT_FORMATS, PDF_FORMAT
from manifests.iiif.builders.canvas import build_canvas, build_metadata_entry
from manifests.iiif.builders.contents import ContentsRangeBuilder
from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.json_access import omit_empty
from manifests.iiif.parsing.annotations import PRESENTATION_CONTEXT
from manifests.iiif.parsing.metadata import unify_link_types
from manifests.iiif.parsing.services import has_auth
from manifests.iiif.published import PublishedPage, PublishedVolume
from manifests.iiif.query_strings import (
    compile_credential_pattern,
    redact_credentials,
    strip_undeclared_query,
)
from manifests.iiif.rights import is_in_copyright
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder
from manifests.iiif.url_normalization import resolve_url, strip_credentials

ANNOTATION_PROTOCOL = "http://www.w3.org/TR/annotation-protocol/"

_NAV_PLACE_CONTEXT = "http://iiif.io/api/extension/navplace/context.json"
_AUTH_2_CONTEXT = "http://iiif.io/api/auth/2/context.json"


def build_manifest(
    volume: PublishedVolume, pages: Sequence[PublishedPage], urls: UrlBuilder
) -> Json:
    """`pages` are in the order of the source."""
    source_description = {
        "label": {"none": [to_plain_label(volume.source.label)]},
        **volume.source.description,
    }
    range_builder = ContentsRangeBuilder(volume.id, pages, urls)
    start = source_description.pop("start", None)
    source_entry, source_link = build_source_links(
        volume.source_url, volume.source.declared_id, "manifest"
    )
    downloads = [
        {
            "id": urls.build_export_url(volume.id, export_format.name),
            "type": export_format.iiif_type,
            "format": export_format.volume_media_type,
            "label": {"en": [export_format.volume_label]},
        }
        for export_format in EXPORT_FORMATS
        if not (export_format is PDF_FORMAT and is_in_copyright(source_description))
    ]
    added = omit_empty(
        metadata=source_description.get("metadata", [])
        + _build_processing_statement(pages)
        + source_entry,
        seeAlso=source_link + source_description.get("seeAlso", []),
        rendering=downloads * any(page.word_count for page in pages)
        + source_description.get("rendering", []),
        start=start and range_builder.build_canvas_reference({"key": start["key"]}),
        service=[
            *build_search_services(
                urls.build_search_url(volume.id, 1),
                urls.build_autocomplete_url(volume.id, 1),
                urls.build_search_url(volume.id, 2),
                urls.build_autocomplete_url(volume.id, 2),
            ),
            {"id": urls.build_container_url(volume.id), "type": "AnnotationService"}
            | {"profile": ANNOTATION_PROTOCOL},
        ],
        items=[build_canvas(volume.id, page, urls) for page in pages],
        structures=range_builder.build_source_ranges(volume.source.ranges)
        + range_builder.build_contents_ranges(volume.contents)
        + range_builder.build_class_ranges()
        + range_builder.build_name_ranges(volume.names),
    )
    resources = source_description, *added.get("items", ())
    has_auth_2 = volume.source.restricted and any(has_auth(item, version="2") for item in resources)
    manifest = {
        "@context": select_context(*resources, has_auth_2=has_auth_2),
        "id": urls.build_manifest_url(volume.id),
        "type": "Manifest",
        **unify_link_types(source_description | added),
    }
    credentials = compile_credential_pattern(volume.source_url, volume.source.declared_id)
    return redact_credentials(manifest, credentials)


def select_context(*resources: Json, has_auth_2: bool = False) -> str | list[str]:
    has_nav_place = any("navPlace" in resource for resource in resources)
    extensions = [_NAV_PLACE_CONTEXT] * has_nav_place + [_AUTH_2_CONTEXT] * has_auth_2
    return [*extensions, PRESENTATION_CONTEXT] if extensions else PRESENTATION_CONTEXT


def build_search_services(
    search_1: str, autocomplete_1: str, search_2: str, autocomplete_2: str
) -> list[Json]:
    """Mirador and Universal Viewer need these exact profiles, and cannot parse version 2."""
    profile = "http://iiif.io/api/search/1/"
    autocomplete = {"@id": autocomplete_1, "@type": "AutoCompleteService1"}
    return [
        {
            "@id": search_1,
            "@type": "SearchService1",
            "profile": f"{profile}search",
            "service": [autocomplete | {"profile": f"{profile}autocomplete"}],
        },
        {
            "id": search_2,
            "type": "SearchService2",
            "service": [{"id": autocomplete_2, "type": "AutoCompleteService2"}],
        },
    ]


def build_source_links(
    source_url: str, declared_id: str | None, kind: str
) -> tuple[list[Json], list[Json]]:
    """Return links to the source, as `metadata` entries and as `seeAlso` entries."""
    url = (
        resolve_url(source_url, "")
        if source_url.startswith(("http://", "https://"))
        else declared_id
    )
    if url is None:
        return [], []
    url = strip_undeclared_query(strip_credentials(url), declared_id)
    label, anchor = {"en": [f"Source {kind}"]}, html.escape(url)
    return (
        [{"label": label, "value": {"none": [f'<a href="{anchor}">{anchor}</a>']}}],
        [{"id": url, "type": "Dataset", "label": label, "format": "application/ld+json"}],
    )


def _build_processing_statement(pages: Sequence[PublishedPage]) -> list[Json]:
    processed = [page for page in pages if page.word_count is not None]
    unread_count = sum(1 for page in processed if page.processing_note and not page.word_count)
    text = (
        "The text, names and page classes are automatic and may hold errors. "
        f"{len(processed) - unread_count} of {len(pages)} pages read"
    )
    return [
        build_metadata_entry(
            "Automatic text", text + (f"; {unread_count} left unread." if unread_count else ".")
        )
    ]
