"""Process one volume for one ingest: plan it, run its page steps, then its volume steps."""

import asyncio
from collections.abc import Collection, Iterator

from manifests.iiif.source import SourcePage
from models.classification.metadata import get_class_roles
from models.classification.sequence_smoothing import smooth_classifications
from models.errors import GoneError, SetupError
from models.plan import DEFAULT_OCR_IMAGE_SIZE
from models.registry import ModelArtifact
from store.corrections.placement import find_placements, place_work
from store.ingest import task_queue
from store.ingest.task_queue import IngestSource, TaskOutcome
from store.pages import Page, list_page_sources
from store.review.features import get_machine_classifications
from store.visibility import record_restrictions
from store.volumes import Volume, get_volume
from workers.http.errors import AccessRestrictedError, ForbiddenError
from workers.http.urls import get_page_image_url
from workers.ingest import result_writer
from workers.ingest.context import IngestContext, VolumeImageDownloader
from workers.ingest.failures import format_failure_message, gather_or_cancel
from workers.ingest.page_processor import PageProcessor
from workers.ingest.step_versions import StepVersions
from workers.ingest.volume_planner import NoSampleError, VolumePlanner
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE, is_document_types_model
from workers.pipeline.step import VolumeContext


async def process_volume(context: IngestContext, source: IngestSource, host: str) -> None:
    assert source.volume_id is not None
    async with context.volume_locks.setdefault(source.volume_id, asyncio.Lock()):
        try:
            volume = await context.run_query(get_volume, source.volume_id, include_private=True)
            pending_ids = await context.run_query(task_queue.list_pending_page_ids, source.id)
            pages = await context.run_query(list_page_sources, volume.id)
            await VolumeProcessor(context, source, host, volume, pages, pending_ids).run_next_pass()
        except GoneError:
            await context.run_transaction(task_queue.close_source, source.id)
        except Exception as error:
            message = format_failure_message(error)
            await context.run_transaction(task_queue.abandon_source, source.id, message)


