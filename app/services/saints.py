"""List a volume's saints by section."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection

from models.page import PageText
from models.saints.calendars import read_roman_day
from models.saints.detection import classify_saint_list
from models.saints.gazetteer import load_saints
from store.entities.saints import SaintMention, count_volumes_with_saints, list_saint_mentions
from store.pages import get_content

_MIN_VOLUMES_TO_COMPARE = 5
_MAX_RARE_FRACTION = 0.2


@dataclass(frozen=True)
class ListedSaint:
    mention: SaintMention
    is_rare: bool
    month: int | None = None
    day: int | None = None
    is_day_read: bool = False
    """Whether `day` was read from the line. Otherwise it is the saint's usual feast."""


def list_saints_by_section(
    connection: Connection, volume_id: str, include_private: bool
) -> tuple[dict[str, list[ListedSaint]], int]:
    """Return the saints under `calendar`, `litany` and `prayers`, and the volumes compared."""
    volume_count = count_volumes_with_saints(connection, include_private)
    max_rare_count = _MAX_RARE_FRACTION * volume_count * (volume_count >= _MIN_VOLUMES_TO_COMPARE)
    sections: dict[str, list[ListedSaint]] = defaultdict(list)
    mentions = list_saint_mentions(connection, volume_id, include_private)
    for page_id, group in groupby(mentions, lambda mention: mention.page_id):
        if not (content := get_content(connection, page_id)):
            continue
        section, months = classify_saint_list(content.text)
        for mention, line in _iter_mention_lines(content.text, list(group)):
            is_rare = mention.volume_count <= max_rare_count
            sections[section or "prayers"].append(_build_entry(mention, is_rare, line, months))
    if "prayers" in sections:
        first_mentions = {s.mention.entity_id: s for s in reversed(sections["prayers"])}
        sections["prayers"] = [
            s for s in sections["prayers"] if first_mentions[s.mention.entity_id] is s
        ]
    return dict(sections), volume_count


def _iter_mention_lines(
    text: PageText, mentions: Sequence[SaintMention]
) -> Iterator[tuple[SaintMention, str]]:
    lines = [line for line in text.lines for _ in line.words]
    return ((mention, lines[mention.start].text) for mention in mentions)


def _build_entry(
    mention: SaintMention, is_rare: bool, line: str, months: Sequence[int]
) -> ListedSaint:
    feasts = [feast for feast in load_saints()[mention.text].feasts if feast[0] in months]
    month = feasts[0][0] if feasts else months[0] if len(months) == 1 else None
    if month and (day := read_roman_day(line, month)):
        return ListedSaint(mention, is_rare, month, day, is_day_read=True)
    return ListedSaint(mention, is_rare, month, feasts[0][1] if len(feasts) == 1 else None)
