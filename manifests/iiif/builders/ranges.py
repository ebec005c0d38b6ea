"""The ranges of a published manifest: the source's contents, pages by class, and names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, groupby

from manifests.iiif.html_sanitizer import to_plain_label
from manifests.iiif.published import IndexedName, PublishedPage
from manifests.iiif.selectors import build_target
from manifests.iiif.source import Json
from manifests.iiif.url_builder import UrlBuilder
from models.page import EntityType

MAX_NAMES = 200
MAX_PAGES_PER_NAME = 20

NAME_HEADINGS: dict[EntityType, str] = {"PER": "People", "LOC": "Places", "ORG": "Organisations"}


class RangeBuilder:
    def __init__(self, volume_id: str, pages: Sequence[PublishedPage], urls: UrlBuilder) -> None:
        self._volume_id, self._pages, self._urls = volume_id, pages, urls
        self._pages_by_key = {page.source.key: page for page in pages}
        # Some libraries label every page "NP" or "-".
        labels = Counter(page.source.label for page in pages)
        self._page_labels = {
            page.number: label if labels[label := page.source.label] == 1 else f"Image {index}"
            for index, page in enumerate(pages, 1)
        }

    def build_canvas_reference(self, reference: Json) -> Json | None:
        """Convert a page reference of a source range into a reference to the published canvas."""
        page = self._pages_by_key.get(reference["key"])
        if page is None:
            return None
        # Viewers do not navigate to a SpecificResource, so SVG selectors are omitted.
        selector = {key: value for key, value in reference.get("place", {}).items() if key != "svg"}
        canvas = self._build_canvas_item(page)
        return canvas | {"id": build_target(selector, canvas["id"], page.source.size, page.size)}

    def build_source_ranges(self, ranges: Sequence[Json]) -> list[Json]:
        return self._copy_ranges(ranges, count(1))

    def _copy_ranges(self, items: Sequence[Json], numbers: Iterator[int]) -> list[Json]:
        copies = []
        for item in items:
            if item["type"] == "Canvas":
                copies.append(self.build_canvas_reference(item))
                continue
            url = self._urls.build_range_url(self._volume_id, f"contents/{next(numbers)}")
            if children := self._copy_ranges(item["items"], numbers):
                copies.append({"id": url, **item, "items": children})
        return [copy for copy in copies if copy]

    def build_class_ranges(self) -> list[Json]:
        """Build one range per run of pages, since viewers jump only to a range's first canvas."""
        runs: dict[str, list[list[PublishedPage]]] = {}
        for label, run in groupby(self._pages, _get_page_class):
            if label:
                runs.setdefault(label, []).append(list(run))
        classes = [
            self._build_range(
                f"types/{label}",
                f"{label} ({sum(map(len, runs[label]))})",
                [self._build_run_range(f"types/{label}", run) for run in runs[label]],
            )
            for label in sorted(runs)
        ]
        return [self._build_range("types", "Pages by type", classes)] if classes else []

    def build_name_ranges(self, names: Sequence[IndexedName]) -> list[Json]:
        """Index the `MAX_NAMES` names with the most pages, alphabetically within each type."""
        position_by_number = {page.number: index for index, page in enumerate(self._pages)}
        supported = [name for name in names if name.type in NAME_HEADINGS]
        most_frequent = sorted(supported, key=lambda name: -len(name.pages))[:MAX_NAMES]
        entries: dict[str, list[Json]] = {type: [] for type in NAME_HEADINGS}
        for index, name in enumerate(
            sorted(most_frequent, key=lambda name: name.label.casefold()), 1
        ):
            positions = sorted(
                {
                    position_by_number[number]
                    for number in name.pages
                    if number in position_by_number
                }
            )
            runs = [
                self._build_run_range(f"names/{index}", [self._pages[i]])
                for i in positions[:MAX_PAGES_PER_NAME]
            ]
            page_count = (
                len(positions)
                if len(runs) == len(positions)
                else f"first {len(runs)} of {len(positions)}"
            )
            if runs:
                entries[name.type].append(
                    self._build_range(f"names/{index}", f"{name.label} ({page_count})", runs)
                )
        types = [
            self._build_range(f"names/{heading.lower()}", heading, entries[type])
            for type, heading in NAME_HEADINGS.items()
            if entries[type]
        ]
        heading = "Names" if len(supported) == len(most_frequent) else "Commonest names"
        return [self._build_range("names", heading, types)] if types else []

    def _build_run_range(self, parent: str, run: Sequence[PublishedPage]) -> Json:
        ends = (run[0], run[-1]) if len(run) > 1 else run
        label = " – ".join(self._page_labels[page.number] for page in ends)
        return self._build_range(
            f"{parent}/{run[0].number}", label, [self._build_canvas_item(page) for page in run]
        )

    def _build_range(self, name: str, label: str, items: list[Json]) -> Json:
        url = self._urls.build_range_url(self._volume_id, name)
        return {
            "id": url,
            "type": "Range",
            "label": {"en": [to_plain_label(label)]},
            "items": items,
        }

    def _build_canvas_item(self, page: PublishedPage) -> Json:
        url = self._urls.build_canvas_id(self._volume_id, page.number, page.source_canvas_id)
        return {"id": url, "type": "Canvas"}


def _get_page_class(page: PublishedPage) -> str | None:
    return page.classification.label if page.classification else None
