"""Download one image in as few requests as its server allows."""

import asyncio
import math
from dataclasses import dataclass, field, replace
from itertools import batched

from manifests.iiif.source import ImageService
from models.errors import BadInputError, LimitError, RubricatorError
from models.http_validator import HttpValidator
from models.imaging.decoding import TruncatedImageError
from models.imaging.transforms import (
    get_longest_side,
    has_same_aspect_ratio,
    measure_image,
    run_in_image_thread,
    shrink_to_fit,
    stitch_tiles,
    undo_exif_rotation,
)
from models.page import Size
from workers.http.client import ACCEPT_JSON, MAX_IMAGE_BYTES, FetchResult, HttpClient
from workers.http.errors import (
    AccessRestrictedError,
    NotAnImageError,
    RemoteServerError,
    RequestRejectedError,
)
from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST, RequestKind
from workers.http.urls import build_image_url
from workers.images.request_planner import (
    MIN_WIDTH_FRACTION,
    DownloadPlan,
    TileRequest,
    plan_downloads,
)
from workers.images.service_info import ServiceInfo, parse_service_info

MIN_SAMPLE_COUNT = 3
"""The number of info.json files that must match the manifest before its sizes are trusted."""
_MAX_DISTINCT_SIZES = 5  # So that an outlier in an otherwise uniform volume is also verified.
_RECHECK_INTERVAL = 25
_TILE_BATCH_SIZE = 4 * MAX_CONCURRENT_REQUESTS_PER_HOST


@dataclass(frozen=True, slots=True)
class DownloadedImage:
    data: bytes
    size: Size
    full_size: Size
    note: str | None = None
    """Why the image is smaller than requested, or degraded."""
    is_verified: bool = True
    """Whether the image service confirms its aspect ratio."""
    validator: HttpValidator | None = None
    """None unless the image came in one response."""


@dataclass
class DeclaredSizeTracker:
    """Tracks whether a volume's declared sizes are accurate, to avoid an info.json per page."""

    sample_count: int = 0
    inferred_count: int = 0
    has_mismatch: bool = False
    sampled_sizes: set[Size] = field(default_factory=set)
    latest_info: ServiceInfo | None = None
    sampling_slots: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(MIN_SAMPLE_COUNT)
    )

    @property
    def needs_samples(self) -> bool:
        return not self.has_mismatch and self.sample_count < MIN_SAMPLE_COUNT

    def infer_service_info(
        self, service: ImageService, declared_size: Size | None
    ) -> ServiceInfo | None:
        if (
            self.has_mismatch
            or self.needs_samples
            or not (self.latest_info and declared_size)
            or service.level == 0
        ):
            return None
        self.inferred_count += 1
        is_new_size = (
            declared_size not in self.sampled_sizes
            and len(self.sampled_sizes) < _MAX_DISTINCT_SIZES
        )
        if is_new_size or self.inferred_count % _RECHECK_INTERVAL == 0:
            return None
        return replace(self.latest_info, id=service.id, size=declared_size, sizes=(), tilings=())

    def record_sample(
        self, service: ImageService, declared_size: Size | None, info: ServiceInfo
    ) -> None:
        self.sample_count, self.latest_info = self.sample_count + 1, info
        if len(self.sampled_sizes) < _MAX_DISTINCT_SIZES:
            self.sampled_sizes.add(info.size)
        self.has_mismatch |= (
            info.size != declared_size
            or not info.supports_scaling
            or info.id != service.id
            or info.requires_auth
        )


