import shutil
import subprocess
from io import BytesIO

import pypdfium2
import pytest
from PIL import Image

from manifests.pdf.writer import JpegImage, PdfWriter
from models.page import Box, Line, PageText, Size, Word
from tests.support.volumes import build_page_text

ROWS = [
    "The (quick) <b> & fox\\ endstream",
    "Moſelzeitung ꝯtinget aͤ 𝔄𝔅",
    "Ἐν ἀρχῇ ἦν ὁ λόγος",
    "בשנת 1492 גורשו, היהודים.",
    "مرحبا بالعالم الكبير",
    "see שלום עולם here",
    "中文 文本 测试",
    "नमस्ते दुनिया",
]
TEXT = "\n".join(ROWS)


def write_pdf(text):
    jpeg = BytesIO()
    Image.new("L", (50, 70), 128).save(jpeg, "JPEG")
    image = JpegImage(jpeg.getvalue(), Size(50, 70), is_grayscale=True)
    writer = PdfWriter()
    return writer.write_page(text, image, "f. 1r (é)") + writer.write_trailer("Title)", "Credit")


def find_hit_box(data, size, query):
    page = pypdfium2.PdfDocument(data)[0]
    layer, scale = page.get_textpage(), size.width / page.get_width()
    assert layer.count_rects(*layer.search(query).get_next()) == 1
    left, bottom, right, top = (edge * scale for edge in layer.get_rect(0))
    return Box.from_edges(left, size.height - top, right, size.height - bottom)


def assert_covers(hit_box, box):
    assert hit_box.get_overlap_area(box) > 0.9 * max(hit_box.area, box.area)


def test_text_in_any_script_is_extracted_unchanged():
    document = pypdfium2.PdfDocument(write_pdf(build_page_text(f"{TEXT}\na\x00b\x1b")))
    assert document[0].get_textpage().get_text_range().splitlines() == [*ROWS, "a␀b␛"]
    assert document.get_page_label(0) == "f. 1r (é)"
    assert document.get_metadata_value("Title") == "Title)"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_poppler_extracts_same_text_without_warnings():
    text = build_page_text("\n".join(ROWS[:3]))
    adjacent_words = tuple(
        Word(word, Box(x, 400, 90, 40)) for word, x in (("no", 50), ("gap", 138))
    )
    data = write_pdf(
        PageText(text.size, (*text.lines, Line(adjacent_words, Box(50, 400, 178, 40))))
    )
    result = subprocess.run(["pdftotext", "-", "-"], input=data, capture_output=True, check=True)
    rows = [row for row in result.stdout.decode().splitlines() if row]
    assert (rows, result.stderr) == ([*ROWS[:3], "no gap"], b"")


@pytest.mark.parametrize("query", ["(quick)", "ꝯtinget", "ἀρχῇ", "1492", "بالعالم", "文本"])
def test_search_hit_covers_word_box(query):
    text = build_page_text(TEXT)
    word = next(word for word in text.words if word.text == query)
    assert_covers(find_hit_box(write_pdf(text), text.size, query), word.box)


@pytest.mark.parametrize(
    "boxes",
    [
        (Box(900, 100, 40, 150), Box(900, 280, 40, 150)),
        (Box(900, 280, 40, 150), Box(900, 100, 40, 150)),
        (Box(100, 100, 150, 40), Box(280, 150, 150, 40)),
    ],
    ids=["down", "up", "slanted"],
)
def test_search_hit_covers_word_in_vertical_and_slanted_lines(boxes):
    line = Line((Word("first", boxes[0]), Word("second", boxes[1])), Box.from_boxes(boxes))
    text = PageText(Size(1000, 1400), (line,))
    for word in line.words:
        assert_covers(find_hit_box(write_pdf(text), text.size, word.text), word.box)


def test_text_layer_is_invisible():
    page = pypdfium2.PdfDocument(write_pdf(build_page_text(TEXT)))[0]
    assert page.render(scale=0.5).to_pil().convert("L").getextrema() == (128, 128)
