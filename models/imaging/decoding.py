"""Decode page images to 8-bit greyscale or sRGB, with their EXIF orientation applied."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from models.errors import BadInputError, LimitError, TransientError
from models.imaging.color_profiles import convert_to_srgb
from models.imaging.pixel_aspect import swap_resolutions

FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "AVIF", "GIF", "BMP", "PPM")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".jpx", ".jpf", ".j2k"),
    *(".jfif", ".jpe", ".jif", ".j2c", ".ptif", ".avif"),
    *(".webp", ".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"),
)
"""The file suffixes of `FORMATS`. Ingest and all training commands accept the same ones."""
MAX_PIXELS = 150_000_000
_NEW_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101

# Pillow only warns at its limit; `_decode_image` enforces `MAX_PIXELS`.
Image.MAX_IMAGE_PIXELS = None


class TruncatedImageError(TransientError):
    """The image file is truncated, for example by an interrupted download."""


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def open_image(data: bytes, max_side: int | None = None) -> Image.Image:
    """Decode the first page of an image file, in mode `L` or `RGB`.

    With `max_side`, a JPEG may be decoded much faster at a reduced size, whose longer side is still
    at least `max_side` pixels.
    """
    with _translate_decoding_errors():
        return _decode_image(Image.open(io.BytesIO(data), formats=FORMATS), max_side)


def iter_image_pages(data: bytes, *, as_grey: bool = False) -> Iterator[Image.Image]:
    """Yield each page of a TIFF file except thumbnails, or the single page of another format.

    `as_grey` is faster: it ignores colour profiles, and a JPEG's chroma.
    """
    with _translate_decoding_errors():
        file = Image.open(io.BytesIO(data), formats=FORMATS)
        if file.format != "TIFF":
            yield _decode_image(file, as_grey=as_grey)
            return
        for index, frame in enumerate(ImageSequence.Iterator(file)):
            if index == 0 or not frame.getexif().get(_NEW_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                yield _decode_image(frame, as_grey=as_grey).copy()


@contextmanager
def _translate_decoding_errors() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise BadInputError(
            "This is not a JPEG, PNG, TIFF, JPEG 2000, WebP, AVIF, GIF, BMP or PNM image."
        ) from error
    except (
        OSError,
        ValueError,
        TypeError,
        SyntaxError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        if "truncated" in str(error).lower():
            raise TruncatedImageError("The image file is truncated.") from error
        raise BadInputError(f"The image is damaged: {error}.") from error


def _decode_image(
    image: Image.Image, max_side: int | None = None, as_grey: bool = False
) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise LimitError(
            f"The image measures {image.width} x {image.height}; "
            f"the limit is {MAX_PIXELS // 1_000_000} million pixels."
        )
    if max_side:
        width, height = (1 + side * max_side // max(image.size) for side in image.size)
        image.draft(None, (width, height))
    elif as_grey:
        image.draft("L", None)
    # Pillow transposes a TIFF, and removes its orientation, while loading it.
    swaps_axes = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    decoded = _convert_mode(image)
    decoded.info = {key: value for key, value in image.info.items() if key != "transparency"}
    if swaps_axes:
        swap_resolutions(decoded)
    if as_grey:
        return decoded if decoded.mode == "L" else decoded.convert("L")
    decoded = convert_to_srgb(decoded)
    return decoded.convert("RGB") if decoded.mode == "CMYK" else decoded


def _convert_mode(image: Image.Image) -> Image.Image:
    """Convert to mode `L`, `RGB` or `CMYK`, whichever the colour profile describes."""
    if image.mode.startswith(("I", "F")):
        return _convert_to_8_bit(image)
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    """Scale by the brightest pixel, because scanners store 10 to 16 bits in a 16-bit file."""
    float_image = image.convert("F")
    brightest = float(float_image.getextrema()[1]) or 1.0  # type: ignore[arg-type]
    return float_image.point(lambda value: value * (255 / brightest) + 0.5).convert("L")
