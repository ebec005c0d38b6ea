import numpy as np
import pytest

from models.htr.beam_search import decode_characters
from models.htr.language_model import CONTEXT_MASK, CharacterNgramModel

ALPHABET = " dimnosu"


def build_logits(*choices):
    """Each frame's probability is split equally among its characters; `_` is the blank."""
    logits = np.full((len(choices), len(ALPHABET) + 1), -20, np.float32)
    for frame, characters in enumerate(choices):
        logits[frame, [f"{ALPHABET}_".index(character) for character in characters]] = 0
    return logits


def build_ngram_model(*lines):
    return CharacterNgramModel.create_empty().extend_with_lines(lines, ALPHABET)


def join_characters(characters):
    return "".join(character.text for character in characters)


def test_repeated_labels_collapse_unless_separated_by_blank():
    decoded = decode_characters(build_logits(*"_mmii_s_s_"), build_ngram_model("dominus"))
    assert join_characters(decoded) == "miss"
    assert [character.frame for character in decoded] == [1, 3, 6, 8]


@pytest.mark.parametrize("word", ["dominus", "domiuns"])
def test_ngrams_disambiguate_minims_and_keep_probabilities(word):
    decoded = decode_characters(
        build_logits(*"domi", "nu", "_", "nu", "s"), build_ngram_model(*[word] * 9)
    )
    assert join_characters(decoded) == word
    assert [round(character.probability, 1) for character in decoded] == [1, 1, 1, 1, 0.5, 0.5, 1]


def test_saved_counts_can_be_loaded_and_extended(tmp_path):
    build_ngram_model(*["dominus"] * 9).save_file(tmp_path / "ngrams.npz")
    extended = CharacterNgramModel.load_file(tmp_path / "ngrams.npz").extend_with_lines(
        ["dux"] * 9, ALPHABET + "x"
    )
    after_d = extended.get_next_probabilities(ALPHABET.index("d") + 1)
    assert {extended.alphabet[label] for label in np.argsort(after_d)[-2:]} == {"o", "u"}
    assert after_d.sum() == pytest.approx(1)
    assert after_d.min() > 0


def test_text_scores_equal_the_next_character_probabilities():
    ngrams, text = build_ngram_model(*["dominus dominum"] * 3, "modus"), "domino sumus dominus"
    context, expected = ALPHABET.index(" ") + 1, []
    for label in map(ALPHABET.index, text):
        expected.append(ngrams.get_next_probabilities(context)[label])
        context = (context << 8 | label + 1) & CONTEXT_MASK
    assert np.exp(ngrams.compute_log_probabilities(text)) == pytest.approx(expected, rel=1e-4)
