"""The annotation pages of a canvas: lines, names, words and user annotations."""

from collections.abc import Mapping
from dataclasses import dataclass

from manifests.iiif.html_sanitizer import build_text_body, to_plain_label
from manifests.iiif.json_access import omit_empty
from manifests.iiif.parsing.annotations import PRESENTATION_CONTEXT, build_person
from manifests.iiif.source import Json
from manifests.iiif.url_builder import AnnotationLayer, UrlBuilder
from manifests.language_tags import get_language_tag
from models.corrections.mention_ids import get_mention_id, locate_mentions
from models.page import ENTITY_TYPE_NAMES, Box, PageContent, PageText, Size

GRANULARITY_CONTEXT = "http://iiif.io/api/extension/text-granularity/context.json"

_LABELS: dict[AnnotationLayer, str] = {
    "lines": "Text",
    "names": "Names",
    "words": "Words",
    "notes": "Notes",
    "texts": "Identified texts",
}


@dataclass(frozen=True, slots=True)
class PublishedCanvas:
    """The identity and size of a published canvas."""

    urls: UrlBuilder
    volume_id: str
    number: int
    source_canvas_id: str | None
    size: Size

    @property
    def id(self) -> str:
        return self.urls.build_canvas_id(self.volume_id, self.number, self.source_canvas_id)


def build_annotation_page(
    canvas: PublishedCanvas, layer: AnnotationLayer, items: list[Json]
) -> Json:
    container = canvas.urls.build_container_url(canvas.volume_id, canvas.number)
    return {
        "@context": [GRANULARITY_CONTEXT, PRESENTATION_CONTEXT],
        "id": canvas.urls.build_layer_url(canvas.volume_id, canvas.number, layer),
        "type": "AnnotationPage",
        "label": {"en": [_LABELS[layer]]},
        "partOf": [{"id": container, "type": "AnnotationCollection"}],
        "items": items,
    }


def build_line_annotations(canvas: PublishedCanvas, content: PageContent) -> list[Json]:
    build_url, language = canvas.urls.build_line_url, _build_language(content.text)
    return [
        {
            "id": build_url(canvas.volume_id, canvas.number, line.id),
            "type": "Annotation",
            # Mirador before 4.1 hides annotations that only supplement.
            "motivation": ["supplementing", "commenting"],
            "textGranularity": "line",
            "body": build_text_body(line.text) | language,
            "target": f"{canvas.id}#xywh={line.box.xywh}",
            **_build_provenance(content.reader, line.creator),
        }
        for line in content.text.lines
    ]


def build_word_annotations(canvas: PublishedCanvas, content: PageContent) -> list[Json]:
    build_url, language, canvas_id = (
        canvas.urls.build_word_url,
        _build_language(content.text),
        canvas.id,
    )
    return [
        {
            "id": build_url(canvas.volume_id, canvas.number, line.id, word_index),
            "type": "Annotation",
            "motivation": "supplementing",
            "textGranularity": "word",
            "body": build_text_body(word.text) | language,
            "target": f"{canvas_id}#xywh={word.box.xywh}",
            **provenance,
        }
        for line in content.text.lines
        for provenance in [_build_provenance(content.reader, line.creator)]
        for word_index, word in enumerate(line.words)
    ]


def build_mention_annotations(
    canvas: PublishedCanvas, content: PageContent, authorities: Mapping[int, str]
) -> list[Json]:
    """`authorities` maps a mention's `start` to the URL of its authority record."""
    annotations = []
    for mention, line, word_index in locate_mentions(content):
        type_name = ENTITY_TYPE_NAMES[mention.type].capitalize()
        bodies = [
            build_text_body(mention.text),
            build_text_body(type_name) | {"purpose": "tagging"},
        ]
        if authority_url := authorities.get(mention.start):
            bodies.append(
                {"type": "SpecificResource", "source": authority_url, "purpose": "identifying"}
            )
        # Viewers accept one box, so a mention that spans lines is marked on its first line.
        box = Box.from_boxes(
            word.box for word in line.words[word_index : word_index + mention.end - mention.start]
        )
        annotations.append(
            {
                "id": canvas.urls.build_mention_url(
                    canvas.volume_id, canvas.number, get_mention_id(mention, line, word_index)
                ),
                "type": "Annotation",
                # Mirador crashes on a link in an annotation that only tags.
                "motivation": ["tagging", "commenting"],
                "body": bodies,
                "target": f"{canvas.id}#xywh={box.xywh}",
                **_build_provenance(content.tagger, mention.creator),
            }
        )
    return annotations


def _build_language(text: PageText) -> Json:
    return omit_empty(language=get_language_tag(text.language))


def _build_provenance(model: str, creator: str | None) -> Json:
    if creator:
        return {"creator": build_person(to_plain_label(creator)), **_build_provenance("", None)}
    return {"generator": {"type": "Software", "name": model or "Rubricator"}}
