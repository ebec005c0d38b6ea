"""Remove table rules, form lines and underlines, which obscure the letters that they touch."""

from dataclasses import replace

import cv2
import numpy as np

from models.arrays import Pixels
from models.ocr.layout.preprocessing import LETTER_HEIGHT, PreprocessedPage

_MIN_RULE_LENGTH = 6 * LETTER_HEIGHT + 1
_MAX_RULE_THICKNESS = 7


def remove_rule_lines(page: PreprocessedPage) -> PreprocessedPage:
    large_components = page.connected_components[
        page.connected_components[:, 2:4].max(1) >= _MIN_RULE_LENGTH
    ]
    if not len(large_components):
        return page
    grey, ink = page.grey.copy(), page.ink.copy()
    for left, top, width, height in large_components[:, :4].tolist():
        patch = np.s_[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2]
        rules = _build_rule_mask(ink[patch])
        grey[patch] |= rules
        ink[patch] &= ~rules
    return replace(page, grey=grey, ink=ink)


def _build_rule_mask(ink: Pixels) -> Pixels:
    """Return a mask of long thin strokes and their grey edges, except where letters cross."""
    mask = np.zeros_like(ink)
    for axis_order in (1, -1):  # Horizontal, then vertical.
        if ink.shape[::axis_order][1] >= _MIN_RULE_LENGTH:
            strokes = _apply_opening(ink, (1, _MIN_RULE_LENGTH)[::axis_order])
            strokes_with_edges = strokes | (
                cv2.dilate(strokes, np.ones((5, 1)[::axis_order], np.uint8)) & ~ink
            )
            mask |= strokes_with_edges & ~_apply_opening(
                ink, (_MAX_RULE_THICKNESS, 1)[::axis_order]
            )
    return mask


def _apply_opening(ink: Pixels, shape: tuple[int, ...]) -> Pixels:
    kernel = np.ones(shape, np.uint8)
    return np.asarray(cv2.morphologyEx(ink, cv2.MORPH_OPEN, kernel, borderValue=0))
