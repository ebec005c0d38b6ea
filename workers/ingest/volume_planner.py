"""Complete a volume's plan by detecting its material and languages from sample pages."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection

from models.errors import RubricatorError, SetupError
from models.ingest_options import ProcessingOptions
from models.ocr.tesseract.language_packs import list_installed_languages
from models.page import Material
from models.plan import DEFAULT_OCR_IMAGE_SIZE, OcrPlan, VolumePlan
from store.pages import Page
from store.volumes import Volume, get_volume, update_volume
from workers.ingest.backpressure import HostSemaphores
from workers.ingest.context import IngestContext
from workers.ingest.failures import gather_or_cancel, is_outage
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE
from workers.pipeline.page_pipeline import (
    detect_sample_material,
    extract_encoded_image_features,
    plan_ocr_from_encoded_images,
)

type SampleFetcher = Callable[[Page, int], Coroutine[Any, Any, bytes | None]]
"""Returns a page's image at a size in pixels, or None if the page has failed."""

_MIN_SAMPLE_COUNT = 3
_LONG_VOLUME_PAGE_COUNT, _LONG_VOLUME_SAMPLE_COUNT = 30, 5
_MAX_SAMPLE_BATCH_SIZE = 8


class NoSampleError(RubricatorError):
    """No image could be fetched. Every page has already been marked as failed."""


class VolumePlanner:
    """Fetches sample pages only when a value is requested that the stored plan lacks."""

    def __init__(
        self,
        context: IngestContext,
        semaphores: HostSemaphores,
        volume: Volume,
        options: ProcessingOptions,
        pages: Sequence[Page],
        fetch_sample: SampleFetcher,
    ) -> None:
        self._context, self._semaphores, self._volume_id = context, semaphores, volume.id
        self._pages, self._fetch_sample = pages, fetch_sample
        self._stored_plan = volume.plan or VolumePlan()
        self._lock = asyncio.Lock()
        page_numbers = [page.number for page in pages]
        self.plan = self._stored_plan.reset_if_pages_replaced(page_numbers).apply_options(options)
        self.sample_features: dict[int, bytes] = {}
        """The features of the sampled pages by page id, which the `classify` step reuses."""

    async def save_plan(self) -> None:
        plan = self.plan.add_note()
        if plan != self._stored_plan:
            await self._context.run_transaction(_save_plan, self._volume_id, plan)
            self._stored_plan = plan

    async def resolve_material(self) -> Material:
        async with self._lock:
            if self.plan.material:
                return self.plan.material
            async with self._semaphores.planners:
                samples = await self._fetch_samples(CLASSIFICATION_IMAGE_SIZE)
                return await self._detect_material(samples)

    async def resolve_ocr_plan(self) -> OcrPlan:
        async with self._lock:
            language_packs = self._candidate_language_packs
            if self.plan.ocr_plan and self.plan.language_packs == language_packs:
                return self.plan.ocr_plan
            async with self._semaphores.planners:
                size = self.plan.options.max_size or DEFAULT_OCR_IMAGE_SIZE
                samples = await self._fetch_samples(size)
                material = self.plan.material or await self._detect_material(samples)
                ocr_plan = await self._plan_ocr(list(samples.values()), material)
            self.plan = replace(self.plan, ocr_plan=ocr_plan, language_packs=language_packs)
            await self.save_plan()
            return ocr_plan

    @cached_property
    def _candidate_language_packs(self) -> tuple[str, ...]:
        """Installing a pack invalidates detected languages, but not explicit ones."""
        return () if self.plan.options.languages else tuple(list_installed_languages())

    async def _plan_ocr(self, images: list[bytes], material: Material) -> OcrPlan:
        """Plan from all `images`. If that fails, use the first image that succeeds on its own."""
        options = self.plan.options
        arguments = material, options.languages or (), self._context.registry, options.reader
        for batch in [images, *([image] for image in images if len(images) > 1)]:
            outcome = await self._try_in_worker(
                sum(map(len, batch)), plan_ocr_from_encoded_images, batch, *arguments
            )
            if not isinstance(outcome, Exception):
                return outcome
            error = outcome
        raise error

    async def _detect_material(self, samples: dict[int, bytes]) -> Material:
        await self._context.prepare_models()
        outcomes = await gather_or_cancel(
            self._try_in_worker(len(image), extract_encoded_image_features, image)
            for image in samples.values()
        )
        for page_id, outcome in zip(samples, outcomes, strict=True):
            if not isinstance(outcome, Exception):
                self.sample_features[page_id] = outcome
            elif all(isinstance(other, Exception) for other in outcomes):
                raise outcome
        features = list(self.sample_features.values())
        material = await self._context.run_in_worker(0, detect_sample_material, features)
        self.plan = replace(self.plan, material=material)
        await self.save_plan()
        return material

    async def _fetch_samples(self, size: int) -> dict[int, bytes]:
        """Return evenly spaced images by page id. Pages that fail are replaced by others."""
        untried_pages, samples = list(self._pages), dict[int, bytes]()
        is_long = len(untried_pages) >= _LONG_VOLUME_PAGE_COUNT
        batch_size = _LONG_VOLUME_SAMPLE_COUNT if is_long else _MIN_SAMPLE_COUNT
        while untried_pages and len(samples) < _MIN_SAMPLE_COUNT:
            batch = _select_evenly_spaced(untried_pages, batch_size)
            images = await gather_or_cancel(self._fetch_sample(page, size) for page in batch)
            samples |= {page.id: image for page, image in zip(batch, images, strict=True) if image}
            tried_ids = {page.id for page in batch}
            untried_pages = [page for page in untried_pages if page.id not in tried_ids]
            batch_size = (
                _MIN_SAMPLE_COUNT if samples else min(2 * batch_size, _MAX_SAMPLE_BATCH_SIZE)
            )
        if not samples:
            raise NoSampleError(f"No image of volume {self._volume_id} could be fetched.")
        return samples

    async def _try_in_worker[Result](
        self, byte_count: int, function: Callable[..., Result], *arguments: Any
    ) -> Result | Exception:
        """Return an error that a single image may have caused, so that it fails no other page."""
        try:
            return await self._context.run_in_worker(byte_count, function, *arguments)
        except Exception as error:
            if is_outage(error) or isinstance(error, SetupError):
                raise
            return error


def _save_plan(connection: Connection, volume_id: str, plan: VolumePlan) -> None:
    get_volume(connection, volume_id, include_private=True)  # Raises if it was deleted.
    update_volume(connection, volume_id, plan=plan, material=plan.material)


def _select_evenly_spaced(pages: Sequence[Page], count: int) -> list[Page]:
    """Return `count` of `pages`, avoiding the covers at either end."""
    if len(pages) <= count:
        return list(pages)
    return [pages[len(pages) * (index + 1) // (count + 1)] for index in range(count)]
