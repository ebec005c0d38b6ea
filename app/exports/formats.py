"""`Literal` types of the format names, from which FastAPI and Typer validate and document them."""

from typing import TYPE_CHECKING, Literal

from manifests.export_formats import EXPORT_FORMATS, list_page_formats

if TYPE_CHECKING:  # A type checker cannot evaluate a computed `Literal`.
    VolumeFormatName = str
    PageFormatName = str
    ExportCommandFormatName = str
    OcrResponseFormatName = str
else:
    VolumeFormatName = Literal[*(export_format.name for export_format in EXPORT_FORMATS)]
    PageFormatName = Literal[*(export_format.name for export_format in list_page_formats())]
    ExportCommandFormatName = Literal[VolumeFormatName, "static"]
    OcrResponseFormatName = Literal["json", PageFormatName]
