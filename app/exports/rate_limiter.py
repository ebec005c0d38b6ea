"""The budget for image downloads that all anonymous users share.

Crawlers request every PDF and thumbnail. Without a limit, they could make the server download a
whole collection again, in the institution's name and ahead of its ingests.
"""

import math
import time
from functools import lru_cache

from fastapi import HTTPException

from app.context import AppContext
from manifests.iiif.source import SourcePage
from workers.http.urls import get_page_image_url

DOWNLOAD_SECONDS_PER_HOUR = 1000
_HOUR_SECONDS = 3600


class DownloadBudget:
    """A token bucket. Not thread-safe: use it on the event loop only."""

    def __init__(self) -> None:
        self._consumed_until = -math.inf

    def consume_seconds(self, download_seconds: float) -> None:
        cause = "This request needs images that must be fetched again from their library"
        if download_seconds > DOWNLOAD_SECONDS_PER_HOUR:
            raise HTTPException(403, f"{cause}. There are too many for a visitor: sign in.")
        now = time.monotonic()
        refill_seconds = download_seconds / DOWNLOAD_SECONDS_PER_HOUR * _HOUR_SECONDS
        consumed_until = max(self._consumed_until, now - _HOUR_SECONDS) + refill_seconds
        if (wait_seconds := math.floor(consumed_until - now)) > 0:
            detail = f"{cause}. Try again in {wait_seconds // 60 + 1} min, or sign in."
            raise HTTPException(429, detail, {"Retry-After": str(wait_seconds + 1)})
        self._consumed_until = consumed_until


@lru_cache(1)
def get_download_budget(context: AppContext) -> DownloadBudget:
    return DownloadBudget()


def estimate_download_seconds(context: AppContext, page: SourcePage, max_size: int) -> float:
    """Estimate the load on the image server: per image, 1 s or the host's rate limit."""
    rate_limiter = context.http_client.rate_limiter
    interval = rate_limiter.get_image_interval(get_page_image_url(page), max_size)
    return max(1.0, interval) * len(page.images)
