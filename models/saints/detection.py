"""Find the saints on a page."""

from collections.abc import Iterator, Sequence

from models.page import Mention, PageText
from models.saints.calendars import find_calendar_months, find_calendar_saints
from models.saints.gazetteer import get_saints_by_key
from models.saints.litany import find_litany_saints, find_unlisted_invocations
from models.saints.matching import (
    HONORIFIC,
    KeyedWord,
    SaintMatch,
    iter_matches,
    select_disjoint_matches,
)
from models.text.search_key import get_word_key

_MIN_PROSE_SIMILARITY = 87
_UNLISTED_CONFIDENCE = 50


def find_listed_saints(text: PageText) -> list[Mention]:
    """Return the saints of a litany or calendar."""
    lines, words = _build_keyed_lines(text), text.words
    mentions = _build_mentions(max(find_litany_saints(lines), find_calendar_saints(lines), key=len))
    unlisted = (
        Mention(
            "PER",
            " ".join(word.text for word in words[start:end]).strip(" ,.:;"),
            start,
            end,
            _UNLISTED_CONFIDENCE,
        )
        for start, end in find_unlisted_invocations(lines)
    )
    return merge_mentions(mentions, list(unlisted))


def classify_saint_list(text: PageText) -> tuple[str | None, list[int]]:
    """Return `litany`, `calendar` or `None` for the page, and a calendar's months."""
    lines = _build_keyed_lines(text)
    litany_count = len(find_litany_saints(lines))
    if len(find_calendar_saints(lines)) > litany_count:
        return "calendar", find_calendar_months(lines)
    return "litany" if litany_count else None, []


def find_titled_saints(text: PageText, is_latin: bool) -> list[Mention]:
    """Return the saints that follow a title in running text, as in `beati Laurentii martyris`.

    Unless `is_latin`, `S.` is an initial and not a title.
    """
    words = [
        KeyedWord(key, word.start, word.end)
        for word in text.get_running_words()
        if (key := get_word_key(word.text))
    ]
    page_words = text.words
    scored = [
        (match.similarity + match.length, match)
        for match in _iter_titled_matches(words, is_latin)
        if not match.saint.is_ordinary_word or page_words[match.start].text[0].isupper()
    ]
    return _build_mentions(select_disjoint_matches(scored))


def merge_mentions(*sources: Sequence[Mention]) -> list[Mention]:
    """Return the mentions in reading order. Of two that overlap, the earlier source's is kept."""
    merged, used_indices = [], set[int]()
    for mention in (mention for source in sources for mention in source):
        if used_indices.isdisjoint(indices := range(mention.start, mention.end)):
            merged.append(mention)
            used_indices.update(indices)
    return sorted(merged, key=lambda mention: mention.start)


def _iter_titled_matches(words: Sequence[KeyedWord], is_latin: bool) -> Iterator[SaintMatch]:
    for index, word in enumerate(words[:-1]):
        if HONORIFIC.fullmatch(word.key) and (is_latin or word.key != "s"):
            following = words[index + 1 : index + 4]
            for match in iter_matches(following, get_saints_by_key(), _MIN_PROSE_SIMILARITY):
                is_reliable = match.similarity == 100 or match.length > 6
                if match.start == following[0].start and is_reliable:
                    yield match


def _build_keyed_lines(text: PageText) -> list[list[KeyedWord]]:
    lines, start = [], 0
    for line in text.lines:
        keys = enumerate((get_word_key(word.text) for word in line.words), start)
        lines.append([KeyedWord(key, index, index + 1) for index, key in keys if key])
        start += len(line.words)
    return lines


def _build_mentions(matches: Sequence[SaintMatch]) -> list[Mention]:
    return [Mention("PER", m.saint.label, m.start, m.end, round(m.similarity)) for m in matches]
