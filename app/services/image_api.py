"""IIIF Image API 3 at compliance level 2, for the images in the data directory."""

import io
import math
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageOps

from models.errors import BadInputError
from models.geometry import parse_region
from models.imaging.transforms import decode_reduced, get_longest_side, resample_region
from models.page import Box, Size
from store.files.disk_cache import DiskCache
from store.files.local_images import LocalImageStore

TILE_SIZE = 512
MEDIA_TYPES = {"jpg": "image/jpeg", "png": "image/png"}
_QUALITIES = ("default", "color", "gray", "bitonal")
_NUMBER_PATTERN = r"\d{1,9}(?:\.\d{1,12})?"
_REGION_PATTERN = re.compile(
    rf"full|square|(?:\d{{1,9}},){{3}}\d{{1,9}}|pct:(?:{_NUMBER_PATTERN},){{3}}{_NUMBER_PATTERN}"
)

# Decoding a scan takes up to 600 MB, so at most two run at once. Requests for one image share a
# lock, so a viewer's burst of tile requests decodes it once.
_decode_locks = (threading.Lock(), threading.Lock())


@dataclass(frozen=True, slots=True)
class ImageRequest:
    region: Box
    size: Size
    mirrored: bool = False
    rotation: int = 0
    quality: str = "default"
    format: str = "jpg"


def build_image_info(service_url: str, full_size: Size) -> dict[str, Any]:
    """Build the image's info.json."""
    sizes = [_reduce_size(full_size, factor) for factor in reversed(_get_scale_factors(full_size))]
    return {
        "@context": "http://iiif.io/api/image/3/context.json",
        "id": service_url,
        "type": "ImageService3",
        "protocol": "http://iiif.io/api/image",
        "profile": "level2",
        "width": full_size.width,
        "height": full_size.height,
        "sizes": [{"width": size.width, "height": size.height} for size in sizes],
        "tiles": [
            {"width": TILE_SIZE, "height": TILE_SIZE, "scaleFactors": _get_scale_factors(full_size)}
        ],
        "extraQualities": list(_QUALITIES[1:]),
        "extraFeatures": ["mirroring"],
    }


def parse_image_request(
    full_size: Size, region: str, size: str, rotation: str, name: str
) -> ImageRequest:
    quality, _, format = name.partition(".")
    if quality not in _QUALITIES or format not in MEDIA_TYPES:
        raise BadInputError(
            f"Invalid quality and format {name[:80]!r}: "
            f"expected one of {', '.join(_QUALITIES)}, followed by .jpg or .png."
        )
    if not (rotation_match := re.fullmatch(r"(!?)(0|90|180|270|360)(?:\.0+)?", rotation)):
        raise BadInputError(
            f"Invalid rotation {rotation[:80]!r}: expected 0, 90, 180 or 270, after ! to mirror."
        )
    box = parse_requested_region(full_size, region)
    return ImageRequest(
        box,
        _parse_size(box, size),
        bool(rotation_match[1]),
        int(rotation_match[2]) % 360,
        quality,
        format,
    )


def parse_requested_region(full_size: Size, region: str) -> Box:
    if _REGION_PATTERN.fullmatch(region):
        with suppress(ValueError):
            return parse_region(region, full_size, strict=True)
    raise BadInputError(
        f"Invalid region {region[:80]!r}: expected 'full', 'square', 'x,y,w,h' or 'pct:x,y,w,h', "
        f"overlapping the image of {full_size.width} × {full_size.height}."
    )


