"""Group a page's words by line and by entity mention, for highlighting."""

from itertools import groupby
from typing import NamedTuple

from models.corrections.line_etags import compute_names_etags
from models.corrections.mention_ids import get_mentions_by_id
from models.page import Box, Mention, PageContent


class HighlightedWord(NamedTuple):
    page_index: int
    """The index among the page's words."""
    text: str
    box: Box
    line_id: int
    line_index: int
    """The index among the line's words."""
    names_etag: str


class WordRun(NamedTuple):
    """Consecutive words of one line that belong to the same mention, or to no mention."""

    words: list[HighlightedWord]
    mention_key: str | None
    mention: Mention | None


def highlight_mentions(
    content: PageContent, start: int = 0, end: int | None = None, stored: PageContent | None = None
) -> list[list[WordRun]]:
    """Return the word runs of each line, for the word indexes from `start` up to `end`.

    `stored` is the content before entity types were applied, from which ETags are computed.
    """
    mentions, etags = get_mentions_by_id(content), compute_names_etags(stored or content)
    key_by_word_index = {
        index: key
        for key, mention in mentions.items()
        for index in range(mention.start, mention.end)
    }
    selected = range(start, end or len(content.text.words))
    lines, line_start = [], 0
    for line in content.text.lines:
        words = [
            HighlightedWord(line_start + index, word.text, word.box, line.id, index, etags[line.id])
            for index, word in enumerate(line.words)
            if line_start + index in selected
        ]
        line_start += len(line.words)
        if words:
            runs = groupby(words, lambda word: key_by_word_index.get(word.page_index))
            lines.append(
                [WordRun(list(run), key, mentions[key] if key else None) for key, run in runs]
            )
    return lines
