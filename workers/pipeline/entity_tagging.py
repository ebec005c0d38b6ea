"""The implementation of `EntityTaggingStep`."""

from msgspec.structs import replace

from models.entities.page_tagging import (
    detect_page_language,
    get_skip_reason,
    select_tagger_for_language,
    tag_page,
)
from models.ocr.spelling_correction import correct_spelling
from models.page import PageContent
from models.text.languages import identify_languages
from workers.pipeline.step import PipelinePlan


def tag_entities(
    content: PageContent, plan: PipelinePlan, is_new_ocr_output: bool
) -> tuple[PageContent, str | None]:
    """Return `content` with its mentions, and the reason if any of its lines were skipped.

    Spelling is corrected only in new OCR output, never in imported or already stored text.
    """
    text = content.text
    if text.language is None:
        text = replace(text, language=next(iter(identify_languages(text.plain_text)), None))
    if plan.options.tagger:
        model = plan.registry.get_model("tagger", plan.options.tagger)
    else:
        model = select_tagger_for_language(detect_page_language(text), plan.registry)
    content = replace(content, text=text, mentions=tag_page(text, model), tagger=str(model))
    if plan.options.correct_spelling and is_new_ocr_output:
        content = correct_spelling(content)
    return content, get_skip_reason(text, model)
