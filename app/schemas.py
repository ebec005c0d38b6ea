"""Response types of the JSON API, which msgspec encodes and describes in OpenAPI.

Encoded field names are public. Types that templates also consume are `TypedDict`s. Routes whose
request and response share fields declare both as Pydantic models, next to the route.
"""

from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import asdict

from models.corrections.line_etags import compute_line_etag
from models.page import Box, Classification, EntityType, Line, Mention
from store.corrections.history import Change
from store.entities.history import EntityChange
from store.entities.mention_contexts import MentionContext, ReviewPassage
from store.entities.queries import Entity, Variant
from store.review.quality import VolumeQuality

Confidence = Annotated[int, Meta(description="From 0 to 100.")]
Creator = Annotated[str | None, Meta(description="The user who made the correction, if any.")]
Xywh = Annotated[str, Meta(description="A region as `x,y,width,height`.")]


class ErrorResponse(Struct):
    detail: str


class HealthResponse(Struct):
    status: Literal["ready"]


# Search

SearchHitResponse = TypedDict(
    "SearchHitResponse",
    {
        "volume": str,
        "title": str,
        "manifest": str,
        "page": int,
        "label": str,
        "canvas": str,
        "class": str | None,
        "years": tuple[int, int] | None,
        "hits": int,
        "approximate": bool,
        "snippet": str,
        "snippet_html": str,
        "boxes": list[Xywh],
        "image": str | None,
        "viewer": str,
    },
)


class FacetValueResponse(TypedDict):
    """A facet value and its page count. `label` is set if the value is an id."""

    value: str
    count: int
    label: NotRequired[str]


class MatchingVolumeResponse(TypedDict):
    id: str
    label: str
    shelfmark: str
    institution: str
    manifest: str
    viewer: str


class SearchResponse(TypedDict):
    total: int
    total_approximate: int
    total_volumes: int
    offset: int
    results: list[SearchHitResponse]
    facets: dict[str, list[FacetValueResponse]]
    volumes: list[MatchingVolumeResponse]
    total_catalog_matches: int
    suggestions: list[str]


class TermResponse(TypedDict):
    value: str
    count: int | None


class AutocompleteResponse(Struct):
    terms: list[TermResponse]


# Page classes


class ClassificationResponse(Struct):
    label: str
    score: float
    scores: dict[str, float]
    classifier: Annotated[str, Meta(description="The classifier's name and version.")]
    halves: Annotated[
        tuple[str, str] | None,
        Meta(description="The left and right classes of a two-page opening."),
    ]
    explanation: str | None
    creator: Creator

    @classmethod
    def from_classification(cls, source: Classification) -> Self:
        return cls(
            source.label,
            source.score,
            source.scores,
            source.classifier,
            source.halves,
            source.explanation,
            source.creator,
        )


class ReviewPageResponse(Struct):
    volume: str
    volume_label: str
    page: int
    label: str
    thumbnail: str
    classification: ClassificationResponse | None


class ReviewPageListResponse(Struct):
    pages: list[ReviewPageResponse]


class SimilarPageResponse(ReviewPageResponse):
    similarity: Annotated[float, Meta(description="Cosine similarity.")] = field(name="likeness")


class SimilarPageListResponse(Struct):
    pages: list[SimilarPageResponse]


class ClusterResponse(Struct):
    size: int
    classes: Annotated[dict[str, int], Meta(description="Page counts by predicted class.")]
    pages: list[ReviewPageResponse]


class ClusterListResponse(Struct):
    clusters: list[ClusterResponse]


class VolumeQualityListResponse(Struct):
    volumes: list[VolumeQuality]


class ClassifierResponse(Struct):
    name: str
    version: str
    architecture: str | UnsetType = UNSET
    classes: list[str] | UnsetType = UNSET


class ClassifierListResponse(Struct):
    classifiers: list[ClassifierResponse]


class RetrainingResponse(Struct):
    """`before` and `after` are accuracies on the `held_back` labelled pages."""

    classifier: str
    label_count: int = field(name="labels")
    holdout_count: int = field(name="held_back")
    accuracy_before: float | None = field(name="before")
    accuracy_after: float | None = field(name="after")
    saved: bool
    reclassified_count: int = field(name="reclassified")
    message: str


# Page text and corrections


class WordResponse(Struct):
    text: str
    box: Box
    confidence: Confidence
    original: Annotated[str | None, Meta(description="The text before spelling correction.")]


