"""Normalization of URLs from IIIF documents and from user input."""

import base64
import json
import re
from urllib.parse import quote, unquote, urljoin, urlsplit

MAX_URL_LENGTH = 8000

_URL_PART = r"(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})*+"
_NORMALIZED_URL = re.compile(
    rf"https?://[\w.-]+(?::\d{{1,5}})?(?:[/?]{_URL_PART})?(?:#{_URL_PART})?", re.ASCII
)
_HOST = re.compile(r"(?:[\w.~%!$&'()*+,;=:-]+@)?(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?", re.ASCII)
_BARE_HOST = re.compile(r"(?:[a-z0-9-]+\.)+(?!jpe?g/|tiff?/|png/|jpx/)[a-z]{2,}(?::\d+)?/")
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
_VIEWER_PARAMETER = re.compile(
    r"[?&#](?:manifest|manifestUri|iiif-content|collection)=([^&#]+)", re.I
)


def resolve_url(url: object, base_url: str) -> str | None:
    """Return an absolute HTTP(S) URL, or None. Existing percent-escapes are preserved."""
    if not isinstance(url, str) or len(url) > MAX_URL_LENGTH:
        return None
    if _NORMALIZED_URL.fullmatch(url):
        return url
    url = url.strip()
    if not url or url.startswith(("_:", "<")):
        return None
    if _BARE_HOST.match(url):
        url = f"//{url}"
    try:
        if not urlsplit(url).scheme:
            url = urljoin(base_url or "https:", url)
        scheme, host, path, query, fragment = urlsplit(url)
        host = host.encode("idna").decode()
        rest = _escape_url_part(path + (query and f"?{query}")) + (
            fragment and f"#{_escape_url_part(fragment)}"
        )
    except ValueError:
        return None
    if scheme not in ("http", "https") or not _HOST.fullmatch(host):
        return None
    return f"{scheme}://{host}{rest}"


def _escape_url_part(part: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", part), safe="%!$&'()*+,;=:@/?")


def strip_scheme(url: str) -> str:
    """Return the part of `url` that is unchanged when a library moves to HTTPS."""
    return url.removeprefix("https:").removeprefix("http:")


def strip_credentials(url: str) -> str:
    parts = urlsplit(url)
    return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)


def unwrap_viewer_url(url: str) -> str:
    """Extract the manifest or collection URL from a viewer URL. Other URLs are only trimmed."""
    url = url.strip().strip("<>\"'\u200b\ufeff")
    candidates = (
        _parse_viewer_parameter(match[1], url) for match in _VIEWER_PARAMETER.finditer(url)
    )
    inner_url = next((inner_url for inner_url in candidates if inner_url), None)
    # Drag-and-drop links nest one viewer URL in another, so unwrap recursively.
    return (
        unwrap_viewer_url(inner_url)
        if inner_url and len(inner_url) < len(url) <= MAX_URL_LENGTH
        else url
    )


def _parse_viewer_parameter(value: str, viewer_url: str) -> str | None:
    if not value.startswith(("http://", "https://")):
        value = unquote(value)
    if value.startswith(("http://", "https://")):
        return value
    if value.startswith("/"):
        return resolve_url(value, viewer_url)
    try:
        if not value.startswith("{"):
            value = unquote(base64.urlsafe_b64decode(value + "==").decode())
        return find_state_manifest(json.loads(value))
    except ValueError, RecursionError:
        return None


def find_state_manifest(state: object) -> str | None:
    """Return the URL of the manifest or collection that a IIIF Content State references."""
    if isinstance(state, list):
        return next(filter(None, map(find_state_manifest, state)), None)
    if not isinstance(state, dict):
        return None
    if state.get("type") in ("Manifest", "Collection"):
        return resolve_url(state.get("id"), "")
    return find_state_manifest([state.get(key) for key in ("target", "source", "partOf")])
