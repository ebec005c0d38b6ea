"""Correction types. They locate words by box, which is stable when a page is recognized again.

They are stored as JSON objects: add fields only with a default, and rename none.
"""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from models.geometry import rescale_box
from models.page import Box, EntityType, Mention, PageContent, Size, Word
from models.sections.contents import SectionCorrection


class AnchoredMention(Struct, frozen=True):
    """A mention that holds its words, where a `Mention` holds their indexes."""

    type: EntityType
    text: str
    words: tuple[Word, ...]
    confidence: int = 100

    @classmethod
    def from_mention(cls, mention: Mention, words: list[Word]) -> AnchoredMention:
        mention_words = tuple(words[mention.start : mention.end])
        return cls(mention.type, mention.text, mention_words, mention.confidence)

    def __str__(self) -> str:
        return f"{self.text} ({self.type})"


class LineCorrection(Struct, frozen=True, tag="line", tag_field="kind"):
    size: Size
    line: int
    box: Box
    old: tuple[Word, ...]
    """Empty when the line was added."""
    new: tuple[Word, ...]
    """Empty when the line was removed."""
    names: tuple[AnchoredMention, ...] = ()
    """The mentions that the tagger found in `new`."""

    def scale_to(self, size: Size) -> LineCorrection:
        return replace(
            self,
            size=size,
            box=rescale_box(self.box, self.size, size),
            old=_rescale_words(self.old, self.size, size),
            new=_rescale_words(self.new, self.size, size),
            names=tuple(_rescale_name(name, self.size, size) for name in self.names),
        )


class NameCorrection(Struct, frozen=True, tag="name", tag_field="kind"):
    size: Size
    old: AnchoredMention | None
    new: AnchoredMention | None

    def scale_to(self, size: Size) -> NameCorrection:
        old, new = (name and _rescale_name(name, self.size, size) for name in (self.old, self.new))
        return NameCorrection(size, old, new)


class ClassCorrection(Struct, frozen=True, tag="class", tag_field="kind"):
    old: str | None
    new: str


class NoteChange(Struct, frozen=True, tag="note", tag_field="kind"):
    size: Size
    note: int
    old: dict[str, Any] | None
    """None when the note was added."""
    new: dict[str, Any] | None
    """None when the note was deleted."""


class TextUpload(Struct, frozen=True, tag="text", tag_field="kind"):
    """Replaces the models' output and all earlier line corrections."""

    content: PageContent

    @property
    def size(self) -> Size:
        return self.content.text.size

    def scale_to(self, size: Size) -> TextUpload:
        if size == self.size:
            return self
        return TextUpload(replace(self.content, text=self.content.text.map_to_canvas(size)))


Correction = (
    LineCorrection | NameCorrection | ClassCorrection | NoteChange | TextUpload | SectionCorrection
)
type AuthoredCorrection = tuple[Correction, str]
"""A correction and its author."""


def _rescale_words(words: tuple[Word, ...], old_size: Size, new_size: Size) -> tuple[Word, ...]:
    return tuple(replace(word, box=rescale_box(word.box, old_size, new_size)) for word in words)


def _rescale_name(name: AnchoredMention, old_size: Size, new_size: Size) -> AnchoredMention:
    return replace(name, words=_rescale_words(name.words, old_size, new_size))