class LineResponse(Struct):
    id: int
    text: str
    box: Box
    block: int
    creator: Creator
    words: list[WordResponse]
    etag: Annotated[str, Meta(description="For `If-Match` when correcting or removing the line.")]
    names_etag: Annotated[str, Meta(description="For `If-Match` when editing the line's names.")]

    @classmethod
    def from_line(cls, line: Line, names_etag: str) -> Self:
        words = [
            WordResponse(word.text, word.box, word.confidence, word.original) for word in line.words
        ]
        return cls(
            line.id,
            line.text,
            line.box,
            line.block,
            line.creator,
            words,
            compute_line_etag(line),
            names_etag,
        )


class MentionResponse(Struct):
    """A name in the page's words from index `start` up to, but excluding, `end`."""

    type: EntityType
    text: str
    start: int
    end: int
    confidence: Confidence
    creator: Creator

    @classmethod
    def from_mention(cls, mention: Mention, **extra_fields: Any) -> Self:
        return cls(
            mention.type,
            mention.text,
            mention.start,
            mention.end,
            mention.confidence,
            mention.creator,
            **extra_fields,
        )


class KeyedMentionResponse(MentionResponse):
    id: str


class PageTextResponse(Struct):
    """The state of a page. After a correction, `change` is the id with which to undo it."""

    label: str
    width: int
    height: int
    classification: ClassificationResponse | None = field(name="class")
    lines: list[LineResponse]
    names: list[KeyedMentionResponse]
    changes: list[Change]
    change: int | UnsetType = UNSET


class ChangeIdResponse(Struct):
    change: int


class ChangeListResponse(Struct):
    changes: list[Change]


# OCR of an upload


class OcrWordResponse(Struct):
    text: str
    xywh: Xywh
    confidence: Confidence


class OcrLineResponse(Struct):
    text: str
    xywh: Xywh
    block: int
    words: list[OcrWordResponse]

    @classmethod
    def from_line(cls, line: Line) -> Self:
        words = [OcrWordResponse(word.text, word.box.xywh, word.confidence) for word in line.words]
        return cls(line.text, line.box.xywh, line.block, words)


class OcrResponse(Struct):
    """`quality` estimates the fraction of correct words. `unread` says why there are no lines."""

    text: str
    width: int
    height: int
    language: str | None
    engine: str = field(name="reader")
    quality: float | None
    skip_reason: str | None = field(name="unread")
    note: str | None
    lines: list[OcrLineResponse]


# Named entities


class TextMentionResponse(Struct):
    """A name at the character offsets `start` up to, but excluding, `end`."""

    text: str
    type: EntityType
    start: int
    end: int
    confidence: Annotated[float, Meta(description="From 0 to 1.")]


class TaggedTextResponse(Struct):
    tagger: str
    entities: list[TextMentionResponse]


class EntityListResponse(Struct):
    total: int
    entities: list[Entity]


class EntityDetailResponse(Entity, frozen=True):
    variants: list[Variant]

    @classmethod
    def from_entity(cls, entity: Entity, variants: list[Variant]) -> Self:
        return cls(**asdict(entity), variants=variants)


class EntityChangeListResponse(Struct):
    changes: list[EntityChange]


class MentionContextResponse(MentionContext, frozen=True):
    viewer: str

    @classmethod
    def from_context(cls, context: MentionContext, viewer_url: str) -> Self:
        return cls(**asdict(context), viewer=viewer_url)


class MentionContextListResponse(Struct):
    total: int
    mentions: list[MentionContextResponse]


class ReviewSentenceResponse(Struct):
    """The page's words from index `start` up to, but excluding, `end`, and the names in them."""

    volume: str
    label: str
    page: int
    page_label: str
    revision: int
    start: int
    end: int
    words: list[str]
    names: list[MentionResponse]
    xywh: Xywh

    @classmethod
    def from_passage(cls, passage: ReviewPassage) -> Self:
        names = [MentionResponse.from_mention(mention) for mention in passage.names]
        fields: dict[str, Any] = {**asdict(passage), "names": names}
        return cls(**fields)


class ReviewSentenceListResponse(Struct):
    sentences: list[ReviewSentenceResponse]


class ConfirmationResponse(Struct):
    confirmed: int


class CandidateResponse(Struct):
    uri: str
    name: str
    description: str
    match: Annotated[bool, Meta(description="Whether the authority considers it a certain match.")]


class CandidateListResponse(Struct):
    configured: bool
    candidates: list[CandidateResponse]


class SummaryEntityResponse(TypedDict):
    id: int
    name: str
    mentions: int
    pages: list[int]
    authority: str | None
    context: str


VolumeSummaryResponse = TypedDict(
    "VolumeSummaryResponse",
    {
        "volume": str,
        "label": str,
        "class": str | None,
        "classes": dict[str, int],
        "people": list[SummaryEntityResponse],
        "places": list[SummaryEntityResponse],
        "organisations": list[SummaryEntityResponse],
        "other": list[SummaryEntityResponse],
    },
)
