"""Lenient access to untrusted JSON. An accessor returns an empty value for an unexpected type."""

import json
import re
from collections.abc import Callable
from typing import Any

from manifests.iiif.html_sanitizer import strip_unstorable, to_plain_label
from manifests.iiif.source import Json, LanguageMap
from models.errors import BadInputError, LimitError
from models.page import Size

MAX_DOCUMENT_BYTES = 100 * 2**20
MAX_DIMENSION = 10_000_000

_MAX_DEPTH = 5
_LANGUAGE = re.compile(r"[A-Za-z]{2,8}(?:-[A-Za-z]{1,8}(?![^-]))*")
_MEDIA_TYPE = re.compile(r"[a-z]+/[\w.+-]+", re.ASCII)


def parse_json(data: bytes, subject: str) -> Any:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise LimitError(f"{subject} is larger than {MAX_DOCUMENT_BYTES // 2**20} MB.")
    try:
        # Not strict: catalogues export line breaks and tabs unescaped.
        return json.loads(data, strict=False)
    except UnicodeDecodeError:
        raise BadInputError(f"{subject} is not JSON in UTF-8.") from None
    except RecursionError:
        raise LimitError(f"{subject} is nested too deeply.") from None
    except ValueError as error:
        raise BadInputError(f"{subject} is not valid JSON: {error}.") from None


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_objects(value: Any) -> list[Json]:
    """Return the objects in `value`. A string becomes an object with that id."""
    return [
        item if isinstance(item, dict) else {"id": item}
        for item in as_list(value)
        if isinstance(item, dict | str)
    ]


def get_first_object(value: Any) -> Json:
    return next(iter(as_objects(value)), {})


def as_string(value: Any) -> str:
    """Return the first string in `value`, or an empty string."""
    if isinstance(value, list):
        value = next((item for item in value if isinstance(item, str)), None)
    return strip_unstorable(value) if isinstance(value, str) else ""


def get_id(node: Json) -> str:
    return as_string(node.get("id") or node.get("@id"))


def get_type(node: Json) -> str:
    """Return the type in lower case without its prefix: `sc:Canvas` gives `canvas`."""
    return as_string(node.get("type") or node.get("@type")).rpartition(":")[2].lower()


def parse_number(value: Any) -> float | None:
    """Parse a length or coordinate from a number or a string."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except ValueError, OverflowError:
        return None
    return number if abs(number) <= MAX_DIMENSION else None


def parse_size(node: Json) -> Size | None:
    width, height = parse_number(node.get("width")), parse_number(node.get("height"))
    if width is None or height is None or width < 1 or height < 1:
        return None
    return Size(round(width), round(height))


def parse_media_type(node: Json) -> str | None:
    match = _MEDIA_TYPE.match(as_string(node.get("format")).lower())
    return match and ("image/jpeg" if match[0] == "image/jpg" else match[0])


def parse_language(tag: Any) -> str | None:
    """Return the longest prefix of `tag` that the Presentation schema accepts."""
    match = _LANGUAGE.match(as_string(tag).replace("_", "-"))
    return match and match[0]


def parse_language_map(
    value: Any, clean_text: Callable[[str], str] = to_plain_label
) -> LanguageMap:
    """Collect the texts of a label or value of any Presentation version, by language."""
    texts: LanguageMap = {}

    def add_texts(value: Any, tag: str, depth: int) -> None:
        if isinstance(value, str | int | float):
            if text := clean_text(
                strip_unstorable(value if isinstance(value, str) else json.dumps(value))
            ):
                texts.setdefault(tag, []).append(text)
        elif isinstance(value, list) and depth < _MAX_DEPTH:
            for item in value:
                add_texts(item, tag, depth + 1)
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            for key, item in _split_by_language(value, tag):
                add_texts(item, key, depth + 1)

    add_texts(value, "none", 0)
    return texts


def _split_by_language(node: Json, tag: str) -> list[tuple[str, Any]]:
    """Split a version 2 value or a version 3 language map into (language, value) pairs."""
    tag = parse_language(node.get("@language") or node.get("language")) or tag
    for key in ("@value", "value", "label", "@id", "id"):
        # "id" is also the code of Indonesian, whose value is a list.
        if key in node and not (key == "id" and isinstance(node[key], list)):
            return [(tag, node[key])]
    parts = (key for key in node if key not in ("@language", "language", "@type", "type"))
    return [(parse_language(key) or tag, node[key]) for key in parts]


def select_text(texts: LanguageMap) -> str:
    """Return the English text, or else that of the first language."""
    return "; ".join(texts.get("en") or next(iter(texts.values()), []))


def omit_empty(**properties: Any) -> Json:
    """Return the properties whose values are truthy."""
    return {name: value for name, value in properties.items() if value}
