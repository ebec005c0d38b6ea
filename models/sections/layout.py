"""A volume's lines as one sequence, and the conversion between indexes into it and anchors."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from models.errors import BadInputError
from models.page import Box
from models.sections.contents import LineAnchor, TextRegion


class VolumeLine(Struct, frozen=True, array_like=True, gc=False):
    id: int
    text: str
    box: Box
    block: int


class VolumePage(Struct, frozen=True, array_like=True):
    number: int
    page_class: str
    lines: tuple[VolumeLine, ...]


class VolumeLayout:
    """A page without text takes one index, so that a section can start with a miniature."""

    def __init__(self, pages: Sequence[VolumePage]) -> None:
        self.lines: list[tuple[VolumePage, VolumeLine | None]] = []
        self._page_ranges: dict[int, range] = {}
        for page in pages:
            start = len(self.lines)
            self.lines += [(page, line) for line in page.lines] or [(page, None)]
            self._page_ranges[page.number] = range(start, len(self.lines))

    def build_anchor(self, index: int) -> LineAnchor:
        page, line = self.lines[index]
        indexes = self._page_ranges[page.number]
        offset = round((index - indexes.start) / len(indexes), 5)
        return LineAnchor(page.number, line.id if line else None, offset)

    def find_index(self, anchor: LineAnchor, is_last: bool = False) -> int | None:
        """Return None if the page is gone. Without a line, `is_last` selects the page's end."""
        if (indexes := self._page_ranges.get(anchor.page)) is None:
            return None
        if anchor.line is None:
            return indexes[-1 if is_last else 0]
        for index in indexes:
            if (line := self.lines[index][1]) and line.id == anchor.line:
                return index
        return indexes[min(len(indexes) - 1, round(anchor.offset * len(indexes)))]

    def find_range(self, first: LineAnchor, last: LineAnchor) -> range:
        """Return the indexes from `first` to `last`, or from one to its page's edge if the other
        page is gone."""
        start, end = self.find_index(first), self.find_index(last, is_last=True)
        if start is None:
            start = self.find_index(LineAnchor(last.page))
        if end is None:
            end = self.find_index(LineAnchor(first.page), is_last=True)
        return range(0) if start is None or end is None else range(start, end + 1)

    def validate_anchor(self, page: int, line: int | None) -> LineAnchor:
        """Return the anchor of a line that a user chose, or of the whole page if `line` is None."""
        if (index := self.find_index(LineAnchor(page, line))) is None:
            raise BadInputError(f"Page {page} was not found in this volume.")
        if line is None:
            return LineAnchor(page)
        if (anchor := self.build_anchor(index)).line != line:
            raise BadInputError(f"Line {line} was not found on page {page}.")
        return anchor

    def build_regions(self, first_index: int, last_index: int) -> tuple[TextRegion, ...]:
        lines = [
            (page.number, line) for page, line in self.lines[first_index : last_index + 1] if line
        ]
        return tuple(
            TextRegion(number, Box.from_boxes(line.box for _, line in group))
            for (number, _), group in groupby(lines, lambda item: (item[0], item[1].block))
        )
