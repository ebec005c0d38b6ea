"""Publish a volume's table of contents: as nested ranges, and as annotations on its texts."""

from collections.abc import Iterator, Sequence
from itertools import count

from manifests.iiif.builders.annotation_pages import PublishedCanvas
from manifests.iiif.builders.ranges import RangeBuilder
from manifests.iiif.html_sanitizer import build_text_body
from manifests.iiif.published import PublishedPage
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder
from models.sections.contents import ContentsEntry, TextOccurrence


class ContentsRangeBuilder(RangeBuilder):
    def __init__(self, volume_id: str, pages: Sequence[PublishedPage], urls: UrlBuilder) -> None:
        super().__init__(volume_id, pages, urls)
        self._positions = {page.number: index for index, page in enumerate(pages)}

    def build_contents_ranges(self, entries: Sequence[ContentsEntry]) -> list[Json]:
        items = [item for entry in entries for item in ([entry] if entry.section else entry.texts)]
        children = self._build_children(items, count(1))
        return [self._build_range("sections", "Contents", children)] if children else []

    def _build_children(
        self, items: Sequence[ContentsEntry | TextOccurrence], numbers: Iterator[int]
    ) -> list[Json]:
        ranges = []
        present_items = (item for item in items if item.first.page in self._positions)
        for item in sorted(present_items, key=self._get_start):
            name, first = f"sections/{next(numbers)}", self._positions[item.first.page]
            last = max(first, self._positions.get(item.last.page, first))
            if isinstance(item, TextOccurrence):
                label, children = item.display_title, []
            else:
                label = item.title
                children = self._build_children([*item.hours, *item.texts], numbers)
            # Viewers jump only to a range's own first canvas, so a parent lists its canvases too.
            canvases = [self._build_canvas_item(page) for page in self._pages[first : last + 1]]
            ranges.append(self._build_range(name, label, canvases + children))
        return ranges

    def _get_start(self, item: ContentsEntry | TextOccurrence) -> tuple[int, float]:
        return self._positions[item.first.page], item.first.offset


def build_text_annotations(canvas: PublishedCanvas, texts: Sequence[TextOccurrence]) -> list[Json]:
    """Build an annotation for each region of `texts`, which must all be on `canvas`."""
    layer_url = canvas.urls.build_layer_url(canvas.volume_id, canvas.number, "texts")
    regions = ((text, region) for text in texts for region in text.regions)
    return [
        {
            "id": f"{layer_url}#{number}",
            "type": "Annotation",
            # Mirador before 4.1 hides annotations that only identify.
            "motivation": ["identifying", "commenting"],
            "body": build_text_body(text.display_title) | {"purpose": "identifying"},
            "target": f"{canvas.id}#xywh={region.box.xywh}",
            "generator": {"type": "Software", "name": "Rubricator"},
        }
        for number, (text, region) in enumerate(regions, 1)
    ]
