"""OCR of non-Latin scripts, mixed languages, openings, pale ink and lone digits."""

import pytest
from PIL import Image, ImageDraw

from models.ocr.layout.coverage import compute_coverage
from models.ocr.layout.preprocessing import iter_page_orientations
from models.page import Box, Line
from tests.support.multilingual import (
    PASSAGES,
    compute_character_accuracy,
    load_font,
    typeset_lines,
    typeset_passage,
    wrap_passage,
)
from tests.support.printing import run_ocr

ENGLISH = wrap_passage("eng")


@pytest.mark.parametrize("language", ["rus", "ell", "heb", "chi_tra", "jpn_vert"])
def test_requested_script_is_recognized(language):
    result = run_ocr(typeset_passage(language), language.removesuffix("_vert"))
    assert compute_character_accuracy(result.text.plain_text, PASSAGES[language]) > 0.93
    assert (" " in result.text.plain_text) == (" " in PASSAGES[language])


@pytest.mark.parametrize("language", ["spa", "rus"])
def test_language_and_script_are_detected(language):
    text = run_ocr(typeset_passage(language)).text
    assert text.language == language
    assert compute_character_accuracy(text.plain_text, PASSAGES[language]) > 0.98


def test_foreign_line_and_accented_name_are_recognized():
    lines = [*ENGLISH, "Каждый день сторож открывал окна", "as Mr. Schröder of Tübingen wrote."]
    assert run_ocr(typeset_lines(lines, load_font("eng")), "eng").text.plain_text == "\n".join(
        lines
    )


def test_facing_pages_with_opposite_skew_are_recognized_in_order():
    pages = [typeset_lines(lines, load_font("eng")) for lines in (ENGLISH[:5], ENGLISH[5:])]
    opening = Image.new("RGB", (2000, 520), "white")
    for index, (page, angle) in enumerate(zip(pages, (-2.5, 3), strict=True)):
        opening.paste(page.rotate(angle, Image.BICUBIC, fillcolor="white"), (1000 * index, 0))
    lines = run_ocr(opening, "eng").text.lines
    assert [line.text for line in lines] == ENGLISH
    assert [line.box.x > 1000 for line in lines] == [index >= 5 for index in range(len(ENGLISH))]
    for line in lines:
        assert all(line.box.y < y < line.box.bottom for _, y in line.baseline)


def test_pale_lines_and_a_lone_page_number_are_recognized():
    lines = [*ENGLISH, "", " " * 30 + "7"]
    colors = {2: (170, 170, 170), 5: (255, 165, 0)}
    text = run_ocr(typeset_lines(lines, load_font("eng"), colors=colors), "eng").text
    assert text.plain_text.splitlines() == [*ENGLISH, "7"]


def test_zeros_in_a_table_are_digits():
    rows = [
        ("Barley", "14", "0"),
        ("Timber", "0", "250"),
        ("Copper", "37", "0"),
        ("Linen", "0", "18"),
    ]
    image, font = Image.new("L", (900, 560), 255), load_font("eng")
    for row, cells in enumerate(rows * 2):
        for x, cell in zip((60, 450, 700), cells, strict=True):
            ImageDraw.Draw(image).text((x, 30 + 60 * row), cell, 20, font)
    words = [word.text for word in run_ocr(image, "eng").text.words]
    assert sorted(words) == sorted(cell for cells in rows * 2 for cell in cells)


def test_coverage_is_the_fraction_of_text_that_was_recognized():
    page = next(iter_page_orientations(typeset_lines(ENGLISH[:1] * 4, load_font("eng"))))
    height, width = page.grey.shape
    first_half = [Line((), Box(0, 0, width, height // 2))] * 2
    assert compute_coverage(first_half, page.connected_components) == pytest.approx(0.5, abs=0.1)
