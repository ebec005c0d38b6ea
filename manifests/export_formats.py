"""The export formats. Routes, commands, manifests and templates all derive from this list."""

import msgspec

from manifests.export_types import ExportFormat, PdfPackaging, ZipPackaging
from manifests.text.alto_writer import ALTO_FORMAT
from manifests.text.hocr_writer import HOCR_FORMAT
from manifests.text.page_xml_writer import PAGE_XML_FORMAT
from manifests.text.plain import PLAIN_TEXT_FORMAT
from models.errors import BadInputError

# Declared here because importing the PDF writer also imports fontTools, which is slow.
PDF_FORMAT = ExportFormat(
    name="pdf",
    label="Searchable PDF",
    suffix=".pdf",
    media_type="application/pdf",
    write_page=None,
    packaging=PdfPackaging(),
    iiif_type="Text",
    supports_single_page=False,
)
WORD_ANNOTATIONS_FORMAT = ExportFormat(
    name="words",
    label="Word annotations",
    suffix=".json",
    media_type="application/json",
    write_page=lambda page: msgspec.json.encode(page.load_word_annotations()),
    packaging=ZipPackaging(),
    supports_single_page=False,  # The canvas's annotation page already has this URL.
)

EXPORT_FORMATS: tuple[ExportFormat, ...] = (
    PLAIN_TEXT_FORMAT,
    PDF_FORMAT,
    ALTO_FORMAT,
    PAGE_XML_FORMAT,
    HOCR_FORMAT,
    WORD_ANNOTATIONS_FORMAT,
)
"""In the order of a manifest's `rendering` links."""


def list_page_formats() -> list[ExportFormat]:
    return [export_format for export_format in EXPORT_FORMATS if export_format.supports_single_page]


def get_export_format(name: str) -> ExportFormat:
    for export_format in EXPORT_FORMATS:
        if export_format.name == name:
            return export_format
    names = ", ".join(export_format.name for export_format in EXPORT_FORMATS)
    raise BadInputError(f"Unknown export format {name!r}. Expected one of: {names}.")
