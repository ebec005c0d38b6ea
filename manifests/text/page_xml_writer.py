"""Write PAGE XML, version 2019-07-15."""

from collections.abc import Iterator
from datetime import UTC, datetime

from manifests.export_types import ExportFormat, ExportPage, ZipPackaging
from manifests.text.blocks import group_blocks
from manifests.text.escaping import escape_markup
from manifests.text.line_geometry import format_points, get_baseline, get_outline
from models.page import Box, Line, PageText, Size
from models.text.direction import is_right_to_left

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"


def write_page_xml(
    text: PageText, image_name: str = "", engine_name: str = "", image_url: str = ""
) -> bytes:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    parts = [
        f'<?xml version="1.0" encoding="UTF-8"?>\n<PcGts xmlns="{_NAMESPACE}">',
        f'<Metadata externalRef="{escape_markup(image_url)}">' if image_url else "<Metadata>",
        "<Creator>Rubricator</Creator>",
        f"<Created>{now}</Created>\n<LastChange>{now}</LastChange>",
        f"<Comments>{escape_markup(engine_name)}</Comments>\n</Metadata>",
        f'<Page imageFilename="{escape_markup(image_name)}"'
        f' imageWidth="{text.size.width}" imageHeight="{text.size.height}">',
    ]
    regions = group_blocks(text)
    # The schema allows no empty group.
    if regions:
        parts.append('<ReadingOrder>\n<OrderedGroup id="order">')
        for index in range(len(regions)):
            parts.append(f'<RegionRefIndexed index="{index}" regionRef="block{index + 1}"/>')
        parts.append("</OrderedGroup>\n</ReadingOrder>")
    for number, (box, lines) in enumerate(regions, 1):
        parts.append(f'<TextRegion id="block{number}">{_format_coords(box)}')
        for index, line in enumerate(lines, 1):
            parts += _format_line(line, text.size, f"{number}-{index}")
        parts.append(
            _format_text_equiv("\n".join(escape_markup(line.text) for line in lines))
            + "</TextRegion>"
        )
    parts.append("</Page>\n</PcGts>\n")
    return "\n".join(parts).encode()


def _export_page(page: ExportPage) -> bytes:
    image_name, image_url = page.get_image_file_and_url()
    return write_page_xml(page.text, image_name, page.engine_name, image_url)


PAGE_XML_FORMAT = ExportFormat(
    name="page",
    label="PAGE XML",
    suffix=".xml",
    media_type="application/vnd.prima.page+xml",
    write_page=_export_page,
    packaging=ZipPackaging(),
)


def _format_line(line: Line, size: Size, line_id: str) -> Iterator[str]:
    direction = ' readingDirection="right-to-left"' if is_right_to_left(line.text) else ""
    yield f'<TextLine id="line{line_id}"{direction}>'
    yield f'<Coords points="{format_points(get_outline(line, size), ",")}"/>'
    yield f'<Baseline points="{format_points(get_baseline(line, size), ",")}"/>'
    for index, word in enumerate(line.words, 1):
        text_equiv = _format_text_equiv(
            escape_markup(word.text), f' conf="{word.confidence / 100}"'
        )
        yield f'<Word id="word{line_id}-{index}">{_format_coords(word.box)}{text_equiv}</Word>'
    yield _format_text_equiv(escape_markup(line.text)) + "</TextLine>"


def _format_text_equiv(markup: str, attributes: str = "") -> str:
    return f"<TextEquiv{attributes}><Unicode>{markup}</Unicode></TextEquiv>"


def _format_coords(box: Box) -> str:
    left, top, right, bottom = box.x, box.y, box.right, box.bottom
    return f'<Coords points="{left},{top} {right},{top} {right},{bottom} {left},{bottom}"/>'
