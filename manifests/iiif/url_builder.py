"""All public URLs. They are built from the base URL for each response, and never stored.

`page` is a page's stable number within its volume, not its position.
"""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, urlencode

from manifests.iiif.source import LOCAL_PREFIX

SearchVersion = Literal[1, 2]
AnnotationLayer = Literal["lines", "names", "words", "notes", "texts"]


@dataclass(frozen=True, slots=True)
class UrlBuilder:
    base_url: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "base_url", self.base_url.rstrip("/"))

    def _build_volume_prefix(self, volume_id: str) -> str:
        """Nothing is served at this URL."""
        return f"{self.base_url}/iiif/{volume_id}"

    def build_manifest_url(self, volume_id: str) -> str:
        return f"{self._build_volume_prefix(volume_id)}/manifest"

    def build_range_url(self, volume_id: str, name: str) -> str:
        return f"{self._build_volume_prefix(volume_id)}/range/{quote(name)}"

    def build_page_url(self, volume_id: str, page: int) -> str:
        """Return the prefix of a page's URLs, which is also its default canvas id."""
        return f"{self._build_volume_prefix(volume_id)}/canvas/{page}"

    def build_canvas_id(self, volume_id: str, page: int, source_canvas_id: str | None) -> str:
        """`source_canvas_id` comes from `SourcePage.get_reusable_canvas_id`."""
        return source_canvas_id or self.build_page_url(volume_id, page)

    def build_layer_url(self, volume_id: str, page: int, layer: AnnotationLayer) -> str:
        """Return the URL of one of a canvas's annotation pages."""
        return f"{self.build_page_url(volume_id, page)}/{layer}"

    def build_alto_url(self, volume_id: str, page: int) -> str:
        return f"{self.build_page_url(volume_id, page)}/alto"

    def build_line_url(self, volume_id: str, page: int, line_id: int) -> str:
        return f"{self.build_layer_url(volume_id, page, 'lines')}/{line_id}"

    def build_word_url(self, volume_id: str, page: int, line_id: int, word_index: int) -> str:
        """`word_index` counts from 0 within the line."""
        return f"{self.build_layer_url(volume_id, page, 'words')}/{line_id}-{word_index}"

    def build_mention_url(self, volume_id: str, page: int, mention_id: str) -> str:
        return f"{self.build_layer_url(volume_id, page, 'names')}/{mention_id}"

    def build_note_url(self, volume_id: str, page: int, note_id: int) -> str:
        """The Web Annotation Protocol requires an annotation's URL to be below its container."""
        return f"{self.build_container_url(volume_id, page)}{note_id}"

    def build_container_url(self, volume_id: str, page: int | None = None) -> str:
        """Return the Web Annotation Protocol container of a volume, or of one of its pages."""
        volume_container = f"{self._build_volume_prefix(volume_id)}/annotations/"
        return volume_container if page is None else f"{volume_container}{page}/"

    def build_search_url(self, volume_id: str, version: SearchVersion) -> str:
        return f"{self._build_volume_prefix(volume_id)}/search/{version}"

    def build_autocomplete_url(self, volume_id: str, version: SearchVersion) -> str:
        return f"{self._build_volume_prefix(volume_id)}/autocomplete/{version}"

    def build_export_url(self, volume_id: str, format_name: str) -> str:
        return f"{self._build_volume_prefix(volume_id)}/export/{format_name}"

    def build_collection_url(self, collection_id: str) -> str:
        return f"{self.base_url}/iiif/collection/{collection_id}"

    def build_collection_search_url(self, collection_id: str, version: SearchVersion) -> str:
        return f"{self.build_collection_url(collection_id)}/search/{version}"

    def build_collection_autocomplete_url(self, collection_id: str, version: SearchVersion) -> str:
        return f"{self.build_collection_url(collection_id)}/autocomplete/{version}"

    def build_image_service_url(self, image_id: str) -> str:
        """Return the Image API service URL of a local image."""
        return f"{self.base_url}/iiif/image/{image_id}"

    def resolve_local_url(self, url: str) -> str:
        """Convert a stored `local:` URL into a public one. Other URLs are returned unchanged."""
        return (
            self.build_image_service_url(url.removeprefix(LOCAL_PREFIX))
            if url.startswith(LOCAL_PREFIX)
            else url
        )

    def build_viewer_url(
        self,
        volume_id: str,
        viewer: str | None = None,
        page: int | None = None,
        q: str | None = None,
    ) -> str:
        parameters = {"viewer": viewer, "page": page, "q": q}
        query = urlencode({name: value for name, value in parameters.items() if value is not None})
        return f"{self.base_url}/view/{volume_id}{'?' if query else ''}{query}"

    def build_changes_url(self, page: int | None = None) -> str:
        """Return the URL of the Change Discovery stream, or of one of its pages."""
        return f"{self.base_url}/iiif/changes{'' if page is None else f'/{page}'}"
