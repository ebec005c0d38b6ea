"""The search key and its offsets."""

import pytest

from models.text.search_key import build_search_key, get_text_key


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("Dñe la- bia mea aꝑies.", "Domine labia mea aperies"),
        ("dne michi nichil", "Domine, mihi nihil"),
        ("ihesum xpristum", "Jesum Christum"),
        ("ineternũ ⁊ cũ scõ", "in aeternum et cum sancto"),
        ("gracia ymnus dampnare", "gratia hymnus damnare"),
        ("tẽptatiõe atq;", "temptatione atque"),
    ],
)
def test_spellings_of_one_text_have_one_key(written: str, normal: str) -> None:
    assert get_text_key(written) == get_text_key(normal)


def test_numbers_and_distinct_words_keep_distinct_keys() -> None:
    texts = ["100", "10", "deus", "meus", "scis", "слово"]
    assert len(set(map(get_text_key, texts)) - {""}) == len(texts)


def test_key_offsets_map_to_words() -> None:
    key = build_search_key(["¶", "Dñe", ".", "la", "bia", ":", "mea"])
    start = key.text.index("labia")
    assert key.get_word_range(start, start + 5) == (3, 5)
    assert key.get_word_range(0, 1) == (1, 2)
    assert key.get_word_range(0, len(key.text)) == (1, 7)
