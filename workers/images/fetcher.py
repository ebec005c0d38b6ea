"""Fetch a page's image from the local image store, the cache or its server."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
from PIL import Image

from manifests.iiif.source import LOCAL_PREFIX, SourceImage, SourcePage
from models.errors import BadInputError, LimitError, NotFoundError
from models.geometry import rescale_box
from models.http_validator import HttpValidator
from models.imaging.decoding import open_image
from models.imaging.fingerprint import compute_fingerprint
from models.imaging.transforms import (
    encode_jpeg,
    get_longest_side,
    has_same_aspect_ratio,
    paste_resized,
    run_in_image_thread,
    shrink_to_fit,
)
from models.page import Box, Size
from models.visibility import Restriction
from store.files.disk_cache import DiskCache
from store.files.local_images import LocalImageStore
from workers.http.client import HttpClient
from workers.http.rate_limiter import get_host
from workers.http.urls import get_image_base_url, is_single_image_page
from workers.images.downloader import DeclaredSizeTracker, DownloadedImage, ImageDownloader

MAX_IMAGES_PER_PAGE = 100
_CACHE_TTL_SECONDS = 30 * 24 * 3600
_CLOCKWISE_ROTATIONS = {
    90: Image.Transpose.ROTATE_270,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, slots=True)
class PageImage:
    data: bytes
    """An image file whose pixels cover the whole canvas, at any scale."""
    full_size: Size
    """The actual size of the page's first image: the input of `SourcePage.get_published_size`."""
    canvas_size: Size
    """The size to publish the canvas at."""
    restrictions: frozenset[Restriction]
    """Why any part of the image is not public."""
    note: str | None
    """A warning about a degraded image, or a wrong size in the manifest."""
    may_be_placeholder: bool = False
    """Whether it may be an "image not available" placeholder, and should be fetched again."""
    validators: tuple[HttpValidator, ...] = ()

    async def compute_fingerprint(self) -> bytes | None:
        """Return None for a possible placeholder, which says nothing about the page."""
        if self.may_be_placeholder:
            return None
        return await run_in_image_thread(compute_fingerprint, self.data)


class _CacheHeader(msgspec.Struct, frozen=True):
    """The JSON line that precedes the image in a cache entry. Its keys are stored on disk."""

    size: Size
    full_size: Size = msgspec.field(name="full")
    max_usable_size: int = msgspec.field(name="good_for")
    """The largest `max_size` that the entry satisfies."""
    private_hosts: frozenset[str] = msgspec.field(name="allowances")
    note: str | None
    created_at: float = msgspec.field(name="time")
    requires_auth: bool = False
    validator: HttpValidator | None = None

    @property
    def restrictions(self) -> frozenset[Restriction]:
        restrictions: list[Restriction] = ["private_source"] if self.private_hosts else []
        return frozenset([*restrictions, "authentication"] if self.requires_auth else restrictions)


