"""What a conditional request needs to know about an earlier response. It is stored as JSON."""

from msgspec import Struct


class HttpValidator(Struct, frozen=True, omit_defaults=True):
    url: str
    """The URL that was requested, before redirects."""
    final_url: str
    digest: str
    """A hash of the body, for servers that ignore conditional requests."""
    etag: str | None = None
    last_modified: str | None = None

    @property
    def is_conditional(self) -> bool:
        return bool(self.etag or self.last_modified)

    def build_headers(self) -> dict[bytes, bytes]:
        values = {b"If-None-Match": self.etag, b"If-Modified-Since": self.last_modified}
        return {name: value.encode() for name, value in values.items() if value}
