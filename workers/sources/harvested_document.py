"""The result of reading a source."""

from dataclasses import dataclass

from manifests.iiif.parsing.change_discovery import StreamReader
from manifests.iiif.source import SourceCollection, SourceVolume
from models.http_validator import HttpValidator


@dataclass(frozen=True)
class HarvestedDocument:
    """A parsed manifest or collection."""

    url: str
    content: SourceVolume | SourceCollection
    final_url: str
    is_private: bool
    moved_urls: tuple[str, ...] = ()
    """The targets of the permanent redirects from `url`, in order."""
    validator: HttpValidator | None = None
    """None unless one response determines all of `content`."""
    stream: StreamReader | None = None
    """The new activities, if `content` is the members of a Change Discovery stream."""

    @property
    def urls(self) -> tuple[str, ...]:
        return self.url, *self.moved_urls, self.final_url
