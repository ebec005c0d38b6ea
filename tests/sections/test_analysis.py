import textwrap

import pytest

from models.sections.analysis import NO_SECTION, analyze_lines
from tests.support.books_of_hours import BOOK, add_errors, build_labelled_lines, get_text_lines

CHRONICLE = textwrap.wrap(
    "Eodem anno rex cum magno exercitu Rhenum transiit et castra Saxonum obsedit. " * 150, 40
)


def list_ids(lines):
    return [match.text.id for match in analyze_lines(lines).occurrences]


@pytest.mark.parametrize("error_rate", [0, 0.15])
@pytest.mark.parametrize(
    "parts", [BOOK, BOOK[5:] + BOOK[2:5] + BOOK[:2]], ids=["bound", "misbound"]
)
def test_sections_hours_and_psalms_are_found(parts, error_rate):
    labelled = build_labelled_lines(parts)
    analysis = analyze_lines(add_errors([row[0] for row in labelled], error_rate))
    correct = [label == row[1:] for label, row in zip(analysis.labels, labelled, strict=True)]
    assert sum(correct) / len(correct) > 0.95
    expected = [name for part in parts for name in part[2].split() if name.startswith("psalm")]
    assert [match.text.id for match in analysis.occurrences if match.text.psalm] == expected


def test_abbreviated_text_without_initials_is_identified():
    lines = [
        "audate dñm om̃s gentes lau",
        "date eũ om̃s ppl̃i",
        "m̃ cõfirmata ẽ suꝑ nos mĩa",
        "eiꝰ ⁊ ueritas dñi manet ĩ",
        "eternũ",
    ]
    assert list_ids(lines) == ["psalm-116"]


def test_antiphon_that_quotes_a_psalm_is_not_that_psalm():
    assert list_ids([*get_text_lines("psalm-6"), *get_text_lines("psalm-50")[9:12]]) == ["psalm-6"]


def test_psalm_cited_by_incipit_is_marked():
    lines = [row[0] for row in build_labelled_lines(BOOK[1:3])]
    lines.insert(-len(get_text_lines("o-gloriosa-domina")), "ps Deus misereatur nostri")
    cited = [match.text.psalm for match in analyze_lines(lines).occurrences if match.is_cited]
    assert cited == [66]


@pytest.mark.parametrize(
    ("lines", "text_count"),
    [
        ([], 0),
        (["", "\0", "…"], 0),
        (CHRONICLE, 0),
        (CHRONICLE + get_text_lines("psalm-129"), 1),
        ([line for number in range(1, 21) for line in get_text_lines(f"psalm-{number}")], 20),
    ],
    ids=["empty", "no-letters", "chronicle", "quotation", "psalter"],
)
def test_other_books_get_no_sections(lines, text_count):
    analysis = analyze_lines(lines)
    assert analysis.labels == [NO_SECTION] * len(lines)
    assert len(analysis.occurrences) == text_count


def test_paragraph_on_one_line_is_identified():
    assert list_ids([" ".join(get_text_lines("psalm-50"))]) == ["psalm-50"]
