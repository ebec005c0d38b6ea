"""The columnar storage format of page content: one list per word attribute.

It is a third smaller than a list of words, and search can build snippets from it without
constructing every `Word`.
"""

from compression import zstd
from itertools import accumulate, islice, pairwise
from operator import add
from typing import Any, Self

from msgspec import Raw, msgpack
from msgspec.structs import astuple
from sqlalchemy import Dialect, LargeBinary, TypeDecorator

from models.page import (
    Box,
    CanvasText,
    CompactStruct,
    Line,
    Mention,
    PageContent,
    PageText,
    Points,
    Size,
    Word,
)


class _LineMetadata(CompactStruct, frozen=True):
    word_count: int
    box: Box
    block: int
    id: int
    creator: str | None
    baseline: Points = ()


class _PageMetadata(CompactStruct, frozen=True):
    size: Size
    language: str | None
    reader: str
    tagger: str
    lines: list[_LineMetadata]
    mentions: tuple[Mention, ...]
    originals: dict[int, str]


class PageColumns(CompactStruct, frozen=True):
    texts: list[str]
    x_deltas: list[int]
    """Each word's x, relative to the right edge of the previous word."""
    y_deltas: list[int]
    """Each word's y, relative to the top of the previous word."""
    widths: list[int]
    heights: list[int]
    confidences: Raw
    encoded_metadata: Raw
    """Decoded on demand, like `confidences`, because snippets rarely need them."""

    @classmethod
    def from_content(cls, content: PageContent) -> Self:
        text, words = content.text, content.text.words
        boxes = [word.box for word in words]
        pairs = list(pairwise([Box(0, 0, 0, 0), *boxes]))
        metadata = _PageMetadata(
            text.size,
            text.language,
            content.reader,
            content.tagger,
            [
                _LineMetadata(
                    len(line.words), line.box, line.block, line.id, line.creator, line.baseline
                )
                for line in text.lines
            ],
            content.mentions,
            {index: word.original for index, word in enumerate(words) if word.original is not None},
        )
        return cls(
            [word.text for word in words],
            [box.x - previous.right for previous, box in pairs],
            [box.y - previous.y for previous, box in pairs],
            [box.width for box in boxes],
            [box.height for box in boxes],
            Raw(msgpack.encode([word.confidence for word in words])),
            Raw(msgpack.encode(metadata)),
        )

    @property
    def page_metadata(self) -> _PageMetadata:
        return _decode_metadata(self.encoded_metadata)

    def get_boxes(self, start: int, end: int) -> list[Box]:
        x_deltas, y_deltas = self.x_deltas[start:end], self.y_deltas[start:end]
        widths = self.widths[start:end]
        x, y = sum(self.x_deltas[:start]) + sum(self.widths[:start]), sum(self.y_deltas[:start])
        lefts = islice(
            accumulate(map(add, x_deltas, [0, *widths], strict=False), initial=x), 1, None
        )
        tops = islice(accumulate(y_deltas, initial=y), 1, None)
        return list(map(Box, lefts, tops, widths, self.heights[start:end], strict=False))

    def to_content(self) -> PageContent:
        metadata, word_count = self.page_metadata, len(self.texts)
        originals = map(metadata.originals.get, range(word_count))
        words = map(
            Word,
            self.texts,
            self.get_boxes(0, word_count),
            _decode_confidences(self.confidences),
            originals,
            strict=False,
        )
        lines = tuple(
            Line(
                tuple(islice(words, line.word_count)),
                line.box,
                line.block,
                line.id,
                line.creator,
                line.baseline,
            )
            for line in metadata.lines
        )
        text = CanvasText(PageText(metadata.size, lines, metadata.language))
        return PageContent(text, metadata.mentions, metadata.reader, metadata.tagger)


_decode_columns = msgpack.Decoder(PageColumns).decode
_decode_metadata = msgpack.Decoder(_PageMetadata).decode
_decode_confidences = msgpack.Decoder(list[int]).decode


def decompress_columns(compressed: bytes) -> PageColumns:
    return _decode_columns(zstd.decompress(compressed))


def compress_columns(columns: PageColumns) -> bytes:
    """Encode as MessagePack in Zstandard, with one block, and so one Huffman table, per column."""
    encoded = msgpack.encode(columns)
    compressor = zstd.ZstdCompressor()
    compressor.set_pledged_input_size(len(encoded))
    lengths = [len(msgpack.encode(column)) for column in astuple(columns)]
    ends = [*accumulate(lengths, initial=len(encoded) - sum(lengths))][1:]
    blocks = [
        compressor.compress(encoded[start:end], compressor.FLUSH_BLOCK)
        for start, end in pairwise([0, *ends])
    ]
    return b"".join(blocks) + compressor.flush()


class CompressedContent(TypeDecorator[PageContent]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: PageContent | None, dialect: Dialect) -> bytes | None:
        return None if value is None else compress_columns(PageColumns.from_content(value))

    def process_result_value(self, value: Any, dialect: Dialect) -> PageContent | None:
        return None if value is None else decompress_columns(value).to_content()
