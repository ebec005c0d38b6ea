"""Image measurements within a page region: logos, barcodes, ink and colour."""

import cv2
import numpy as np
import zxingcpp
from PIL import Image

from models.document_types.schema import (
    ColourCharacteristic,
    LogoCharacteristic,
    RegionCharacteristic,
)
from models.page import Box, Size

# Start and end hue, in degrees.
_HUE_RANGES = {
    "any": (0, 360),
    "red": (330, 380),
    "yellow": (20, 70),
    "green": (70, 170),
    "blue": (170, 260),
    "purple": (260, 330),
}
_LOGO_PIXELS = 40
"""The approximate template size, which preserves a logo's shape and suppresses noise."""


def match_logo(page: Image.Image, characteristic: LogoCharacteristic, logo: Image.Image) -> float:
    """Return the maximum correlation with `logo` over all positions and plausible scales."""
    region = np.asarray(_crop_region(page, characteristic).convert("L"))
    scale = _LOGO_PIXELS / (logo.width * logo.height) ** 0.5
    template = _apply_band_pass(np.asarray(logo.convert("L")), scale)
    min_width, max_width = (
        (characteristic.width * 0.8, characteristic.width * 1.25)
        if characteristic.width
        else (0.04, 0.5)
    )
    best = 0.0
    for width in np.exp(np.arange(np.log(min_width), np.log(max_width), 0.07)):
        scaled = _apply_band_pass(region, template.shape[1] / (width * page.width))
        if scaled.shape[0] >= template.shape[0] and scaled.shape[1] >= template.shape[1]:
            best = max(best, _compute_max_correlation(scaled, template))
    return best


def read_barcodes(page: Image.Image, characteristic: RegionCharacteristic) -> list[str]:
    """Return the decoded text of each barcode or QR code in the region."""
    return [
        code.text
        for code in zxingcpp.read_barcodes(_crop_region(page, characteristic).convert("L"))
    ]


def measure_ink_fraction(page: Image.Image, characteristic: RegionCharacteristic) -> float:
    paper = np.percentile(np.asarray(page.convert("L"))[::8, ::8], 90)
    return float(
        (np.asarray(_crop_region(page, characteristic).convert("L")) < max(0.65 * paper, 64)).mean()
    )


def measure_colour_fraction(page: Image.Image, characteristic: ColourCharacteristic) -> float:
    """Return the fraction of pixels with the hue. The saturation limit excludes yellowed paper."""
    pixels = np.asarray(_crop_region(page, characteristic).convert("RGB"))
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    start, end = _HUE_RANGES[characteristic.hue]
    in_range = (hue.astype(np.int16) * 2 - start) % 360 < end - start
    return float((in_range & (saturation > 90) & (value > 60)).mean())


def _crop_region(page: Image.Image, characteristic: RegionCharacteristic) -> Image.Image:
    left, top, right, bottom = characteristic.region_edges
    width, height = page.size
    box = Box.from_edges(left * width, top * height, right * width, bottom * height)
    box = box.clamp_to(Size(width, height))
    return page.crop((box.x, box.y, box.right, box.bottom))


def _compute_max_correlation(filtered: np.ndarray, template: np.ndarray) -> float:
    """Normalize with an energy floor; OpenCV's normalization divides by zero on blank paper."""
    products = cv2.matchTemplate(filtered, template, cv2.TM_CCORR)
    energies = cv2.matchTemplate(filtered**2, np.ones_like(template), cv2.TM_CCORR)
    template_energy = float((template**2).sum()) + 1
    return float(
        (products / np.sqrt(np.maximum(energies, template_energy / 25) * template_energy)).max()
    )


def _apply_band_pass(grey: np.ndarray, scale: float) -> np.ndarray:
    """Resize and band-pass filter, since unfiltered dark areas correlate with any dark logo."""
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    filtered: np.ndarray = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 3)
    return filtered
