"""Write a searchable PDF, one page at a time.

PDF libraries such as fpdf2 build the whole document in memory before they output it. This writer
retains no page content, so a download starts at the first page and memory does not grow with the
images of a large volume. `benchmarks/exports.py` compares the two.
"""

from dataclasses import dataclass

from manifests.pdf.font import CharacterCodes, write_font_objects
from manifests.pdf.objects import PdfObjectEncoder, encode_text_string
from manifests.pdf.text_layer import build_text_layer
from models.page import PageText, Size

# A canvas has no physical size, so the longer side of every page is that of A4.
_LONGER_SIDE_POINTS = 842


@dataclass(frozen=True, slots=True)
class JpegImage:
    """An upright grayscale or RGB JPEG of the whole page."""

    data: bytes
    size: Size
    is_grayscale: bool


class PdfWriter:
    """Output the result of `write_page` for each page, and then that of `write_trailer`."""

    def __init__(self) -> None:
        self._objects = PdfObjectEncoder()
        self._codes = CharacterCodes()
        self._tree, self._font = self._objects.reserve_number(), self._objects.reserve_number()
        self._pages: list[tuple[int, str]] = []

    def write_page(self, text: PageText, jpeg: JpegImage, label: str) -> bytes:
        objects, width, height = self._objects, text.size.width, text.size.height
        page, image_object, contents = (objects.reserve_number() for _ in range(3))
        self._pages.append((page, label))
        scale = _LONGER_SIDE_POINTS / max(width, height)
        commands = (
            f"{scale:.8f} 0 0 {scale:.8f} 0 0 cm\nq {width} 0 0 {height} 0 0 cm/I Do Q\n"
            + build_text_layer(text, self._codes)
        )
        image_entries = (
            f"/Type/XObject/Subtype/Image/Width {jpeg.size.width}/Height {jpeg.size.height}"
            f"/ColorSpace/{'DeviceGray' if jpeg.is_grayscale else 'DeviceRGB'}"
            "/BitsPerComponent 8/Filter/DCTDecode"
        )
        page_entries = (
            f"/Type/Page/Parent {self._tree} 0 R/Contents {contents} 0 R"
            f"/Resources<</Font<</F {self._font} 0 R>>/XObject<</I {image_object} 0 R>>>>"
            f"/MediaBox[0 0 {width * scale:.3f} {height * scale:.3f}]"
        )
        return b"".join(
            (
                objects.encode_stream(image_object, jpeg.data, image_entries),
                objects.encode_deflated_stream(contents, commands.encode()),
                objects.encode_dictionary(page, page_entries),
            )
        )

    def write_trailer(self, title: str, attribution: str) -> bytes:
        objects = self._objects
        catalog, information = objects.reserve_number(), objects.reserve_number()
        kids = " ".join(f"{page} 0 R" for page, _ in self._pages)
        labels = " ".join(
            f"{index}<</P{encode_text_string(label or str(index + 1))}>>"
            for index, (_, label) in enumerate(self._pages)
        )
        return b"".join(
            (
                *write_font_objects(objects, self._font, self._codes),
                objects.encode_dictionary(
                    self._tree, f"/Type/Pages/Kids[{kids}]/Count {len(self._pages)}"
                ),
                objects.encode_dictionary(
                    catalog, f"/Type/Catalog/Pages {self._tree} 0 R/PageLabels<</Nums[{labels}]>>"
                ),
                objects.encode_dictionary(
                    information,
                    f"/Title{encode_text_string(title)}/Subject{encode_text_string(attribution)}"
                    "/Producer(Rubricator)",
                ),
                objects.encode_trailer(catalog, information),
            )
        )
