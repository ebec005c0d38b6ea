"""Escape markup and control characters in exported text."""

import html
import re

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def replace_control_characters(text: str) -> str:
    """Replace each control character with its Unicode control picture, such as ␛, or with �.

    XML forbids them even as character references, and in plain text they end a line or page.
    """
    return _CONTROL_CHARACTER.sub(lambda match: _get_control_picture(ord(match[0])), text)


def escape_markup(text: str) -> str:
    """Escape `text` for element content or a quoted attribute, in XML or HTML."""
    return text if text.isalnum() else html.escape(replace_control_characters(text))


def _get_control_picture(code: int) -> str:
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"
