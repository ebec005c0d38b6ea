import contextlib
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests.text.format_detection import read_layout, read_layouts, read_text_file
from manifests.text.hocr_reader import read_hocr
from manifests.text.layout import MAX_TEXT_FILE_BYTES
from models.errors import BadInputError, LimitError
from models.page import Box, Size
from models.text.word_boxes import MAX_WORDS_PER_PAGE
from tests.support.shared import DATA_DIRECTORY, needs_shared

SIZE_ATTRIBUTES = 'WIDTH="1000" HEIGHT="2000"'


def format_box(x, y=10, width=80, height=20):
    return f'HPOS="{x}" VPOS="{y}" WIDTH="{width}" HEIGHT="{height}"'


def build_string(text, x=10, attributes=""):
    return f'<String CONTENT="{text}" {format_box(x)} {attributes}/>'


def build_alto(*lines, page=SIZE_ATTRIBUTES, head="", space=""):
    rows = "".join(f"<TextLine {format_box(10, width=900)}>{line}</TextLine>" for line in lines)
    return (
        f'<alto xmlns="http://www.loc.gov/standards/alto/ns-v3#">{head}<Layout><Page {page}>'
        f"<PrintSpace {space}><TextBlock>{rows}</TextBlock></PrintSpace></Page></Layout></alto>"
    ).encode()


def build_unit(name):
    return f"<Description><MeasurementUnit>{name}</MeasurementUnit></Description>"


def build_page_xml(body):
    return (
        '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
        f'<Page imageFilename="a.tif" imageWidth="1000" imageHeight="2000">{body}</Page></PcGts>'
    ).encode()


def build_element(tag, text, children="", attributes="", left=10, right=110):
    coords = f'<Coords points="{left},10 {right},10 {right},50 {left},50"/>'
    text_equiv = f"<TextEquiv><Unicode>{text}</Unicode></TextEquiv>"
    return f"<{tag} {attributes}>{coords}{children}{text_equiv}</{tag}>"


def build_hocr(body):
    return (
        f"<html><body><div class='ocr_page' title='image \"a.png\"; bbox 0 0 1000 2000'>{body}"
        "</div></body></html>"
    ).encode()


def build_span(class_name, children, box="10 10 110 50"):
    return f"<span class='{class_name}' title='bbox {box}'>{children}</span>"


FILES = {
    "alto": build_alto(
        build_string("Straße", attributes='WC="0.5"') + "<SP/>" + build_string("née", 100)
    ),
    "page": build_page_xml(
        build_element(
            "TextRegion",
            "",
            build_element(
                "TextLine", "", build_element("Word", "Straße") + build_element("Word", "née")
            ),
        )
    ),
    "hocr": build_hocr(
        build_span("ocr_line", build_span("ocrx_word", "Straße") + build_span("ocrx_word", "née"))
    ),
}


@needs_shared
@pytest.mark.parametrize(
    ("name", "line_count", "phrase"),
    [
        ("alto1-inch1200-float-subs.xml", 91, "intersection"),
        ("alto2-inch1200.xml", 94, "Ao. 1795"),
        ("alto2-pixel-subs.xml", 30, "übersichtlich"),
        ("alto2-prefixed-namespace-subs.xml", 358, "vientos"),
        ("alto3-mm10-subs.xml", 360, "excepté"),
        ("alto3-no-unit.xml", 3, "das verſprochene zu"),
        ("alto3-pixel-subs.xml", 37, "Heft 16, 1991"),
        ("alto3-tesseract.xml", 7, "Lorem ipsum dolor"),
        ("alto4-escriptorium-lines-only.xml", 25, "CHANT PREMIER. 11 Un rocher"),
        ("alto4-no-sp.xml", 20, "Die Zahl derer, welche"),
        ("alto4-pixel-subs.xml", 77, "prontamente;"),
        ("hocr-empty-words.html", 4, "Rhein-u. Moſelzeitung."),
        ("hocr-hyphen.html", 43, "eng verbunden mit"),
        ("hocr-multicolumn.hocr", 119, "Betriebsbeamte beiden"),
        ("hocr-newspaper.html", 142, "THE BIGGEST AND GREATEST"),
        ("page2013-words.xml", 23, "nicht nur alles unter"),
        ("page2018-reading-order.xml", 26, "79 men. Den andern Tag"),
        ("page2019-table.xml", 9, "1 2 3 4 5 6 7 8 9"),
        ("page2019-words.xml", 16, "breit 20 Zoll"),
    ],
)
def test_published_sample_files_are_parsed(name, line_count, phrase):
    texts = [
        layout.page_text
        for layout in read_layouts((DATA_DIRECTORY / "ocr-formats" / name).read_bytes())
    ]
    assert sum(len(text.lines) for text in texts) == line_count
    assert phrase in " ".join(word.text for text in texts for word in text.get_running_words())
    assert all(word.box == word.box.clamp_to(text.size) for text in texts for word in text.words)


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize(
    "encode",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b'\r\n<?xml version="1.0" encoding="UTF-8"?>\r\n' + data + b"\r\n",
        lambda data: data.replace(b"><", b">\r\n\t<"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: b'<?xml version="1.0" encoding="latin1"?>' + data.decode().encode("latin1"),
        lambda data: data.decode().encode("ascii", "xmlcharrefreplace"),
    ],
)
def test_encoding_and_whitespace_do_not_change_result(format, encode):
    assert read_text_file(FILES[format]).plain_text == "Straße née"
    assert read_text_file(encode(FILES[format])) == read_text_file(FILES[format])


