import itertools
import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from models.entities.crf import TRANSITION_PENALTIES, compute_marginals, decode_viterbi
from models.entities.page_tagging import (
    get_skip_reason,
    select_tagger_for_language,
    tag_page,
    tag_text,
)
from models.entities.spans import TAGS
from models.entities.tagger import load_tagger
from models.registry import ModelRegistry
from tests.support.shared import DATA_DIRECTORY, needs_shared
from tests.support.volumes import build_page_text
from workers.training.tagger.conll import read_labelled_sentences
from workers.training.tagger.metrics import evaluate_spans

VOYAGE = "On the next morning James Cook sailed from Plymouth with ninety men."


def tag_names(text, model, language="eng"):
    return [(name.text, name.type) for name in tag_page(build_page_text(text, language), model)]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("eng", VOYAGE, [("James Cook", "PER"), ("Plymouth", "LOC")]),
        ("eng", VOYAGE.upper(), [("JAMES COOK", "PER"), ("PLYMOUTH", "LOC")]),
        (
            "fra",
            "Hier, Victor Hugo a quitté l'Angleterre pour rentrer à Paris.",
            [("Victor Hugo", "PER"), ("Angleterre", "LOC"), ("Paris", "LOC")],
        ),
        (
            "frk",
            "Geſtern iſt Richard Wagner aus Dresden nach Muͤnchen abgereiſt.",
            [("Richard Wagner", "PER"), ("Dresden", "LOC"), ("Muͤnchen", "LOC")],
        ),
    ],
)
def test_mentions_preserve_original_spelling(historical, language, text, expected):
    assert tag_names(text, historical, language) == expected


def test_mention_spans_line_breaks_and_hyphenation(historical):
    page = build_page_text(
        "On the next morning James\nCook sailed from Ply-\nmouth, with ninety men."
    )
    predicted = tag_page(page, historical)
    assert [name.text for name in predicted] == ["James Cook", "Plymouth"]
    assert [[word.text for word in page.words[name.start : name.end]] for name in predicted] == [
        ["James", "Cook"],
        ["Ply-", "mouth,"],
    ]


def test_mention_does_not_span_blocks(historical):
    page = build_page_text("The letter was signed by James\nCook sailed from the port that day.")
    lines = tuple(replace(line, block=block) for block, line in enumerate(page.lines))
    predicted = tag_page(replace(page, lines=lines), historical)
    assert predicted
    assert all(name.end <= 6 or name.start >= 6 for name in predicted)


def test_low_confidence_lines_are_skipped_and_reported(historical):
    page = build_page_text(f"Lcndcn Parls Wllliam Smlth of Berlln\n{VOYAGE}")
    noise = tuple(replace(word, confidence=20) for word in page.lines[0].words)
    page = replace(page, lines=(replace(page.lines[0], words=noise), page.lines[1]))
    predicted = tag_page(page, historical)
    assert [page.words[name.start].text for name in predicted] == ["James", "Plymouth"]
    assert "1 of 2 lines" in get_skip_reason(page, historical)
    assert get_skip_reason(build_page_text(VOYAGE), historical) is None


def test_unsupported_language_is_skipped_until_tagger_is_trained(historical, tmp_path):
    page, registry = build_page_text("Caesar in Galliam venit.", "lat"), ModelRegistry(tmp_path)
    assert tag_page(page, select_tagger_for_language("lat", registry)) == ()
    assert "--lang lat" in get_skip_reason(page, select_tagger_for_language("lat", registry))

    with registry.create_model("tagger", "latin") as model_directory:
        shutil.copytree(historical.directory, model_directory, dirs_exist_ok=True)
        metadata = json.loads((model_directory / "tagger.json").read_text()) | {
            "languages": ["lat"]
        }
        (model_directory / "tagger.json").write_text(json.dumps(metadata))
    assert [select_tagger_for_language(code, registry).name for code in ("lat", "eng")] == [
        "latin",
        "historical",
    ]
    assert get_skip_reason(page, select_tagger_for_language("lat", registry)) is None


def test_a_blank_page_has_no_names(historical):
    assert tag_names("", historical) == []


