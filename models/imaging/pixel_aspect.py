"""Resample images whose horizontal and vertical resolutions differ, such as faxes."""

from PIL import Image

from models.page import Size

_RESOLUTION_KEYS = ("dpi", "resolution", "aspect", "jfif_density")
_MIN_RATIO, _MAX_RATIO = 1.02, 4.5
"""A smaller ratio is rounding, and a larger one is a corrupt header."""
_MAX_PIXELS = 150_000_000


def get_square_pixel_size(image: Image.Image) -> Size:
    """Return the size of `image` at the higher of its two resolutions."""
    x, y = map(
        float, next((image.info[key] for key in _RESOLUTION_KEYS if key in image.info), (1, 1))
    )
    if x > 0 and y > 0 and _MIN_RATIO < max(x, y) / min(x, y) < _MAX_RATIO:
        size = Size(round(image.width * max(x, y) / x), round(image.height * max(x, y) / y))
        if size.width * size.height <= _MAX_PIXELS:
            return size
    return Size(*image.size)


def has_square_pixels(image: Image.Image) -> bool:
    return get_square_pixel_size(image) == Size(*image.size)


def resample_to_square_pixels(image: Image.Image) -> Image.Image:
    if has_square_pixels(image):
        return image
    size = get_square_pixel_size(image)
    resampled = image.resize((size.width, size.height), Image.Resampling.BICUBIC)
    resampled.info = {}
    return resampled


def swap_resolutions(image: Image.Image) -> None:
    """Update the metadata of `image` after its axes were swapped."""
    for key in _RESOLUTION_KEYS:
        if key in image.info:
            image.info[key] = image.info[key][::-1]
