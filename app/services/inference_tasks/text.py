"""Named entity tagging of submitted text and corrected lines."""

from collections.abc import Sequence

from msgspec.structs import replace

from app.schemas import (
    TaggedTextResponse,
    TextMentionResponse,
)
from app.settings import Settings
from models.entities import page_tagging
from models.page import CanvasText, Mention, PageContent, PageText
from models.registry import ModelReference
from models.text.languages import identify_languages


def tag_text(
    settings: Settings, text: str, language: str | None, tagger_name: str | None
) -> TaggedTextResponse:
    model = page_tagging.resolve_tagger(settings.model_registry, language, tagger_name)
    entities = [
        TextMentionResponse(name.text, name.type, name.start, name.end, name.confidence)
        for name in page_tagging.tag_text(text, model)
    ]
    return TaggedTextResponse(str(model), entities)


def tag_passage(settings: Settings, passage: PageText, tagger_reference: str) -> Sequence[Mention]:
    """Use the tagger that `tagger_reference` names if it still exists, otherwise the default."""
    registry = settings.model_registry
    tagger_name = ModelReference.parse_reference(tagger_reference).name
    if tagger_name in registry.list_model_names("tagger"):
        model = registry.get_model("tagger", tagger_name)
    else:
        model = page_tagging.select_tagger_for_language(passage.language, registry)
    return page_tagging.tag_page(passage, model)


def tag_uploaded_text(settings: Settings, text: CanvasText, tagger_reference: str) -> PageContent:
    """Return `text` with its language and mentions."""
    text = replace(text, language=next(iter(identify_languages(text.plain_text)), None))
    mentions = tuple(tag_passage(settings, text, tagger_reference))
    return PageContent(text, mentions, tagger=tagger_reference)
