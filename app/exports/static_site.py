"""Export a volume as a static site: its manifest, annotations and text, for any web server."""

from pathlib import Path

import msgspec

from app.context import AppContext
from app.exports.jpeg_encoding import convert_to_jpeg
from app.exports.text import TextExporter, iterate_volume_pages
from app.services.manifests import build_volume_manifest
from manifests.export_formats import EXPORT_FORMATS, PDF_FORMAT, get_export_format
from manifests.iiif.json_access import omit_empty
from manifests.iiif.source import LOCAL_PREFIX, Json
from manifests.iiif.url_builder import AnnotationLayer, UrlBuilder
from manifests.text.alto_writer import ALTO_FORMAT
from models.atomic_write import open_atomic, write_bytes_atomic
from store.files.local_images import LocalImageStore
from store.pages import list_page_sources
from store.volumes import Volume

_LAYERS: tuple[AnnotationLayer, ...] = ("lines", "names", "words", "notes", "texts")
_MAX_JPEG_SIDE, _THUMBNAIL_SIDE = 65_500, 300


class _StaticUrlBuilder(UrlBuilder):
    """Adds file suffixes, from which a static web server derives media types."""

    def build_manifest_url(self, volume_id: str) -> str:
        return f"{super().build_manifest_url(volume_id)}.json"

    def build_layer_url(self, volume_id: str, page: int, layer: AnnotationLayer) -> str:
        return f"{super().build_layer_url(volume_id, page, layer)}.json"

    def build_alto_url(self, volume_id: str, page: int) -> str:
        return f"{super().build_alto_url(volume_id, page)}.xml"

    def build_export_url(self, volume_id: str, format_name: str) -> str:
        suffix = get_export_format(format_name).volume_suffix
        return super().build_export_url(volume_id, volume_id + suffix)

    def resolve_local_url(self, url: str) -> str:
        """Map every Image API URL of a local image to its single JPEG file."""
        if not url.startswith(LOCAL_PREFIX):
            return url
        return f"{self.build_image_service_url(_parse_image_id(url))}.jpg"


def _parse_image_id(local_url: str) -> str:
    return local_url.removeprefix(LOCAL_PREFIX).partition("/")[0]


class StaticSiteWriter:
    def __init__(self, context: AppContext, output_directory: Path, base_url: str) -> None:
        self._context, self._output_directory = context, output_directory
        self._urls = _StaticUrlBuilder(base_url)

    def write_volume(self, volume: Volume) -> str:
        """Write the volume's files, its manifest last, and return the manifest's URL."""
        urls = self._urls
        exporter = TextExporter(self._context.database, urls)
        with self._context.database.read() as connection:
            manifest = build_volume_manifest(connection, volume, urls)
            sources = list_page_sources(connection, volume.id)
        for page, content in iterate_volume_pages(self._context.database, volume):
            self._write_file(
                urls.build_alto_url(volume.id, page.number),
                exporter.export_page(page, content, ALTO_FORMAT),
            )
            for layer in _LAYERS:
                document = exporter.build_annotation_page(page, content, layer)
                document.pop("partOf", None)
                self._write_file(document["id"], msgspec.json.encode(document))
        for export_format in EXPORT_FORMATS:
            if export_format is not PDF_FORMAT:
                url = urls.build_export_url(volume.id, export_format.name)
                with open_atomic(self._get_path(url)) as file:
                    file.writelines(exporter.stream_volume(volume, export_format))
        for canvas, (_, source) in zip(manifest["items"], sources, strict=True):
            if source.key.startswith(LOCAL_PREFIX):
                self._copy_image(canvas, _parse_image_id(source.images[0].url))
        manifest = self._remove_services(manifest, volume)
        self._write_file(manifest["id"], msgspec.json.encode(manifest))
        return urls.build_manifest_url(volume.id)

    def _remove_services(self, manifest: Json, volume: Volume) -> Json:
        """Remove the links that need a Rubricator server: search, editing and the PDF."""
        pdf_url = self._urls.build_export_url(volume.id, PDF_FORMAT.name)
        properties = {
            key: value for key, value in manifest.items() if key not in ("service", "rendering")
        }
        links = [link for link in manifest.get("rendering", ()) if link["id"] != pdf_url]
        return properties | omit_empty(rendering=links)

    def _copy_image(self, canvas: Json, image_id: str) -> None:
        """Write a local image and its thumbnail, since no remote image service has them."""
        image_store = LocalImageStore(self._context.settings.data_dir)
        body = canvas["items"][0]["items"][0]["body"]
        thumbnail_url = f"{self._urls.build_image_service_url(image_id)}-thumbnail.jpg"
        for url, side in ((body["id"], _MAX_JPEG_SIDE), (thumbnail_url, _THUMBNAIL_SIDE)):
            self._write_file(
                url, convert_to_jpeg(image_store.read_image(image_id, side), side).data
            )
        del body["service"]
        canvas["thumbnail"] = [{"id": thumbnail_url, "type": "Image", "format": "image/jpeg"}]

    def _write_file(self, url: str, data: bytes) -> None:
        write_bytes_atomic(self._get_path(url), data)

    def _get_path(self, url: str) -> Path:
        return self._output_directory / url.removeprefix(f"{self._urls.base_url}/")
