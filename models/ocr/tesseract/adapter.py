"""The Tesseract adapter: layout analysis in process with tesserocr, the rest by subprocess."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from models.arrays import Pixels
from models.errors import PermanentError
from models.ocr.layout.line_detection import TextRow
from models.ocr.tesseract.language_packs import get_pack_directory, get_pack_path
from models.page import Box, Line, Word
from models.text.direction import is_right_to_left

try:
    import tesserocr
except ImportError:
    tesserocr = None

_PAGE_DPI = 200
AUTOMATIC_LAYOUT, VERTICAL_BLOCK, SINGLE_BLOCK, SINGLE_LINE = 3, 5, 6, 7
_TSV_WORD_LEVEL = "5"
_FULL_WIDTH_PUNCTUATION = str.maketrans(",;:!?", "，；：！？")
_DIRECTION_MARKS = str.maketrans("", "", "\u200e\u200f")
_MIN_SCRIPT_CONFIDENCE, _MIN_ORIENTATION_CONFIDENCE = 1, 2
_SETTINGS = {
    "tessedit_do_invert": "0",  # Preprocessed pages are already dark on white.
    "textord_all_prop": "1",  # Only the legacy engine uses the slow fixed-pitch detection.
    # It mistakes ragged prose for tables, and splits its lines.
    "textord_tabfind_find_tables": "0",
}
_HORIZONTAL_TEXT_BLOCK_TYPES = (1, 2, 3, 4, 5, 6, 8)


def can_find_rows() -> bool:
    """Return whether tesserocr is installed. The command has no layout-only mode."""
    return tesserocr is not None


@cache
def get_tesseract_version() -> str:
    return subprocess.check_output(["tesseract", "--version"], text=True).split()[1]


def find_rows(ink: Pixels) -> list[TextRow]:
    """Return the text rows of a binarized page in reading order, column by column."""
    engine, level = _get_layout_engine(), tesserocr.RIL.TEXTLINE
    bitmap = np.packbits(ink == 0, axis=1)
    engine.SetImageBytes(bitmap.tobytes(), ink.shape[1], ink.shape[0], 0, bitmap.shape[1])
    engine.SetSourceResolution(_PAGE_DPI)
    rows = []
    for line in (
        tesserocr.iterate_level(layout, level) if (layout := engine.AnalyseLayout()) else ()
    ):
        if line.BlockType() in _HORIZONTAL_TEXT_BLOCK_TYPES and (endpoints := line.Baseline(level)):
            rows.append(
                TextRow(
                    Box.from_edges(*line.BoundingBox(level)), (endpoints[0][1], endpoints[1][1])
                )
            )
    engine.Clear()
    return rows


def recognize_lines(grey: Pixels, languages: Sequence[str], mode: int) -> list[Line]:
    """Recognize `grey` with Tesseract's own engine. Without tesserocr, return no lines."""
    if tesserocr is None:
        return []
    engine, levels = _get_recognition_engine(_join_packs(languages)), tesserocr.RIL
    engine.SetPageSegMode(mode)
    engine.SetImageBytes(grey.tobytes(), grey.shape[1], grey.shape[0], 1, grey.shape[1])
    engine.Recognize()
    # tesserocr's iterator returns the letters of a right-to-left word in visual order.
    table = (row.split("\t", 11) for row in engine.GetTSVText(0).split("\n"))
    texts = {Box(*map(int, row[6:10])): row[11] for row in table if row[0] == _TSV_WORD_LEVEL}
    rows: list[tuple[int, list[Word]]] = []
    block, result = -1, engine.GetIterator()
    for element in tesserocr.iterate_level(result, levels.WORD) if result else ():
        if element.Empty(levels.WORD):
            continue
        if element.IsAtBeginningOf(levels.TEXTLINE) or not rows:
            block += element.IsAtBeginningOf(levels.PARA) or not rows
            rows.append((block, []))
        box, text = (
            Box.from_edges(*element.BoundingBox(levels.WORD)),
            element.GetUTF8Text(levels.WORD),
        )
        if is_right_to_left(text):
            text = texts.get(box, text[::-1])
        if text := text.translate(_DIRECTION_MARKS).strip():
            word = Word(text, box, round(element.Confidence(levels.WORD)))
            _append_word(rows[-1][1], word, follows_space=element.BlanksBeforeWord() > 0)
    engine.Clear()
    return [
        Line(tuple(words), Box.from_boxes(word.box for word in words), block)
        for block, words in rows
        if words
    ]


