"""The pure functions that the runner calls in worker processes.

The runner imports this module only to refer to them, so they import their models when called.
"""

from collections.abc import Sequence

from models.imaging.decoding import open_image
from models.page import Material
from models.plan import OcrPlan
from models.registry import ModelRegistry
from workers.pipeline.step import PageContext, PageJob, PageResult


def run_page_pipeline(job: PageJob) -> PageResult:
    image = open_image(job.image) if job.image else None
    context = PageContext(job, image, PageResult(content=job.content))
    for step in job.steps:
        step.run(context)
    return context.result


def extract_encoded_image_features(image: bytes) -> bytes:
    from models.classification.features import extract_page_features

    return extract_page_features(open_image(image))


def detect_sample_material(features: Sequence[bytes]) -> Material:
    from models.classification.features import detect_material

    return detect_material(features)


def plan_ocr_from_encoded_images(
    images: Sequence[bytes],
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None,
) -> OcrPlan:
    from workers.pipeline.ocr.recognition import plan_ocr

    return plan_ocr(list(map(open_image, images)), material, languages, registry, htr_model)
