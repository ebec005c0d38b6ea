"""Group a page's lines into blocks, for the text writers."""

from itertools import groupby

from models.page import Box, Line, PageText


def group_blocks(text: PageText) -> list[tuple[Box, list[Line]]]:
    """Return the bounding box and lines of each run of consecutive lines in one block."""
    nonempty_lines = (line for line in text.lines if line.words)
    runs = (list(run) for _, run in groupby(nonempty_lines, key=lambda line: line.block))
    return [(Box.from_boxes(line.box for line in run), run) for run in runs]
