"""Encode page images as JPEG, for PDF and static-site exports."""

from contextlib import suppress
from io import BytesIO

from PIL import ExifTags, Image, ImageDraw, UnidentifiedImageError

from manifests.pdf.writer import JpegImage
from models.imaging.color_profiles import needs_color_conversion
from models.imaging.decoding import open_image
from models.imaging.transforms import encode_jpeg, shrink_to_fit
from models.page import Size


def convert_to_jpeg(data: bytes, max_size: int) -> JpegImage:
    """Convert `data` to JPEG. A compatible JPEG passes through: lossless, and 100 times faster."""
    with suppress(UnidentifiedImageError):
        file = Image.open(BytesIO(data), formats=["JPEG"])
        is_upright = file.getexif().get(ExifTags.Base.Orientation, 1) == 1
        is_srgb = file.mode in ("L", "RGB") and not needs_color_conversion(file)
        if is_upright and is_srgb and max(file.size) <= max_size:
            return JpegImage(data, Size(*file.size), is_grayscale=file.mode == "L")
    image = open_image(data)
    image.thumbnail((max_size, max_size))
    return _encode_image(image)


def render_placeholder(canvas_size: Size) -> JpegImage:
    """Render a notice for an unavailable image, so that the page is not mistaken for blank."""
    size = shrink_to_fit(canvas_size, 1000)
    image = Image.new("L", (size.width, size.height), "white")
    center, font_size = (size.width / 2, size.height / 2), max(8, size.width // 30)
    message = "The image of this page is not available."
    ImageDraw.Draw(image).text(center, message, "black", anchor="mm", font_size=font_size)
    return _encode_image(image)


def _encode_image(image: Image.Image) -> JpegImage:
    return JpegImage(encode_jpeg(image, 85), Size(*image.size), is_grayscale=image.mode == "L")
