"""Resize greyscale pixel arrays for the OCR and HTR engines."""

import cv2
import numpy as np

from models.arrays import Pixels


def resize_pixels(pixels: Pixels, scale: float, *, by_halving: bool = False) -> Pixels:
    """Return `pixels` scaled by `scale`, to at least one pixel per side.

    The default is area averaging to downscale and linear interpolation to upscale, which the HTR
    models are trained with. `by_halving` downscales by repeated halving, which OpenCV has a fast
    path for, and upscales with cubic interpolation; OCR preprocessing is tuned with that.
    """
    width, height = (max(1, round(side * scale)) for side in pixels.shape[::-1])
    if by_halving:
        while pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height:
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        interpolation = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_LINEAR
    else:
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=interpolation))
