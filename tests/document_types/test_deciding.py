import itertools
import json
import math
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from models.document_types import dempster_shafer
from models.document_types.decision import combine_evidence, decide_document_type
from models.document_types.schema import DocumentTypes
from models.errors import BadInputError, LimitError
from tests.support.server import run_rubricator

PAPER_TYPES = DocumentTypes(
    {"t1": ("logo", "twelve_point"), "t2": ("barcode",), "t3": ("twelve_point", "barcode")}
)
CASE_1 = {"logo": 0.1, "twelve_point": 0.8, "barcode": 0.7}
CASE_2 = {"logo": 0.2, "twelve_point": 0.7, "barcode": 0.5}


def approximate_published(values):
    return pytest.approx(values, abs=0.0056)


@pytest.mark.parametrize(
    ("scores", "belief", "plausibility", "compromise", "mean"),
    [
        (CASE_1, [0.03, 0, 0.54], [0.32, 0.19, 0.97], [0.18, 0.10, 0.75], [0.40, 0.60, 0.80]),
        (CASE_2, [0.11, 0, 0.31], [0.56, 0.27, 0.89], [0.33, 0.13, 0.60], [0.47, 0.53, 0.67]),
    ],
)
def test_beliefs_match_published_table_1(scores, belief, plausibility, compromise, mean):
    result = decide_document_type(PAPER_TYPES, scores)
    assert result.decision == "t3"
    rows = {"belief": belief, "plausibility": plausibility, "compromise": compromise}
    for rule, published in rows.items():
        assert [value.get_score(rule) for value in result.types.values()] == approximate_published(
            published
        )
    fuzzy = decide_document_type(replace(PAPER_TYPES, model="mean"), scores)
    assert [value.belief for value in fuzzy.types.values()] == approximate_published(mean)


@pytest.mark.parametrize(
    ("scores", "uncertain", "closed", "fuzzy"),
    [
        (CASE_1, [0.03, 0, 0.54, 0.23, 0.14, 0.06], [0.04, 0.19, 0.77], [0.22, 0.33, 0.44]),
        (CASE_2, [0.11, 0, 0.31, 0.31, 0.13, 0.13], [0.15, 0.26, 0.60], [0.28, 0.32, 0.40]),
    ],
)
def test_masses_match_published_table_2(scores, uncertain, closed, fuzzy):
    columns = (0b001, 0b010, 0b100, 0b101, 0b110, 0b111)
    for model, published in (("uncertain", uncertain), ("closed", [*closed, 0, 0, 0])):
        masses = combine_evidence(replace(PAPER_TYPES, model=model), scores).masses
        assert [masses.get(types, 0) for types in columns] == approximate_published(published)
    means = [
        value.belief
        for value in decide_document_type(replace(PAPER_TYPES, model="mean"), scores).types.values()
    ]
    assert [mean / sum(means) for mean in means] == approximate_published(fuzzy)


def test_fuzzy_minimum_matches_published_example():
    result = decide_document_type(
        replace(PAPER_TYPES, model="min"), {"logo": 0.9, "twelve_point": 0.8, "barcode": 0.1}
    )
    assert [value.belief for value in result.types.values()] == pytest.approx([0.8, 0.1, 0.1])


@pytest.mark.parametrize(
    ("rule", "decisions"),
    [
        ("belief", ["t3", "t3"]),
        ("plausibility", ["t3", "t3"]),
        ("compromise", ["t3", "t3"]),
        ("absolute", ["t3", "ambiguous"]),
    ],
)
def test_only_absolute_rule_rejects_overlapping_intervals(rule, decisions):
    types = replace(PAPER_TYPES, rule=rule)
    assert [decide_document_type(types, case).decision for case in (CASE_1, CASE_2)] == decisions


@pytest.mark.parametrize(
    ("scores", "decision", "message"),
    [
        ({}, "unknown", "Not measured: logo, twelve_point, barcode."),
        (dict.fromkeys(CASE_1, 0.05), "unknown", "too little evidence"),
        ({"twelve_point": 0.9}, "ambiguous", "does not separate t1, t3"),
        ({"logo": 1, "barcode": 1}, "conflict", "barcode (1.00) supports t2, t3."),
    ],
)
@pytest.mark.parametrize("model", ["uncertain", "closed"])
def test_undecided_page_scores_zero_with_explanation(model, scores, decision, message):
    result = decide_document_type(replace(PAPER_TYPES, model=model), scores)
    assert (result.decision, result.to_classification("types").score) == (decision, 0)
    assert message in result.explanation


def test_negated_characteristic_distinguishes_subset_type():
    scores = {"logo": 0, "twelve_point": 0.05, "barcode": 0.9}
    assert decide_document_type(PAPER_TYPES, scores).decision == "ambiguous"
    types = DocumentTypes(PAPER_TYPES.types | {"t2": ("barcode", "not twelve_point")})
    assert decide_document_type(types, scores).decision == "t2"


@pytest.mark.parametrize("scores", [{"stamp": 0.5}, {"logo": 1.5}, {"logo": math.nan}])
def test_invalid_scores_are_rejected(scores):
    with pytest.raises(BadInputError, match=next(iter(scores))):
        decide_document_type(PAPER_TYPES, scores)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 14), st.floats(0.01, 0.99)), min_size=1, max_size=6))
def test_combination_matches_brute_force(focal_sets):
    sources = [{types: mass, 15: 1 - mass} for types, mass in focal_sets]
    expected = dict.fromkeys(range(16), 0.0)
    for choice in itertools.product(*(source.items() for source in sources)):
        common = 15
        for types, _ in choice:
            common &= types
        expected[common] += math.prod(mass for _, mass in choice)
    conflict = expected.pop(0)
    fusion = dempster_shafer.combine_masses(sources, 15)
    assert fusion.conflict == pytest.approx(conflict, abs=1e-9)
    for types, mass in expected.items():
        assert fusion.masses.get(types, 0) == pytest.approx(mass / (1 - conflict))


def test_many_conflicting_sources_do_not_underflow():
    sources = [{1 + index % 2: 1 - 1e-6, 3: 1e-6} for index in range(401)]
    assert dempster_shafer.combine_masses(sources, 3).compute_beliefs(2) == pytest.approx(
        [1, 0], abs=1e-5
    )


def test_too_many_focal_sets_are_rejected():
    names, random = [f"c{index}" for index in range(40)], Random(0)
    types = DocumentTypes({f"t{index}": tuple(random.sample(names, 36)) for index in range(100)})
    with pytest.raises(LimitError, match="closed"):
        decide_document_type(types, dict.fromkeys(names, 0.5))
    assert (
        decide_document_type(replace(types, model="closed"), dict.fromkeys(names, 0.5)).decision
        == "ambiguous"
    )


def test_evidence_command_accepts_grouped_and_repeated_scores(tmp_path):
    file = tmp_path / "types.toml"
    lines = (f"{name} = {json.dumps(value)}" for name, value in PAPER_TYPES.types.items())
    file.write_text("\r\n".join(["[types]", *lines]), encoding="utf-8-sig")
    scores = ("--score", "logo=0.1", "twelve_point=0.8", "--score", "barcode=0.7")
    output = json.loads(run_rubricator("evidence", file, *scores, "--json").stdout)
    assert output["decision"] == "t3"
    assert output["types"]["t3"] == approximate_published({"belief": 0.54, "plausibility": 0.97})
    assert "Use NAME=VALUE" in run_rubricator("evidence", file, "--score", "logo=0,5").stderr
