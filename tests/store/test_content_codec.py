from hypothesis import given, settings
from hypothesis import strategies as st

from models.page import Box, Line, Mention, PageContent, PageText, Size, Word
from store.db.content_codec import PageColumns, compress_columns, decompress_columns

NUMBER = st.integers(-100_000, 100_000)
OPTIONAL_TEXT = st.none() | st.text()


def build_struct_strategy(struct_type, *fields):
    """Require a strategy for every field, so that new model fields get storage tests."""
    assert len(fields) == len(struct_type.__struct_fields__)
    return st.builds(struct_type, *fields)


def build_tuple_strategy(strategy):
    return st.lists(strategy, max_size=5).map(tuple)


BOX = build_struct_strategy(Box, NUMBER, NUMBER, NUMBER, NUMBER)
WORD = build_struct_strategy(Word, st.text(), BOX, NUMBER, OPTIONAL_TEXT)
LINE = build_struct_strategy(
    Line,
    build_tuple_strategy(WORD),
    BOX,
    NUMBER,
    NUMBER,
    OPTIONAL_TEXT,
    build_tuple_strategy(st.tuples(NUMBER, NUMBER)),
)
TEXT = build_struct_strategy(
    PageText, build_struct_strategy(Size, NUMBER, NUMBER), build_tuple_strategy(LINE), OPTIONAL_TEXT
)
MENTION = build_struct_strategy(
    Mention, st.just("PER"), st.text(), NUMBER, NUMBER, NUMBER, OPTIONAL_TEXT, st.text()
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    build_struct_strategy(PageContent, TEXT, build_tuple_strategy(MENTION), st.text(), st.text()),
    st.integers(0, 6),
)
def test_content_and_box_slices_survive_round_trip(content, start):
    columns = decompress_columns(compress_columns(PageColumns.from_content(content)))
    assert columns.to_content() == content
    expected_words = content.text.words[start : start + 3]
    assert columns.get_boxes(start, start + 3) == [word.box for word in expected_words]
