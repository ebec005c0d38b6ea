"""Select a tagger, and tag the entities in a page or in plain text."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from models.entities.spans import EntitySpan
from models.entities.tagger import load_tagger, read_tagger_metadata
from models.entities.tokenizer import align_spans, get_joined_offsets, get_sentence_separator
from models.errors import BadInputError
from models.page import LINE_END_HYPHENS, EntityType, Mention, PageText, RunningWord
from models.registry import ModelArtifact, ModelRegistry
from models.saints.detection import find_listed_saints, find_titled_saints, merge_mentions
from models.text.language_aliases import get_base_language
from models.text.languages import identify_languages

DEFAULT_TAGGER = "historical"
MIN_LINE_CONFIDENCE = 50
"""Lines with a lower mean word confidence, in percent, are not tagged."""
_MAX_NAME_LENGTH = 120
_MIN_WORDS_TO_OVERRIDE_LANGUAGE = 40
_LANGUAGES_WITHOUT_SAINT_FORMS = frozenset({"eng", "deu", "nld"})
_LINE_END = re.compile(rf"(?<=\S)[{LINE_END_HYPHENS}][ \t]*\r?\n[ \t]*(?=[^\W\d_])")
_WORD = re.compile(rf"(?:{_LINE_END.pattern}|\S)+")
_BLANK_LINE = re.compile(r"[^\S\n]*\n[^\S\n]*\n")


@dataclass(frozen=True)
class TextEntity:
    """An entity at the character range `[start:end]` of a text."""

    text: str
    type: EntityType
    start: int
    end: int
    confidence: float


def select_tagger_for_language(language: str | None, registry: ModelRegistry) -> ModelArtifact:
    """Return the most recent user-trained tagger that lists `language`, or the default tagger."""
    models = (registry.get_model("tagger", name) for name in registry.list_model_names("tagger"))
    candidates = [
        model
        for model in models
        if model.directory.is_relative_to(registry.trained_directory)
        and _normalize_languages(language or "")
        & _normalize_languages(*read_tagger_metadata(model.directory).languages)
    ]
    default = registry.get_model("tagger", DEFAULT_TAGGER)
    return max(candidates, key=_get_training_order, default=default)


def _get_training_order(model: ModelArtifact) -> tuple[float, str]:
    """Return a sort key that does not change when a tagger is copied or restored.

    Release 0.1.0 did not record `trained_at`. Its taggers sort first, by name.
    """
    trained_at = read_tagger_metadata(model.directory).trained_at
    return trained_at.timestamp() if trained_at else 0, model.name


def resolve_tagger(
    registry: ModelRegistry, language: str | None, name: str | None
) -> ModelArtifact:
    """Return the tagger `name`, or the one for `language`. Reject an unsupported `language`."""
    model = (
        registry.get_model("tagger", name)
        if name
        else select_tagger_for_language(language, registry)
    )
    if language_error := _get_language_error(language, model):
        raise BadInputError(language_error)
    return model


def _get_language_error(language: str | None, model: ModelArtifact) -> str | None:
    supported = _normalize_languages(*read_tagger_metadata(model.directory).supported_languages)
    if not language or not supported or _normalize_languages(language) & supported:
        return None
    return (
        f"The {model.name} tagger supports {', '.join(sorted(supported))}, not {language}. "
        f"Train one with `rubricator train tagger DATA --lang {language} --name NAME`."
    )


def detect_page_language(text: PageText) -> str | None:
    """Return the language of the page's words, which may differ from that of its OCR pack."""
    if text.language and len(text.words) < _MIN_WORDS_TO_OVERRIDE_LANGUAGE:
        return text.language
    identified = identify_languages(text.plain_text)
    if not identified or _normalize_languages(text.language or "") == {identified[0]}:
        return text.language
    declared = _normalize_languages(text.language or "")
    return next((language for language in identified if language in declared), identified[0])


def get_skip_reason(text: PageText, model: ModelArtifact) -> str | None:
    """Return why the page, or part of it, is not tagged, or `None` if all of it is."""
    if language_error := _get_language_error(detect_page_language(text), model):
        return f"Names were not tagged. {language_error}"
    if skipped_count := _get_confident_line_mask(text).count(False):
        return (
            f"Names were not tagged in {skipped_count} of {len(text.lines)} lines, "
            f"whose text recognition confidence is below {MIN_LINE_CONFIDENCE}%."
        )
    return None


