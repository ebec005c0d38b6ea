"""Read PAGE XML, versions 2010 to 2019."""

import re
from collections.abc import Iterator

from lxml.etree import _Element as Element

from manifests.text.layout import (
    LayoutLine,
    PageLayout,
    compute_bounding_box,
    parse_confidence,
    parse_coordinate,
    parse_page_size,
    parse_points,
    position_words,
    require_page_size,
)
from models.page import Box, Points, Size
from models.text.word_boxes import distribute_words

# TableCell is a Transkribus extension.
_REGION_TAGS = ("{*}TextRegion", "{*}TableCell")
_STRUCTURE = re.compile(r"structure\s*\{\s*type:([^;}]*)")


def parse_page_xml_layouts(root: Element, image_size: Size | None) -> list[PageLayout]:
    metadata = root.find("{*}Metadata")
    image_url = "" if metadata is None else metadata.get("externalRef", "")
    return [
        PageLayout(
            require_page_size(
                parse_page_size(page.get("imageWidth"), page.get("imageHeight")) or image_size
            ),
            tuple(
                line
                for block_index, region in enumerate(_sort_regions(page))
                for line in _parse_lines(region, block_index)
            ),
            page.get("imageFilename", ""),
            image_url,
        )
        for page in root.iterchildren("{*}Page")
    ]


def _sort_regions(page: Element) -> list[Element]:
    """Return the regions in ReadingOrder, followed by the unlisted ones in document order."""
    ranks: dict[str, int] = {}
    for order in page.iterchildren("{*}ReadingOrder"):
        for id_ in _iterate_region_ids(order):
            ranks.setdefault(id_, len(ranks))

    def get_rank(region: Element) -> int:
        ids = (part.get("id", "") for part in (region, *region.iterancestors()))
        return next((ranks[id_] for id_ in ids if id_ in ranks), len(ranks))

    return sorted(page.iter(*_REGION_TAGS), key=get_rank)


def _iterate_region_ids(group: Element) -> Iterator[str]:
    for member in sorted(group.iterchildren("*"), key=_parse_index):
        if id_ := member.get("regionRef"):
            yield id_
        yield from _iterate_region_ids(member)


def _parse_index(element: Element) -> int:
    index = element.get("index", "").strip()
    return int(index) if re.fullmatch("-?[0-9]{1,9}", index) else 0


def _parse_lines(region: Element, block: int) -> list[LayoutLine]:
    lines = []
    block_label, region_box = _parse_label(region), compute_bounding_box(_parse_outline(region))
    for line in sorted(region.iterchildren("{*}TextLine"), key=_parse_index):
        polygon, baseline = _parse_outline(line), _parse_outline(line, "{*}Baseline")
        box = compute_bounding_box(polygon or baseline)
        words = position_words(_parse_words(line), box or region_box)
        if words and not box:
            box = Box.from_boxes(word.box for word in words)
        if box:
            lines.append(
                LayoutLine(words, box, block, polygon, baseline, _parse_label(line), block_label)
            )
    has_subregions = next(region.iterdescendants(*_REGION_TAGS), None) is not None
    if any(line.words for line in lines) or has_subregions or region_box is None:
        return lines
    return _split_region_text(region, region_box, block) or lines


def _parse_words(line: Element) -> list[tuple[str, Box | None, int]]:
    text, confidence = _parse_text_equiv(line)
    words = []
    for word in line.iterchildren("{*}Word"):
        word_text, word_confidence = _parse_text_equiv(word)
        words.append((word_text, compute_bounding_box(_parse_outline(word)), word_confidence))
    letters = "".join("".join(word_text for word_text, _, _ in words).split())
    if not text.strip() or letters == "".join(text.split()):
        return words
    # The line's text takes precedence: editors correct it and leave its Word elements unchanged.
    if len(corrected := text.split()) == len(words):
        return [(new, box, confidence) for new, (_, box, _) in zip(corrected, words, strict=True)]
    return [(text, None, confidence)]


def _split_region_text(region: Element, box: Box, block: int) -> list[LayoutLine]:
    """Split the text of a region without TextLine elements into lines of equal height."""
    text, confidence = _parse_text_equiv(region)
    rows = [row for row in text.splitlines() if row.strip()]
    lines = []
    for index, row in enumerate(rows):
        top, bottom = (box.y + box.height * edge / len(rows) for edge in (index, index + 1))
        row_box = Box.from_edges(box.x, top, box.right, bottom)
        words = tuple(distribute_words(row, row_box, confidence))
        lines.append(LayoutLine(words, row_box, block, block_label=_parse_label(region)))
    return lines


def _parse_text_equiv(element: Element) -> tuple[str, int]:
    """Return the text and confidence of the primary TextEquiv, which has the lowest index."""
    text_equiv = min(element.iterchildren("{*}TextEquiv"), key=_parse_index, default=None)
    if text_equiv is None:
        glyphs = element.iterchildren("{*}Glyph")
        return "".join(_parse_text_equiv(glyph)[0] for glyph in glyphs), 100
    text = text_equiv.findtext("{*}Unicode") or text_equiv.findtext("{*}PlainText", "")
    return text, parse_confidence(text_equiv.get("conf"))


def _parse_outline(element: Element, tag: str = "{*}Coords") -> Points:
    shape = element.find(tag)
    if shape is None:
        return ()
    return parse_points(shape.get("points", "")) or tuple(
        (round(parse_coordinate(point.get("x", ""))), round(parse_coordinate(point.get("y", ""))))
        for point in shape.iterchildren("{*}Point")
    )


def _parse_label(element: Element) -> str:
    structure = _STRUCTURE.search(element.get("custom", ""))
    return structure[1].strip() if structure else element.get("type", "")
