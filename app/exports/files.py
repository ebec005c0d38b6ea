"""Save exports to a directory. A failed export leaves no partial file."""

from contextlib import aclosing
from pathlib import Path

from app.context import AppContext
from app.exports.pdf import PdfExporter
from app.exports.text import TextExporter
from manifests.export_formats import PDF_FORMAT
from manifests.export_types import ExportFormat
from models.atomic_write import open_atomic
from store.pages import Page
from store.volumes import Volume


def save_text(
    exporter: TextExporter, volume: Volume, export_format: ExportFormat, output_directory: Path
) -> Path:
    path = _build_output_path(volume, export_format, output_directory)
    with open_atomic(path) as file:
        file.writelines(exporter.stream_volume(volume, export_format))
    return path


async def save_pdf(
    context: AppContext, volume: Volume, output_directory: Path
) -> tuple[Path, list[tuple[Page, str]]]:
    """Return the PDF's path, and the pages whose image is missing, each with the error message."""
    path = _build_output_path(volume, PDF_FORMAT, output_directory)
    exporter = PdfExporter(context, volume)
    with open_atomic(path) as file:
        async with aclosing(exporter.stream_chunks()) as chunks:
            async for chunk in chunks:
                file.write(chunk)
    return path, exporter.missing_images


def _build_output_path(volume: Volume, export_format: ExportFormat, output_directory: Path) -> Path:
    return output_directory / f"{volume.id}{export_format.volume_suffix}"
