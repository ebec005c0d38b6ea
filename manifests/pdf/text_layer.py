"""PDF text operators that position each word invisibly over its box."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from manifests.pdf.font import DESCENT, GLYPH_WIDTH, CharacterCodes
from manifests.text.escaping import replace_control_characters
from models.page import Box, Line, PageText
from models.text.direction import is_right_to_left

_BASELINE_FRACTION = -DESCENT / 1000
_MIN_GAP_FRACTION = 0.2


def build_text_layer(text: PageText, codes: CharacterCodes) -> str:
    """Return the operators, in the pixels of `text` with a bottom-left origin, for font /F."""
    commands = (
        command for line in text.lines for command in _format_line(line, text.size.height, codes)
    )
    return f"BT 3 Tr/F 1 Tf\n{''.join(commands)}ET"


def _format_line(line: Line, page_height: int, codes: CharacterCodes) -> Iterator[str]:
    if not line.words:
        return
    direction = _detect_vertical_direction(line)
    # PDF viewers group words into lines by baseline, but a slanted line's box is too tall to use.
    is_level = line.box.height <= 1.6 * max(word.box.height for word in line.words)
    # PDF viewers expect right-to-left text in visual order, and restore the logical order.
    words = line.words[::-1] if is_right_to_left(line.text) and not direction else line.words
    for word, next_word in zip_longest(words, words[1:]):
        letters, box = _convert_to_visual_order(replace_control_characters(word.text)), word.box
        length = max(1, len(letters)) * GLYPH_WIDTH / 1000
        if direction:
            x = box.x + box.width * (
                _BASELINE_FRACTION if direction > 0 else 1 - _BASELINE_FRACTION
            )
            y = page_height - (box.y if direction > 0 else box.bottom)
            matrix = (
                f"0 {-direction * box.height / length:.3f} {direction * box.width} 0 {x:.1f} {y}"
            )
        else:
            row_box = line.box if is_level else box
            height = row_box.height
            baseline_y = page_height - row_box.bottom + height * _BASELINE_FRACTION
            width = _compute_word_width(box, next_word.box, height) if next_word else box.width
            matrix = f"{width / length:.3f} 0 0 {height} {box.x} {baseline_y:.1f}"
        space = " " if next_word else ""
        yield f"{matrix} Tm<{(letters + space).translate(codes)}>Tj\n"


def _compute_word_width(box: Box, next_box: Box, height: int) -> float:
    """Leave a minimum gap before `next_box`: Poppler merges close words despite a space."""
    available_width = next_box.x - box.x - _MIN_GAP_FRACTION * height
    return min(box.width, max(available_width, box.width / 2)) if next_box.x > box.x else box.width


def _detect_vertical_direction(line: Line) -> int:
    """Return 1 for a top-to-bottom line, -1 for a bottom-to-top line, and otherwise 0."""
    first, last = line.words[0].box, line.words[-1].box
    if line.box.height <= 2 * line.box.width or len(line.text) < 4:
        return 0
    return -1 if _get_vertical_center(last) < _get_vertical_center(first) else 1


def _get_vertical_center(box: Box) -> float:
    return box.y + box.height / 2


def _convert_to_visual_order(word: str) -> str:
    """Reverse a right-to-left word, keeping the order within runs of digits and Latin letters."""
    if not is_right_to_left(word):
        return word
    directions = "".join(
        "l" if unicodedata.bidirectional(c) in ("L", "EN", "AN") else "r" for c in word
    )
    return "".join(
        reversed([word[run.start() : run.end()] for run in re.finditer("l+|r", directions)])
    )