class ImageFetcher:
    def __init__(self, client: HttpClient, data_dir: Path, cache_bytes: int = 5 * 2**30) -> None:
        self._client = client
        self.cache = DiskCache(data_dir / "cache" / "images", cache_bytes)
        self.local_images = LocalImageStore(data_dir)
        self._get_size_tracker = lru_cache(1024)(lambda _volume, _host: DeclaredSizeTracker())
        self._download_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def fetch_page_image(
        self,
        page: SourcePage,
        max_size: int,
        volume_id: str,
        allowed_hosts: frozenset[str] = frozenset(),
    ) -> PageImage:
        """Fetch `page` at the available size closest to `max_size` pixels on its longer side.

        `allowed_hosts` may have non-public addresses.
        """
        if not page.images:
            raise BadInputError(page.skip or "The page has no image.")
        if len(page.images) > MAX_IMAGES_PER_PAGE:
            raise LimitError(
                f"The page has {len(page.images)} images; the limit is {MAX_IMAGES_PER_PAGE}."
            )
        fetched = [
            await self._fetch_source_image(
                page, image, _compute_required_size(page, image, max_size), volume_id, allowed_hosts
            )
            for image in page.images
        ]
        downloads = [download for download, _ in fetched]
        full_size = downloads[0].full_size
        canvas_size = page.get_published_size(full_size) or full_size
        data = downloads[0].data
        if not is_single_image_page(page):
            data = await run_in_image_thread(
                _compose_canvas, page, downloads, canvas_size, max_size
            )
        notes = [download.note for download in downloads if download.note]
        if (declared_size := page.images[0].size) and declared_size != full_size:
            notes.append(
                f"The image measures {full_size.width} x {full_size.height}, "
                f"not {declared_size.width} x {declared_size.height} as declared."
            )
        may_be_placeholder = any(map(_may_be_placeholder, page.images, downloads, strict=True))
        if may_be_placeholder:
            notes.append("It may be a placeholder.")
        restrictions = frozenset(restriction for _, found in fetched for restriction in found)
        validators = tuple(download.validator for download in downloads if download.validator)
        note = " ".join(notes) or None
        return PageImage(
            data, full_size, canvas_size, restrictions, note, may_be_placeholder, validators
        )

    def discard_page_image(self, page: SourcePage) -> None:
        """Make the next `fetch_page_image` ask the server. Blocks on disk writes."""
        for key in map(_build_cache_key, page.images):
            if self.cache.get_entry(key):
                self.cache.put_entry(key, b"")

    def read_fingerprint(self, page: SourcePage) -> bytes | None:
        """Return the fingerprint of the copy on disk, however old, if there is one. Blocks."""
        if not is_single_image_page(page):
            return None
        if (url := get_image_base_url(page.images[0])).startswith(LOCAL_PREFIX):
            with suppress(NotFoundError):
                return compute_fingerprint(self._read_local_image(url, 1).data)
        entry = self.cache.get_entry(_build_cache_key(page.images[0]))
        return compute_fingerprint(entry.partition(b"\n")[2]) if entry else None

    def is_cached(
        self, page: SourcePage, max_size: int, allowed_hosts: frozenset[str] = frozenset()
    ) -> bool:
        """Return whether `fetch_page_image` would make no request. Blocks on disk reads."""
        return all(
            get_image_base_url(image).startswith(LOCAL_PREFIX)
            or self._read_cached_image(
                _build_cache_key(image),
                _compute_required_size(page, image, max_size),
                allowed_hosts,
            )
            for image in page.images
        )

    async def _fetch_source_image(
        self,
        page: SourcePage,
        image: SourceImage,
        max_size: int,
        volume_id: str,
        allowed_hosts: frozenset[str],
    ) -> tuple[DownloadedImage, frozenset[Restriction]]:
        url, key = get_image_base_url(image), _build_cache_key(image)
        if url.startswith(LOCAL_PREFIX):
            return await asyncio.to_thread(self._read_local_image, url, max_size), frozenset(
                {"private_source"}
            )
        async with self._download_locks.setdefault(f"{key} {max_size}", asyncio.Lock()):
            if cached := await asyncio.to_thread(
                self._read_cached_image, key, max_size, allowed_hosts
            ):
                return cached
            downloader = ImageDownloader(self._client, allowed_hosts)
            if image.service:
                declared_size = image.size or (page.size if is_single_image_page(page) else None)
                size_tracker = self._get_size_tracker(volume_id, get_host(url))
                download = await downloader.download_from_service(
                    image.service, declared_size, max_size, size_tracker
                )
            else:
                download = replace(await downloader.download_url(image.url), is_verified=False)
            private_hosts = frozenset(downloader.private_hosts)
            max_usable_size = max(get_longest_side(download.size), 0 if download.note else max_size)
            header = _CacheHeader(
                download.size,
                download.full_size,
                max_usable_size,
                private_hosts,
                download.note,
                time.time(),
                downloader.requires_auth,
                download.validator,
            )
            entry = b"\n".join((msgspec.json.encode(header), download.data))
            if not _may_be_placeholder(image, download):
                await asyncio.to_thread(self.cache.put_entry, key, entry)
            return download, header.restrictions

    def _read_local_image(self, url: str, max_size: int) -> DownloadedImage:
        image_id = url.removeprefix(LOCAL_PREFIX)
        full_size = self.local_images.get_size(image_id)
        return DownloadedImage(
            self.local_images.read_image(image_id, max_size), full_size, full_size
        )

    def _read_cached_image(
        self, key: str, max_size: int, allowed_hosts: frozenset[str]
    ) -> tuple[DownloadedImage, frozenset[Restriction]] | None:
        encoded_header, _, data = (self.cache.get_entry(key) or b"").partition(b"\n")
        try:
            header = msgspec.json.decode(encoded_header, type=_CacheHeader)
        except msgspec.DecodeError:
            return None
        if (
            header.max_usable_size < min(max_size, get_longest_side(header.full_size))
            or not header.private_hosts <= allowed_hosts | self._client.allow_hosts
            or time.time() - header.created_at > _CACHE_TTL_SECONDS
        ):
            return None
        image = DownloadedImage(
            data, header.size, header.full_size, header.note, validator=header.validator
        )
        return image, header.restrictions


