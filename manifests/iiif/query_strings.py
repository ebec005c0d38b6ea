"""Keep the query string of a source URL, which may hold an API key, out of published documents."""

import re
from urllib.parse import quote, unquote, unquote_plus

import msgspec

# Other parameters, such as `format=json`, may have an unrelated meaning in the library's links.
_CREDENTIAL_NAME = re.compile(r"key|token|secret|sig|auth|pass|session", re.IGNORECASE)
_MIN_CREDENTIAL_LENGTH = 12


def strip_undeclared_query(url: str, declared_id: str | None) -> str:
    """Remove the query parameters of `url` that the document's own `declared_id` lacks."""
    undeclared = _list_undeclared_parameters(url, declared_id)
    query = "&".join(part for part in _list_parameters(url) if part not in undeclared)
    return url.partition("?")[0] + (query and f"?{query}")


def compile_credential_pattern(url: str, declared_id: str | None) -> re.Pattern[str] | None:
    """Match the undeclared credentials of `url`, which a library may repeat in its own links."""
    spellings = set()
    for parameter in _list_undeclared_parameters(url, declared_id):
        name, _, value = parameter.partition("=")
        if _CREDENTIAL_NAME.search(name) or len(value or name) >= _MIN_CREDENTIAL_LENGTH:
            spellings |= {parameter, unquote(parameter), quote(parameter, safe="")}
    alternatives = "|".join(
        re.escape(spelling) for spelling in spellings if not re.search(r'["\\]', spelling)
    )
    # It matches only inside a query string, so it never touches the syntax of JSON.
    separator = r"(?:(?<=[?&;])|(?<=%3F)|(?<=%26))"
    pattern = rf"{separator}(?:{alternatives})(?![\w.~-])(?:&(?:amp;)?)?"
    return re.compile(pattern) if alternatives else None


def redact_credentials[T](document: T, pattern: re.Pattern[str] | None) -> T:
    """Remove `pattern` from every string in `document`, which must consist of JSON types."""
    if pattern is None:
        return document
    redacted: T = msgspec.json.decode(pattern.sub("", msgspec.json.encode(document).decode()))
    return redacted


def _list_undeclared_parameters(url: str, declared_id: str | None) -> list[str]:
    declared = set(map(unquote_plus, _list_parameters(declared_id or "")))
    return [part for part in _list_parameters(url) if unquote_plus(part) not in declared]


def _list_parameters(url: str) -> list[str]:
    return [part for part in url.partition("#")[0].partition("?")[2].split("&") if part]
