"""IIIF Change Discovery 1.0."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from manifests.iiif.json_access import omit_empty
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder
from manifests.iiif.user_annotations import format_timestamp

DISCOVERY_CONTEXT = "http://iiif.io/api/discovery/1/context.json"
PAGE_SIZE = 200


class Activity(Struct, frozen=True):
    type: Literal["Create", "Update", "Delete"]
    volume: str
    time: datetime


def get_last_page_number(activity_count: int) -> int:
    return max(0, activity_count - 1) // PAGE_SIZE


def build_stream(activity_count: int, urls: UrlBuilder) -> Json:
    """`last` is required, so even an empty stream has one page."""
    return {
        "@context": DISCOVERY_CONTEXT,
        **_build_stream_link(urls),
        "totalItems": activity_count,
        "first": _build_page_link(0, urls),
        "last": _build_page_link(get_last_page_number(activity_count), urls),
    }


def build_stream_page(
    page_number: int, activity_count: int, activities: Sequence[Activity], urls: UrlBuilder
) -> Json:
    return {
        "@context": DISCOVERY_CONTEXT,
        **_build_page_link(page_number, urls),
        "partOf": _build_stream_link(urls),
        "startIndex": page_number * PAGE_SIZE,
        **omit_empty(
            prev=page_number > 0 and _build_page_link(page_number - 1, urls),
            next=page_number < get_last_page_number(activity_count)
            and _build_page_link(page_number + 1, urls),
        ),
        "orderedItems": [
            {
                "type": activity.type,
                "object": {"id": urls.build_manifest_url(activity.volume), "type": "Manifest"},
                # Rounded up, or a crawler that came earlier in the same second would skip it.
                "endTime": format_timestamp(activity.time + timedelta(microseconds=999_999)),
            }
            for activity in activities
        ],
    }


def _build_stream_link(urls: UrlBuilder) -> Json:
    return {"id": urls.build_changes_url(), "type": "OrderedCollection"}


def _build_page_link(page_number: int, urls: UrlBuilder) -> Json:
    return {"id": urls.build_changes_url(page_number), "type": "OrderedCollectionPage"}
