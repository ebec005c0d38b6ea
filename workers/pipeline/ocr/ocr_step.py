"""The `ocr` step."""

import zlib

from msgspec import json
from msgspec.structs import replace

from manifests.text.merging import overlay_text
from models.classification.metadata import ClassRoles, get_class_roles
from models.page import CanvasText, Classification, PageContent
from models.plan import IMPORTED_TEXT_VERSION, VolumePlan
from models.registry import ModelReference
from workers.pipeline.ocr.engines import create_engines
from workers.pipeline.step import PageContext, PageJob, PageState, PageStep, PipelinePlan


class OcrStep(PageStep):
    name = "ocr"
    label = "Recognise text"
    option_names = ("languages", "reader", "max_size")

    def get_version(self, plan: PipelinePlan) -> str:
        assert plan.ocr_plan
        engine_versions = (
            engine.get_version(plan.ocr_plan) for engine in create_engines(plan.registry)
        )
        # An explicit language or model applies to every page, while a detected one may vary.
        options = plan.options
        values = options.languages, options.reader, options.max_size, bool(options.correct_spelling)
        return f"{', '.join(filter(None, engine_versions))}; asked {json.encode(values).decode()}"

    def get_page_version(self, plan: PipelinePlan, state: PageState) -> str:
        """Add a checksum of the available models on an unrecognized page, so that it is retried."""
        if state.has_source_text and not plan.options.own_ocr:
            return IMPORTED_TEXT_VERSION
        if not state.has_note:
            return self.get_version(plan)
        assert plan.ocr_plan
        resources = " ".join(
            resource
            for engine in create_engines(plan.registry)
            for resource in engine.list_resources(plan.ocr_plan)
        )
        return f"{self.get_version(plan)}; tried {zlib.crc32(resources.encode()):08x}"

    def get_image_size(self, plan: PipelinePlan) -> int:
        assert plan.ocr_plan
        return plan.options.max_size or plan.ocr_plan.max_size

    def needs_image(self, job: PageJob) -> bool:
        return job.content is None

    def reset_plan(self, plan: VolumePlan) -> VolumePlan:
        return replace(super().reset_plan(plan), ocr_plan=None)

    def run(self, context: PageContext) -> None:
        job, result = context.job, context.result
        if job.content is not None:  # The text was imported from the source.
            return
        from workers.pipeline.ocr import recognition

        assert context.image and job.plan.ocr_plan
        classification = job.classification or result.classification
        page_class = _get_whole_page_class(classification)
        roles = _find_class_roles(job.plan, classification)
        recognized = recognition.recognize_page(
            context.image, job.plan.ocr_plan, job.plan.registry, page_class, roles
        )
        text = recognized.text.map_to_canvas(job.canvas_size)
        if job.partial_text:
            text = CanvasText(overlay_text(text, job.partial_text))
        result.content = PageContent(text, reader=recognized.reader)
        result.quality, result.notes[self.name] = (
            recognized.quality,
            recognized.unread or recognized.warning,
        )


def _find_class_roles(plan: PipelinePlan, classification: Classification | None) -> ClassRoles:
    """Return the roles of the plan's classifier, or else of the one that classified the page."""
    model = plan.classifier
    if model is None and classification:
        name = ModelReference.parse_reference(classification.classifier).name
        if name in plan.registry.list_model_names("classifier"):
            model = plan.registry.get_model("classifier", name)
    return get_class_roles(model)


def _get_whole_page_class(classification: Classification | None) -> str | None:
    """Return None for an opening whose halves differ: a miniature may face a page of text."""
    if classification is None or len(set(classification.halves or ())) > 1:
        return None
    return classification.label
