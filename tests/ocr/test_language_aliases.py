import pytest

from manifests.language_tags import get_language_tag
from models.text.language_aliases import get_base_language
from models.text.stop_words import get_stop_words


@pytest.mark.parametrize(
    ("code", "base_language", "tag", "stop_word"),
    [
        ("deu", "deu", "de", "und"),
        ("frk", "deu", "de-Latf", "und"),
        ("deu_latf", "deu", "de-Latf", "und"),
        ("deu_frak", "deu", "de", "und"),
        ("enm", "enm", "enm", "the"),
        ("frm", "frm", "frm", "les"),
        ("ita_old", "ita_old", "it", "della"),
    ],
)
def test_code_resolves_to_base_language_tag_and_stop_words(code, base_language, tag, stop_word):
    assert get_base_language(code) == base_language
    assert get_language_tag(code) == tag
    assert stop_word in get_stop_words(code, ())
