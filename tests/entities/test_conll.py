import gzip

import pytest

from models.entities.spans import EntitySpan, Sentence
from models.entities.tagger import load_tagger
from models.errors import BadInputError
from workers.training.tagger.conll import read_labelled_sentences, tag_conll_lines
from workers.training.tagger.embeddings import read_glove_vectors
from workers.training.tagger.metrics import evaluate_spans
from workers.training.tagger.partial_labels import drop_unlabelled_sections, find_unlabelled_types

TOKENS = ["James", "Cook", "left", "Plymouth", "England", "#"]
SENTENCE = Sentence(
    TOKENS, [EntitySpan("PER", 0, 2), EntitySpan("LOC", 3, 4), EntitySpan("LOC", 4, 5)]
)
SCHEMES = {
    "IOB1": "I-PER I-PER O I-LOC B-LOC O",
    "IOB2": "B-PER I-PER O B-LOC B-LOC O",
    "IOBES": "B-PER E-PER O S-LOC S-LOC O",
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("row", ["{}\t{}\n", "{} NNP B-NP {}\n", "{}  {} \r\n"])
def test_tag_schemes_and_column_layouts_give_same_result(tmp_path, scheme, row):
    rows = "".join(map(row.format, TOKENS, SCHEMES[scheme].split(), strict=False))
    text = f"\ufeff-DOCSTART- -X- -X- O\n\n{rows}\n\n-DOCSTART- O\n{rows.rstrip()}"
    (tmp_path / "a.txt").write_bytes(text.encode())
    (tmp_path / "b.gz").write_bytes(gzip.compress(text.encode()))
    assert read_labelled_sentences(tmp_path) == [SENTENCE] * 4


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a", b"James B-PER\nMonday B-DATE\n", "line 2"),
        ("a", b"James B-PER\n\nCook\n", "line 3"),
        ("a", "Zürich B-LOC".encode("latin-1"), "not UTF-8"),
        ("a", b"\n\n", "no sentences"),
        ("a.gz", gzip.compress(b"James B-PER", mtime=0)[:-5], "gzip"),
    ],
)
def test_invalid_conll_file_reports_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(BadInputError, match=message):
        read_labelled_sentences(tmp_path / name)


def test_tagged_lines_match_the_input_line_for_line(historical):
    text = "-DOCSTART- -X- O O\n\nJames NNP\nCook\nleft\nPly\n¬\nmouth\n.\n\n\n#\n"
    assert list(tag_conll_lines(text, load_tagger(historical))) == [
        *["-DOCSTART-\tO", "", "James\tB-PER", "Cook\tI-PER", "left\tO"],
        *["Ply\tB-LOC", "¬\tI-LOC", "mouth\tI-LOC", ".\tO", "", "", "#\tO"],
    ]


def test_overlaps_are_matched_one_to_one_and_by_type():
    predicted = [
        Sentence(
            TOKENS, [EntitySpan("PER", 0, 1), EntitySpan("PER", 1, 2), EntitySpan("ORG", 3, 4)]
        )
    ]
    predicted[0].spans.append(EntitySpan("LOC", 4, 5))
    overlap, strict = (
        evaluate_spans([SENTENCE], predicted, strict=strict) for strict in (False, True)
    )
    assert (overlap.precision, overlap.recall) == (2 / 4, 2 / 3)
    assert strict.f1 == pytest.approx(2 / 7)
    assert evaluate_spans([SENTENCE], predicted, ["LOC"], strict=True).precision == 1


def test_unlabelled_sections_and_types_are_detected():
    unlabelled, no_entities = Sentence(TOKENS), Sentence(["It", "rained"])
    corpus = [SENTENCE, no_entities, SENTENCE, unlabelled, no_entities, SENTENCE]
    assert drop_unlabelled_sections([corpus]) == [[SENTENCE, no_entities, SENTENCE, SENTENCE]]
    with_organizations = [
        Sentence(
            TOKENS, [EntitySpan("ORG", 0, 2), EntitySpan("LOC", 3, 4), EntitySpan("PER", 4, 5)]
        )
    ]
    assert find_unlabelled_types([corpus, with_organizations]) == [{"ORG"}, set()]


def test_glove_file_is_read_with_or_without_header(tmp_path):
    file = tmp_path / "vectors.txt"
    for header in ("", "3 2\n"):
        file.write_text(f"{header}the 1 -1\n. . . 1 1\nparis -1 1\n")
        vectors = read_glove_vectors(file)
        assert vectors.vocabularies == [[" the", " paris"]]
        assert (vectors.quantized / vectors.quantized.max()).tolist() == [[1, -1], [-1, 1]]
    uneven = "the 1 2\nparis 1\n", "the 1 2\n1914 1\n", "the 0.1\nparis 0.1 0.2\n"
    for broken in (*uneven, "the 1 2\nparis nan 1\n", "the\n", ""):
        file.write_text(broken)
        with pytest.raises(BadInputError, match=r"vectors\.txt"):
            read_glove_vectors(file)


def test_tab_separated_token_may_contain_spaces(tmp_path, historical):
    text = "from\tO\nNew York\tB-LOC\nto O\t\n"
    (file := tmp_path / "tokens.conll").write_text(text)
    assert read_labelled_sentences(file) == [
        Sentence(["from", "New York", "to"], [EntitySpan("LOC", 1, 2)])
    ]
    lines = tag_conll_lines(text, load_tagger(historical))
    assert [line.split("\t")[0] for line in lines] == ["from", "New York", "to"]
