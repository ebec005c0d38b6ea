"""Apply editors' corrections over the detected contents, and nest the result."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from models.sections.contents import (
    ContentsEntry,
    DetectedContents,
    SectionCorrection,
    TextOccurrence,
)
from models.sections.layout import VolumeLayout
from models.sections.vocabulary import OFFICE_HOURS, SECTION_TITLES

UNASSIGNED_TITLE = "Identified texts"


class PageContents(Struct, frozen=True, omit_defaults=True):
    """What is on one page: the values of its search fields, and its annotations."""

    sections: tuple[str, ...] = ()
    hours: tuple[str, ...] = ()
    texts: tuple[TextOccurrence, ...] = ()


class _Label(NamedTuple):
    section: str = ""
    title: str = ""
    hour: str = ""
    creator: str | None = None


class CorrectedContents:
    def __init__(
        self,
        layout: VolumeLayout,
        detected: DetectedContents,
        corrections: Sequence[tuple[SectionCorrection, str]],
    ) -> None:
        """`corrections` have their authors, and are ordered from the oldest."""
        self._layout, self._labels = layout, [_Label()] * len(layout.lines)
        for span in detected.spans:
            for index in layout.find_range(span.first, span.last):
                self._labels[index] = _Label(span.section, "", span.hour)
        for correction, author in corrections:
            self._apply_correction(correction, author)
        self._texts_by_index: dict[int, list[TextOccurrence]] = {}
        for text in detected.texts:
            if indexes := layout.find_range(text.first, text.last):
                # A text's first line often still holds the end of the previous section.
                self._texts_by_index.setdefault(indexes[min(1, len(indexes) - 1)], []).append(text)

    def list_texts(self) -> list[TextOccurrence]:
        return [text for _, texts in sorted(self._texts_by_index.items()) for text in texts]

    def build_entries(self) -> tuple[ContentsEntry, ...]:
        entries = []
        for _, group in groupby(range(len(self._labels)), lambda index: self._labels[index][:2]):
            indexes = list(group)
            hours = [
                self._build_entry(list(hour_indexes), hour)
                for hour, hour_indexes in groupby(indexes, lambda index: self._labels[index].hour)
                if hour
            ]
            entry = self._build_entry(indexes, "", tuple(hours))
            if entry.section or entry.texts:
                entries.append(entry)
        return tuple(entries)

    def build_page_contents(self) -> dict[int, PageContents]:
        """Return the contents of the pages that have any, by page number."""
        labels: dict[int, list[_Label]] = {}
        for (page, _), label in zip(self._layout.lines, self._labels, strict=True):
            if label.section:
                labels.setdefault(page.number, []).append(label)
        texts: dict[int, list[TextOccurrence]] = {}
        for text in self.list_texts():
            for number, regions in groupby(text.regions, lambda region: region.page):
                texts.setdefault(number, []).append(replace(text, regions=tuple(regions)))
        return {
            number: PageContents(
                tuple(dict.fromkeys(label.section for label in labels.get(number, ()))),
                tuple(dict.fromkeys(label.hour for label in labels.get(number, ()) if label.hour)),
                tuple(texts.get(number, ())),
            )
            for number in labels.keys() | texts.keys()
        }

    def _apply_correction(self, correction: SectionCorrection, author: str) -> None:
        old, new, labels = correction.old, correction.new, self._labels
        old_indexes = self._layout.find_range(old.first, old.last) if old else range(0)
        new_indexes = self._layout.find_range(new.first, new.last) if new else range(0)
        old_hours = [labels[index].hour for index in old_indexes]
        # When a boundary moves, the adjacent section takes the lines that this one gives up.
        is_overlapping = max(old_indexes.start, new_indexes.start) < min(
            old_indexes.stop, new_indexes.stop
        )
        for index in old_indexes:
            neighbour = old_indexes.start - 1 if index < new_indexes.start else old_indexes.stop
            has_neighbour = is_overlapping and 0 <= neighbour < len(labels)
            labels[index] = labels[neighbour] if has_neighbour else _Label()
        if new:
            has_hours = new.section in (*OFFICE_HOURS, "other")
            keeps_hours = correction.keeps_hours and old_hours and has_hours
            for index in new_indexes:
                nearest = min(max(0, index - old_indexes.start), len(old_hours) - 1)
                hour = old_hours[nearest] if keeps_hours else new.hour
                labels[index] = _Label(new.section, new.title, hour, author)

    def _build_entry(
        self, indexes: Sequence[int], hour: str, hours: tuple[ContentsEntry, ...] = ()
    ) -> ContentsEntry:
        label = self._labels[indexes[0]]
        texts = tuple(
            text
            for index in indexes
            if self._labels[index].hour == hour
            for text in self._texts_by_index.get(index, ())
        )
        first, last = self._layout.build_anchor(indexes[0]), self._layout.build_anchor(indexes[-1])
        if texts and not label.section:
            first, last = texts[0].first, texts[-1].last
        return ContentsEntry(
            id="-".join(filter(None, (label.section, hour, str(first.page), str(first.line or 0)))),
            section=label.section,
            hour=hour,
            title=hour.title()
            or label.title
            or SECTION_TITLES.get(label.section, UNASSIGNED_TITLE),
            first=first,
            last=last,
            creator=next(filter(None, (self._labels[index].creator for index in indexes)), None),
            hours=hours,
            texts=texts,
        )
