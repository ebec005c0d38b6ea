"""Minimum accuracy on transcribed pages, and engine selection for each kind of page."""

from statistics import fmean

import numpy as np
import pytest
from PIL import Image, ImageDraw

from models.imaging.decoding import open_image
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.printing import ENGLISH, compute_ocr_f1, render_printed_page, run_ocr
from tests.support.shared import DATA_DIRECTORY, needs_shared
from tests.support.word_scores import compute_word_f1


def read_transcription(file):
    return file.with_suffix(".txt").read_text(encoding="utf-8")


@needs_shared
def test_english_books_ingested_over_http_can_be_searched():
    files = sorted((DATA_DIRECTORY / "ocr/en-books").glob("*.png"))
    with MockIiifServer() as library, InProcessServer() as server:
        source = library.add_volume("books", files, canvas_scale=0.5)
        [volume] = server.run_ingest(source, steps=["ocr"], material="print")["volumes"]
        pages = server.get_page_texts(volume["manifest"])
    assert len(pages) == len(files)
    assert (
        fmean(
            map(
                compute_word_f1, map("\n".join, pages), map(read_transcription, files), strict=False
            )
        )
        >= 0.97
    )


@needs_shared
@pytest.mark.parametrize(
    ("name", "requested", "language", "min_f1"),
    [
        ("de-fraktur/laube_europa0202_1837_0105.jpg", (), "frk", 0.94),
        ("de-fraktur/laube_europa0202_1837_0105.jpg", ("deu",), "frk", 0.94),
        ("typewritten/tapus-bljd.jpg", (), "fra", 0.8),
        ("fr-early/1wtw_1762_2.jpg", (), "fra", 0.93),
        ("la-early/e-rara-74397-0.jpg", (), "lat", 0.87),
    ],
)
def test_historical_print_and_typescript_reach_minimum_f1(name, requested, language, min_f1):
    file = DATA_DIRECTORY / "ocr" / name
    result = run_ocr(open_image(file.read_bytes()), *requested)
    assert result.text.language == language
    assert compute_word_f1(result.text.plain_text, read_transcription(file)) > min_f1


@needs_shared
@pytest.mark.parametrize("material", ["manuscript", "print"])
def test_book_of_hours_selects_htr_engine(material):
    file = min((DATA_DIRECTORY / "handwriting").rglob("*Hdschr25*.jpg"))
    result = run_ocr(open_image(file.read_bytes()), material=material)
    assert "medieval" in result.reader and len(result.text.lines) > 10


def test_printed_page_in_manuscript_selects_tesseract_engine():
    result = run_ocr(render_printed_page(ENGLISH)[0], material="manuscript")
    assert result.reader.startswith("Tesseract") and compute_ocr_f1(result) == 1


@pytest.mark.parametrize("material", ["manuscript", "print", "office"])
def test_unsupported_handwriting_is_marked_unread(material):
    image, rng = Image.new("L", (900, 700), 235), np.random.default_rng(0)
    draw = ImageDraw.Draw(image)
    for y in range(80, 640, 56):
        for x in range(60, 800, 130):
            angles = np.linspace(0, 2 * np.pi * 6, 120)
            sizes = np.interp(angles, angles[::10], rng.uniform(4, 17, 12))
            ys = y - sizes * np.sin(angles)
            xs = x + 2.6 * angles + 5 * np.cos(angles) + 0.6 * (y - ys)
            draw.line(list(zip(xs, ys, strict=True)), 40, 2)
    result = run_ocr(image, material=material)
    assert result.unread and not result.text.lines
