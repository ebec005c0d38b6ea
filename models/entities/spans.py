"""Entity spans, and their conversion to and from per-token tags."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from models.page import EntityType

ENTITY_TYPES: tuple[EntityType, ...] = get_args(EntityType)
TAGS = ("O", *(f"{position}-{type}" for type in ENTITY_TYPES for position in "BIES"))
_TYPES_BY_NAME: dict[str, EntityType] = {type: type for type in ENTITY_TYPES}


class EntitySpan(NamedTuple):
    """An entity at `[start:end]`, in token or character indices."""

    type: EntityType
    start: int
    end: int
    confidence: float = 1.0


class Sentence(NamedTuple):
    tokens: Sequence[str]
    spans: Sequence[EntitySpan] = ()


def decode_tags(tags: Iterable[str]) -> list[EntitySpan]:
    """Decode IOB1, IOB2 or IOBES `tags`. A span continues only on an I or E tag of its type."""
    spans: list[EntitySpan] = []
    open_type = None
    for index, tag in enumerate(tags):
        prefix, type = tag[0], _TYPES_BY_NAME.get(tag[2:])
        if type and type == open_type and prefix in "IE":
            spans[-1] = EntitySpan(type, spans[-1].start, index + 1)
        elif type:
            spans.append(EntitySpan(type, index, index + 1))
        open_type = type if prefix in "BI" else None
    return spans


def encode_iob2(sentence: Sentence) -> list[str]:
    tags = ["O"] * len(sentence.tokens)
    for type, start, end, _ in sentence.spans:
        tags[start:end] = [f"B-{type}", *[f"I-{type}"] * (end - start - 1)]
    return tags


def encode_tag_indices(type: EntityType, length: int) -> list[int]:
    """Return the indices into `TAGS` for an entity of `length` tokens."""
    begin = TAGS.index(f"B-{type}")
    return [begin + 3] if length == 1 else [begin, *[begin + 1] * (length - 2), begin + 2]
