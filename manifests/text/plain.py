"""Write plain text: verbatim, or without stop words and punctuation for text mining."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from manifests.export_types import ExportFormat, ExportPage, SingleFilePackaging
from manifests.text.blocks import group_blocks
from manifests.text.escaping import replace_control_characters
from models.page import PageText
from models.text.normalization import normalize_text
from models.text.stop_words import get_stop_words

# Apostrophes and hyphens within a word, and separators within a number, are not punctuation.
_INTERNAL_PUNCTUATION = re.compile(r"(?<=[\w\u0300-\u036f])['’‐-](?=\w)|(?<=\d)[.,:/](?=\d)")
_ELISION = re.compile(r"\w+['’]")


def write_text(text: PageText, *, stop_words: bool = True, punctuation: bool = True) -> bytes:
    """Write one row per line of `text`, with a blank row between blocks.

    If `stop_words` or `punctuation` is false, words hyphenated across lines are also joined.
    """
    is_verbatim = stop_words and punctuation
    filtered_words = iter(()) if is_verbatim else _filter_words(text, stop_words, punctuation)
    paragraphs = []
    for _, lines in group_blocks(text):
        rows = [
            line.text
            if is_verbatim
            else " ".join(filter(None, [next(filtered_words) for _ in line.words]))
            for line in lines
        ]
        paragraphs.append("".join(f"{replace_control_characters(row)}\n" for row in rows if row))
    return "\n".join(filter(None, paragraphs)).encode()


def _export_page(page: ExportPage) -> bytes:
    return write_text(page.text, stop_words=page.keep_stop_words, punctuation=page.keep_punctuation)


def _export_volume(_title: str, pages: Iterable[ExportPage]) -> Iterator[bytes]:
    """End each page with a form feed, as pdftotext does."""
    return (_export_page(page) + b"\f" for page in pages)


PLAIN_TEXT_FORMAT = ExportFormat(
    name="text",
    label="Plain text",
    suffix=".txt",
    media_type="text/plain",
    write_page=_export_page,
    packaging=SingleFilePackaging(_export_volume),
    iiif_type="Text",
)


def _filter_words(text: PageText, stop_words: bool, punctuation: bool) -> Iterator[str]:
    """Yield one filtered, possibly empty, string for each word of `text`."""
    segmented_words = [
        (word, _split_at_punctuation(word.text)) for word in text.get_running_words()
    ]
    terms = [
        segment
        for _, segments in segmented_words
        for segment, is_punctuation in segments
        if not is_punctuation
    ]
    excluded_terms = (
        frozenset() if stop_words else get_stop_words(text.language, map(_normalize_term, terms))
    )
    for word, segments in segmented_words:
        kept = "".join(
            (segment if punctuation else " ")
            if is_punctuation
            else _remove_stop_word(excluded_terms, segment)
            for segment, is_punctuation in segments
        )
        yield " ".join(kept.split())
        yield from [""] * (word.end - word.start - 1)


def _split_at_punctuation(word: str) -> list[tuple[str, bool]]:
    """Split `word` into (segment, is_punctuation) pairs."""
    if word.isalnum():
        return [(word, False)]
    internal_offsets = {match.start() for match in _INTERNAL_PUNCTUATION.finditer(word)}
    runs = groupby(
        enumerate(word), lambda item: item[0] not in internal_offsets and _is_punctuation(item[1])
    )
    return [
        ("".join(character for _, character in run), is_punctuation) for is_punctuation, run in runs
    ]


def _remove_stop_word(excluded_terms: frozenset[str], term: str) -> str:
    if not excluded_terms:
        return term
    elision = _ELISION.match(term)
    if elision and _normalize_term(elision[0]) in excluded_terms:
        term = term[elision.end() :]
    return "" if _normalize_term(term) in excluded_terms else term


def _normalize_term(term: str) -> str:
    return normalize_text(term).replace("’", "'")


def _is_punctuation(character: str) -> bool:
    # The ampersand and the Tironian et are words.
    return unicodedata.category(character)[0] == "P" and character not in "&⁊"