@pytest.mark.parametrize("name", ["pixel", "mm10", "inch1200"])
def test_every_alto_unit_maps_to_same_canvas_box(name):
    text = read_text_file(build_alto(build_string("word", "100,0"), head=build_unit(name)))
    assert text.map_to_canvas(Size(500, 1000)).words[0].box == Box(50, 5, 40, 10)


def test_missing_page_size_is_inferred_only_when_unambiguous():
    image, word = Size(300, 400), build_string("word")
    assert read_text_file(build_alto(word, page="", space=format_box(0, 0, 700, 900))).size == Size(
        700, 900
    )
    assert read_text_file(build_alto(word, page="", space=format_box(5, 5)), image).size == image
    with pytest.raises(BadInputError, match="page size"):
        read_text_file(build_alto(word, page="", head=build_unit("mm10")), image)


@pytest.mark.parametrize(
    ("head", "hyphen", "tail", "substitute", "expected_head", "joined"),
    [
        ("har", '<HYP CONTENT="-"/>', "bour", "harbour", "har-", "harbour"),
        ("har", '<HYP CONTENT="&#173;"/>', "bour", "harbour", "har-", "harbour"),
        ("har", '<HYP CONTENT="¬"/>', "bour", "harbour", "har¬", "harbour"),
        ("har-", '<HYP CONTENT="-"/>', "bour", "", "har-", "harbour"),
        ("har", "", "bour,", "harbour", "har-", "harbour,"),
        ("Zuk-", "", "ker", "Zucker", "Zuc-", "Zucker"),
    ],
)
def test_alto_hyphenated_words_are_joined(head, hyphen, tail, substitute, expected_head, joined):
    first = (
        build_string(head, attributes=f'SUBS_TYPE="HypPart1" SUBS_CONTENT="{substitute}"') + hyphen
    )
    text = read_text_file(build_alto(first, build_string(tail, attributes='SUBS_TYPE="HypPart2"')))
    assert text.plain_text == f"{expected_head}\n{tail}"
    assert [word.text for word in text.get_running_words()] == [joined]


def test_alto_reading_order_overrides_document_order():
    blocks = "".join(
        f'<TextBlock ID="{name}"><TextLine>{build_string(name)}</TextLine></TextBlock>'
        for name in "abc"
    )
    order = '<OrderedGroup><ElementRef REF="c"/><ElementRef REF="a"/></OrderedGroup>'
    data = (
        f"<alto><ReadingOrder>{order}</ReadingOrder><Page {SIZE_ATTRIBUTES}>{blocks}</Page></alto>"
    )
    assert read_text_file(data.encode()).plain_text == "c\na\nb"


@pytest.mark.parametrize(
    "data",
    [
        build_alto(f'<String CONTENT="ab cdefghi" {format_box(10, 10, 100, 40)}/>'),
        build_page_xml(build_element("TextRegion", "", build_element("TextLine", "ab cdefghi"))),
        build_page_xml(build_element("TextRegion", "ab cdefghi")),
        build_hocr(build_span("ocr_line", "ab <em>cdef</em>ghi")),
    ],
)
def test_line_without_word_boxes_is_divided_proportionally(data):
    words = read_text_file(data).words
    assert [(word.text, word.box) for word in words] == [
        ("ab", Box(10, 10, 20, 40)),
        ("cdefghi", Box(40, 10, 70, 40)),
    ]


def test_combining_marks_have_no_width():
    composed, decomposed = (
        read_text_file(build_hocr(build_span("ocr_line", unicodedata.normalize(form, "été passé"))))
        for form in ("NFC", "NFD")
    )
    assert [word.box for word in composed.words] == [word.box for word in decomposed.words]


def test_right_to_left_line_starts_on_the_right():
    first, second = read_text_file(build_hocr(build_span("ocr_line", "שלום עולם"))).words
    assert first.box.x > second.box.x


def test_page_xml_line_text_overrides_word_text():
    words = build_element("Word", "tbe", right=40) + build_element("Word", "sea", left=60)
    text = read_text_file(
        build_page_xml(build_element("TextRegion", "", build_element("TextLine", "the sea", words)))
    )
    assert [(word.text, word.box.x) for word in text.words] == [("the", 10), ("sea", 60)]


def test_table_cells_are_read_once():
    cells = "".join(
        build_element("TableCell", text, build_element("TextLine", text)) for text in "ab"
    )
    assert (
        read_text_file(build_page_xml(build_element("TextRegion", "a b", cells))).plain_text
        == "a\nb"
    )


