"""The interface that an export format implements. `export_formats` lists the formats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from models.errors import BadInputError
from models.page import Mention, PageText


@dataclass(frozen=True, slots=True)
class ExportPage:
    """The input of a format's writer.

    The `load_` callables query the database, so a format pays only for the data that it uses.
    """

    text: PageText
    engine_name: str = ""
    page_number: int = 1
    """The 1-based position of the page in its volume."""
    keep_stop_words: bool = True
    keep_punctuation: bool = True
    load_image_name: Callable[[], str] = str
    """Returns the URL or file name of the page image, or "" if the page has no image."""
    load_mentions: Callable[[], Sequence[Mention]] = tuple
    load_word_annotations: Callable[[], dict[str, Any]] = dict

    def get_image_file_and_url(self) -> tuple[str, str]:
        """Return a file name and the URL, if any. Kraken and eScriptorium cannot open a URL."""
        name = self.load_image_name()
        return (f"{self.page_number:04}.jpg", name) if "://" in name else (name, "")


@dataclass(frozen=True, slots=True)
class ZipPackaging:
    """A volume is a ZIP archive with one `write_page` file per page."""


@dataclass(frozen=True, slots=True)
class SingleFilePackaging:
    """A volume is one document."""

    write_volume: Callable[[str, Iterable[ExportPage]], Iterator[bytes]]
    """Takes the volume's title and pages, and yields the document in chunks."""


@dataclass(frozen=True, slots=True)
class PdfPackaging:
    """A volume is one PDF, which the application assembles while it fetches the page images."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportFormat:
    name: str
    """The identifier in URLs and in `--format`."""
    label: str
    """The display name in the web interface and in manifests."""
    suffix: str
    """The suffix of a page's file. See also `volume_suffix`."""
    media_type: str
    """The media type of a page's file. See also `volume_media_type`."""
    write_page: Callable[[ExportPage], bytes] | None
    """`None` only with `PdfPackaging`."""
    packaging: ZipPackaging | SingleFilePackaging | PdfPackaging
    iiif_type: Literal["Text", "Dataset"] = "Dataset"
    """The `type` of the manifest's `rendering` link."""
    supports_single_page: bool = True
    """Whether it has a route under each canvas, and is offered for standalone OCR results."""

    @property
    def is_zipped(self) -> bool:
        return isinstance(self.packaging, ZipPackaging)

    @property
    def volume_label(self) -> str:
        return f"{self.label}, one file a page" if self.is_zipped else self.label

    @property
    def volume_suffix(self) -> str:
        return f".{self.name}.zip" if self.is_zipped else self.suffix

    @property
    def volume_media_type(self) -> str:
        return "application/zip" if self.is_zipped else self.media_type

    def serialize_page(self, page: ExportPage) -> bytes:
        if self.write_page is None:
            raise BadInputError(f"Export format {self.name!r} cannot write a single page.")
        return self.write_page(page)
