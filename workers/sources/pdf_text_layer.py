"""Extract the text layer of a PDF page, if it can replace OCR."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

import cv2
import numpy as np
import pypdfium2 as pdfium
import wordfreq
from PIL import Image

from manifests.text.word_order import restore_logical_order
from models.ocr.tesseract.language_packs import LANGUAGES
from models.page import Box, Line, PageText, Size, Word
from models.text.blocks import assign_blocks
from models.text.languages import identify_languages
from models.text.word_boxes import MAX_WORDS_PER_PAGE

_MIN_KNOWN_VISIBLE_WORDS, _MIN_KNOWN_HIDDEN_WORDS = 0.6, 0.95
"""Visible text is wrong only if its encoding is. Hidden text is another program's OCR."""
_MAX_UNCOVERED_FRACTION = 0.02
_INVALID_CATEGORIES = ("Cc", "Co", "Cn", "Cs")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_LINE_END_HYPHEN = 2
"""The code with which PDFium replaces a hyphen at the end of a line."""
_ANNOTATIONS_WITH_TEXT = (pdfium.raw.FPDF_ANNOT_WIDGET, pdfium.raw.FPDF_ANNOT_FREETEXT)


def extract_text_layer(page: pdfium.PdfPage, image: Image.Image) -> PageText | None:
    """Return the text in the pixels of `image`, or `None` if it is incomplete or implausible."""
    size, text_page = Size(*image.size), page.get_textpage()
    if not 0 < text_page.count_chars() <= 10 * MAX_WORDS_PER_PAGE or _has_text_annotation(page):
        return None
    lines = [
        Line(words, Box.from_boxes(word.box for word in words))
        for row in _iter_rows(page, text_page, size)
        if (words := restore_logical_order(row))
    ]
    text = PageText(size, tuple(assign_blocks(lines)))
    language = next(iter(identify_languages(text.plain_text)), None)
    if not (lines and _is_plausible(text, language, _has_hidden_text(page))):
        return None
    return PageText(size, text.lines, language) if _covers_ink(text, image) else None


def _has_text_annotation(page: pdfium.PdfPage) -> bool:
    """Form fields and typed comments are rendered, but are not in the text layer."""
    for index in range(pdfium.raw.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.raw.FPDFPage_GetAnnot(page, index)
        subtype = pdfium.raw.FPDFAnnot_GetSubtype(annotation)
        pdfium.raw.FPDFPage_CloseAnnot(annotation)
        if subtype in _ANNOTATIONS_WITH_TEXT:
            return True
    return False


def _has_hidden_text(page: pdfium.PdfPage) -> bool:
    """Detect invisible text, and text on a page that a scan may cover."""
    area = page.get_width() * page.get_height()
    for element in page.get_objects():
        if element.type == pdfium.raw.FPDF_PAGEOBJ_TEXT:
            mode = pdfium.raw.FPDFTextObj_GetTextRenderMode(element)
            if mode == pdfium.raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                return True
        elif element.type == pdfium.raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = element.get_bounds()
            if (right - left) * (top - bottom) > 0.8 * area:
                return True
    return False


def _iter_rows(
    page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, size: Size
) -> Iterator[list[Word]]:
    to_pixels = pdfium.PdfPosConv(page, (0, 0, size.width, size.height, 0)).to_bitmap
    bounds = Box(0, 0, size.width, size.height)

    def get_box(index: int) -> Box:
        left, bottom, right, top = text_page.get_charbox(index, loose=True)
        xs, ys = zip(to_pixels(left, top), to_pixels(right, bottom), strict=True)
        return Box.from_edges(min(xs), min(ys), max(xs), max(ys))

    # A space follows each line-end hyphen, because PDFium joins the two parts of the word.
    characters: list[tuple[int, str]] = []
    for index in range(text_page.count_chars()):
        code = pdfium.raw.FPDFText_GetUnicode(text_page, index)
        is_hyphen = code == _LINE_END_HYPHEN and pdfium.raw.FPDFText_IsHyphen(text_page, index)
        characters += (
            (index, character) for character in ("- " if is_hyphen else chr(min(code, 0x10FFFF)))
        )
    row: list[Word] = []
    for is_space, run in groupby(characters, key=lambda pair: pair[1].isspace()):
        if is_space:
            continue
        indices, letters = zip(*run, strict=True)
        box = Box.from_boxes(map(get_box, indices))
        if not box.get_overlap_area(bounds):  # Outside the crop box.
            continue
        if row and not _is_same_row(row[-1].box, box):
            yield row
            row = []
        text = unicodedata.normalize("NFC", "".join(letters).translate(_LIGATURES))
        row.append(Word(text, box.clamp_to(size)))
    yield row


def _is_same_row(previous: Box, box: Box) -> bool:
    overlap = min(previous.bottom, box.bottom) - max(previous.y, box.y)
    return overlap > min(previous.height, box.height) / 2


def _is_plausible(text: PageText, language: str | None, is_hidden: bool) -> bool:
    characters = set("".join(word.text for word in text.words))
    if "\ufffd" in characters or any(
        unicodedata.category(character) in _INVALID_CATEGORIES for character in characters
    ):
        return False
    if language and (tag := LANGUAGES[language].wordfreq_code):
        frequencies = wordfreq.get_frequency_dict(tag, "small")
        words = [
            word.casefold()
            for running_word in text.get_running_words()
            for word in re.findall(r"[^\W\d_]{2,}", running_word.text)
        ]
        # Names are capitalized, and are not expected in a word list.
        names = {word.casefold() for word in re.findall(r"\w+", text.plain_text) if word.istitle()}
        is_known = [
            word in frequencies for word in words if word in frequencies or word not in names
        ]
        threshold = _MIN_KNOWN_HIDDEN_WORDS if is_hidden else _MIN_KNOWN_VISIBLE_WORDS
        return sum(is_known) >= threshold * max(len(is_known), len(words) / 2)
    # A font with a wrong encoding yields Latin letters that form no language.
    letters = list(filter(str.isalpha, characters))
    is_latin = 2 * sum(letter < "\u0250" for letter in letters) >= len(letters)
    return not is_hidden and (language is not None or not is_latin)


def _covers_ink(text: PageText, image: Image.Image) -> bool:
    """Return whether the word boxes contain nearly all letter-sized marks of `image`."""
    grey = np.asarray(image.convert("L"))
    _, ink = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    _, _, statistics, centres = cv2.connectedComponentsWithStats(ink)
    height = np.median([word.box.height for word in text.words])
    widths, heights = statistics[:, 2], statistics[:, 3]
    is_letter = (heights > height / 4) & (heights < 3 * height) & (widths < 8 * height)
    is_in_word = np.zeros(grey.shape, bool)
    for box in (word.box for word in text.words):
        is_in_word[box.y : box.bottom, box.x : box.right] = True
    xs, ys = centres[1:][is_letter[1:]].astype(int).T
    return len(xs) > 0 and bool(is_in_word[ys, xs].mean() >= 1 - _MAX_UNCOVERED_FRACTION)
