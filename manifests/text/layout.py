"""Result types, limits and geometry parsing shared by the ALTO, hOCR and PAGE readers."""

import re
from collections.abc import Sequence
from itertools import groupby

from manifests.text.word_order import restore_logical_order
from models.errors import BadInputError, LimitError
from models.page import Box, CompactStruct, Line, PageText, Points, Size, Word
from models.text.direction import is_right_to_left
from models.text.word_boxes import MAX_WORDS_PER_PAGE, distribute_words

MAX_TEXT_FILE_BYTES = 32_000_000
MAX_COORDINATE = 10_000_000


class LayoutLine(CompactStruct, frozen=True):
    """A line with the geometry and labels that training needs and a `Line` does not keep."""

    words: tuple[Word, ...]
    """Empty when the line was not transcribed."""
    box: Box
    block: int
    polygon: Points = ()
    baseline: Points = ()
    label: str = ""
    """The line's type, such as `HeadingLine`."""
    block_label: str = ""
    """The type of its block, such as `MainZone`."""

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


class PageLayout(CompactStruct, frozen=True):
    """One page of a file, in the file's own units."""

    size: Size
    lines: tuple[LayoutLine, ...]
    image_name: str = ""
    image_url: str = ""

    @property
    def page_text(self) -> PageText:
        """The non-empty lines, clipped to the page, with blocks renumbered from 0."""
        nonempty_lines = [line for line in self.lines if line.words]
        if sum(len(line.words) for line in nonempty_lines) > MAX_WORDS_PER_PAGE:
            raise LimitError(f"The page has more than {MAX_WORDS_PER_PAGE:,} words.")
        lines = tuple(
            Line(
                tuple(
                    Word(word.text, self._clip_box(word.box), word.confidence)
                    for word in line.words
                ),
                self._clip_box(line.box),
                block_index,
                baseline=line.baseline,
            )
            for block_index, (_, block) in enumerate(
                groupby(nonempty_lines, key=lambda line: line.block)
            )
            for line in block
        )
        return PageText(self.size, lines)

    def _clip_box(self, box: Box) -> Box:
        x, y, size = box.x, box.y, self.size
        fits = 0 <= x <= size.width - box.width and 0 <= y <= size.height - box.height
        return box if fits else box.clamp_to(size)


def check_file_size(data: bytes) -> None:
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise LimitError(f"The text file is larger than {MAX_TEXT_FILE_BYTES // 1_000_000} MB.")
    if not data or data.isspace():
        raise BadInputError("The text file is empty.")


def parse_coordinate(text: str) -> float:
    try:
        # Programs in some locales write a decimal comma.
        value = float(text.replace(",", "."))
    except ValueError:
        raise BadInputError(f"The coordinate {text[:40]!r} is not a number.") from None
    if not abs(value) <= MAX_COORDINATE:
        raise LimitError(f"The coordinate {text[:40]!r} is not within {MAX_COORDINATE:,}.")
    return value


def parse_points(text: str) -> Points:
    """Parse `x,y x,y` or `x y x y`."""
    values = [round(parse_coordinate(value)) for value in re.findall(r"[^\s,()]+", text)]
    return tuple(zip(values[::2], values[1::2], strict=False))


def compute_bounding_box(outline: Points) -> Box | None:
    if not outline:
        return None
    xs, ys = zip(*outline, strict=True)
    return Box.from_edges(min(xs), min(ys), max(xs), max(ys))


def parse_page_size(width: str | None, height: str | None) -> Size | None:
    size = Size(round(parse_coordinate(width or "0")), round(parse_coordinate(height or "0")))
    return size if size.width > 0 and size.height > 0 else None


def require_page_size(size: Size | None) -> Size:
    if size is None:
        raise BadInputError("The file does not state its page size, so words cannot be positioned.")
    return size


def parse_confidence(text: str | None, *, maximum: int = 1) -> int:
    """Convert a confidence from 0 to `maximum` to a percentage; 100 if missing or invalid."""
    try:
        value = float((text or "").replace(",", "."))
        # Some ALTO files have percentages where the schema requires fractions.
        return min(100, max(0, round(value if value > maximum else value * 100 / maximum)))
    except ValueError, OverflowError:
        return 100


def position_words(
    parsed_words: Sequence[tuple[str, Box | None, int]], line_box: Box | None
) -> tuple[Word, ...]:
    """Build words in logical order from (text, box, confidence).

    A run of words without boxes shares the gap between its neighbours, or else `line_box`.
    """
    runs = [
        list(run)
        for _, run in groupby(
            (word for word in parsed_words if word[0].strip()), key=lambda word: word[1] is None
        )
    ]
    boxes = [box for run in runs for _, box, _ in run if box]
    is_rtl = is_right_to_left(" ".join(text for text, _, _ in parsed_words))
    runs_leftwards = boxes[0].x > boxes[-1].x if len(boxes) > 1 else is_rtl
    words: list[Word] = []
    for index, run in enumerate(runs):
        if run[0][1]:
            for text, box, confidence in run:
                words += distribute_words(text, box, confidence) if box else ()
            continue
        text = " ".join(text for text, _, _ in run)
        previous = runs[index - 1][-1][1] if index else None
        following = runs[index + 1][0][1] if index + 1 < len(runs) else None
        neighbours = (following, previous) if runs_leftwards else (previous, following)
        if not (gap := _estimate_gap(*neighbours, line_box)):
            raise BadInputError(f"The text {text.strip()[:40]!r} has no position on the page.")
        if boxes and is_right_to_left(text) and not runs_leftwards:  # Listed from the left.
            words += distribute_words(" ".join(text.split()[::-1]), gap)[::-1]
        else:
            words += distribute_words(text, gap, min(confidence for _, _, confidence in run))
    return restore_logical_order(words)


def _estimate_gap(left: Box | None, right: Box | None, line_box: Box | None) -> Box | None:
    """Return the box between two words, less a space on each side."""
    if not (neighbour := left or right):
        return line_box
    line_box = line_box or neighbour
    start, end = left.right if left else line_box.x, right.x if right else line_box.right
    space = min(neighbour.height / 4, max(0, end - start) / 4)
    if end - start < 2:  # There is no gap, so share the neighbour's box.
        return neighbour
    return Box.from_edges(
        start + space * bool(left), neighbour.y, end - space * bool(right), neighbour.bottom
    )
