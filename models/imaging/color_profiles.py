"""Convert images with an embedded ICC profile to sRGB, which browsers and PDF viewers assume."""

import io
from functools import lru_cache

from PIL import Image, ImageCms

_MODES = ("L", "RGB", "CMYK")


def needs_color_conversion(image: Image.Image) -> bool:
    return _get_transform(image) is not None


def convert_to_srgb(image: Image.Image) -> Image.Image:
    """Return `image` in sRGB. It is unchanged if its profile is sRGB, missing or invalid."""
    if (transform := _get_transform(image)) is None:
        return image
    if image.mode == "L":
        ramp = Image.frombytes("L", (256, 1), bytes(range(256)))
        converted = image.point(transform.apply(ramp).convert("L").tobytes())
    else:
        converted = transform.apply(image)
    converted.info = {key: value for key, value in image.info.items() if key != "icc_profile"}
    return converted


def _get_transform(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    profile = image.info.get("icc_profile")
    is_applicable = isinstance(profile, bytes) and image.mode in _MODES
    return _build_transform(profile, image.mode) if is_applicable else None


@lru_cache(maxsize=8)
def _build_transform(data: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    srgb = ImageCms.createProfile("sRGB")
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(data), srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _is_identity(transform) else transform


def _is_identity(transform: ImageCms.ImageCmsTransform) -> bool:
    """Recognize sRGB by its effect: the profile has many variants, and names are unreliable."""
    probe = bytes([200, 30, 40, 60, 180, 70, 40, 60, 200, 50, 50, 50, 128, 128, 128])
    output = transform.apply(Image.frombytes("RGB", (len(probe) // 3, 1), probe)).tobytes()
    return all(abs(before - after) <= 1 for before, after in zip(probe, output, strict=True))
