"""Writing direction detection."""

import unicodedata


def is_right_to_left(text: str) -> bool:
    """Return whether the first strongly directional character of `text` is right-to-left."""
    if text.isascii():
        return False
    for character in text:
        direction = unicodedata.bidirectional(character)
        if direction in ("L", "R", "AL"):
            return direction != "L"
    return False
