"""Mentions with their surrounding words, for display, review and training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from models.corrections.types import NameCorrection
from models.geometry import is_word_in_region
from models.page import Box, Mention, PageContent, PageText
from store.corrections.operations import get_content_or_blank, set_mention
from store.entities.edited_entities import MENTION_VARIANT_JOIN
from store.entities.queries import EntityIndexEntry, apply_entity_metadata
from store.pages import Page, get_content
from store.schema.annotation_tables import corrections
from store.schema.core_tables import page_contents, pages, volumes
from store.schema.entity_tables import mentions, variants
from store.volumes import build_volume_filter

_CONTEXT_WORDS = 10
_MAX_SENTENCE_RADIUS = 30
_LOCATION_COLUMNS = (
    pages.c.id.label("page_id"),
    mentions.c.start,
    mentions.c.volume_id,
    volumes.c.label,
    pages.c.number,
    pages.c.label.label("page_label"),
    pages.c.revision,
)


class MentionContext(Struct, frozen=True):
    """A mention with the words before and after it."""

    volume: str
    label: str
    page: int
    page_label: str
    before: str
    text: str
    after: str
    xywh: str
    confidence: int


class ReviewPassage(Struct, frozen=True):
    """A sentence to review: the page's `words[start:end]` and the mentions in it."""

    volume: str
    label: str
    page: int
    page_label: str
    revision: int
    start: int
    end: int
    words: list[str]
    names: list[Mention]
    xywh: str


def list_mentions(
    connection: Connection,
    entity_id: int,
    include_private: bool,
    *,
    volume_id: str | None = None,
    offset: int = 0,
    limit: int = 20,
) -> tuple[int, list[MentionContext]]:
    """Return the entity's mention count and one page of mentions, by volume and position."""
    per_volume = (
        select(volumes.c.id, func.sum(variants.c.mentions))
        .join_from(variants, volumes)
        .where(variants.c.entity_id == entity_id, build_volume_filter(include_private))
        .group_by(volumes.c.id, volumes.c.label)
        .order_by(volumes.c.label, volumes.c.id)
    )
    if volume_id is not None:
        per_volume = per_volume.where(volumes.c.id == volume_id)
    query = (
        select(*_LOCATION_COLUMNS)
        .join_from(variants, mentions, MENTION_VARIANT_JOIN)
        .join(pages, pages.c.id == mentions.c.page_id)
        .join(volumes, volumes.c.id == variants.c.volume_id)
        .where(variants.c.entity_id == entity_id, pages.c.position.is_not(None))
        .order_by(pages.c.position, mentions.c.start)
    )
    load_content = cache(lambda page_id: get_content(connection, page_id))
    total, contexts = 0, list[MentionContext]()
    # Use the per-volume counts to skip volumes outside the requested range without sorting them.
    for current_id, mention_count in connection.execute(per_volume).all():
        volume_offset, total = max(0, offset - total), total + mention_count
        if volume_offset >= mention_count or len(contexts) >= limit:
            continue
        volume_query = query.where(variants.c.volume_id == current_id).offset(volume_offset)
        for row in connection.execute(volume_query.limit(limit - len(contexts))).all():
            content = load_content(row.page_id)
            if content and (mention := _find_mention(content, row.start)):
                words = content.text.words[mention.start : mention.end]
                before, text, after = _split_context(content.text, mention)
                contexts.append(
                    MentionContext(
                        volume=row.volume_id,
                        label=row.label,
                        page=row.number,
                        page_label=row.page_label,
                        before=before,
                        text=text,
                        after=after,
                        xywh=Box.from_boxes(word.box for word in words).xywh,
                        confidence=mention.confidence,
                    )
                )
    return total, contexts


def get_first_mention_contexts(
    connection: Connection, volume_id: str, entries: Sequence[EntityIndexEntry]
) -> dict[int, str]:
    """Return the text around each entity's first mention in the volume, by entity id."""
    query = select(page_contents.c.content).join(pages).where(pages.c.volume_id == volume_id)
    contexts, loaded_number, content = {}, 0, None
    for entry in sorted(entries, key=lambda entry: entry.locations[0]):
        number, start = entry.locations[0]
        if number != loaded_number:
            loaded_number = number
            content = connection.scalar(query.where(pages.c.number == number))
        if content and (mention := _find_mention(content, start)):
            contexts[entry.id] = " ".join(filter(None, _split_context(content.text, mention)))
    return contexts


