"""Discovery of a page's existing text at the source, and parsing of it from annotations."""

import re
from collections.abc import Iterator
from typing import Literal
from unicodedata import normalize
from urllib.parse import unquote

from manifests.iiif.json_access import (
    get_first_object,
    get_id,
    parse_json,
    parse_language_map,
    select_text,
)
from manifests.iiif.parsing.annotations import (
    get_annotations,
    get_bodies,
    get_granularity,
    get_motivations,
    get_target,
    get_target_url,
)
from manifests.iiif.parsing.resources import extract_plain_text
from manifests.iiif.selectors import get_selector_box, parse_selector
from manifests.iiif.source import Json, SourcePage, TextLink
from manifests.iiif.url_normalization import resolve_url, strip_scheme
from manifests.text.merging import merge_texts
from models.errors import LimitError
from models.page import Box, Line, PageText, Size, Word
from models.text.word_boxes import MAX_WORDS_PER_PAGE, distribute_words

_FORMATS: dict[Literal["alto", "hocr", "page"], re.Pattern[str]] = {
    "alto": re.compile(r"(?<![a-z])alto(?![a-z])"),
    "hocr": re.compile(r"hocr"),
    "page": re.compile(r"primaresearch|vnd\.prima\.page|page[ +_-]?xml"),
}
_TRANSCRIBING = {"supplementing", "painting", "transcribing"}
_TRANSLATION = re.compile(
    r"translat|traduc|traduç|traduz|(?:ü|ue|u)bersetz|vertal|[öøo]vers[äæe]tt|oversæt|käännös"
    r"|tłumacz|przekład|p[řr]eklad|fordítás|перевод|переклад|μετάφρασ|ترجمة|תרגום|翻[訳译譯]"
)
MAX_LIST_PAGES = 100


def find_text_links(canvas: Json) -> tuple[TextLink, ...]:
    """List the texts of a `SourcePage.canvas`. Files come first, since they have word boxes."""
    pages = [page for page in canvas.get("annotations", ()) if not is_translation(page)]
    embedded = [item for page in pages for item in page.get("items", ()) if is_transcription(item)]
    attached = [body for item in embedded for body in get_bodies(item) if "id" in body]
    files = [*canvas.get("seeAlso", ()), *canvas.get("rendering", ()), *attached]
    if not files and not pages:
        return ()
    links = [
        TextLink(kind, file["id"])
        for kind, pattern in _FORMATS.items()
        for file in files
        if pattern.search(_get_format_hints(file))
    ]
    if any(extract_plain_text(body) for item in embedded for body in get_bodies(item)):
        links.append(TextLink("annotations"))
    links += [TextLink("annotations", page["id"]) for page in pages if "items" not in page]
    return tuple(dict.fromkeys(links))


def is_translation(page: Json) -> bool:
    """Return whether the label of an annotation list, or its URL's path, says so."""
    path = unquote(get_id(page)).split("/", 3)[-1]
    names = f"{path} {parse_language_map(page.get('label'))}"
    return bool(_TRANSLATION.search(normalize("NFC", names).lower()))


def _get_format_hints(file: Json) -> str:
    media_type = file.get("format", "xml")
    names = f"{select_text(file.get('label', {}))} {file['id'].rpartition('/')[2]}"
    # A label such as "Palo Alto" says nothing about a PDF or an image.
    return (
        f"{media_type} {file.get('profile')} {names if media_type.endswith('ml') else ''}".lower()
    )


def is_transcription(annotation: Json) -> bool:
    motivations = get_motivations(annotation)
    return not _TRANSCRIBING.isdisjoint(motivations) and "translating" not in motivations


