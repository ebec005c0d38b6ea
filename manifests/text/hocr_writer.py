"""Write hOCR 1.2, as a document that is both HTML and XML."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote

from manifests.export_types import ExportFormat, ExportPage, SingleFilePackaging
from manifests.language_tags import get_language_tag
from manifests.text.blocks import group_blocks
from manifests.text.escaping import escape_markup
from models.page import Box, Line, PageText
from models.text.direction import is_right_to_left

_FOOTER = b"</body>\n</html>\n"
_CAPABILITIES = "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_lang ocrp_dir ocrp_wconf"


def write_hocr(text: PageText, image_name: str = "", engine_name: str = "") -> bytes:
    return _write_header(image_name, engine_name) + _write_page(text, image_name, 1) + _FOOTER


def _export_volume(title: str, pages: Iterable[ExportPage]) -> Iterator[bytes]:
    yield _write_header(title)
    for page in pages:
        yield _write_page(page.text, page.load_image_name(), page.page_number)
    yield _FOOTER


HOCR_FORMAT = ExportFormat(
    name="hocr",
    label="hOCR",
    suffix=".hocr",
    media_type="text/vnd.hocr+html",
    write_page=lambda page: write_hocr(page.text, page.load_image_name(), page.engine_name),
    packaging=SingleFilePackaging(_export_volume),
)


def _write_header(title: str, engine_name: str = "") -> bytes:
    system = f"Rubricator: {engine_name}" if engine_name else "Rubricator"
    return (
        '<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml">\n<head>\n'
        f'<meta charset="utf-8"/>\n<title>{escape_markup(title)}</title>\n'
        f'<meta name="ocr-system" content="{escape_markup(system)}"/>\n'
        f'<meta name="ocr-capabilities" content="{_CAPABILITIES}"/>\n</head>\n<body>\n'
    ).encode()


def _write_page(text: PageText, image_name: str, position: int) -> bytes:
    properties = f"bbox 0 0 {text.size.width} {text.size.height}; ppageno {position - 1}"
    if image_name:
        # hOCR has no escape for the quotation marks and semicolons that delimit its properties.
        image_url = quote(image_name, safe="/:,?=&%@+!", errors="replace")
        properties += escape_markup(f'; image "{image_url}"')
    tag = get_language_tag(text.language)
    language = f' lang="{tag}"' if tag else ""
    parts = [f'<div class="ocr_page" id="page{position}" title="{properties}"{language}>\n']
    for box, lines in group_blocks(text):
        title_attribute = f'title="{_format_bbox(box)}"'
        parts.append(
            f'<div class="ocr_carea" {title_attribute}>\n<p class="ocr_par" {title_attribute}>\n'
        )
        for line in lines:
            direction = ' dir="rtl"' if is_right_to_left(line.text) else ""
            parts.append(f'<span class="ocr_line" title="{_format_bbox(line.box)}"{direction}>')
            parts += (" ".join(_format_words(line)), "</span>\n")
        parts.append("</p>\n</div>\n")
    parts.append("</div>\n")
    return "".join(parts).encode()


def _format_words(line: Line) -> Iterator[str]:
    for word in line.words:
        properties = f"{_format_bbox(word.box)}; x_wconf {word.confidence}"
        yield f'<span class="ocrx_word" title="{properties}">{escape_markup(word.text)}</span>'


def _format_bbox(box: Box) -> str:
    return f"bbox {box.x} {box.y} {box.right} {box.bottom}"
