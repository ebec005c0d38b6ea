"""Word order and missing boxes in imported ALTO, and baselines in exported ALTO and PAGE."""

import pytest
from msgspec.structs import replace

from manifests.export_formats import get_export_format
from manifests.export_types import ExportPage
from manifests.text.format_detection import read_layout, read_text_file
from models.page import Box, Line, PageContent, PageText, Size, Word
from store.db.content_codec import PageColumns

WORDS = (Word("one", Box(0, 20, 90, 40)), Word("two", Box(110, 30, 90, 40)))
LINE = Line(WORDS, Box(0, 20, 200, 50), baseline=((0, 50), (100, 55), (199, 62)))
TEXT = PageText(Size(200, 100), (LINE,))


def read_alto_words(*words):
    """`words` are pairs of a text and its HPOS, or `None` for a String without a box."""
    strings = "".join(
        f'<String CONTENT="{text}" '
        + ("/>" if x is None else f'HPOS="{x}" VPOS="10" WIDTH="80" HEIGHT="40"/>')
        for text, x in words
    )
    line = f'<TextLine HPOS="0" VPOS="10" WIDTH="480" HEIGHT="40">{strings}</TextLine>'
    page = f'<Page WIDTH="999" HEIGHT="99"><TextBlock>{line}</TextBlock></Page>'
    return read_text_file(f"<alto><Layout>{page}</Layout></alto>".encode()).words


@pytest.mark.parametrize(
    "listed",
    [
        [("אחד", 400), ("New", 200), ("York", 300), ("12", 100), ("שתים", 0)],
        [("שתים", 0), ("12", 100), ("New", 200), ("York", 300), ("אחד", 400)],
    ],
)
def test_right_to_left_line_is_in_logical_order(listed):
    assert [word.text for word in read_alto_words(*listed)] == ["אחד", "New", "York", "12", "שתים"]


@pytest.mark.parametrize("texts", ["a b c d e", "א ב ג ד ה"])
@pytest.mark.parametrize("missing", [{0}, {2}, {4}, {1, 2}])
def test_only_a_missing_box_is_estimated(texts, missing):
    xs = range(0, 500, 100)[:: 1 if texts.isascii() else -1]
    words = read_alto_words(
        *((text, None if i in missing else xs[i]) for i, text in enumerate(texts.split()))
    )
    assert [word.text for word in words] == texts.split()
    for index, word in enumerate(words):
        expected = Box(xs[index], 10, 80, 40)
        assert word.box.get_overlap_area(expected) >= expected.area * (
            0.7 if index in missing else 1
        )


@pytest.mark.parametrize("format", ["alto", "page"])
def test_export_has_baselines_outlines_and_an_image_file_name(format):
    text = replace(TEXT, lines=(LINE, replace(LINE, baseline=())))
    page = ExportPage(text, page_number=7, load_image_name=lambda: "https://a.example/default.jpg")
    data = get_export_format(format).serialize_page(page)
    layout = read_layout(data)
    assert layout.image_name == "0007.jpg"
    assert b"https://a.example/default.jpg" in data
    assert [line.baseline for line in layout.page_text.lines] == [
        LINE.baseline,
        ((0, 51), (199, 61)),
    ]
    assert layout.lines[0].polygon[:4] == ((0, 20), (90, 20), (110, 30), (199, 30))


def test_baseline_is_scaled_to_the_canvas_and_stored():
    content = PageContent(TEXT.map_to_canvas(Size(400, 200)))
    [line] = PageColumns.from_content(content).to_content().text.lines
    assert line.baseline == ((0, 100), (200, 110), (398, 124))