def test_layout_keeps_polygons_baselines_and_labels():
    tags = '<Tags><OtherTag ID="l" LABEL="HeadingLine"/></Tags>'
    shape = '<Shape><Polygon POINTS="1 2 30 4 5 60"/></Shape>'
    data = build_alto(shape + build_string(""), head=tags)
    line = read_layout(data.replace(b"<TextLine", b'<TextLine TAGREFS="l" BASELINE="25"')).lines[0]
    assert (line.text, line.label) == ("", "HeadingLine")
    assert line.polygon == ((1, 2), (30, 4), (5, 60))
    assert line.baseline == ((10, 25), (910, 25))


def test_hocr_from_tesseract_and_loose_html_is_parsed():
    word = "<span class='ocrx_word' title='bbox 1 2 30 40; x_wconf 1'><b>a&lt;&eacute;</b></span>"
    caption = build_span("ocr_caption", word)
    header = build_span("ocr_header", build_span("ocr_line", "next"))
    body = f"<p>{caption}<br><p>{header}"
    text = read_hocr(f"<div class='ocr_page' title='bbox 0 0 200 100'>{body}</div>")
    assert [(line.text, line.block) for line in text.lines] == [("a<é", 0), ("next", 1)]
    assert (text.words[0].box, text.words[0].confidence) == (Box(1, 2, 29, 38), 1)
    assert read_text_file(build_hocr(body)).plain_text == text.plain_text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\r\n", "empty"),
        (b"%PDF-1.4", "not well-formed"),
        (b"<html><body>Please sign in</body></html>", "not ALTO, hOCR or PAGE"),
        (FILES["alto"][:-30], "not well-formed"),
        (FILES["hocr"][:-30], "truncated"),
        (build_hocr("<br>é").decode().encode("latin1"), "UTF-8"),
        (build_hocr("<br>" + "<span>" * 2000 + build_span("ocr_line", "deep")), "cannot be read"),
        (build_alto(build_string("a", "left")), "'left' is not a number"),
        (build_alto(build_string("a", "nan")), "not within"),
        (build_alto(build_string("a", "1e99")), "not within"),
        (f"<alto><Page {SIZE_ATTRIBUTES}/><Page {SIZE_ATTRIBUTES}/></alto>".encode(), "2 pages"),
    ],
)
def test_invalid_file_error_names_the_cause(data, cause):
    with pytest.raises(BadInputError, match=cause):
        read_text_file(data)


def test_file_size_and_word_count_are_limited():
    with pytest.raises(LimitError, match="32 MB"):
        read_text_file(b" " * (MAX_TEXT_FILE_BYTES + 1))
    with pytest.raises(LimitError, match="100,000 words"):
        read_text_file(build_alto(build_string("a " * (MAX_WORDS_PER_PAGE + 1))))


def test_external_and_nested_entities_are_rejected(tmp_path):
    other = tmp_path / "other.txt"
    other.write_text("private")
    nested = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(9))
    for entities in (f'<!ENTITY e0 SYSTEM "{other.as_uri()}">', f'{nested}<!ENTITY e9 "a">'):
        data = f"<!DOCTYPE PcGts [{entities}]>".encode() + build_page_xml(
            build_element("TextRegion", "&e0;")
        )
        with pytest.raises(BadInputError, match="not well-formed"):
            read_text_file(data)


NUMBERS = ["", " ", "0", "-5", "1e9", "inf", "1,2", "1 2 3", "²"]
MARKUP = ["&#0;", "&amp;", "a-", "\u00ad", "<b>", "<SP/>", "<HYP/>"]
NAMES = ["HypPart1", "ocr_line", "ocr_page", "ocrx_word"]
FRAGMENTS = st.sampled_from(NUMBERS + MARKUP + NAMES)
HYPHENATED_ALTO = build_alto(
    build_string("a", attributes='SUBS_TYPE="HypPart1" SUBS_CONTENT="ab"')
    + f'<HYP CONTENT="-" {format_box(90)}/>',
    build_string("b", attributes='SUBS_TYPE="HypPart2"')
    + build_string(",", 90)
    + "<SP/>"
    + build_string("c", 200),
).replace(b"<TextLine", b'<TextLine BASELINE="1 2 3 4"')


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.sampled_from([*FILES.values(), HYPHENATED_ALTO]),
    st.lists(st.tuples(st.integers(0, 500), FRAGMENTS | st.text(max_size=3)), max_size=4),
)
def test_corrupt_file_gives_valid_text_or_is_rejected(data, edits):
    parts = re.split(r"""((?<=["'>])[^"'<>=]*(?=["'<])|\d+)""", data.decode())
    for index, fragment in edits:
        parts[index % (len(parts) // 2) * 2 + 1] = fragment
    with contextlib.suppress(BadInputError):
        text = read_text_file("".join(parts).encode())
        for word in text.words:
            assert word.text.split() == [word.text]
            assert word.box == word.box.clamp_to(text.size)
            assert 0 <= word.confidence <= 100
