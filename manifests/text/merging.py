"""Combine texts that cover different areas of one page."""

from collections.abc import Iterable

from msgspec.structs import replace

from models.page import Box, Line, PageText

_MIN_COVERAGE = 0.1
"""The lines of a full page of text cover a fifth to a half of it."""
_MAX_CHARACTER_AREA = 0.001
"""As a fraction of the page. A caption may target the whole picture that it describes."""
_MAX_HEIGHT_RATIO = 3


def merge_texts(texts: Iterable[PageText]) -> PageText | None:
    """Join `texts`. A text that mostly repeats earlier areas is dropped."""
    merged = None
    for text in texts:
        if merged is None:
            merged = text
            continue
        text = text if text.size == merged.size else text.map_to_canvas(merged.size)
        added = _list_uncovered_lines(text, merged)
        if 2 * sum(line.box.area for line in added) >= sum(line.box.area for line in text.lines):
            merged = _append_lines(merged, added)
    return merged


def overlay_text(recognized: PageText, imported: PageText) -> PageText:
    """Return `recognized` with the lines of `imported` in place of those that they cover."""
    imported = imported.map_to_canvas(recognized.size)
    last_block = max((line.block for line in recognized.lines), default=0)
    lines, unused = [], dict(enumerate(imported.lines))
    for line in recognized.lines:
        if indexes := [
            i for i, other in enumerate(imported.lines) if _covers_line(other.box, line.box)
        ]:
            lines += [replace(unused.pop(i), block=line.block) for i in indexes if i in unused]
        else:
            lines.append(line)
    lines += [replace(line, block=last_block + 1 + line.block) for line in unused.values()]
    return replace(recognized, lines=tuple(lines))


def has_low_coverage(text: PageText) -> bool:
    """Return whether `text` is too small to be all the text of its page."""
    page_area = text.size.width * text.size.height
    fractions = (
        min(line.box.area / page_area, len(line.text) * _MAX_CHARACTER_AREA) for line in text.lines
    )
    return sum(fractions) < _MIN_COVERAGE


def _list_uncovered_lines(text: PageText, other: PageText) -> list[Line]:
    bounds = Box.from_boxes(line.box for line in text.lines)
    nearby = [line.box for line in other.lines if line.box.get_overlap_area(bounds)]
    return [line for line in text.lines if not any(_covers_line(box, line.box) for box in nearby)]


def _covers_line(box: Box, line: Box) -> bool:
    is_comparable = box.height <= _MAX_HEIGHT_RATIO * line.height
    return is_comparable and 2 * box.get_overlap_area(line) >= line.area


def _append_lines(text: PageText, lines: list[Line]) -> PageText:
    first_block = max(line.block for line in text.lines) + 1
    added = (replace(line, block=first_block + line.block) for line in lines)
    return replace(text, lines=(*text.lines, *added))
