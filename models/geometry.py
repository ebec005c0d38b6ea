"""Parse, rescale and compare boxes across canvas sizes and across recognition results."""

from models.page import Box, Size


def parse_region(region: str, full_size: Size, *, strict: bool = False) -> Box:
    """Parse an Image API region (`full`, `square`, `x,y,w,h` or `pct:x,y,w,h`), and clamp it.

    Raise `ValueError` if it is malformed or, with `strict`, if it is empty or outside the image.
    """
    if region == "full":
        return Box(0, 0, full_size.width, full_size.height)
    if region == "square":
        side = min(full_size.width, full_size.height)
        return Box((full_size.width - side) // 2, (full_size.height - side) // 2, side, side)
    x, y, width, height = map(float, region.removeprefix("pct:").split(","))
    percent_of = full_size if region.startswith("pct:") else None
    x_limit, y_limit = (100, 100) if percent_of else (full_size.width, full_size.height)
    if strict and not (width and height and x < x_limit and y < y_limit):
        raise ValueError(f"Region {region} is empty or outside the image.")
    return build_region_box(x, y, width, height, percent_of).clamp_to(full_size)


def build_region_box(
    x: float, y: float, width: float, height: float, percent_of: Size | None
) -> Box:
    """Round a region to pixels. Its values are percentages if `percent_of` is given."""
    x_scale, y_scale = (percent_of.width / 100, percent_of.height / 100) if percent_of else (1, 1)
    return Box.from_edges(x * x_scale, y * y_scale, (x + width) * x_scale, (y + height) * y_scale)


def rescale_box(box: Box, old_size: Size, new_size: Size) -> Box:
    if old_size == new_size:
        return box
    x_scale, y_scale = new_size.width / old_size.width, new_size.height / old_size.height
    scaled = Box.from_edges(
        box.x * x_scale, box.y * y_scale, box.right * x_scale, box.bottom * y_scale
    )
    return scaled.clamp_to(new_size)


def compute_iou(first: Box, second: Box) -> float:
    """Return the intersection over union of two boxes."""
    intersection = first.get_overlap_area(second)
    return intersection and intersection / (first.area + second.area - intersection)


def is_word_in_region(word: Box, region: Box, margin: float = 0) -> bool:
    """Return whether the centre of `word` is within `region` horizontally, and on the same line.

    Some engines' boxes are tight and others span the line height, so areas are not comparable.
    """
    double_y_distance = abs((word.y + word.bottom) - (region.y + region.bottom))
    centre_x = (word.x + word.right) / 2
    return (
        double_y_distance <= max(word.height, region.height)
        and region.x - margin <= centre_x <= region.right + margin
    )
