"""Read hOCR: Tesseract's output, and files that libraries publish."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

from lxml import etree
from lxml.etree import _Element as Element

from manifests.text.layout import (
    LayoutLine,
    PageLayout,
    check_file_size,
    parse_confidence,
    parse_coordinate,
    parse_page_size,
    position_words,
    require_page_size,
)
from models.errors import BadInputError
from models.page import Box, PageText, Size

_LINE_CLASSES = frozenset(
    {"ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_caption", "ocr_textfloat"}
)
_WORD_CLASSES = frozenset({"ocrx_word", "ocr_word"})
_BBOX = re.compile(r"(?:^|;)\s*bbox\s+([^\s;]+)\s+([^\s;]+)\s+([^\s;]+)\s+([^\s;]+)")
_CONFIDENCE = re.compile(r"x_w?conf\s+([^\s;]+)")
_IMAGE = re.compile(r'\bimage\s+"([^"]*)"')


def read_hocr(data: bytes | str) -> PageText:
    """Parse the first page. Tesseract outputs one page per image."""
    return parse_hocr_layouts(data.encode() if isinstance(data, str) else data, None)[0].page_text


def parse_hocr_layouts(data: bytes, image_size: Size | None) -> list[PageLayout]:
    check_file_size(data)
    try:
        markup = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInputError("The hOCR file is not in UTF-8. Save it as UTF-8.") from None
    # An HTML parser accepts a truncated file without an error.
    if re.search("(?i)<html", markup) and not re.search("(?i)</html", markup):
        raise BadInputError("The hOCR file is truncated: it has no </html>.")
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, collect_ids=False)
    root = etree.fromstring(markup.encode() or b" ", parser)
    if errors := parser.error_log.filter_from_fatals():
        raise BadInputError(f"The hOCR file cannot be read: {errors[0].message.strip()}")
    pages = [] if root is None else list(_find_outermost(root, frozenset({"ocr_page"})))
    if not pages:
        raise BadInputError("The file is not hOCR: it has no ocr_page.")
    return [_parse_layout(page, image_size) for page in pages]


def _parse_layout(page: Element, image_size: Size | None) -> PageLayout:
    title = page.get("title", "")
    bbox_match = _BBOX.search(title)
    image_match = _IMAGE.search(title)
    block_indexes: dict[Element | None, int] = {}
    lines = []
    get_box = cache(_parse_box)
    for line, word_elements in _find_lines(page):
        box = next(filter(None, map(get_box, chain([line], line.iterancestors()))), None)
        if words := position_words([_parse_word(word) for word in word_elements], box):
            block = block_indexes.setdefault(line.getparent(), len(block_indexes))
            lines.append(
                LayoutLine(words, get_box(line) or Box.from_boxes(w.box for w in words), block)
            )
    size = parse_page_size(bbox_match[3], bbox_match[4]) if bbox_match else None
    return PageLayout(
        require_page_size(size or image_size), tuple(lines), image_match[1] if image_match else ""
    )


def _find_lines(parent: Element) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each line with its word elements, or with itself if it has none."""
    orphan_words = []
    for child in parent:
        classes = child.get("class", "").split()
        if not _WORD_CLASSES.isdisjoint(classes):
            orphan_words.append(child)
        # Tesseract uses caption and header as line classes; the specification nests lines in them.
        elif not _LINE_CLASSES.isdisjoint(classes) and not _contains_lines(child):
            yield child, list(_find_outermost(child, _WORD_CLASSES)) or [child]
        else:
            yield from _find_lines(child)
    if orphan_words:
        yield parent, orphan_words


def _contains_lines(element: Element) -> bool:
    return any(not _LINE_CLASSES.isdisjoint(child.get("class", "").split()) for child in element)


def _find_outermost(parent: Element, classes: frozenset[str]) -> Iterator[Element]:
    for child in parent:
        if classes.isdisjoint(child.get("class", "").split()):
            yield from _find_outermost(child, classes)
        else:
            yield child


def _parse_word(word: Element) -> tuple[str, Box | None, int]:
    confidence = _CONFIDENCE.search(word.get("title", ""))
    return (
        _extract_text(word),
        _parse_box(word),
        parse_confidence(confidence[1], maximum=100) if confidence else 100,
    )


def _extract_text(element: Element) -> str:
    if len(element) == 0:
        return element.text or ""
    # `del` contains a rejected alternative. Each `ocrx_cinfo` is one character, with indentation.
    etree.strip_elements(element, "del", with_tail=False)
    text = "".join(element.itertext())
    is_word = not _WORD_CLASSES.isdisjoint(element.get("class", "").split())
    return "".join(text.split()) if is_word else text


def _parse_box(element: Element) -> Box | None:
    bbox_match = _BBOX.search(element.get("title", ""))
    return Box.from_edges(*map(parse_coordinate, bbox_match.groups())) if bbox_match else None