class VolumeProcessor:
    def __init__(
        self,
        context: IngestContext,
        source: IngestSource,
        host: str,
        volume: Volume,
        pages: list[tuple[Page, SourcePage]],
        pending_ids: set[int],
    ) -> None:
        self._context, self._source, self._volume_id = context, source, volume.id
        self._semaphores = context.host_semaphores[host]
        self._source_pages = {page.id: source_page for page, source_page in pages}
        pages_with_images = [
            page for page, source_page in pages if source_page.images and not source_page.skip
        ]
        self._pending_pages = [page for page in pages_with_images if page.id in pending_ids]
        self._imageless_ids = (pending_ids & self._source_pages.keys()) - {
            page.id for page in pages_with_images
        }
        self._failed_ids: set[int] = set()
        self._planner = VolumePlanner(
            context,
            self._semaphores,
            volume,
            source.options.choices,
            pages_with_images,
            self._fetch_sample_image,
        )
        self._options = self._planner.plan.options
        self._downloader = VolumeImageDownloader(
            context,
            volume.id,
            source.id,
            frozenset(source.options.allowed_hosts),
            self._options.max_size,
        )

    async def run_next_pass(self) -> None:
        try:
            await self._planner.save_plan()
            if self._needs_classification_pass():
                await self._run_classification_pass()
            else:
                await self._run_last_pass()
        except NoSampleError:
            await self._complete_tasks(self._imageless_ids, "skipped")
            await self._context.run_transaction(task_queue.close_source, self._source.id)

    def _needs_classification_pass(self) -> bool:
        """If the host rate-limits large images, classify from small ones before starting OCR."""
        has_both_steps = {"classify", "ocr"} <= {*self._source.options.steps}
        if not (has_both_steps and self._pending_pages and self._source.state == "harvested"):
            return False
        url = get_page_image_url(self._source_pages[self._pending_pages[0].id])
        get_interval = self._context.client.rate_limiter.get_image_interval
        ocr_image_size = self._options.max_size or DEFAULT_OCR_IMAGE_SIZE
        return get_interval(url, ocr_image_size) > get_interval(url, CLASSIFICATION_IMAGE_SIZE)

    async def _run_classification_pass(self) -> None:
        step_versions = await self._resolve_step_versions(["classify"])
        await self._process_pages(step_versions, is_last_pass=False)
        await self._context.run_transaction(
            task_queue.update_source, self._source.id, state="classified"
        )

    async def _run_last_pass(self) -> None:
        step_versions = await self._resolve_step_versions(self._source.options.steps)
        await self._complete_up_to_date_pages(step_versions)
        await self._process_pages(step_versions, is_last_pass=True)
        if placements := await self._context.run_query(find_placements, self._volume_id):
            await self._context.run_transaction(place_work, self._volume_id, placements)
        classifier = step_versions.pipeline_plan.classifier
        if classifier and not is_document_types_model(classifier):
            await self._smooth_page_classes(classifier)
        await self._run_volume_steps(step_versions)
        await self._context.run_transaction(
            result_writer.finish_volume, self._source, self._volume_id, classifier
        )

    async def _resolve_step_versions(self, step_names: Collection[str]) -> StepVersions:
        """Plan OCR before detecting the material, so that one set of samples serves both."""
        needs_ocr = any(
            self._options.own_ocr or not self._source_pages[page.id].texts
            for page in self._pending_pages
        )
        if "ocr" in step_names and needs_ocr:
            await self._planner.resolve_ocr_plan()
        classifier, registry = None, self._context.registry
        if "classify" in step_names and self._pending_pages:
            name = self._options.classifier or await self._planner.resolve_material()
            classifier = await asyncio.to_thread(registry.get_model, "classifier", name)
            await self._context.prepare_models()
        return StepVersions(step_names, self._planner, classifier, registry)

    def _has_pending_steps(self, page: Page, step_versions: StepVersions) -> bool:
        has_source_text = bool(self._source_pages[page.id].texts)
        return bool(step_versions.get_pending_steps(page, has_source_text))

    async def _complete_up_to_date_pages(self, step_versions: StepVersions) -> None:
        """Complete them in bulk: a transaction per page would dominate a repeated ingest."""
        done_ids, skipped_ids = set[int](), set(self._imageless_ids)
        for page in self._pending_pages:
            if page.id not in self._failed_ids and not self._has_pending_steps(page, step_versions):
                (skipped_ids if step_versions.is_blocked(page) else done_ids).add(page.id)
        await self._complete_tasks(done_ids, "done")
        await self._complete_tasks(skipped_ids, "skipped")

    async def _complete_tasks(self, page_ids: set[int], outcome: TaskOutcome) -> None:
        if page_ids:
            await self._context.run_transaction(
                task_queue.complete_tasks, self._source.id, page_ids, outcome
            )

    async def _process_pages(self, step_versions: StepVersions, is_last_pass: bool) -> None:
        processor = PageProcessor(self._context, self._downloader, self._planner, step_versions)

        async def consume_pages(pages: Iterator[Page]) -> None:
            for page in pages:
                if page.id not in self._failed_ids and self._has_pending_steps(page, step_versions):
                    async with self._semaphores.pages:
                        await self._process_page(processor, page, is_last_pass)

        shared_iterator = iter(self._pending_pages)
        await gather_or_cancel(
            consume_pages(shared_iterator) for _ in range(self._context.max_concurrent_pages)
        )

    async def _process_page(self, processor: PageProcessor, page: Page, is_last_pass: bool) -> None:
        try:
            update = await processor.process_page(page, self._source_pages[page.id])
            await self._context.run_transaction(
                result_writer.commit_page, self._source, update, is_last_pass
            )
        except SetupError:
            raise  # It would recur on every page, so it fails the volume once.
        except Exception as error:
            await self._fail_page(page, error)
        self._context.processed_page_counts[self._source.ingest_id] += is_last_pass

    async def _smooth_page_classes(self, classifier: ModelArtifact) -> None:
        """Revise the classes that `classifier` assigned, using the classes of adjacent pages."""
        stored = await self._context.run_query(get_machine_classifications, self._volume_id)
        original = {
            page_id: classification
            for page_id, classification in stored.items()
            if classification.classifier == str(classifier)
        }
        smoothed = await asyncio.to_thread(
            smooth_classifications, list(original.values()), get_class_roles(classifier)
        )
        changed = {
            page_id: classification
            for page_id, classification in zip(original, smoothed, strict=True)
            if classification != original[page_id]
        }
        if changed:
            await self._context.run_transaction(
                result_writer.save_smoothed_classifications, self._volume_id, original, changed
            )

    async def _run_volume_steps(self, step_versions: StepVersions) -> None:
        for step in step_versions.list_volume_steps():
            data = await self._context.run_query(step.load_input, self._volume_id)
            if version := await asyncio.to_thread(step_versions.get_pending_version, step, data):
                volume_context = VolumeContext(step_versions.pipeline_plan, data)
                output = await self._context.run_in_worker(0, step.run, volume_context)
                await self._context.run_transaction(
                    result_writer.commit_volume_step, self._volume_id, step, version, output
                )

    async def _fetch_sample_image(self, page: Page, size: int) -> bytes | None:
        if page.id not in self._failed_ids:
            try:
                return (await self._downloader.fetch_image(self._source_pages[page.id], size)).data
            except Exception as error:
                await self._fail_page(page, error)
        return None

    async def _fail_page(self, page: Page, error: Exception) -> None:
        message = format_failure_message(error)
        if isinstance(error, AccessRestrictedError) and not isinstance(error, ForbiddenError):
            await self._context.run_transaction(
                record_restrictions,
                self._volume_id,
                ["authentication"],
                self._source.visibility_choice,
            )
        await self._context.run_transaction(result_writer.fail_page, self._source, page, message)
        self._failed_ids.add(page.id)
