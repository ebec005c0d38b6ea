"""Estimated boxes for words that have none of their own."""

import unicodedata

from models.errors import LimitError
from models.page import Box, Word
from models.text.direction import is_right_to_left

MAX_WORDS_PER_PAGE = 100_000
"""A dense broadsheet has about 20,000."""


def distribute_words(text: str, box: Box, confidence: int = 100) -> list[Word]:
    """Split `text` into words, and divide `box` among them in proportion to their lengths."""
    texts = text.split()
    if len(texts) <= 1:
        return [Word(word, box, confidence) for word in texts]
    if len(texts) > MAX_WORDS_PER_PAGE:
        raise LimitError(f"The page has more than {MAX_WORDS_PER_PAGE:,} words.")
    # Combining marks have no width, so NFC and NFD text get the same boxes.
    lengths = [sum(not unicodedata.combining(letter) for letter in word) or 1 for word in texts]
    character_width = box.width / (sum(lengths) + len(texts) - 1)
    is_rtl = is_right_to_left(text)
    words, start = [], 0
    for word, length in zip(texts, lengths, strict=True):
        width = length * character_width
        offset = start * character_width
        left = box.right - offset - width if is_rtl else box.x + offset
        words.append(Word(word, Box.from_edges(left, box.y, left + width, box.bottom), confidence))
        start += length + 1
    return words
