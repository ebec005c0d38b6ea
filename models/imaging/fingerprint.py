"""The perceptual hash of a page image: its luminance on a small square grid.

A 64-bit hash cannot tell two pages of one book apart, because it captures only the layout.
"""

from PIL import Image

from models.imaging.transforms import decode_reduced
from models.page import Size

FINGERPRINT_SIDE = 48
# Large enough that the padding of a JPEG decoded at reduced scale shifts no cell visibly.
_MIN_DECODED_SIZE = Size(6 * FINGERPRINT_SIDE, 6 * FINGERPRINT_SIDE)


def compute_fingerprint(data: bytes) -> bytes:
    """Return `FINGERPRINT_SIDE` squared gray levels, which do not depend on the image's scale."""
    image, _ = decode_reduced(data, _MIN_DECODED_SIZE)
    size = FINGERPRINT_SIDE, FINGERPRINT_SIDE
    return image.convert("L").resize(size, Image.Resampling.BILINEAR).tobytes()