class ImageDownloader:
    def __init__(self, client: HttpClient, allowed_hosts: frozenset[str]) -> None:
        self.private_hosts: set[str] = set()
        """The allowlist entries that any of its requests needed."""
        self.requires_auth = False
        """Whether an info.json declared an authentication service."""
        self._client, self._allowed_hosts = client, allowed_hosts
        self._should_retry = True  # False once one URL has exhausted its retries.
        self._byte_count = 0
        self._results_by_url: dict[str, DownloadedImage | RubricatorError] = {}

    async def download_url(self, url: str, kind: RequestKind = "large") -> DownloadedImage:
        if url not in self._results_by_url:
            try:
                self._results_by_url[url] = await self._fetch_image(url, kind)
            except (RequestRejectedError, RemoteServerError) as error:
                self._should_retry &= isinstance(error, RequestRejectedError)
                self._results_by_url[url] = error
        if isinstance(result := self._results_by_url[url], RubricatorError):
            raise result
        return result

    async def download_from_service(
        self,
        service: ImageService,
        declared_size: Size | None,
        max_size: float,
        size_tracker: DeclaredSizeTracker,
    ) -> DownloadedImage:
        info, has_requested_info = None, False
        async with size_tracker.sampling_slots:
            if size_tracker.needs_samples:
                info = await self._fetch_service_info(service, declared_size, size_tracker)
                has_requested_info = True
        if not has_requested_info:
            inferred_info = size_tracker.infer_service_info(service, declared_size)
            if inferred_info and (
                image := await self._download_with_inferred_info(inferred_info, max_size)
            ):
                return image
            info = await self._fetch_service_info(service, declared_size, size_tracker)
        if info is None:
            return replace(await self._download_without_info(service), is_verified=False)
        image = await self._download_best_size(info, shrink_to_fit(info.size, max_size))
        if info.is_degraded:
            # The canvas must fit the full image, which authenticated readers see.
            note = "The image is restricted; the server sent a degraded copy."
            full_size = image.full_size
            if declared_size and has_same_aspect_ratio(full_size, declared_size):
                full_size = max(full_size, declared_size, key=get_longest_side)
            return replace(image, full_size=full_size, note=note)
        return image

    async def _fetch_service_info(
        self, service: ImageService, declared_size: Size | None, size_tracker: DeclaredSizeTracker
    ) -> ServiceInfo | None:
        async def parse_response(result: FetchResult) -> ServiceInfo:
            self.private_hosts |= result.private_hosts
            return parse_service_info(result.data, service, result.url)

        url = f"{service.id}/info.json"
        try:
            info = await self._client.fetch_with_retries(
                url,
                "images",
                self._allowed_hosts,
                parse_response,
                accept=ACCEPT_JSON,
                retry=self._should_retry,
            )
        except (RequestRejectedError, RemoteServerError) as error:
            self._should_retry &= isinstance(error, RequestRejectedError)
            return None
        self.requires_auth |= info.requires_auth
        size_tracker.record_sample(service, declared_size, info)
        return info

    async def _download_with_inferred_info(
        self, inferred_info: ServiceInfo, max_size: float
    ) -> DownloadedImage | None:
        """Return the image, or `None` unless its size is the one that `inferred_info` predicts."""
        target_size = shrink_to_fit(inferred_info.size, max_size)
        if not inferred_info.allows_size(target_size):
            return None
        request = next(plan_downloads(inferred_info, target_size)).requests[0]
        try:
            image = await self.download_url(request.url, request.kind)
        except RequestRejectedError, RemoteServerError:
            return None
        tolerance = 0 if target_size == inferred_info.size else 1
        is_exact = (
            image.size.width == target_size.width
            and abs(image.size.height - target_size.height) <= tolerance
        )
        return replace(image, full_size=inferred_info.size) if is_exact else None

    async def _download_without_info(self, service: ImageService) -> DownloadedImage:
        """Download the full image, the only source of its size when info.json is unavailable."""
        failures: list[RubricatorError] = []
        for version in [service.version] if service.version else [2, 3, 1]:
            try:
                return await self.download_url(build_image_url(service.id, version))
            except (RequestRejectedError, RemoteServerError) as error:
                failures.append(error)
        raise failures[0]

    async def _download_best_size(self, info: ServiceInfo, target_size: Size) -> DownloadedImage:
        images = [
            replace(image, full_size=info.size)
            for image in self._results_by_url.values()
            if isinstance(image, DownloadedImage) and has_same_aspect_ratio(image.size, info.size)
        ]
        if images and images[0].size.width >= target_size.width * 0.95:
            return images[0]
        failures: list[RubricatorError] = []
        max_served_width = math.inf  # The width to which the server has silently downscaled.
        for plan in plan_downloads(info, target_size):
            best_width = max((image.size.width for image in images), default=0)
            if plan.size.width <= best_width or (
                len(plan.requests) == 1 and plan.size.width > max_served_width
            ):
                continue
            try:
                images.append(await self._execute_plan(plan, info.size))
            except (RequestRejectedError, RemoteServerError) as error:
                failures.append(error)
                continue
            if images[-1].size.width >= target_size.width * MIN_WIDTH_FRACTION:
                return images[-1]
            max_served_width = images[-1].size.width
        if not images:
            raise failures[0] if failures else _build_too_large_error(info)
        best = max(images, key=lambda image: image.size.width)
        served, full = _format_size(best.size), _format_size(info.size)
        return replace(best, note=f"The server sent only {served} of the image's {full} pixels.")

    async def _execute_plan(self, plan: DownloadPlan, full_size: Size) -> DownloadedImage:
        # The first request goes alone, to test whether the server supports this plan.
        first = await self._download_tile(plan.requests[0])
        if len(plan.requests) == 1:
            return replace(first, full_size=full_size)
        tiles = [first]
        for batch in batched(plan.requests[1:], _TILE_BATCH_SIZE, strict=False):
            downloads = map(self._download_tile, batch)
            for tile in await asyncio.gather(*downloads, return_exceptions=True):
                if isinstance(tile, BaseException):
                    raise tile
                tiles.append(tile)
        positioned_tiles = [
            (request.box, tile.data) for request, tile in zip(plan.requests, tiles, strict=True)
        ]
        data = await run_in_image_thread(stitch_tiles, plan.size, positioned_tiles)
        return DownloadedImage(data, plan.size, full_size)

    async def _download_tile(self, request: TileRequest) -> DownloadedImage:
        image = await self.download_url(request.url, request.kind)
        expected_size = Size(request.box.width, request.box.height)
        if has_same_aspect_ratio(image.size, expected_size):
            return image
        transposed_size = Size(image.size.height, image.size.width)
        if has_same_aspect_ratio(transposed_size, expected_size) and (
            data := await run_in_image_thread(undo_exif_rotation, image.data)
        ):
            return DownloadedImage(data, transposed_size, transposed_size)
        raise RequestRejectedError(
            f"The image at {request.url} is distorted: it measures {_format_size(image.size)}, "
            f"not {_format_size(expected_size)}."
        )

    async def _fetch_image(self, url: str, kind: RequestKind) -> DownloadedImage:
        async def parse_response(result: FetchResult) -> DownloadedImage:
            self.private_hosts |= result.private_hosts
            size = await run_in_image_thread(_validate_image, result, url)
            self._byte_count += len(result.data)
            if self._byte_count > MAX_IMAGE_BYTES:
                raise LimitError(f"The image's tiles exceed the {MAX_IMAGE_BYTES >> 20} MB limit.")
            return DownloadedImage(result.data, size, size, validator=result.validator)

        return await self._client.fetch_with_retries(
            url, kind, self._allowed_hosts, parse_response, retry=self._should_retry
        )


def _validate_image(result: FetchResult, requested_url: str) -> Size:
    """Decode the body, because bot challenges and login pages have status 200 and any type."""
    try:
        return measure_image(result.data)
    except TruncatedImageError as error:
        raise TruncatedImageError(f"The image at {requested_url} is truncated.") from error
    except LimitError:
        raise
    except BadInputError as error:
        if not result.data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise NotAnImageError(f"{requested_url}: {error}") from error
        if result.url.rpartition("/")[2] != requested_url.rpartition("/")[2]:
            message = f"{requested_url} is restricted: it redirects to the HTML page {result.url}."
            raise AccessRestrictedError(message) from error
        raise NotAnImageError(
            f"{requested_url} returned an HTML page, not an image. "
            "The host may block automated clients."
        ) from error


def _build_too_large_error(info: ServiceInfo) -> LimitError:
    return LimitError(
        f"{info.id} measures {_format_size(info.size)}, and offers no size within the limits."
    )


def _format_size(size: Size) -> str:
    return f"{size.width} x {size.height}"