def _parse_size(region: Box, size: str) -> Size:
    width, height = float(region.width), float(region.height)
    if re.fullmatch(f"pct:{_NUMBER_PATTERN}", size):
        scale = float(size.removeprefix("pct:")) / 100
        width, height = width * scale, height * scale
    elif bounds := re.fullmatch(r"!(\d{1,9}),(\d{1,9})", size):
        scale = min(int(bounds[1]) / width, int(bounds[2]) / height, 1)
        width, height = width * scale, height * scale
    elif (dimensions := re.fullmatch(r"(\d{0,9}),(\d{0,9})", size)) and size != ",":
        width, height = (
            int(dimensions[1]) if dimensions[1] else width * int(dimensions[2]) / height,
            int(dimensions[2]) if dimensions[2] else height * int(dimensions[1]) / width,
        )
    elif size != "max":
        raise BadInputError(
            f"Invalid size {size[:80]!r}: expected 'max', 'w,', ',h', 'w,h', '!w,h' or 'pct:n'."
        )
    if not (0 < width <= region.width and 0 < height <= region.height):
        raise BadInputError(
            f"Invalid size {size!r}: it must be at least one pixel, "
            f"and at most the region's {region.width} × {region.height}."
        )
    return Size(max(1, round(width)), max(1, round(height)))


def find_cached_image(cache: DiskCache, image_id: str, request: ImageRequest) -> bytes | None:
    return cache.get_entry(f"{image_id} {request}")


def render_image(
    store: LocalImageStore, cache: DiskCache, image_id: str, request: ImageRequest
) -> bytes:
    """Encode and cache the image. The first tile of a zoom level caches all tiles of that level."""
    if cached := find_cached_image(cache, image_id, request):
        return cached
    full_size = store.get_size(image_id)
    factor = next(
        (
            candidate
            for candidate in _get_scale_factors(full_size)
            if request in _list_tiles(full_size, candidate)
        ),
        None,
    )
    with _decode_locks[hash(image_id) % len(_decode_locks)]:
        if cached := find_cached_image(cache, image_id, request):
            return cached
        if factor is None:
            size, region = request.size, request.region
            requests, scale = [request], max(size.width / region.width, size.height / region.height)
        else:
            requests, scale = _list_tiles(full_size, factor), 1 / factor
        pixels = _decode_image(store, image_id, full_size, scale)
        images = {item: _encode_region(pixels, full_size, item) for item in requests}
        for item, data in images.items():
            cache.put_entry(f"{image_id} {item}", data)
        return images[request]


def _decode_image(
    store: LocalImageStore, image_id: str, full_size: Size, scale: float
) -> Image.Image:
    min_size = Size(max(1, int(full_size.width * scale)), max(1, int(full_size.height * scale)))
    return decode_reduced(store.read_image(image_id, get_longest_side(min_size)), min_size)[0]


def _get_scale_factors(full_size: Size) -> list[int]:
    """Return the powers of two up to the factor at which the image fits in one tile."""
    max_level = max(0, math.ceil(math.log2(get_longest_side(full_size) / TILE_SIZE)))
    return [2**level for level in range(max_level + 1)]


def _reduce_size(size: Size | Box, factor: int) -> Size:
    return Size(math.ceil(size.width / factor), math.ceil(size.height / factor))


def _list_tiles(full_size: Size, factor: int) -> list[ImageRequest]:
    step = TILE_SIZE * factor
    regions = [
        Box(x, y, step, step).clamp_to(full_size)
        for y in range(0, full_size.height, step)
        for x in range(0, full_size.width, step)
    ]
    return [ImageRequest(region, _reduce_size(region, factor)) for region in regions]


def _encode_region(pixels: Image.Image, full_size: Size, request: ImageRequest) -> bytes:
    output = pixels  # A copy of a whole scan would double the peak memory.
    if not request.size == full_size == Size(*pixels.size):
        output = resample_region(pixels, full_size, request.region, request.size)
    if request.mirrored:
        output = ImageOps.mirror(output)
    if request.rotation:
        output = output.rotate(-request.rotation, expand=True)
    if request.quality in ("gray", "bitonal"):
        output = output.convert("L")
    if request.quality == "bitonal":
        output = output.convert("1", dither=Image.Dither.NONE)
    file = io.BytesIO()
    output.save(file, "JPEG" if request.format == "jpg" else "PNG", quality=85, compress_level=1)
    return file.getvalue()
