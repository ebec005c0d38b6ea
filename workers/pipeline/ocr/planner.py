"""Build an `OcrPlan` from a few lines of a sample page, and adapt it to each page."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from models.ocr.decoding.confusion_tables import has_long_s
from models.ocr.line_sampling import LineSample
from models.ocr.orientation_and_script import (
    detect_languages,
    select_probe_language,
    select_typeface_pack,
    uses_line_networks,
)
from models.ocr.tesseract.language_packs import (
    check_languages,
    format_missing_pack_message,
    get_language_name,
    is_non_latin_script,
    list_installed_languages,
)
from models.ocr.tesseract.lstm_inference import can_load_network
from models.page import Material
from models.plan import OcrPlan
from models.registry import ModelRegistry
from models.text.languages import identify_languages
from workers.pipeline.ocr.htr_engine import HTR_LANGUAGES
from workers.pipeline.ocr.page import MIN_SAMPLE_LINES, OcrPage

_BUNDLED_HTR_MODEL = "medieval"
_CLEAR_PRINT_CONFIDENCE = 0.92
_MIN_LETTER_HEIGHT, _TARGET_LETTER_HEIGHT = 13, 18
"""In pixels. Below the minimum, the accuracy of a larger image justifies a second request."""
_MAX_IMAGE_SIZE = 6000


def build_ocr_plan(
    sample_pages: Iterable[OcrPage],
    material: Material,
    languages: Sequence[str],
    registry: ModelRegistry,
    htr_model: str | None,
) -> OcrPlan:
    """Detect the languages if `languages` is empty, and the engine unless `htr_model` is given."""
    are_installed = set(languages) <= set(list_installed_languages())
    probe_language = select_probe_language(languages) if are_installed else None
    initial_languages = tuple(languages) or (probe_language or "eng",)
    check_languages(initial_languages)
    plan = OcrPlan(initial_languages, is_language_detected=not languages)
    if htr_model:
        registry.get_model("reader", htr_model)  # Raises if it does not exist.
        return add_plan_note(replace(plan, htr_model=htr_model, prefers_htr=True, is_htr_only=True))
    if material != "office" and _BUNDLED_HTR_MODEL in registry.list_model_names("reader"):
        plan = replace(plan, htr_model=_BUNDLED_HTR_MODEL, prefers_htr=material == "manuscript")
    if languages and not uses_line_networks(languages):
        return add_plan_note(replace(plan, prefers_htr=False, htr_model=None))
    if probe_language and (page := _select_representative_page(sample_pages, probe_language)):
        plan = _fit_plan_to_sample_page(plan, page, probe_language)
    return add_plan_note(plan)


def adapt_plan_to_page(plan: OcrPlan, page: OcrPage) -> OcrPlan:
    """Override the volume's languages and preferred engine where `page` clearly differs."""
    is_non_latin = not uses_line_networks(plan.languages)
    if is_non_latin and not plan.is_language_detected:
        return plan
    probe_language = select_probe_language(() if is_non_latin else plan.languages)
    sample = page.get_line_sample(probe_language) if probe_language else None
    if not sample or len(sample) < MIN_SAMPLE_LINES:
        return plan
    if not plan.is_language_detected:
        plan = replace(plan, languages=select_typeface_pack(plan.languages, sample))
    elif (latin_script_language := select_probe_language()) and (
        detection := detect_languages(sample, latin_script_language)
    ):
        plan = replace(plan, languages=detection.languages, missing_pack=detection.missing_pack)
    if not uses_line_networks(plan.languages):
        return plan
    if not plan.prefers_htr and _may_be_other_script(sample, plan) and page.detected_script:
        script = page.detected_script
        languages = script.languages or plan.languages
        return replace(plan, languages=languages, missing_pack=script.missing_pack, htr_model=None)
    return replace(plan, prefers_htr=_is_htr_preferred(sample, plan))


def _may_be_other_script(sample: LineSample, plan: OcrPlan) -> bool:
    """Return whether the plan's pack yields neither confident letters nor any language's words."""
    result = sample.recognize_lines(plan.languages[0])
    return (
        not is_non_latin_script(plan.languages[0])
        and result.mean_confidence < _CLEAR_PRINT_CONFIDENCE
        and not identify_languages(result.text)
    )


def add_plan_note(plan: OcrPlan) -> OcrPlan:
    if plan.prefers_htr:
        return replace(plan, note=f"Read by the handwriting reader {plan.htr_model!r}.")
    note = f"Read as {' and '.join(map(get_language_name, plan.languages))}"
    note += " (detected)." if plan.is_language_detected and not plan.missing_pack else "."
    if plan.enhancement != "none":
        note += f" Lines are made {plan.enhancement}."
    if plan.missing_pack:
        note += f" {format_missing_pack_message(plan.missing_pack)}"
    return replace(plan, note=note)


def _select_representative_page(pages: Iterable[OcrPage], language: str) -> OcrPage | None:
    """Return the first page with enough printed lines, or else the page with the most lines."""
    line_counts = {}
    for page in pages:
        if sample := page.get_line_sample(language):
            if len(sample) >= MIN_SAMPLE_LINES and sample.recognize_lines(language).is_print:
                return page
            line_counts[page] = len(sample)
    return max(line_counts, key=line_counts.__getitem__, default=None)


def _fit_plan_to_sample_page(plan: OcrPlan, page: OcrPage, probe_language: str) -> OcrPlan:
    sample, preprocessed = page.get_line_sample(probe_language), page.preprocessed
    assert sample and preprocessed
    if plan.is_language_detected:
        detection = detect_languages(sample, probe_language)
        is_clear = sample.recognize_lines(probe_language).mean_confidence > _CLEAR_PRINT_CONFIDENCE
        if not detection and not plan.prefers_htr and not is_clear:
            detection = page.detected_script
        if detection:
            languages = detection.languages or plan.languages
            plan = replace(plan, languages=languages, missing_pack=detection.missing_pack)
    else:
        plan = replace(plan, languages=select_typeface_pack(plan.languages, sample))
    if is_non_latin_script(language := plan.languages[0]) or not can_load_network(language):
        return replace(plan, prefers_htr=False)
    plan = replace(plan, prefers_htr=_is_htr_preferred(sample, plan))
    if plan.prefers_htr:
        return plan
    if (letter_height := preprocessed.letter_height_on_image) < _MIN_LETTER_HEIGHT:
        target_size = int(round(max(page.image.size) * _TARGET_LETTER_HEIGHT / letter_height, -2))
        plan = replace(plan, max_size=min(max(target_size, plan.max_size), _MAX_IMAGE_SIZE))
    return replace(plan, enhancement=sample.select_enhancement(language))


def _is_htr_preferred(sample: LineSample, plan: OcrPlan) -> bool:
    """Prefer HTR for handwriting, and for early print (with the long s) in `HTR_LANGUAGES`."""
    if is_non_latin_script(plan.languages[0]):
        return False
    language = select_probe_language(plan.languages)
    if not (plan.htr_model and language and len(sample) >= MIN_SAMPLE_LINES):
        return plan.prefers_htr
    if language in HTR_LANGUAGES and has_long_s(sample.recognize_lines(language).text):
        return True
    results = map(sample.recognize_lines, filter(can_load_network, plan.languages))
    best_result = max(results, key=lambda result: result.mean_confidence)
    if plan.prefers_htr:
        return best_result.mean_confidence < _CLEAR_PRINT_CONFIDENCE
    return not best_result.is_print
