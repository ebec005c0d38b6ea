"""Number the paragraphs of a page from the geometry of its lines."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from models.page import Line


def assign_blocks(lines: Sequence[Line]) -> Iterator[Line]:
    """Start a new block after a vertical gap, a column end, or a short line before an indent."""
    block = 0
    for previous_line, line in zip([*lines[:1], *lines], lines, strict=False):
        previous_box, box = previous_line.box, line.box
        size = min(previous_box.height, box.height)
        follows = previous_box.y < box.y < previous_box.bottom + 1.5 * size
        same_column = box.x < previous_box.right and previous_box.x < box.right
        indented = box.x > previous_box.x + size / 2 and previous_box.right < box.right - size
        block += not (follows and same_column) or indented
        yield replace(line, block=block - 1)
