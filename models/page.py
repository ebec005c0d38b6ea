"""The engine-neutral page model that every OCR engine produces and every exporter consumes.

These structs are stored as arrays in field order: add fields only at the end, with a default.
"""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NewType, Self, get_args

from msgspec import Struct
from msgspec.structs import replace

Material = Literal["manuscript", "print", "office"]
EntityType = Literal["PER", "LOC", "ORG", "MISC"]

MATERIALS: tuple[Material, ...] = get_args(Material)
ENTITY_TYPE_NAMES: dict[EntityType, str] = {
    "PER": "person",
    "LOC": "place",
    "ORG": "organisation",
    "MISC": "misc",
}
LINE_END_HYPHENS = "-¬⸗\u00ad\u2010"

_CJK = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f\U00020000-\U0003ffff"
_SPACE_BETWEEN_CJK = re.compile(f"(?<=[{_CJK}]) (?=[{_CJK}])")

type Points = tuple[tuple[int, int], ...]


class CompactStruct(Struct, frozen=True, array_like=True, gc=False):
    """An immutable value with a compact stored form."""


class Size(CompactStruct, frozen=True):
    width: int
    height: int


class Box(CompactStruct, frozen=True):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def from_edges(cls, left: float, top: float, right: float, bottom: float) -> Self:
        x, y = round(left), round(top)
        return cls(x, y, max(1, round(right) - x), max(1, round(bottom) - y))

    @classmethod
    def from_boxes(cls, boxes: Iterable[Box]) -> Self:
        lefts, tops, rights, bottoms = zip(
            *((box.x, box.y, box.right, box.bottom) for box in boxes), strict=True
        )
        return cls.from_edges(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def xywh(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"

    def get_overlap_area(self, other: Box) -> int:
        """Return the area of the intersection with `other`."""
        width = min(self.right, other.right) - max(self.x, other.x)
        height = min(self.bottom, other.bottom) - max(self.y, other.y)
        return max(0, width) * max(0, height)

    def clamp_to(self, size: Size) -> Box:
        """Return the nearest box of at least one pixel that lies within `size`."""
        x, y = min(max(0, self.x), size.width - 1), min(max(0, self.y), size.height - 1)
        return Box.from_edges(x, y, min(self.right, size.width), min(self.bottom, size.height))


class Word(CompactStruct, frozen=True):
    text: str
    box: Box
    confidence: int = 100
    """From 0 to 100."""
    original: str | None = None
    """The recognized text, if spelling correction changed it."""


class Line(CompactStruct, frozen=True):
    words: tuple[Word, ...]
    box: Box
    block: int = 0
    """Lines of one paragraph or column share a number."""
    id: int = 0
    """Assigned when the line is stored; unique on its page and stable across reprocessing."""
    creator: str | None = None
    """The person who corrected or added the line."""
    baseline: Points = ()
    """In the text's left-to-right direction; empty if the engine or file gives none."""

    @property
    def text(self) -> str:
        """The words, with a space between each two unless they are Chinese or Japanese."""
        text = " ".join(word.text for word in self.words)
        return text if text.isascii() else _SPACE_BETWEEN_CJK.sub("", text)


class RunningWord(CompactStruct, frozen=True):
    """A word of the running text: `PageText.words[start:end]`, joined over line-end hyphens."""

    text: str
    start: int
    end: int


class PageText(CompactStruct, frozen=True):
    """Lines in reading order, with boxes on an image (or in a file) that measures `size`."""

    size: Size
    lines: tuple[Line, ...]
    language: str | None = None
    """A Tesseract code such as `eng`."""

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]

    @property
    def plain_text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def get_running_words(self) -> list[RunningWord]:
        running: list[RunningWord] = []
        index, is_hyphenated = 0, False
        for line in self.lines:
            for word in line.words:
                if is_hyphenated and word.text[:1].isalpha():
                    head = running.pop()
                    running.append(RunningWord(head.text[:-1] + word.text, head.start, index + 1))
                else:
                    running.append(RunningWord(word.text, index, index + 1))
                index, is_hyphenated = index + 1, False
            if line.words:
                last = line.words[-1].text
                is_hyphenated = len(last) > 1 and last[-1] in LINE_END_HYPHENS
        return running

    def split_span_by_line(self, start: int, end: int) -> list[tuple[Line, tuple[Word, ...]]]:
        """Split `words[start:end]` at line ends, and return each part with its line."""
        parts = []
        for line in self.lines:
            if words := line.words[max(0, start) : end]:
                parts.append((line, words))
            start, end = start - len(line.words), end - len(line.words)
            if end <= 0:
                break
        return parts

    def transform_boxes(self, transform: Callable[[Box], Box], size: Size) -> PageText:
        """Return the text with `transform` applied to every box, clamped to `size`."""
        lines = tuple(
            replace(
                line,
                box=transform(line.box).clamp_to(size),
                baseline=tuple(
                    (point.x, point.y)
                    for point in (
                        transform(Box(x, y, 0, 0)).clamp_to(size) for x, y in line.baseline
                    )
                ),
                words=tuple(
                    replace(word, box=transform(word.box).clamp_to(size)) for word in line.words
                ),
            )
            for line in self.lines
        )
        return PageText(size, lines, self.language)

    def map_to_canvas(self, canvas: Size, region: Box | None = None) -> CanvasText:
        """Map the text to a canvas on which its image fills `region` (by default, all of it)."""
        target = region or Box(0, 0, canvas.width, canvas.height)
        x_scale, y_scale = target.width / self.size.width, target.height / self.size.height

        def scale_box(box: Box) -> Box:
            return Box.from_edges(
                target.x + box.x * x_scale,
                target.y + box.y * y_scale,
                target.x + box.right * x_scale,
                target.y + box.bottom * y_scale,
            )

        return CanvasText(self.transform_boxes(scale_box, canvas))


# Text in the coordinates of the published canvas: the only kind that is stored or published.
if TYPE_CHECKING:  # mypy crashes on a NewType of a frozen Struct.

    class CanvasText(PageText, frozen=True):
        def __init__(self, text: PageText) -> None: ...

else:
    CanvasText = NewType("CanvasText", PageText)


class Mention(CompactStruct, frozen=True):
    """A name at `PageText.words[start:end]`."""

    type: EntityType
    text: str
    start: int
    end: int
    confidence: int = 100
    creator: str | None = None
    """The person who corrected or added the mention."""
    id: str = ""
    """Empty while the id equals the mention's position: use `get_mention_id`."""


class PageContent(CompactStruct, frozen=True):
    """A page's text and mentions, and the models or file that produced them."""

    text: CanvasText
    mentions: tuple[Mention, ...] = ()
    reader: str = ""
    """For example `Tesseract 5.3.0 (eng)`."""
    tagger: str = ""


class Classification(CompactStruct, frozen=True):
    label: str
    score: float
    scores: dict[str, float]
    classifier: str
    """The classifier's name and version."""
    halves: tuple[str, str] | None = None
    """The left and right page's classes, for a two-page opening."""
    explanation: str | None = None
    creator: str | None = None
    """The person who chose the label."""
