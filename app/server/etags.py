"""ETags and the conditional request headers `If-Match` and `If-None-Match`."""

import hashlib

from fastapi import Request

from models.errors import StaleError


def compute_etag(body: bytes) -> str:
    return f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'


def matches_etag(header: str, etag: str) -> bool:
    """Return whether the ETag list `header` contains `etag` or `*`.

    The comparison is weak even for `If-Match`, because a compressing proxy weakens ETags.
    """
    candidates = {value.removeprefix("W/") for value in header.replace(",", " ").split()}
    return etag.removeprefix("W/") in candidates or "*" in candidates


def is_not_modified(request: Request, etag: str) -> bool:
    return matches_etag(request.headers.get("if-none-match", ""), etag)


def require_etag_match(if_match: str | None, etag: str) -> None:
    if if_match and not matches_etag(if_match, etag):
        raise StaleError(
            f"If-Match {if_match[:80]} does not match the current ETag {etag}. "
            "Reload the resource and retry."
        )
