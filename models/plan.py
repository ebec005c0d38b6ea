"""How a volume is processed: the user's options, and what was detected from sample pages.

These structs are stored as JSON in `volumes.plan`. Keep every key, and give new fields a default.
"""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from models.ingest_options import ProcessingOptions
from models.page import Material

DEFAULT_OCR_IMAGE_SIZE = 2500
IMPORTED_TEXT_VERSION = "library"
"""The version of the `ocr` step on a page whose text was imported from its source."""


class OcrPlan(Struct, frozen=True):
    """The languages, models and image size with which a volume's text is recognized."""

    languages: tuple[str, ...] = ("eng",)
    is_language_detected: bool = field(default=False, name="detected")
    """`languages` was not set by the user, so a page that is clearly in another may override it."""
    enhancement: str = "none"
    htr_model: str | None = field(default=None, name="reader")
    """The name of the HTR model, for pages that the language packs cannot recognize."""
    prefers_htr: bool = field(default=False, name="handwritten")
    """The HTR engine is tried first, except on pages of clear print."""
    is_htr_only: bool = field(default=False, name="only_reader")
    """The user named `htr_model`, so Tesseract is not tried."""
    missing_pack: str | None = field(default=None, name="missing")
    """A language pack that the volume needs and that is not installed."""
    max_size: int = DEFAULT_OCR_IMAGE_SIZE
    """The longest side, in pixels, at which to fetch the pages."""
    note: str = ""
    """A summary of this plan for users."""


class VolumePlan(Struct, frozen=True, omit_defaults=True):
    options: ProcessingOptions = field(default=ProcessingOptions(), name="choices")
    material: Material | None = None
    ocr_plan: OcrPlan | None = field(default=None, name="reading")
    note: str = ""
    last_page_number: int = field(default=0, name="last_page")
    """The highest page number at planning time. Pages above it were added later."""
    language_packs: tuple[str, ...] = field(default=(), name="packs")
    """The language packs that were installed when the language of `ocr_plan` was detected."""
    step_versions: dict[str, str] = field(default_factory=dict, name="steps")
    """The version of each volume step that has run. Those of page steps are in `pages.steps`."""

    def apply_options(self, overrides: ProcessingOptions) -> Self:
        """Merge `overrides` into `options`, and drop `ocr_plan` if they change its inputs."""
        options = overrides.merge_over(self.options)
        material = options.material or self.material
        is_ocr_plan_valid = self.material == material and all(
            getattr(self.options, name) == getattr(options, name)
            for name in ("languages", "reader", "max_size")
        )
        ocr_plan = self.ocr_plan if is_ocr_plan_valid else None
        return replace(self, options=options, material=material, ocr_plan=ocr_plan)

    def reset_if_pages_replaced(self, page_numbers: Sequence[int]) -> VolumePlan:
        """Drop everything that was detected if most of `page_numbers` were added since."""
        new_page_count = sum(number > self.last_page_number for number in page_numbers)
        if 2 * new_page_count <= len(page_numbers):
            return self
        return VolumePlan(
            self.options, last_page_number=max(page_numbers), step_versions=self.step_versions
        )

    def add_note(self) -> Self:
        suffix = "" if self.options.material else " (detected)"
        sentences = [
            self.material and f"Material: {self.material}{suffix}.",
            self.ocr_plan.note if self.ocr_plan else None,
        ]
        return replace(self, note=" ".join(filter(None, sentences)))
