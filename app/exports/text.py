"""Export a stored page or volume in any format except PDF. All functions block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.exports.zip_stream import stream_zip
from app.services.annotations import build_layer_page
from manifests.export_types import ExportFormat, ExportPage, SingleFilePackaging
from manifests.iiif.source import Json
from manifests.iiif.url_builder import AnnotationLayer, UrlBuilder
from models.page import Mention, PageContent
from store.db.database import Database
from store.entities.queries import apply_entity_metadata
from store.page_contents import create_blank_content
from store.pages import Page, get_page_source, stream_contents
from store.volumes import Volume, get_volume


def iterate_volume_pages(database: Database, volume: Volume) -> Iterator[tuple[Page, PageContent]]:
    """Yield every page, with or without text, so that page N of an export is canvas N."""
    for page, content in stream_contents(database, volume.id):
        yield page, content or create_blank_content(page)
    # If the volume was deleted during the export, raise instead of returning a truncated file.
    with database.read() as connection:
        get_volume(connection, volume.id, include_private=True)


@dataclass(frozen=True)
class TextExporter:
    database: Database
    urls: UrlBuilder
    stop_words: bool = True
    punctuation: bool = True

    def export_page(self, page: Page, content: PageContent, export_format: ExportFormat) -> bytes:
        return export_format.serialize_page(self._build_export_page(page, content))

    def build_annotation_page(
        self, page: Page, content: PageContent, layer: AnnotationLayer
    ) -> Json:
        with self.database.read() as connection:
            return build_layer_page(connection, self.urls, page, content, layer)

    def stream_volume(self, volume: Volume, export_format: ExportFormat) -> Iterator[bytes]:
        pages = (
            self._build_export_page(page, content)
            for page, content in iterate_volume_pages(self.database, volume)
        )
        if isinstance(export_format.packaging, SingleFilePackaging):
            return export_format.packaging.write_volume(volume.label, pages)
        digit_count, suffix = max(4, len(str(volume.page_count))), export_format.suffix
        return stream_zip(
            (f"{page.page_number:0{digit_count}}{suffix}", export_format.serialize_page(page))
            for page in pages
        )

    def _build_export_page(self, page: Page, content: PageContent) -> ExportPage:
        return ExportPage(
            content.text,
            engine_name=content.reader,
            page_number=page.position + 1,
            keep_stop_words=self.stop_words,
            keep_punctuation=self.punctuation,
            load_image_name=lambda: self._get_image_url(page),
            load_mentions=lambda: self._load_mentions(page, content),
            load_word_annotations=lambda: self.build_annotation_page(page, content, "words"),
        )

    def _load_mentions(self, page: Page, content: PageContent) -> Sequence[Mention]:
        with self.database.read() as connection:
            return apply_entity_metadata(connection, page.id, content)[0].mentions

    def _get_image_url(self, page: Page) -> str:
        with self.database.read() as connection:
            images = get_page_source(connection, page.id).images
        return self.urls.resolve_local_url(images[0].url) if images else ""
