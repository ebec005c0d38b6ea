"""Load the inputs of a page's pending steps, and run the steps in a worker."""

from msgspec.structs import replace

from manifests.iiif.source import SourcePage
from models.classification.metadata import uses_stored_features
from models.errors import TransientError
from models.imaging.transforms import has_same_aspect_ratio
from models.page import CanvasText, PageContent, PageText
from models.plan import IMPORTED_TEXT_VERSION
from store.page_contents import get_machine_content
from store.pages import OUTDATED, Page
from store.review.features import get_page_features
from workers.images.fetcher import PageImage
from workers.ingest.context import IngestContext, VolumeImageDownloader
from workers.ingest.result_writer import PageUpdate
from workers.ingest.source_text import FetchedSourceText, fetch_source_text, read_pdf_text
from workers.ingest.step_versions import StepVersions
from workers.ingest.volume_planner import VolumePlanner
from workers.pipeline.classification_step import CLASSIFICATION_IMAGE_SIZE
from workers.pipeline.page_pipeline import run_page_pipeline
from workers.pipeline.step import PageJob, PageState, PageStep


class PageProcessor:
    def __init__(
        self,
        context: IngestContext,
        downloader: VolumeImageDownloader,
        planner: VolumePlanner,
        step_versions: StepVersions,
    ) -> None:
        self._context = context
        self._downloader = downloader
        self._planner = planner
        self._step_versions = step_versions

    async def process_page(self, page: Page, source_page: SourcePage) -> PageUpdate:
        update = PageUpdate(page, source_page, page.size)
        has_source_text, content, partial_text = bool(source_page.texts), None, None
        pending = self._step_versions.get_pending_steps(page, has_source_text)
        if IMPORTED_TEXT_VERSION in (pending[step] for step in pending if step.name == "ocr"):
            source_text = await self._fetch_source_text(update)
            if source_text and not source_text.is_partial:
                content = self._build_imported_content(source_text)
            else:  # Fall back to OCR, which an earlier ingest may have run.
                has_source_text, partial_text = False, source_text.text if source_text else None
                await self._planner.resolve_ocr_plan()
                if partial_text and not await self._is_text_stored(page, partial_text):
                    page = replace(page, steps=page.steps | {"ocr": OUTDATED})
                pending = self._step_versions.get_pending_steps(page, has_source_text)

        job = await self._build_job(page, tuple(pending), content)
        job = replace(job, partial_text=partial_text)
        if image := await self._fetch_image(job, update):
            job = replace(job, image=image.data, canvas_size=image.canvas_size)
        job = replace(job, features=self._planner.sample_features.pop(page.id, job.features))
        update.result = await self._context.run_in_worker(
            len(job.image or b""), run_page_pipeline, job
        )

        for step in job.steps:
            note = update.notes[step.name] = update.result.notes.get(step.name)
            version = self._step_versions.get_version(step, PageState(has_source_text, bool(note)))
            update.step_versions[step] = OUTDATED if image and image.may_be_placeholder else version
        return update

    async def _build_job(
        self, page: Page, steps: tuple[PageStep, ...], content: PageContent | None
    ) -> PageJob:
        """Return a job that has every stored input of `steps`, but no image yet."""
        plan = self._step_versions.pipeline_plan
        if self._step_versions.needs_stored_text(steps):
            content = await self._context.run_query(get_machine_content, page.id)
        classification, features = page.classification, None
        if plan.classifier and any(step.name == "classify" for step in steps):
            if not (classification and classification.creator):
                classification = None
            # Stored features avoid a second download when only the classifier has changed.
            are_features_current = page.steps.get("classify", OUTDATED) != OUTDATED
            if are_features_current and uses_stored_features(plan.classifier):
                features_by_id = await self._context.run_query(get_page_features, [page.id])
                features = features_by_id.get(page.id)
        return PageJob(plan, steps, page.size, None, features, classification, content)

    async def _fetch_image(self, job: PageJob, update: PageUpdate) -> PageImage | None:
        """Download the image if `job` needs it, and record its properties in `update`."""
        page = update.page
        sizes = [step.get_image_size(job.plan) for step in job.steps if step.needs_image(job)]
        # The canvas size of a new or rescanned page is measured from its image.
        if all(version == OUTDATED for version in page.steps.values()):
            sizes.append(CLASSIFICATION_IMAGE_SIZE)
        if not any(sizes):
            return None
        image = await self._downloader.fetch_image(update.source_page, max(sizes))
        has_new_shape = page.steps and not has_same_aspect_ratio(image.canvas_size, page.size)
        if image.may_be_placeholder and has_new_shape:
            raise TransientError(f"{image.note} The page's previous results were kept.")
        update.canvas_size, update.notes["image"] = image.canvas_size, image.note
        update.restrictions |= image.restrictions
        if fingerprint := await image.compute_fingerprint():
            update.identity |= {"fingerprint": fingerprint, "image_validators": image.validators}
        return image

    async def _fetch_source_text(self, update: PageUpdate) -> FetchedSourceText | None:
        local_images = self._context.image_fetcher.local_images
        source_text = await read_pdf_text(
            local_images, update.source_page
        ) or await fetch_source_text(
            self._context.client, update.source_page, self._downloader.allowed_hosts
        )
        if source_text is None:
            return None
        if source_text.is_private:
            update.restrictions.add("private_source")
        update.identity["text_validators"] = source_text.validators
        return source_text

    async def _is_text_stored(self, page: Page, text: PageText) -> bool:
        stored = await self._context.run_query(get_machine_content, page.id)
        stored_lines = {line.text for line in stored.text.lines} if stored else set()
        return all(line.text in stored_lines for line in text.lines)

    def _build_imported_content(self, source_text: FetchedSourceText) -> PageContent:
        languages = self._planner.plan.options.languages
        language = languages[0] if languages else source_text.text.language
        text = replace(source_text.text, language=language)
        # `commit_page` scales the text to the canvas, whose size is not final until the download.
        return PageContent(CanvasText(text), reader=source_text.reader)