def list_uncertain_passages(
    connection: Connection, include_private: bool, *, volume_id: str | None = None, limit: int = 20
) -> list[ReviewPassage]:
    """Return the sentences that contain the lowest-confidence unreviewed mentions."""
    query = (
        select(*_LOCATION_COLUMNS)
        .join_from(mentions, pages)
        .join(volumes, volumes.c.id == mentions.c.volume_id)
        .where(
            mentions.c.confidence >= 0,
            pages.c.position.is_not(None),
            build_volume_filter(include_private),
        )
        .order_by(mentions.c.confidence, mentions.c.page_id, mentions.c.start)
    )
    if volume_id is not None:
        query = query.where(mentions.c.volume_id == volume_id)
    passages: list[ReviewPassage] = []
    # Return each sentence once and each spelling twice at most: an OCR error can recur often.
    spelling_counts = Counter[str]()
    for row in connection.execute(query.add_columns(mentions.c.text).limit(limit * 20)).all():
        if len(passages) == limit:
            break
        page_passages = (
            passage
            for passage in passages
            if (passage.volume, passage.page) == (row.volume_id, row.number)
        )
        if spelling_counts[row.text] >= 2 or any(
            passage.start <= row.start < passage.end for passage in page_passages
        ):
            continue
        if (content := get_content(connection, row.page_id)) and _find_mention(content, row.start):
            content, _ = apply_entity_metadata(connection, row.page_id, content)
            start, end = _find_sentence_bounds(content, row.start)
            words = content.text.words[start:end]
            selected_mentions = [
                mention for mention in content.mentions if start <= mention.start < end
            ]
            box = Box.from_boxes(word.box for word in words)
            passages.append(
                ReviewPassage(
                    volume=row.volume_id,
                    label=row.label,
                    page=row.number,
                    page_label=row.page_label,
                    revision=row.revision,
                    start=start,
                    end=end,
                    words=[word.text for word in words],
                    names=selected_mentions,
                    xywh=box.xywh,
                )
            )
            spelling_counts[row.text] += 1
    return passages


def confirm_mentions(connection: Connection, page: Page, words: range, author: str) -> int:
    """Mark the tagger's mentions in `words` as correct, and return their count."""
    content, _ = apply_entity_metadata(connection, page.id, get_content_or_blank(connection, page))
    selected_mentions = [
        mention for mention in content.mentions if mention.start in words and not mention.creator
    ]
    for mention in selected_mentions:
        set_mention(
            connection,
            page,
            mention,
            mention.type,
            range(mention.start, mention.end),
            mention.text,
            author,
        )
    return len(selected_mentions)


def iter_reviewed_passages(connection: Connection) -> Iterator[PageContent]:
    """Yield the current content of each sentence that has an active mention correction."""
    query = select(corrections.c.page_id, corrections.c.correction)
    corrections_by_page: dict[int, list[NameCorrection]] = {}
    for page_id, correction in connection.execute(query.where(corrections.c.undone.is_(None))):
        if isinstance(correction, NameCorrection):
            corrections_by_page.setdefault(page_id, []).append(correction)
    for page_id, page_corrections in sorted(corrections_by_page.items()):
        if (content := get_content(connection, page_id)) is None:
            continue
        content, _ = apply_entity_metadata(connection, page_id, content)
        scaled = (correction.scale_to(content.text.size) for correction in page_corrections)
        boxes = [
            mention.words[0].box
            for correction in scaled
            if (mention := correction.new or correction.old)
        ]
        end = 0
        for word_index, word in enumerate(content.text.words):
            if word_index >= end and any(is_word_in_region(word.box, box) for box in boxes):
                start, end = _find_sentence_bounds(content, word_index)
                selected_mentions = tuple(
                    replace(mention, start=mention.start - start, end=mention.end - start)
                    for mention in content.mentions
                    if start <= mention.start < end
                )
                yield replace(
                    content, text=_slice_text(content.text, start, end), mentions=selected_mentions
                )


def _find_mention(content: PageContent | None, start: int) -> Mention | None:
    return next((m for m in content.mentions if m.start == start), None) if content else None


def _slice_text(text: PageText, start: int, end: int) -> PageText:
    lines = tuple(replace(line, words=words) for line, words in text.split_span_by_line(start, end))
    return replace(text, lines=lines)


def _split_context(text: PageText, mention: Mention) -> tuple[str, str, str]:
    """Return the text before, of and after `mention`."""
    start, end = mention.start, mention.end
    word_ranges = (max(0, start - _CONTEXT_WORDS), start), (start, end), (end, end + _CONTEXT_WORDS)
    before, mention_text, after = (
        " ".join(word.text for word in _slice_text(text, *word_range).get_running_words())
        for word_range in word_ranges
    )
    return before, mention_text, after


def _find_sentence_bounds(content: PageContent, word_index: int) -> tuple[int, int]:
    """Return the word range of the sentence at `word_index`, never splitting a mention."""
    words = content.text.words
    blocks = [line.block for line in content.text.lines for _ in line.words]
    mention_interior = {
        inner_index
        for mention in content.mentions
        for inner_index in range(mention.start + 1, mention.end)
    }

    def is_sentence_start(index: int) -> bool:
        if index in (0, len(words)):
            return True
        # A short capitalized word with a period is usually an abbreviation: Mr., St.
        previous_word = words[index - 1].text.rstrip("\"'”’»)")
        has_terminator = previous_word.endswith((".", "!", "?")) and (
            len(previous_word) > 4 or previous_word.islower()
        )
        is_boundary = (
            has_terminator
            or blocks[index] != blocks[index - 1]
            or abs(index - word_index) > _MAX_SENTENCE_RADIUS
        )
        return is_boundary and index not in mention_interior

    start = next(filter(is_sentence_start, range(word_index, -1, -1)))
    return start, next(filter(is_sentence_start, range(word_index + 1, len(words) + 1)))
