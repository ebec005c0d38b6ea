"""Detect the contents of a volume's pages."""

from collections.abc import Sequence
from itertools import groupby

from models.sections.analysis import analyze_lines
from models.sections.contents import DetectedContents, SectionSpan, TextOccurrence
from models.sections.layout import VolumeLayout, VolumePage
from models.sections.references import ReferenceSet

_NON_CONTENT_CLASSES = frozenset({"binding", "white-page"})


def detect_contents(
    pages: Sequence[VolumePage], user_sets: Sequence[ReferenceSet]
) -> DetectedContents:
    layout = VolumeLayout(pages)
    analysis = analyze_lines(
        [line.text if line else "" for _, line in layout.lines],
        user_sets,
        [page.page_class for page, _ in layout.lines],
    )
    spans = []
    for (section, hour), group in groupby(range(len(layout.lines)), analysis.labels.__getitem__):
        indexes = [index for index in group if _is_content(layout, index)]
        if section and indexes:
            first, last = layout.build_anchor(indexes[0]), layout.build_anchor(indexes[-1])
            spans.append(SectionSpan(section, hour, first, last))
    texts = (
        TextOccurrence(
            match.text.id,
            match.text.title,
            match.text.genre,
            match.text.psalm,
            layout.build_anchor(match.first_line),
            layout.build_anchor(match.last_line),
            layout.build_regions(match.first_line, match.last_line),
            round(match.similarity, 2),
            match.is_cited,
        )
        for match in analysis.occurrences
    )
    return DetectedContents(tuple(spans), tuple(texts))


def _is_content(layout: VolumeLayout, index: int) -> bool:
    """A section neither starts nor ends on a binding or a blank page."""
    page, line = layout.lines[index]
    return line is not None or page.page_class not in _NON_CONTENT_CLASSES | {""}