def _append_word(words: list[Word], word: Word, follows_space: bool) -> None:
    """Rejoin the Thai and Korean words that Tesseract splits, and restore CJK punctuation."""
    if words and "\u3040" <= words[-1].text[-1] <= "\u9fff":  # The packs have only ASCII forms.
        word = Word(word.text.translate(_FULL_WIDTH_PUNCTUATION), word.box, word.confidence)
    script_letters = (words[-1].text + word.text) if words else ""
    is_split = any("\u0e00" <= c <= "\u0e7f" or "\uac00" <= c <= "\ud7af" for c in script_letters)
    if is_split and not follows_space:
        head = words.pop()
        box, confidence = (
            Box.from_boxes([head.box, word.box]),
            (head.confidence + word.confidence) // 2,
        )
        word = Word(head.text + word.text, box, confidence)
    words.append(word)


def _join_packs(languages: Sequence[str]) -> str:
    paths = (get_pack_path(code).relative_to(get_pack_directory()) for code in languages)
    return "+".join(path.with_suffix("").as_posix() for path in paths)


def _get_recognition_engine(packs: str) -> Any:
    return _load_recognition_engine(str(get_pack_directory()), packs)


@lru_cache(maxsize=16)
def _load_recognition_engine(directory: str, packs: str) -> Any:
    tesserocr.set_leptonica_log_level(tesserocr.LeptLogLevel.NONE)
    try:
        return tesserocr.PyTessBaseAPI(directory, packs, variables={"debug_file": os.devnull})
    except RuntimeError as error:
        raise PermanentError(f"Tesseract failed with language {packs}: {error}") from error


def generate_hocr(grey: Pixels, languages: Sequence[str]) -> str:
    """Recognize a preprocessed page with the `tesseract` command, and return hOCR."""
    packs = _join_packs(languages)
    settings = " ".join(f"-c {name}={value}" for name, value in _SETTINGS.items())
    options = f"--dpi {_PAGE_DPI} {settings}"
    try:
        hocr = _import_pytesseract().image_to_pdf_or_hocr(
            _build_bitmap(grey), packs, options, extension="hocr"
        )
    except _import_pytesseract().TesseractError as error:
        raise PermanentError(f"Tesseract failed with language {packs}: {error.message}") from error
    return str(hocr.decode())


def identify_script(grey: Pixels) -> str | None:
    """Return Tesseract's script name, such as `Cyrillic`, or `None` at low confidence."""
    try:
        result = _import_pytesseract().image_to_osd(
            _build_bitmap(grey), config=f"--dpi {_PAGE_DPI}", output_type="dict"
        )
    except _import_pytesseract().TesseractError:  # Too few letters, or no osd pack.
        return None
    # Handwriting is misdetected as Arabic, but with low orientation confidence.
    is_confident = (
        result["script_conf"] >= _MIN_SCRIPT_CONFIDENCE
        and result["orientation_conf"] >= _MIN_ORIENTATION_CONFIDENCE
    )
    return str(result["script"]) if is_confident else None


def _build_bitmap(grey: Pixels) -> Image.Image:
    image = Image.fromarray(grey)
    image.format = "BMP"  # pytesseract's default, PNG, takes 0.1 s to encode.
    return image


@cache
def _get_layout_engine() -> Any:
    tesserocr.set_leptonica_log_level(tesserocr.LeptLogLevel.NONE)
    engine = tesserocr.PyTessBaseAPI(init=False)
    engine.InitForAnalysePage()
    engine.SetPageSegMode(AUTOMATIC_LAYOUT)
    for name, value in (_SETTINGS | {"debug_file": os.devnull}).items():
        engine.SetVariable(name, value)
    return engine


def _import_pytesseract() -> Any:
    import pytesseract  # Deferred: it imports pandas if installed, and most pages never need it.

    os.environ.setdefault("OMP_THREAD_LIMIT", "1")
    return pytesseract
