"""The `OcrEngine` extension point.

The server imports every engine to compute the `ocr` step's version. An engine therefore imports
its networks only inside `recognize_page`, which is called in a worker process.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from models.page import PageText
from models.plan import OcrPlan
from models.registry import ModelRegistry

if TYPE_CHECKING:
    from workers.pipeline.ocr.page import OcrPage

PREFERRED_PRIORITY, DEFAULT_PRIORITY, FALLBACK_PRIORITY = 100, 50, 10
ILLEGIBLE_MESSAGE = "No model recognizes this hand or typeface, or the image quality is too low."


class OcrResult(Struct, frozen=True):
    """The text of one page. The field names are keys in the response of `POST /api/ocr`."""

    text: PageText
    reader: str
    """The engine and model, as published with the text."""
    quality: float | None = None
    """The expected fraction of correct words."""
    unread: str | None = None
    """The reason why `text` has no lines although the page contains text."""
    warning: str | None = None
    """The reason why some lines of the page are not in `text`."""


class OcrEngine(ABC):
    name: ClassVar[str]
    recognizes_handwriting: ClassVar[bool] = False

    def __init__(self, registry: ModelRegistry) -> None:
        self.registry = registry

    @abstractmethod
    def get_version(self, plan: OcrPlan) -> str | None:
        """Return the engine's part of the `ocr` step's version, or None if it is only a fallback.

        A changed value makes the next ingest recognize every page of the volume again.
        """

    @abstractmethod
    def get_priority(self, page: OcrPage, plan: OcrPlan) -> int | None:
        """Return the engine's priority for `page` (the highest is tried first), or None to skip."""

    @abstractmethod
    def recognize_page(self, page: OcrPage, plan: OcrPlan) -> OcrResult:
        """Return the text, with boxes in the pixels of `page.image`."""

    def list_resources(self, plan: OcrPlan) -> list[str]:
        """Name the available models. Pages that no engine recognized are retried on a change."""
        return [self.name]

    def is_quality_reliable(self, result: OcrResult) -> bool:
        """Return whether a high `result.quality` justifies skipping the remaining engines."""
        return True
