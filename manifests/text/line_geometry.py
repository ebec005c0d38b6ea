"""The baselines and outlines that Kraken and eScriptorium need for each exported line."""

from models.page import Box, Line, Points, Size

_DESCENT_FRACTION = 0.22


def get_baseline(line: Line, size: Size) -> Points:
    """Return the stored baseline, or else estimate it from the first and last word."""
    if len(set(line.baseline)) > 1:
        return _clamp_points(line.baseline, size)
    boxes = sorted((word.box for word in line.words), key=lambda box: box.x) or [line.box]
    if _is_vertical(line):
        x = line.box.x + line.box.width // 2
        return _clamp_points(((x, line.box.y), (x, line.box.bottom)), size)
    left_y, right_y = (
        round(box.bottom - _DESCENT_FRACTION * box.height) for box in (boxes[0], boxes[-1])
    )
    return _clamp_points(((line.box.x, left_y), (line.box.right, right_y)), size)


def get_outline(line: Line, size: Size) -> Points:
    """Return a polygon that follows the words, since the boxes of skewed lines overlap."""
    boxes = sorted((word.box for word in line.words), key=lambda box: box.x)
    if not boxes or Box.from_boxes(boxes) != line.box or _is_vertical(line):
        boxes = [line.box]
    tops, bottoms, right = [], [], boxes[0].x - 1
    for box in boxes:
        left, right = max(box.x, right + 1), max(box.right, right + 2)
        tops += [(left, box.y), (right, box.y)]
        bottoms += [(left, box.bottom), (right, box.bottom)]
    return _clamp_points((*tops, *reversed(bottoms)), size)


def format_points(points: Points, separator: str) -> str:
    return " ".join(f"{x}{separator}{y}" for x, y in points)


def _is_vertical(line: Line) -> bool:
    return len(line.text) > 2 and line.box.height > 2 * line.box.width


def _clamp_points(points: Points, size: Size) -> Points:
    """Kraken rejects a line with a point at or beyond the image's width or height."""
    return tuple(
        (min(max(0, x), size.width - 1), min(max(0, y), size.height - 1)) for x, y in points
    )
