"""Read ALTO, versions 1 to 4.

Boxes are not converted from the file's measurement unit, because the page size has the same unit.
"""

from collections.abc import Iterator
from itertools import pairwise

from lxml.etree import _Element as Element
from msgspec.structs import replace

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
from models.page import LINE_END_HYPHENS, Box, Points, Size

_MAX_WORD_LENGTH = 100
_MARGINS = ("{*}TopMargin", "{*}LeftMargin", "{*}RightMargin", "{*}BottomMargin")


def parse_alto_layouts(root: Element, image_size: Size | None) -> list[PageLayout]:
    in_pixels = root.findtext("{*}Description/{*}MeasurementUnit", "pixel").strip() == "pixel"
    image_name, image_url = (
        root.findtext(f"{{*}}Description/{{*}}sourceImageInformation/{{*}}{tag}", "").strip()
        for tag in ("fileName", "fileIdentifier")
    )
    labels = {tag.get("ID", ""): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/*")}
    references = root.iterfind("{*}ReadingOrder//{*}ElementRef")
    ordered_ids = (id_ for reference in references for id_ in reference.get("REF", "").split())
    ranks = {id_: rank for rank, id_ in enumerate(ordered_ids)}
    return [
        PageLayout(
            _parse_size(page, image_size if in_pixels else None),
            tuple(_parse_lines(page, labels, ranks)),
            image_name,
            image_url,
        )
        for page in root.iter("{*}Page")
    ]


def _parse_size(page: Element, image_size: Size | None) -> Size:
    if size := parse_page_size(page.get("WIDTH"), page.get("HEIGHT")):
        return size
    # If they start at the origin, the print space and the margins together cover the page.
    spaces = list(filter(None, map(_parse_box, page.iterchildren("{*}PrintSpace", *_MARGINS))))
    if spaces and (bounds := Box.from_boxes(spaces)).x == bounds.y == 0 and bounds.area > 1:
        return Size(bounds.width, bounds.height)
    return require_page_size(image_size)


def _parse_lines(
    page: Element, labels: dict[str, str], ranks: dict[str, int]
) -> Iterator[LayoutLine]:
    def get_rank(block: Element) -> int:
        ids = (part.get("ID", "") for part in (block, *block.iterancestors(), *block))
        return next((ranks[id_] for id_ in ids if id_ in ranks), len(ranks))

    def get_label(element: Element) -> str:
        return next(
            (labels[id_] for id_ in element.get("TAGREFS", "").split() if id_ in labels), ""
        )

    _restore_hyphenated_words(page)
    has_space_elements = page.find(".//{*}SP") is not None
    for block_index, block in enumerate(sorted(page.iter("{*}TextBlock"), key=get_rank)):
        block_label, block_box = get_label(block), _parse_box(block)
        for line in block.iterchildren("{*}TextLine"):
            polygon = _parse_polygon(line)
            box = _parse_box(line)
            words = position_words(_parse_strings(line, has_space_elements), box or block_box)
            if words and not box:
                box = Box.from_boxes(word.box for word in words)
            if box:
                baseline = _parse_baseline(line, box)
                yield LayoutLine(
                    words, box, block_index, polygon, baseline, get_label(line), block_label
                )


def _restore_hyphenated_words(page: Element) -> None:
    """Rewrite each HypPart1 so that joining it to its HypPart2 gives SUBS_CONTENT."""
    for head, tail in pairwise([*page.iter("{*}String"), page]):
        if head.get("SUBS_TYPE") != "HypPart1":
            continue
        start, end = head.get("CONTENT", "").strip(), tail.get("CONTENT", "").strip()
        substitute, next_element = head.get("SUBS_CONTENT", ""), head.getnext()
        if (
            tail.get("SUBS_TYPE") == "HypPart2"
            and end
            and substitute.endswith(end)
            and substitute != end
        ):
            start = substitute.removesuffix(end)
        head.set("CONTENT", _append_hyphen(start, head if next_element is None else next_element))


def _append_hyphen(text: str, element: Element) -> str:
    text, hyphen = text.rstrip(), element.get("CONTENT", "")[-1:]
    if not text or text[-1] in LINE_END_HYPHENS:
        return text
    # The hyphen is printed on the page, so a soft hyphen, which is invisible, becomes "-".
    return text + (hyphen if hyphen and hyphen in LINE_END_HYPHENS.replace("\u00ad", "") else "-")


def _parse_strings(line: Element, has_space_elements: bool) -> list[tuple[str, Box | None, int]]:
    words: list[tuple[str, Box | None, int]] = []
    follows_space = True
    for element in line.iterchildren("{*}String", "{*}SP", "{*}HYP"):
        tag, text = str(element.tag).rpartition("}")[2], element.get("CONTENT", "")
        if tag == "SP":
            follows_space = True
        elif tag == "HYP" and words:
            previous_text, box, confidence = words.pop()
            box = _extend_box_over_hyphen(box, element)
            words.append((_append_hyphen(previous_text, element), box, confidence))
        elif tag == "String" and text.strip():
            box, confidence = _parse_box(element), parse_confidence(element.get("WC"))
            if (
                has_space_elements
                and not follows_space
                and _is_word_continuation(words[-1][0], text)
            ):
                previous_text, previous_box, previous_confidence = words.pop()
                box = Box.from_boxes((previous_box, box)) if previous_box and box else None
                text, confidence = previous_text + text, min(previous_confidence, confidence)
            words.append((text, box, confidence))
            follows_space = False
    return words


def _is_word_continuation(word: str, text: str) -> bool:
    """Return whether `text` continues `word`: some engines put punctuation in its own String."""
    return len(word) < _MAX_WORD_LENGTH and not (word[-1].isalnum() and any(map(str.isalnum, text)))


def _extend_box_over_hyphen(word_box: Box | None, hyphen: Element) -> Box | None:
    left, width = hyphen.get("HPOS"), hyphen.get("WIDTH")
    if word_box and left and width:
        right = round(parse_coordinate(left) + parse_coordinate(width))
        if word_box.right < right <= word_box.right + 2 * word_box.height:
            return replace(word_box, width=right - word_box.x)
    return word_box


def _parse_box(element: Element) -> Box | None:
    get = element.get
    x, y, width, height = get("HPOS"), get("VPOS"), get("WIDTH"), get("HEIGHT")
    if not (x and y and width and height):
        return compute_bounding_box(_parse_polygon(element))
    left, top = parse_coordinate(x), parse_coordinate(y)
    return Box.from_edges(left, top, left + parse_coordinate(width), top + parse_coordinate(height))


def _parse_polygon(element: Element) -> Points:
    polygon = element.find("{*}Shape/{*}Polygon")
    return () if polygon is None else parse_points(polygon.get("POINTS", ""))


def _parse_baseline(line: Element, box: Box) -> Points:
    text = line.get("BASELINE", "").strip()
    baseline = parse_points(text)
    if len(baseline) > 1 or not text:
        return baseline
    # Before version 4.2, BASELINE was a single y coordinate.
    y = round(parse_coordinate(text.split()[0]))
    return ((box.x, y), (box.right, y))