def tag_page(text: PageText, model: ModelArtifact) -> tuple[Mention, ...]:
    """Return the page's saints and, if `model` supports its language, its other names."""
    language = detect_page_language(text)
    names = [] if _get_language_error(language, model) else _tag_confident_lines(text, model)
    languages = _normalize_languages(language or "")
    listed = [] if languages & _LANGUAGES_WITHOUT_SAINT_FORMS else find_listed_saints(text)
    is_latin = "lat" in languages or bool(listed)
    titled = find_titled_saints(text, is_latin) if is_latin or languages <= {"fra", "frm"} else []
    # "Rue Saint Martin" and "M. de Saint Martin" keep the tagger's reading.
    saint_indices = {index for saint in titled for index in range(saint.start - 1, saint.end)}
    other_names = [
        name
        for name in names
        if name.type != "PER" or not saint_indices.issuperset(range(name.start, name.end))
    ]
    return tuple(merge_mentions(listed, other_names, titled, names))


def _tag_confident_lines(text: PageText, model: ModelArtifact) -> list[Mention]:
    words, running_text = _build_running_text(text)
    spans = load_tagger(model).find_entities(running_text)
    mentions: list[Mention] = []
    word_spans = align_spans(get_joined_offsets([word.text for word in words]), spans)
    for span, word_span in zip(spans, word_spans, strict=True):
        start, end = words[word_span.start].start, words[word_span.end - 1].end
        # A word has one box, so it belongs to one mention: "Paris-Lyon" yields only "Paris".
        if (not mentions or mentions[-1].end <= start) and _is_plausible_name(span, running_text):
            name = running_text[span.start : span.end]
            mentions.append(Mention(span.type, name, start, end, round(100 * span.confidence)))
    return mentions


def tag_text(text: str, model: ModelArtifact) -> list[TextEntity]:
    """Return the entities in plain `text`, whose lines may be wrapped and hyphenated."""
    words = list(_WORD.finditer(text))
    dehyphenated = [_LINE_END.sub("", word[0]) for word in words]
    running_text = "".join(
        word_text
        + (get_sentence_separator(word_text) if _BLANK_LINE.match(text, word.end()) else " ")
        for word, word_text in zip(words, dehyphenated, strict=True)
    )
    starts = [start for start, _ in get_joined_offsets(dehyphenated)]

    def get_source_offset(position: int) -> int:
        word_index = bisect_right(starts, position) - 1
        word, offset = words[word_index], position - starts[word_index]
        for line_end in _LINE_END.finditer(word[0]):
            offset += len(line_end[0]) if line_end.start() <= offset else 0
        return word.start() + offset

    return [
        TextEntity(
            running_text[start:end],
            type,
            get_source_offset(start),
            get_source_offset(end - 1) + 1,
            round(confidence, 2),
        )
        for type, start, end, confidence in load_tagger(model).find_entities(running_text)
    ]


def _build_running_text(text: PageText) -> tuple[list[RunningWord], str]:
    """Return the words of the confident lines, and their text with one separator after each."""
    is_confident = _get_confident_line_mask(text)
    line_indices = [index for index, line in enumerate(text.lines) for _ in line.words]
    words = [
        word
        for word in text.get_running_words()
        if is_confident[line_indices[word.start]] and word.text
    ]
    parts = []
    for word, following in pairwise([*words, *words[-1:]]):
        block, next_block = (
            text.lines[line_indices[neighbour.start]].block for neighbour in (word, following)
        )
        is_contiguous = word.end == following.start and block == next_block
        parts += [word.text, " " if is_contiguous else get_sentence_separator(word.text)]
    return words, "".join(parts)


def _is_plausible_name(span: EntitySpan, text: str) -> bool:
    name = text[span.start : span.end]
    return len(name) <= _MAX_NAME_LENGTH and sum(map(str.isalpha, name)) > 1


def _get_confident_line_mask(text: PageText) -> list[bool]:
    return [
        not line.words or fmean(word.confidence for word in line.words) >= MIN_LINE_CONFIDENCE
        for line in text.lines
    ]


def _normalize_languages(*codes: str) -> set[str]:
    return {get_base_language(code) for code in "+".join(codes).split("+") if code}
