"""Map match spans to words, quotes and bounding boxes, from a page's stored entry alone.

Offsets are counted from the previous hit, so a page's hits take time linear in its length.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tantivy import DocAddress

from manifests.search_hits import Hit, HitPage, Quote
from models.page import Box
from models.text.approximate_match import MarkedKey
from store.search.documents import StoredBoxes, load_marked_key, load_stored_entry
from store.search.index import SearchView
from store.search.query_nodes import CAPTION, CLASS, LABEL, NOTE, TEXT
from store.search.term_encoding import CONTINUATION_MARKER, ITEM_END

FIELDS_WITHOUT_WORDS = (CLASS, NOTE, LABEL, CAPTION)

_CONTEXT_WORDS = 8
_match_continuation = re.compile(rf"[^ ]* \n*{CONTINUATION_MARKER}").match


class MatchSpan(NamedTuple):
    """A match in the term text of a page's field."""

    field: str
    start: int
    end: int
    pattern_index: int
    """The index of the query pattern that matched."""
    is_approximate: bool


class MatchedPage:
    def __init__(self, view: SearchView, address: DocAddress) -> None:
        self._searcher, self._address = view.searcher, address
        self.entry = entry = load_stored_entry(view.searcher, address)
        self.text = entry.decompress_text()
        self.words = self.text.words.split("\0") if self.text.words else []
        self.page = HitPage(
            volume=entry.volume,
            volume_label=view.volumes.by_id[entry.volume].label,
            number=entry.number,
            position=entry.position,
            label=entry.label,
            canvas_id=entry.canvas_id,
            size=entry.size,
            page_class=entry.page_class,
        )
        self._count_cursors: dict[str, tuple[int, int]] = {}
        self._boxes: StoredBoxes | None = None
        self._box_cursor = 0, 0, 0

    def load_marked_key(self) -> MarkedKey | None:
        return load_marked_key(self._searcher, self._address)

    def build_hit(self, span: MatchSpan) -> Hit:
        key, note_id = f"{span.field}-{span.start}", None
        whole_page = Box(0, 0, self.page.size.width, self.page.size.height)
        if span.field == CLASS:
            label = self.page.page_class or ""
            motivation, quote, parts = "classifying", Quote("", label, ""), [(label, whole_page)]
        elif span.field in (LABEL, CAPTION):
            items = self.text.captions if span.field == CAPTION else [self.page.label]
            item = items[self.get_item_index(span)]
            quote = _build_item_quote(item, span, self.text.term_texts[span.field])
            motivation, parts = "describing", [(item, whole_page)]
        elif span.field == NOTE:
            note = self.text.notes[self.get_item_index(span)]
            quote = _build_item_quote(note.text, span, self.text.term_texts[NOTE])
            motivation, parts, note_id = note.motivations[0], [(note.text, note.box)], note.id
        else:
            start, end = self.get_word_range(span)
            quote = _build_quote(self.get_running_text, start, end)
            motivation = "supplementing" if span.field == TEXT else "tagging"
            parts = list(self.iter_line_parts(start, end))
        return Hit(self.page, key, motivation, quote, parts, note_id, span.is_approximate)

    def get_item_index(self, span: MatchSpan) -> int:
        """Return the index of the mention, annotation or caption that contains `span`."""
        return self._count_separators(span, ITEM_END)

    def get_word_range(self, span: MatchSpan) -> tuple[int, int]:
        """Return the word range of a match in the page text or in a mention."""
        if span.field != TEXT:
            return self.text.mention_ranges[span.field][self.get_item_index(span)]
        text, start, end = self.text.term_texts[TEXT], self._count_separators(span, " "), span.end
        while continued := _match_continuation(text, end):
            end = continued.end()
        return start, start + text.count(" ", span.start, end) + 1

    def get_running_text(self, start: int, end: int) -> str:
        """Return `words[start:end]`, dehyphenated, with a space after each complete word."""
        text, indices = "", self.text.hyphenated_indices
        for index in indices[bisect_left(indices, start) : bisect_left(indices, end)]:
            text += " ".join(self.words[start : index + 1])[:-1]
            start = index + 1
        words = self.words[start:end]
        return f"{text}{' '.join(words)} " if words else text

    def iter_line_parts(self, start: int, end: int) -> Iterator[tuple[str, Box]]:
        """Yield the text and bounding box of `words[start:end]` for each line."""
        end, line_ends = min(end, len(self.words)), self.text.line_ends
        while start < end:
            stop = min(end, line_ends[bisect_right(line_ends, start)])
            boxes = self._get_boxes(start, stop)
            box = boxes[0] if len(boxes) == 1 else Box.from_boxes(boxes)
            yield " ".join(self.words[start:stop]), box
            start = stop

    def _count_separators(self, span: MatchSpan, separator: str) -> int:
        """Count `separator` before `span`, resuming from the field's previous span."""
        offset, count = self._count_cursors.get(span.field, (0, 0))
        if span.start < offset:
            offset = count = 0
        count += self.text.term_texts[span.field].count(separator, offset, span.start)
        self._count_cursors[span.field] = span.start, count
        return count

    def _get_boxes(self, start: int, end: int) -> list[Box]:
        columns = self._boxes = self._boxes or self.entry.decompress_boxes()
        index, x, y = self._box_cursor
        skipped = slice(min(index, start), max(index, start))
        direction = 1 if start >= index else -1
        x += direction * (sum(columns.x_deltas[skipped]) + sum(columns.widths[skipped]))
        y += direction * sum(columns.y_deltas[skipped])
        self._box_cursor, boxes = (start, x, y), []
        for index in range(start, end):
            x, y = x + columns.x_deltas[index], y + columns.y_deltas[index]
            boxes.append(Box(x, y, columns.widths[index], columns.heights[index]))
            x += columns.widths[index]
        return boxes


def _build_item_quote(item: str, span: MatchSpan, term_text: str) -> Quote:
    words = [f"{word} " for word in item.split()]
    start = term_text.count(" ", term_text.rfind(ITEM_END, 0, span.start) + 1, span.start)
    end = start + term_text.count(" ", span.start, span.end) + 1
    return _build_quote(lambda first, last: "".join(words[first:last]), start, end)


def _build_quote(get_text: Callable[[int, int], str], start: int, end: int) -> Quote:
    before = get_text(max(0, start - _CONTEXT_WORDS), start)
    after = get_text(end, end + _CONTEXT_WORDS)
    return Quote.from_words(before, get_text(start, end), after.rstrip())
