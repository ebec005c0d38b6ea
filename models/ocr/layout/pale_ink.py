"""Find lines in pale or coloured ink, which the page's threshold leaves out."""

from dataclasses import replace

import cv2
import numpy as np

from models.ocr.layout.line_detection import group_components_into_rows
from models.ocr.layout.preprocessing import LETTER_HEIGHT, PreprocessedPage, find_components

_MAX_PALE_LEVEL = 222
_MIN_CONTRAST = 45
"""Of a line's darkest pixels against white. Show-through is usually fainter."""
_MIN_PIXELS = 400


def add_pale_ink(page: PreprocessedPage) -> PreprocessedPage:
    """Return `page` with the word-shaped rows of pale marks added to its ink."""
    near_ink = cv2.dilate(page.ink, np.ones((LETTER_HEIGHT // 2,) * 2, np.uint8))
    pale = ((page.grey <= _MAX_PALE_LEVEL) & (near_ink == 0)).view(np.uint8)
    if cv2.countNonZero(pale) < _MIN_PIXELS:
        return page
    ink = None
    for row in group_components_into_rows(find_components(pale)):
        box = row.box
        area = np.s_[max(0, box.y - LETTER_HEIGHT // 3) : box.bottom, box.x : box.right]
        if box.width > 2 * box.height and np.quantile(page.grey[area], 0.03) < 255 - _MIN_CONTRAST:
            ink = page.ink.copy() if ink is None else ink
            threshold = cv2.threshold(page.grey[area], 0, 255, cv2.THRESH_OTSU)[0]
            ink[area] |= 255 * pale[area] * (page.grey[area] <= threshold)
    return page if ink is None else replace(page, ink=ink)