def _may_be_placeholder(image: SourceImage, download: DownloadedImage) -> bool:
    """Detect a placeholder by an aspect ratio that differs from the declared one, even rotated."""
    if download.is_verified or not (declared_size := image.size):
        return False
    sizes = declared_size, Size(declared_size.height, declared_size.width)
    return not any(has_same_aspect_ratio(download.full_size, size) for size in sizes)


def _build_cache_key(image: SourceImage) -> str:
    return f"{get_image_base_url(image)} {image.size}"  # A new declared size means a new scan.


def _compute_required_size(page: SourcePage, image: SourceImage, max_size: int) -> int:
    """Return the longer side at which `image` matches the resolution of a `max_size` canvas."""
    scale = 1.0
    if image.region and page.size:
        scale = max(image.region.width, image.region.height) / get_longest_side(page.size)
    if image.crop:
        if image.size is None:
            return 2**31
        scale *= get_longest_side(image.size) / get_longest_side(image.get_painted_size(image.size))
    return max(1, math.ceil(max_size * scale))


def _compose_canvas(
    page: SourcePage, downloads: list[DownloadedImage], canvas_size: Size, max_size: int
) -> bytes:
    canvas_box = Box(0, 0, canvas_size.width, canvas_size.height)
    boxes = [page.get_published_region(image, canvas_size) or canvas_box for image in page.images]
    # Canvas units may be much larger than pixels, so the highest-resolution image sets the scale.
    max_scale = max(
        image.get_painted_size(download.full_size).width / box.width
        for image, download, box in zip(page.images, downloads, boxes, strict=True)
    )
    native_size = Size(
        math.ceil(canvas_size.width * max_scale), math.ceil(canvas_size.height * max_scale)
    )
    size = shrink_to_fit(native_size, max_size)
    canvas = Image.new("RGB", (size.width, size.height), "white")
    for image, download, box in zip(page.images, downloads, boxes, strict=True):
        paste_resized(canvas, _apply_selector(image, download), rescale_box(box, canvas_size, size))
    return encode_jpeg(canvas)


def _apply_selector(source: SourceImage, download: DownloadedImage) -> Image.Image:
    """Crop, then mirror, then rotate, in the order of the Image API."""
    image, full_size = open_image(download.data), download.full_size
    crop = rescale_box(source.get_crop_box(full_size), full_size, Size(*image.size))
    image = image.crop((crop.x, crop.y, crop.right, crop.bottom))
    if source.mirrored:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if source.rotation:
        image = image.transpose(_CLOCKWISE_ROTATIONS[source.rotation])
    return image