class AnnotationListReader:
    """Collects one page's annotations from a list that may span several documents."""

    def __init__(self, page: SourcePage) -> None:
        self._page = page
        self._source_canvas_id = page.canvas_id and strip_scheme(page.canvas_id)
        self._target_canvas_id: str | None = None
        self._annotations: list[Json] = []
        self._visited_urls: set[str] = set()

    def add_document(self, data: bytes, url: str) -> str | None:
        """Parse the document fetched from `url`. Return the next URL to fetch, or None."""
        if url in self._visited_urls:
            return None
        self._visited_urls.add(url)
        if len(self._visited_urls) > MAX_LIST_PAGES:
            raise LimitError(f"The annotation list has more than {MAX_LIST_PAGES} pages.")
        document = get_first_object(parse_json(data, "The annotation page"))
        if is_translation(document):
            return None
        if "first" in document and not get_annotations(document):
            self._target_canvas_id, document = (
                self._source_canvas_id,
                get_first_object(document["first"]),
            )
            if not get_annotations(document):
                return resolve_url(get_id(document), url)
        matching = self._filter_by_canvas(get_annotations(document))
        self._annotations += (
            annotation | {"place": parse_selector(get_target(annotation), self._page.size)}
            for annotation in matching
        )
        # A volume-wide list often has one document per canvas: stop at the next canvas.
        return (
            resolve_url(get_id(get_first_object(document.get("next"))), url) if matching else None
        )

    def build_text(self) -> PageText | None:
        return _build_transcription(self._page, self._annotations)

    def _filter_by_canvas(self, annotations: list[Json]) -> list[Json]:
        """Keep this page's annotations. If the linked document targets one canvas, all match."""
        canvases = [strip_scheme(get_target_url(annotation)) for annotation in annotations]
        if self._target_canvas_id is None:
            linked = len(self._visited_urls) == 1 and len(set(canvases)) == 1
            self._target_canvas_id = canvases[0] if linked else self._source_canvas_id
        return [
            item
            for item, canvas_id in zip(annotations, canvases, strict=True)
            if canvas_id == self._target_canvas_id
        ]


def parse_embedded_text(page: SourcePage) -> PageText | None:
    pages = (
        annotation_page
        for annotation_page in page.canvas.get("annotations", ())
        if not is_translation(annotation_page)
    )
    texts = (_build_transcription(page, get_annotations(item)) for item in pages)
    return merge_texts(text for text in texts if text and text.lines)


def _build_transcription(page: SourcePage, annotations: list[Json]) -> PageText | None:
    """Build the page's text, with boxes in source canvas coordinates.

    Return None if no transcription has a box, so that the image is recognized instead.
    """
    fragments: dict[str, list[tuple[str, Box]]] = {}
    for annotation in annotations:
        text = "".join(
            extract_plain_text(_get_default_choice(body)) for body in get_bodies(annotation)[:1]
        )
        if (
            text
            and is_transcription(annotation)
            and (box := get_selector_box(annotation.get("place", {})))
        ):
            fragments.setdefault(get_granularity(annotation), []).append((text, box))
    if not fragments or page.size is None:
        return None
    # A list may give the same text at several granularities: the finest has the best boxes.
    finest = max(fragments.values(), key=len)
    if sum(len(text.split()) for text, _ in finest) > MAX_WORDS_PER_PAGE:
        raise LimitError(f"The page has more than {MAX_WORDS_PER_PAGE:,} words.")
    by_word = sum(len(text.split()) == 1 for text, _ in finest) >= 0.9 * len(finest)
    rows = _group_into_rows(finest) if by_word else _split_into_rows(finest)
    return _build_page_text(page.size, list(rows))


def _get_default_choice(body: Json) -> Json:
    return get_first_object(body.get("items")) or body


def _split_into_rows(fragments: list[tuple[str, Box]]) -> Iterator[list[Word]]:
    for text, box in fragments:
        lines = [line for line in text.splitlines() if line.strip()]
        height = box.height / len(lines)
        for number, line in enumerate(lines):
            top = box.y + number * height
            yield distribute_words(line, Box.from_edges(box.x, top, box.right, top + height))


def _group_into_rows(fragments: list[tuple[str, Box]]) -> Iterator[list[Word]]:
    row: list[Word] = []
    for text, box in fragments:
        if row and not _is_same_row(row[-1].box, box):
            yield row
            row = []
        row += distribute_words(text, box)
    yield row


def _is_same_row(box: Box, other: Box) -> bool:
    overlap = min(box.bottom, other.bottom) - max(box.y, other.y)
    return overlap > 0.3 * min(box.height, other.height)


def _build_page_text(size: Size, rows: list[list[Word]]) -> PageText:
    lines: list[Line] = []
    block = 0
    for words in rows:
        box = Box.from_boxes(word.box for word in words)
        if lines and abs(box.y - lines[-1].box.bottom) > 1.5 * box.height:
            block += 1
        lines.append(Line(tuple(words), box, block))
    return PageText(size, tuple(lines))
