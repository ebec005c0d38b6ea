"""The input of an OCR engine."""

from collections.abc import Iterator
from functools import cached_property

from PIL.Image import Image

from models.ocr.layout.line_detection import has_text
from models.ocr.layout.preprocessing import PreprocessedPage, iter_page_orientations
from models.ocr.line_sampling import LineSample
from models.ocr.orientation_and_script import LanguageDetection, select_orientation
from models.ocr.script_detection import detect_script, select_requested_packs
from models.page import Size

MIN_SAMPLE_LINES = 4
"""A page with fewer lines gives too little evidence to override its volume's plan."""


class OcrPage:
    """A page image, with the analysis that planning and all engines share."""

    def __init__(self, image: Image, has_textless_class: bool = False) -> None:
        self.image, self.size = image, Size(*image.size)
        self._orientations = iter_page_orientations(image)
        self._line_sample: LineSample | None = None
        self.preprocessed: PreprocessedPage | None = next(self._orientations, None)
        """None if the page is blank."""
        self._seen_orientations = [self.preprocessed] if self.preprocessed else []
        self.has_textless_class = has_textless_class
        self.is_textless = self._detect_textless()
        """The page is blank, or both its class and a fast line detector say that it has no text."""

    def get_line_sample(self, language: str) -> LineSample | None:
        """Return a few lines of the page. The first call also rotates `preprocessed` upright."""
        if self.preprocessed and self._line_sample is None:
            orientations = self._iter_orientations()
            self.preprocessed, self._line_sample = select_orientation(orientations, language)
        return self._line_sample

    @cached_property
    def detected_script(self) -> LanguageDetection | None:
        """The non-Latin pack that the page needs, if any."""
        page = next((page for page in self._iter_orientations() if not page.is_rotated), None)
        return detect_script(page) if page else None

    def orient_for_packs(self, languages: tuple[str, ...]) -> tuple[str, ...]:
        """Rotate `preprocessed` upright for non-Latin `languages`, and return the packs to use."""

        def iter_unrotated_first() -> Iterator[PreprocessedPage]:
            yield next(page for page in self._iter_orientations() if not page.is_rotated)
            yield from (page for page in self._iter_orientations() if page.is_rotated)

        result = select_requested_packs(iter_unrotated_first(), languages)
        self.preprocessed = result.page
        return result.languages

    def _iter_orientations(self) -> Iterator[PreprocessedPage]:
        yield from tuple(self._seen_orientations)
        for page in self._orientations:
            self._seen_orientations.append(page)
            yield page

    def _detect_textless(self) -> bool:
        if not self.preprocessed:
            return True
        # A page is only detected as rotated if it has line-like structure in some direction.
        if not self.has_textless_class or self.preprocessed.is_rotated:
            return False
        return not has_text(self.preprocessed.connected_components)
