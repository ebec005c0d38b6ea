"""Read ALTO, hOCR or PAGE. The format is detected from content, as labels are often wrong."""

import re

from lxml import etree

from manifests.text.alto_reader import parse_alto_layouts
from manifests.text.hocr_reader import parse_hocr_layouts
from manifests.text.layout import PageLayout, check_file_size
from manifests.text.page_xml_reader import parse_page_xml_layouts
from models.errors import BadInputError
from models.page import PageText, Size

_HOCR_PAGE_CLASS = re.compile(rb"""class\s*=\s*["']?[\w ]{0,100}?\bocr_page\b""")


def read_text_file(data: bytes, image_size: Size | None = None) -> PageText:
    """Parse a one-page file. `image_size` is the fallback for a file in pixels without a size."""
    return read_layout(data, image_size).page_text


def read_layout(data: bytes, image_size: Size | None = None) -> PageLayout:
    layouts = read_layouts(data, image_size)
    if len(layouts) != 1:
        raise BadInputError(f"The text file contains {len(layouts)} pages; expected 1.")
    return layouts[0]


def read_layouts(data: bytes, image_size: Size | None = None) -> list[PageLayout]:
    """Parse every page of the file."""
    check_file_size(data)
    # External entities are not resolved, and libxml2 limits depth and entity expansion.
    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, remove_comments=True, collect_ids=False
    )
    try:
        root = etree.fromstring(data.lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        if _HOCR_PAGE_CLASS.search(data):
            return parse_hocr_layouts(data, image_size)
        raise BadInputError(f"The text file is not well-formed XML: {error.msg}.") from None
    # Some repositories wrap the document in their own envelope element.
    for element in root.iter("{*}alto", "{*}ALTO", "{*}PcGts"):
        parse_layouts = (
            parse_page_xml_layouts if str(element.tag).endswith("PcGts") else parse_alto_layouts
        )
        return parse_layouts(element, image_size)
    if root.xpath("boolean(//*[contains(@class, 'ocr_page')])"):
        return parse_hocr_layouts(etree.tostring(root, method="html", encoding="utf-8"), image_size)
    root_tag = str(root.tag).rpartition("}")[2][:40]
    raise BadInputError(f"The text file is not ALTO, hOCR or PAGE: it starts with <{root_tag}>.")
