"""Gradient test charts, whose colours identify the region and orientation of a crop."""

import io
from functools import cache

from PIL import Image, ImageChops, ImageStat

from models.imaging.decoding import open_image


@cache
def render_test_chart(width, height, blue=0):
    """Red increases to the right, and green downwards."""
    vertical = Image.linear_gradient("L")
    horizontal = vertical.transpose(Image.Transpose.TRANSPOSE)
    chart = Image.merge("RGB", (horizontal, vertical, Image.new("L", vertical.size, blue)))
    return chart.resize((width, height), Image.Resampling.BILINEAR)


def encode_image(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def matches_image(data, expected):
    """Return whether the encoded image `data` matches `expected`, at any scale."""
    actual, reference = (
        image.convert("RGB").resize((32, 32)) for image in (open_image(data), expected)
    )
    return max(ImageStat.Stat(ImageChops.difference(actual, reference)).rms) < 3
