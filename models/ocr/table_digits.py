"""Replace look-alike letters with digits in columns of numbers."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from models.page import Line, Word

_NUMBER = re.compile(r"[-+£$€(]?\d[\d.,]*[%)]?")
_LOOK_ALIKE = re.compile(r"[\d.,]*[Oo][Oo\d.,]*|[lI]")
_DIGITS = str.maketrans("OolI", "0011")
_MAX_ROW_DISTANCE = 8
"""In word heights."""


def restore_table_digits(lines: Sequence[Line]) -> list[Line]:
    """A word such as `O` is a number if it is between numbers, or in a column of numbers."""
    words = [word for line in lines for word in line.words]

    def restore_word(index: int, line: Line) -> Word:
        word = line.words[index]
        if not _LOOK_ALIKE.fullmatch(word.text):
            return word
        box = word.box
        column = [
            other.text
            for other in words
            if other.box.x < box.right + box.width
            and box.x - box.width < other.box.right
            and box.height / 2 < abs(other.box.y - box.y) < _MAX_ROW_DISTANCE * box.height
            and not _LOOK_ALIKE.fullmatch(other.text)
        ]
        number_count = sum(bool(_NUMBER.fullmatch(text)) for text in column)
        is_digit = number_count > 0 and 3 * number_count >= 2 * len(column)
        neighbours = line.words[max(0, index - 1) : index + 2]
        is_digit |= sum(bool(_NUMBER.fullmatch(other.text)) for other in neighbours) == 2
        return replace(word, text=word.text.translate(_DIGITS)) if is_digit else word

    return [
        replace(line, words=tuple(restore_word(index, line) for index in range(len(line.words))))
        for line in lines
    ]
