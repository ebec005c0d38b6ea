"""Read a IIIF Change Discovery 1.0 stream, from its newest activity backwards."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from manifests.iiif.json_access import as_objects, as_string, get_first_object, get_id, get_type
from manifests.iiif.source import Json
from manifests.iiif.url_normalization import resolve_url


class StreamCursor(Struct, frozen=True, omit_defaults=True):
    """How far a stream has been read. It is stored as JSON."""

    time: datetime | None = None
    urls: frozenset[str] = frozenset()
    """The resources of the activities at exactly `time`, after which more may be published."""


class StreamActivity(Struct, frozen=True):
    type: str
    """In lower case."""
    url: str | None
    time: datetime | None
    target_url: str | None
    """The new URL of a `move`, or the stream that an `add` is for."""
    origin_url: str | None
    """The stream that a `remove` is for."""


class StreamPage(Struct, frozen=True):
    """The stream's root document, or one of its pages."""

    activities: tuple[StreamActivity, ...]
    """Newest first."""
    older_url: str | None
    declared_id: str | None


def parse_stream_page(node: Json, base_url: str) -> StreamPage:
    def get_url(value: object) -> str | None:
        return resolve_url(get_id(get_first_object(value)), base_url)

    activities = [
        StreamActivity(
            get_type(item),
            get_url(item.get("object")),
            _parse_time(item.get("endTime") or item.get("startTime")),
            get_url(item.get("target")),
            get_url(item.get("origin")),
        )
        for item in reversed(as_objects(node.get("orderedItems")))
        if get_type(item) == "refresh"
        or get_type(get_first_object(item.get("object"))) in ("manifest", "collection")
    ]
    older_url = get_url(node.get("last") or node.get("prev"))
    return StreamPage(tuple(activities), older_url, resolve_url(get_id(node), base_url))


class StreamReader:
    """Applies the specification's processing algorithm: a resource's newest activity counts."""

    def __init__(self, stream_urls: set[str | None], cursor: StreamCursor) -> None:
        self.cursor = self._previous = cursor
        self.is_finished = False
        self.is_present: dict[str, bool] = {}
        """By the URL of each resource that has a new activity, newest first."""
        self.updated_urls: set[str] = set()
        """Those whose activity has a time. Without one, it may be an old activity."""
        self.moves: list[tuple[str, str]] = []
        """The old and the new URL, oldest move first."""
        self._stream_urls = stream_urls | {None}
        self._only_removals = False

    def read_page(self, page: StreamPage) -> None:
        previous_time = self._previous.time
        for activity in page.activities:
            if previous_time and activity.time and activity.time < previous_time:
                self.is_finished = True
                return
            if activity.type == "refresh":
                # Every current resource is listed again after it.
                self._only_removals = True
                if previous_time is None:
                    self.is_finished = True
                    return
            elif activity.url and not self._was_read(activity):
                self._advance_cursor(activity.url, activity.time)
                self._apply_activity(activity.url, activity)

    def _was_read(self, activity: StreamActivity) -> bool:
        return activity.time == self._previous.time and activity.url in self._previous.urls

    def _advance_cursor(self, url: str, time: datetime | None) -> None:
        if time and time == self.cursor.time:
            self.cursor = StreamCursor(time, self.cursor.urls | {url})
        elif time and (self.cursor.time is None or time > self.cursor.time):
            self.cursor = StreamCursor(time, frozenset({url}))

    def _apply_activity(self, url: str, activity: StreamActivity) -> None:
        new_url = None
        match activity.type:
            case "create" | "update":
                new_url = url
            case "add" if activity.target_url in self._stream_urls:
                new_url = url
            case "move" if activity.target_url:
                self.moves.insert(0, (url, activity.target_url))
                self.is_present.setdefault(url, False)
                new_url = activity.target_url
            case "delete":
                self.is_present.setdefault(url, False)
            case "remove" if activity.origin_url in self._stream_urls:
                self.is_present.setdefault(url, False)
        if new_url and not self._only_removals:
            is_present = self.is_present.setdefault(new_url, True)
            if is_present and activity.time:
                self.updated_urls.add(new_url)


def _parse_time(value: object) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(as_string(value))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None
