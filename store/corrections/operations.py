"""Corrections of lines, mentions and page classes. Each operation returns its change id."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection, select

from manifests.iiif.html_sanitizer import strip_unstorable
from models.corrections.overlay import apply_line_correction, extract_name_text, respell_mentions
from models.corrections.types import (
    AnchoredMention,
    ClassCorrection,
    Correction,
    LineCorrection,
    NameCorrection,
)
from models.corrections.word_alignment import align_words
from models.errors import BadInputError, LimitError, NotFoundError
from models.page import Box, EntityType, Line, Mention, PageContent, PageText
from store.corrections.history import record_change
from store.db.database import get_transaction_revision
from store.entities.queries import list_curated_mention_starts
from store.page_contents import (
    create_blank_content,
    get_next_line_id,
    reapply_class_corrections,
    reapply_content_corrections,
    save_machine_content,
)
from store.pages import Page, get_content
from store.review.quality import list_user_classes, update_volume_quality
from store.schema.core_tables import pages

MAX_LINE_LENGTH = 2000
MAX_NAME_LENGTH = 200
MAX_LABEL_LENGTH = 100
_CONTEXT_LINES = 3

type MentionTagger = Callable[[PageText], Sequence[Mention]]


def get_content_or_blank(connection: Connection, page: Page) -> PageContent:
    return get_content(connection, page.id) or create_blank_content(page)


def get_line(content: PageContent, line_id: int) -> Line:
    line = next((line for line in content.text.lines if line.id == line_id), None)
    if line is None:
        raise NotFoundError(f"Line {line_id} was not found on this page.")
    return line


def correct_line(
    connection: Connection,
    page: Page,
    line_id: int,
    text: str,
    box: Box | None,
    author: str,
    tag_mentions: MentionTagger,
) -> int:
    content = get_content_or_blank(connection, page)
    line, size = get_line(content, line_id), content.text.size
    box = _validate_box(box, content) if box else line.box
    words = align_words(line.words, _validate_text(text, "line", MAX_LINE_LENGTH), box)
    correction = _tag_corrected_line(
        LineCorrection(size, line_id, box, line.words, words), content, tag_mentions
    )
    # An edited or linked entity keeps its mention, even if the tagger misses the new spelling.
    starts, page_words = list_curated_mention_starts(connection, page.id), content.text.words
    respelled = respell_mentions(
        apply_line_correction(content.text, correction, author),
        (
            AnchoredMention.from_mention(mention, page_words)
            for mention in content.mentions
            if mention.start in starts
        ),
    )
    correction = replace(correction, names=(*correction.names, *respelled))
    return _apply_correction(connection, page, correction, author)


def add_line(
    connection: Connection,
    page: Page,
    text: str,
    box: Box,
    author: str,
    tag_mentions: MentionTagger,
) -> int:
    if (content := get_content(connection, page.id)) is None:
        save_machine_content(connection, page.id, content := create_blank_content(page))
    box = _validate_box(box, content)
    words = align_words((), _validate_text(text, "line", MAX_LINE_LENGTH), box)
    line_id = get_next_line_id(connection, page.id, content)
    correction = LineCorrection(content.text.size, line_id, box, (), words)
    return _apply_correction(
        connection, page, _tag_corrected_line(correction, content, tag_mentions), author
    )


def remove_line(connection: Connection, page: Page, line_id: int, author: str) -> int:
    content = get_content_or_blank(connection, page)
    line = get_line(content, line_id)
    correction = LineCorrection(content.text.size, line_id, line.box, line.words, ())
    return _apply_correction(connection, page, correction, author)


def set_mention(
    connection: Connection,
    page: Page,
    old: Mention | None,
    type: EntityType,
    words: range,
    text: str | None,
    author: str,
) -> int:
    """Mark the words in `words` as a mention, replacing `old` and any overlapping mention."""
    content = get_content_or_blank(connection, page)
    page_words = content.text.words
    if not 0 <= words.start < words.stop <= len(page_words):
        raise BadInputError(
            f"Word range start={words.start}, end={words.stop} is invalid: a name must cover "
            f"one or more of the page's {len(page_words)} words."
        )
    spelling = extract_name_text(content.text, words.start, words.stop) if text is None else text
    mention = Mention(
        type, _validate_text(spelling, "name", MAX_NAME_LENGTH), words.start, words.stop
    )
    replaced = AnchoredMention.from_mention(old, page_words) if old else None
    correction = NameCorrection(
        content.text.size, replaced, AnchoredMention.from_mention(mention, page_words)
    )
    return _apply_correction(connection, page, correction, author)


def remove_mention(connection: Connection, page: Page, old: Mention, author: str) -> int:
    text = get_content_or_blank(connection, page).text
    correction = NameCorrection(text.size, AnchoredMention.from_mention(old, text.words), None)
    return _apply_correction(connection, page, correction, author)


def relabel_pages(connection: Connection, page_ids: Sequence[int], label: str, author: str) -> int:
    unique_ids = list(dict.fromkeys(page_ids))
    label = _normalize_label(
        connection, unique_ids, _validate_text(label, "class", MAX_LABEL_LENGTH)
    )
    for page_id in unique_ids:
        row = connection.execute(select(pages.c.page_class).where(pages.c.id == page_id)).first()
        if row is None:
            raise NotFoundError(f"Page with id {page_id} was not found.")
        record_change(connection, page_id, ClassCorrection(row.page_class, label), author)
    reapply_page_labels(connection, unique_ids)
    return get_transaction_revision(connection)


def _normalize_label(connection: Connection, page_ids: Sequence[int], label: str) -> str:
    """Return the known class that differs from `label` only in case, or `label` in lower case."""
    query = select(pages.c.machine_classification).where(pages.c.id.in_(page_ids[:1]))
    prediction = connection.scalar(query)
    classes = [*(prediction.scores if prediction else ()), *list_user_classes(connection)]
    return next((name for name in classes if name.casefold() == label.casefold()), label.lower())


def reapply_page_labels(connection: Connection, page_ids: Sequence[int]) -> None:
    for volume_id in {reapply_class_corrections(connection, page_id) for page_id in page_ids}:
        update_volume_quality(connection, volume_id)


def _apply_correction(
    connection: Connection, page: Page, correction: Correction, author: str
) -> int:
    record_change(connection, page.id, correction, author)
    reapply_content_corrections(connection, page.id)
    return get_transaction_revision(connection)


def _tag_corrected_line(
    correction: LineCorrection, content: PageContent, tag_mentions: MentionTagger
) -> LineCorrection:
    """Return `correction` with the mentions that overlap its line.

    The tagger receives up to `_CONTEXT_LINES` lines on each side as context.
    """
    text = apply_line_correction(content.text, correction, "")
    line_index = next(
        line_index for line_index, line in enumerate(text.lines) if line.id == correction.line
    )
    first_index = max(0, line_index - _CONTEXT_LINES)
    passage = replace(text, lines=text.lines[first_index : line_index + _CONTEXT_LINES + 1])
    start = sum(len(line.words) for line in text.lines[first_index:line_index])
    names = (
        AnchoredMention.from_mention(mention, passage.words)
        for mention in tag_mentions(passage)
        if mention.end > start and mention.start < start + len(correction.new)
    )
    return replace(correction, names=tuple(names))


def _validate_text(text: str, field_name: str, max_length: int) -> str:
    """Return `text` with normalized whitespace and without control characters."""
    text = " ".join(strip_unstorable(" ".join(text.split())).split())
    if not text:
        raise BadInputError(f"A {field_name} cannot be empty.")
    if len(text) > max_length:
        raise LimitError(
            f"A {field_name} can have at most {max_length:,} characters, but has {len(text):,}."
        )
    return text


def _validate_box(box: Box, content: PageContent) -> Box:
    """Return `box` clipped to the canvas. Raise if it is entirely outside."""
    size = content.text.size
    if not box.get_overlap_area(Box(0, 0, size.width, size.height)):
        raise BadInputError(
            f"Line box {box.xywh} is outside the canvas of {size.width} × {size.height} pixels."
        )
    return box.clamp_to(size)