def test_entities_are_found_across_window_boundaries(historical):
    text = " ".join([VOYAGE] * 300)
    predicted = tag_text(text, historical)
    assert [text[name.start : name.end] for name in predicted] == ["James Cook", "Plymouth"] * 300


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n  "])
def test_entity_offsets_refer_to_original_text(historical, line_end):
    text = "On the next morn-\ning James\nCook sailed from Ply-\nmouth.".replace("\n", line_end)
    assert [(name.text, text[name.start : name.end]) for name in tag_text(text, historical)] == [
        ("James Cook", f"James{line_end}Cook"),
        ("Plymouth", f"Ply-{line_end}mouth"),
    ]


PIECES = [
    "Paris",
    "Mr.",
    "John",
    "in",
    "-",
    "¬",
    "\u00ad",
    "¨",
    "\u0301",
    "\xa0",
    "_",
    "ﬁ",
    "𝔄",
    ".",
]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3), min_size=1)))
def test_spans_are_ordered_and_in_bounds_for_any_tokens(historical, pieces):
    sentences = [["".join(token) for token in sentence] for sentence in pieces]
    for tokens, spans in load_tagger(historical).label_sentences(sentences):
        edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(tokens)]
        assert edges == sorted(edges)
    text = "\n".join(" ".join(sentence) for sentence in sentences)
    assert all(0 <= name.start < name.end <= len(text) for name in tag_text(text, historical))
    page = build_page_text(text)
    assert all(name.end <= len(page.words) for name in tag_page(page, historical))


def test_crf_decoding_matches_brute_force():
    random = np.random.default_rng(0)
    emissions = random.normal(0, 2, (1, 3, len(TAGS))).astype(np.float32)
    transitions = (
        random.normal(0, 1, TRANSITION_PENALTIES.shape).astype(np.float32) + TRANSITION_PENALTIES
    )
    paths = np.array(list(itertools.product(range(len(TAGS)), repeat=3)))
    scores = emissions[0, range(3), paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    probabilities = np.exp(scores) / np.exp(scores).sum()
    assert decode_viterbi(emissions, transitions)[0].tolist() == paths[scores.argmax()].tolist()
    marginals = [np.bincount(paths[:, token], probabilities) for token in range(3)]
    assert compute_marginals(emissions, transitions)[0] == pytest.approx(
        np.array(marginals), abs=1e-5
    )


@needs_shared
@pytest.mark.parametrize(("language", "min_f1"), [("en", 0.65), ("fr", 0.75), ("de", 0.65)])
def test_bundled_tagger_f1_on_historical_newspapers(historical, language, min_f1):
    expected = read_labelled_sentences(DATA_DIRECTORY / f"entities/hipe2020-{language}/dev.tsv.gz")
    predicted = load_tagger(historical).label_sentences([sentence.tokens for sentence in expected])
    assert evaluate_spans(expected, predicted, ("PER", "LOC", "ORG"), strict=False).f1 >= min_f1


@pytest.mark.parametrize("mtimes", list(itertools.permutations((1000, 2000, 3000))))
@pytest.mark.parametrize(
    "dates",
    [
        {"legacy": None, "new": "2026-02-01T00:00:00Z", "old": "2026-01-01T00:00:00Z"},
        {"first": None, "middle": None, "new": None},
    ],
    ids=["by date", "by name"],
)
def test_tagger_selection_ignores_modification_times(tmp_path, mtimes, dates):
    registry = ModelRegistry(tmp_path)
    for (name, trained_at), mtime in zip(dates.items(), mtimes, strict=True):
        metadata = {"languages": ["lat"], "transitions": []}
        metadata |= {"trained_at": trained_at} if trained_at else {}
        with registry.create_model("tagger", name) as model_directory:
            (model_directory / "tagger.json").write_text(json.dumps(metadata))
        for path in (tmp_path / "tagger" / name, tmp_path / "tagger" / name / "tagger.json"):
            os.utime(path, (mtime, mtime))
    assert select_tagger_for_language("lat", registry).name == "new"
