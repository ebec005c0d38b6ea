"""Find out which of a known volume's images and texts have changed, in few requests.

A URL proves nothing: libraries replace scans in place, and number image URLs by position.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from manifests.iiif.source import SourcePage, SourceVolume
from models.errors import RubricatorError
from models.http_validator import HttpValidator
from models.plan import DEFAULT_OCR_IMAGE_SIZE, IMPORTED_TEXT_VERSION
from store.ingest.page_upsert import ImageObservation, PageChecks, get_image_identity
from store.ingest.stored_pages import StoredPage
from workers.http.rate_limiter import MAX_CONCURRENT_REQUESTS_PER_HOST, RequestKind
from workers.ingest.context import VolumeImageDownloader
from workers.ingest.failures import gather_or_cancel, is_outage
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE

# An inserted or removed leaf shifts every later positional URL, so a sample detects it.
_SAMPLE_INTERVAL, _TAIL_SAMPLE_COUNT = 10, 3

logger = logging.getLogger(__name__)


class PageChecker:
    def __init__(
        self, downloader: VolumeImageDownloader, stored_pages: list[StoredPage], new: SourceVolume
    ) -> None:
        self._downloader, self._client = downloader, downloader.context.client
        self._stored_pages = stored_pages
        self._current = {
            stored.source.key: stored for stored in stored_pages if stored.position is not None
        }
        self._pages = [page for page in new.pages if page.images and not page.skip]
        self._is_rearranged = list(map(_get_identity, new.pages)) != [
            _get_identity(stored.source) for stored in self._current.values()
        ]
        self._has_mismatch = False
        self._checks = PageChecks()

    async def check_pages(self, is_thorough: bool) -> PageChecks:
        """If `is_thorough`, ask for every image, even where no conditional request is possible."""
        retained = [page for page in self._pages if page.key in self._current]
        sample = retained[::_SAMPLE_INTERVAL] + retained[-_TAIL_SAMPLE_COUNT:]
        sample_keys = {page.key for page in sample if self._is_rearranged}
        first_round = [
            page
            for page in retained
            if is_thorough or self._is_check_needed(page, page.key in sample_keys)
        ]
        await self._read_cached_fingerprints(
            self._stored_pages
            if self._is_rearranged
            else [self._current[page.key] for page in first_round]
        )
        await _run_concurrently(lambda page: self._check_image(page, is_thorough), first_round)
        await _run_concurrently(lambda page: self._check_text(page, is_thorough), retained)

        # Another canvas can only have the image of a stored page that has lost its own.
        checked_keys = {page.key for page in first_round}
        has_orphans = len(retained) < sum(bool(page.source.images) for page in self._stored_pages)
        second_round = [
            page
            for page in self._pages
            if page.key not in checked_keys
            and (
                is_thorough or self._has_mismatch or (has_orphans and page.key not in self._current)
            )
        ]
        await self._read_cached_fingerprints(self._stored_pages if second_round else ())
        await _run_concurrently(lambda page: self._check_image(page, True), second_round)
        checks = self._checks
        checks.has_changes |= bool(checks.modified_images or checks.modified_texts)
        return checks

    def _is_check_needed(self, page: SourcePage, is_in_sample: bool) -> bool:
        stored = self._current[page.key]
        return (
            stored.has_work
            or (is_in_sample and bool(stored.steps))
            or get_image_identity(stored.source) != get_image_identity(page)
            or bool(self._get_image_validators(stored, trust_dates=True))
        )

    async def _read_cached_fingerprints(self, stored_pages: Sequence[StoredPage]) -> None:
        fetcher, found = self._downloader.context.image_fetcher, self._checks.cached_fingerprints
        for stored in stored_pages:
            is_replaced = stored.source.key in self._checks.images
            if not stored.steps or stored.fingerprint or stored.id in found or is_replaced:
                continue
            if fingerprint := await asyncio.to_thread(fetcher.read_fingerprint, stored.source):
                found[stored.id] = fingerprint

    def _get_image_validators(
        self, stored: StoredPage, trust_dates: bool
    ) -> Sequence[HttpValidator]:
        """Return a validator for each of the page's images, or nothing."""
        validators = _select_conditional(stored.image_validators, trust_dates)
        get_interval = self._client.rate_limiter.get_image_interval
        # A conditional request for a large image uses up a host's quota of them, too.
        is_rationed = any(
            get_interval(validator.url, DEFAULT_OCR_IMAGE_SIZE)
            > get_interval(validator.url, CLASSIFICATION_IMAGE_SIZE)
            for validator in validators
        )
        return () if is_rationed or len(validators) < len(stored.source.images) else validators

    async def _check_image(self, page: SourcePage, is_thorough: bool) -> None:
        stored = self._current.get(page.key)
        if stored and get_image_identity(stored.source) == get_image_identity(page):
            # A renamed file keeps its date, so If-Modified-Since misses a shift of the pages.
            trust_dates = not (is_thorough or self._is_rearranged)
            if validators := self._get_image_validators(stored, trust_dates):
                is_modified = await self._is_modified(validators, "images")
                if is_modified is False:
                    return
                if is_modified:
                    self._checks.modified_images.add(page.key)
        observed = self._checks.images[page.key] = await self._observe_image(page)
        if stored and observed.fingerprint:
            previous = stored.fingerprint or self._checks.cached_fingerprints.get(stored.id)
            if previous is None:
                self._has_mismatch |= self._is_rearranged and bool(stored.steps)
            elif not await asyncio.to_thread(_is_same_image, previous, observed.fingerprint):
                self._has_mismatch = self._checks.has_changes = True

    async def _observe_image(self, page: SourcePage) -> ImageObservation:
        await asyncio.to_thread(self._downloader.context.image_fetcher.discard_page_image, page)
        try:
            image = await self._downloader.fetch_image(page, CLASSIFICATION_IMAGE_SIZE)
            fingerprint = await image.compute_fingerprint()
        except RubricatorError as error:
            _log_failure(error)
            return ImageObservation()
        return ImageObservation(
            fingerprint, image.validators, image.canvas_size, image.restrictions
        )

    async def _check_text(self, page: SourcePage, is_thorough: bool) -> None:
        stored = self._current[page.key]
        if stored.steps.get("ocr") != IMPORTED_TEXT_VERSION or stored.source.texts != page.texts:
            return
        validators = stored.text_validators or ()
        if not (is_thorough or self._is_rearranged):
            validators = _select_conditional(validators, trust_dates=True)
        if await self._is_modified(validators, "documents"):
            self._checks.modified_texts.add(page.key)

    async def _is_modified(
        self, validators: Sequence[HttpValidator], kind: RequestKind
    ) -> bool | None:
        """Return None if a request fails."""
        try:
            for validator in validators:
                if await self._client.is_modified(validator, kind, self._downloader.allowed_hosts):
                    return True
        except RubricatorError as error:
            _log_failure(error)
            return None
        return False


def _get_identity(page: SourcePage) -> object:
    return page.key, page.canvas_id, page.label


def _select_conditional(
    validators: Sequence[HttpValidator] | None, trust_dates: bool
) -> tuple[HttpValidator, ...]:
    usable = (
        validator if trust_dates else replace(validator, last_modified=None)
        for validator in validators or ()
    )
    return tuple(validator for validator in usable if validator.is_conditional)


def _is_same_image(first: bytes, second: bytes) -> bool:
    from models.identity.image_comparison import is_same_image  # It imports NumPy.

    return is_same_image(first, second)


def _log_failure(error: RubricatorError) -> None:
    """Re-raises an outage. Any other error recurs, and is reported, if the page is processed."""
    if is_outage(error):
        raise error
    logger.info("Cannot check a page for changes: %s", error)


async def _run_concurrently(
    function: Callable[[SourcePage], Awaitable[None]], pages: Sequence[SourcePage]
) -> None:
    async def consume_pages() -> None:
        for page in iterator:
            await function(page)

    iterator = iter(pages)
    await gather_or_cancel(consume_pages() for _ in range(MAX_CONCURRENT_REQUESTS_PER_HOST))
