import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from msgspec.structs import replace

from manifests.language_tags import get_language_tag
from manifests.text.alto_writer import write_alto
from manifests.text.escaping import replace_control_characters
from manifests.text.format_detection import read_layouts, read_text_file
from manifests.text.hocr_writer import write_hocr
from manifests.text.page_xml_writer import write_page_xml
from manifests.text.plain import write_text
from models.page import Box, Line, Mention, PageText, Size, Word
from tests.support.shared import DATA_DIRECTORY, needs_shared
from tests.support.volumes import build_page_text

WRITERS = [write_alto, write_hocr, write_page_xml]
TEXT = build_page_text("""We left the har-
bour of <b>Leith</b> & ]]> ab¬
ge¬
sehen

שלום עולם
"a" &amp; 'b' 𝔄 --""")


@pytest.fixture(scope="module")
def alto_schema(tmp_path_factory):
    xlink = tmp_path_factory.mktemp("schema") / "xlink.xsd"
    xlink.write_text(
        '<schema xmlns="http://www.w3.org/2001/XMLSchema"'
        ' targetNamespace="http://www.w3.org/1999/xlink">'
        '<attributeGroup name="simpleLink"/></schema>'
    )
    schema = etree.parse(DATA_DIRECTORY / "ocr-formats" / "alto-4-4.xsd")
    schema.find("{*}import").set("schemaLocation", xlink.as_uri())
    return etree.XMLSchema(schema)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("text", [TEXT, build_page_text("")])
def test_written_document_round_trips(write, text):
    data = write(text, 'a "b"; bbox 1 1 2 2 <&>.jpg', "Reader <1> & \x00")
    etree.fromstring(data)
    actual = read_text_file(data)
    lines = tuple(replace(line, baseline=()) for line in actual.lines)  # Estimated by the writer.
    assert replace(actual, lines=lines) == replace(text, language=None)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(st.characters() | st.sampled_from("<>&\"'\x00\x0c\x1b\ud800\uffff"), min_size=1))
def test_arbitrary_characters_are_escaped(characters):
    box = Box(0, 0, 900, 20)
    text = PageText(Size(1000, 100), (Line((Word(f"a{characters}z", box),), box),))
    expected = replace_control_characters(f"a{characters}z").split()
    for write in WRITERS:
        data = write(text, characters, characters)
        etree.fromstring(data)
        assert "".join(read_text_file(data).plain_text.split()) == "".join(expected)
    assert [row.split() for row in write_text(text).decode().splitlines()] == [expected]


def test_control_characters_become_visible():
    assert write_text(build_page_text("a\x00b\x1b[2J")).decode() == "a␀b␛[2J\n"


@needs_shared
def test_alto_is_schema_valid(alto_schema):
    box = Box(1, 1, 9, 9)
    corrected = Line((Word("the", box, original="t<e"),), box, creator="an editor")
    samples = sorted((DATA_DIRECTORY / "ocr-formats").glob("*.*ml"))
    assert samples
    texts = [
        TEXT,
        build_page_text(""),
        replace(TEXT, lines=(corrected, Line((), box)), language="frk"),
    ]
    texts += [layout.page_text for file in samples for layout in read_layouts(file.read_bytes())]
    for text in texts:
        data = write_alto(text, "a.jpg", "Reader", mentions=[Mention("LOC", "a & b", 0, 2)])
        alto_schema.assertValid(etree.fromstring(data))


def test_alto_marks_hyphenation_and_mentions():
    root = etree.fromstring(write_alto(TEXT, mentions=[Mention("LOC", "harbour", 3, 5)]))
    parts = [
        (word.get("CONTENT"), word.get("SUBS_TYPE"), word.get("SUBS_CONTENT"))
        for word in root.iterfind(".//{*}String[@TAGREFS='name1']")
    ]
    assert parts == [("har", "HypPart1", "harbour"), ("bour", "HypPart2", "harbour")]
    assert root.find(".//{*}NamedEntityTag[@ID='name1']").get("TYPE") == "place"


def test_alto_spaces_lie_between_overlapping_words():
    words = tuple(Word("a", Box(x, 0, 30, 10)) for x in (0, 30, 50, 100))
    data = write_alto(PageText(Size(200, 10), (Line(words, Box(0, 0, 130, 10)),)))
    parts = list(etree.fromstring(data).find(".//{*}TextLine"))
    parts = [part for part in parts if not part.tag.endswith("Shape")]
    x_positions = [int(part.get("HPOS")) for part in parts]
    assert len(x_positions) == 7 and x_positions == sorted(set(x_positions))
    assert all(int(part.get("WIDTH")) > 0 and part.get("HEIGHT") == "10" for part in parts)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "The ship's (in the har-\nbour), cost £1,200;\n\nand so on.\n"),
        ({"punctuation": False}, "The ship's in the harbour\ncost £1,200\n\nand so on\n"),
        ({"stop_words": False}, "ship's ( harbour),\ncost £1,200;\n\n.\n"),
        ({"stop_words": False, "punctuation": False}, "ship's harbour\ncost £1,200\n"),
    ],
)
def test_plain_text_options(options, expected):
    text = build_page_text("The ship's (in the har-\nbour), cost £1,200;\n\nand so on.")
    assert write_text(text, **options).decode() == expected


@pytest.mark.parametrize(
    ("language", "row", "expected"),
    [
        ("fra", "L’homme eſt à Paris qu'il aime aujourd'hui", "homme Paris aime aujourd'hui"),
        ("frk", "Daß die Welt vnd der Krieg", "Welt Krieg"),
        ("eng", "the war—and the world", "war world"),
        ("eng", "men die in war", "men die war"),
        (None, "et uerbum erat apud deum", "uerbum deum"),
        ("ell", "the λόγος", "the λόγος"),
    ],
)
def test_stop_words_depend_on_language(language, row, expected):
    text = build_page_text(row, language=language)
    assert write_text(text, stop_words=False, punctuation=False).decode() == f"{expected}\n"


def test_language_codes_map_to_bcp47_tags():
    codes = ["eng+lat", "frk", "chi_sim_vert", "Fraktur", 'a"b', None]
    assert list(map(get_language_tag, codes)) == ["en", "de-Latf", "zh-Hans", None, None, None]
