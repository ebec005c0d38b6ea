"""Image validation, cropping and stitching. Async callers use `run_in_image_thread`."""

import asyncio
import io
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from PIL import ExifTags, Image

from models.imaging.color_profiles import convert_to_srgb
from models.imaging.decoding import MAX_PIXELS, open_image
from models.page import Box, Size

_INVERSE_EXIF_TRANSPOSES = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

# Only two threads, because each may hold a full decoded scan in memory.
_image_executor = ThreadPoolExecutor(2, "images")


async def run_in_image_thread[*Arguments, T](
    function: Callable[[*Arguments], T], *arguments: *Arguments
) -> T:
    return await asyncio.get_running_loop().run_in_executor(_image_executor, function, *arguments)


def get_longest_side(size: Size) -> int:
    return max(size.width, size.height)


def shrink_to_fit(size: Size, max_size: float) -> Size:
    """Scale `size` down to `max_size` on its longer side. Some image servers reject upscaling."""
    if max_size >= get_longest_side(size):
        return size
    width = max(1, int(size.width * max_size / get_longest_side(size)))
    return Size(width, max(1, round(size.height * width / size.width)))


def measure_image(data: bytes) -> Size:
    """Verify that all of `data` decodes, and return its size after EXIF rotation."""
    return decode_reduced(data, Size(1, 1))[1]


def decode_reduced(data: bytes, min_size: Size) -> tuple[Image.Image, Size]:
    """Return the image and its full size. For speed, a JPEG is decoded at down to 1/8 scale."""
    with suppress(OSError, ValueError, SyntaxError):  # `open_image` then raises a precise error.
        file = Image.open(io.BytesIO(data), formats=["JPEG"])
        full_size = Size(*file.size)
        is_plain_jpeg = file.mode in ("L", "RGB") and _get_exif_orientation(file) == 1
        if is_plain_jpeg and file.width * file.height <= MAX_PIXELS:
            file.draft(None, (min_size.width, min_size.height))
            file.load()
            return convert_to_srgb(file), full_size
    image = open_image(data)
    return image, Size(*image.size)


def has_same_aspect_ratio(size: Size, other: Size) -> bool:
    """Return whether the ratios match within 1%, or within 2 pixels of rounding of the smaller."""
    error = abs(size.width * other.height - size.height * other.width)
    rounding_tolerance = 2 * max(size.width, size.height, other.width, other.height)
    return error <= max(rounding_tolerance, 0.01 * size.width * other.height)


def undo_exif_rotation(data: bytes) -> bytes | None:
    """Return a JPEG of the stored pixels, or `None` if the EXIF orientation does not swap axes."""
    transpose = _INVERSE_EXIF_TRANSPOSES.get(_get_exif_orientation(Image.open(io.BytesIO(data))))
    return None if transpose is None else encode_jpeg(open_image(data).transpose(transpose))


def stitch_tiles(size: Size, tiles: Iterable[tuple[Box, bytes]]) -> bytes:
    canvas = Image.new("RGB", (size.width, size.height))
    for box, data in tiles:
        paste_resized(canvas, open_image(data), box)
    return encode_jpeg(canvas)


def resample_region(image: Image.Image, full_size: Size, region: Box, size: Size) -> Image.Image:
    """Resize `region` of `image` to `size`. `region` is in the coordinates of `full_size`."""
    x_scale, y_scale = image.width / full_size.width, image.height / full_size.height
    right = min(region.right * x_scale, image.width)
    bottom = min(region.bottom * y_scale, image.height)
    box = (region.x * x_scale, region.y * y_scale, right, bottom)
    return image.resize((size.width, size.height), Image.Resampling.BICUBIC, box, reducing_gap=2)


def crop_to_jpeg(data: bytes, full_size: Size, region: Box, size: Size) -> bytes:
    scale = size.width / region.width
    min_size = Size(math.ceil(full_size.width * scale), math.ceil(full_size.height * scale))
    image, _ = decode_reduced(data, min_size)
    return encode_jpeg(resample_region(image, full_size, region, size), 85)


def encode_jpeg(image: Image.Image, quality: int = 95) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def _get_exif_orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) else 1


def paste_resized(canvas: Image.Image, image: Image.Image, box: Box) -> None:
    canvas.paste(image.resize((box.width, box.height)), (box.x, box.y))
