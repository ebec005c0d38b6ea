"""Approximate matching: ranking, marking, page turns, and agreement with a linear scan."""

import random
import time

import pytest

from app.services.search import search_corpus
from models.text.approximate_match import ApproximatePattern, KeyWord, build_marked_key
from store.page_contents import save_machine_content
from store.pages import get_page, update_page
from store.search.content_search import search_content
from store.volumes import update_volume
from tests.support.volumes import add_volume, build_page_content

sqlite_only = pytest.mark.parametrize("database_url", [None])

PHRASE = '"Domine labia mea aperies"'
PSALM_WORDS = [
    *("domine", "labia", "mea", "aperies", "et", "os", "meum", "annunciabit", "laudem", "tuam"),
    *("deus", "in", "adiutorium", "intende", "ad", "adiuuandum", "me", "festina"),
]


def add_manuscript(context, texts, **options):
    volume = add_volume(context, texts, **options)
    with context.database.write() as connection:
        update_volume(connection, volume, material="manuscript")
    return volume


@sqlite_only
def test_exact_hits_rank_first_and_approximate_hits_are_marked(context, client, search_api):
    texts = [
        "Omine labia\nmea aperics et",
        "os " * 200 + "Dñe labia mea aperies",
        "labia mea dolosa",
    ]
    volume = add_manuscript(context, texts)
    add_manuscript(context, texts, label="Hidden", private=True)
    body = search_api(PHRASE)
    assert [(r["page"], r["approximate"]) for r in body["results"]] == [(2, False), (1, True)]
    assert (body["total"], body["total_approximate"]) == (2, 1)
    assert body["facets"]["class"] == [{"value": "text", "count": 2}]
    assert body["results"][1]["snippet_html"] == "<mark>Omine labia mea aperics</mark> et"
    assert body["results"][1]["boxes"] == ["100,100,220,40", "100,160,220,40"]
    assert [r["page"] for r in search_api(f"={PHRASE}")["results"]] == [2]
    assert [r["page"] for r in search_api(f"labia -{PHRASE}")["results"]] == [3]
    assert [r["approximate"] for r in search_api(PHRASE, sort="date")["results"]] == [True, False]
    hits = client.get(f"/iiif/{volume}/search/1", params={"q": PHRASE.strip('"')}).json()["hits"]
    assert [(hit["match"], hit.get("approximate")) for hit in hits] == [
        ("Omine labia mea aperics", True),
        ("Dñe labia mea aperies", None),
    ]
    assert client.get("/search", params={"q": PHRASE}).text.count("Approximate match<") == 1


@sqlite_only
def test_other_words_inflections_and_numbers_do_not_match(context, search_pages):
    add_manuscript(context, ["in nomine misericordiam meus", "anno domini 1476", "domine ora mea"])
    for q in ("domine -ora", "misericordia", "deus", '"anno domini 1475"', '"domine labia mea"'):
        assert search_pages(q) == [], q


@sqlite_only
def test_print_is_approximate_only_if_poorly_read(context, search_pages):
    volume = add_volume(context, ["the Govemment of the province"] * 2)
    with context.database.write() as connection:
        for number, quality in ((1, 0.97), (2, 0.7)):
            update_page(connection, get_page(connection, volume, number).id, quality=quality)
    assert search_pages('"government of the province"') == [2]


def test_matches_across_page_turn_follow_changes_to_next_page(context, search_pages):
    manuscript = add_manuscript(context, ["amen Domine labia", "mea aperies et os"], label="Hours")
    book = add_volume(context, ["safe navi-", "12 THE SEA\ngation is"])
    assert search_pages(PHRASE) == search_pages('="safe navigation"') == [1]
    with context.database.write() as connection:
        page_id = get_page(connection, manuscript, 2).id
        save_machine_content(connection, page_id, build_page_content("dolosa in corde"))
        update_page(connection, get_page(connection, book, 2).id, position=None)
        update_volume(connection, book, page_count=1)
    assert search_pages(PHRASE) == search_pages("navigation") == []


@sqlite_only
def test_candidate_filter_agrees_with_linear_scan(context):
    rng = random.Random(17)

    def corrupt_text(text):
        return "".join(
            rng.choice(["", " ", "\n", *"aeinuct"]) if rng.random() < 0.08 else letter
            for letter in text
        )

    def sample_words(count):
        start = rng.randrange(len(PSALM_WORDS) - count + 1)
        return PSALM_WORDS[start : start + count]

    def list_key_words(text):
        lines = [line.split() for line in text.splitlines()]
        return [KeyWord(word, 95, i == 0) for line in lines for i, word in enumerate(line)]

    texts = [corrupt_text(" ".join(sample_words(7) + sample_words(5))) for _ in range(60)]
    volume = add_manuscript(context, texts)
    keys = [
        build_marked_key(list_key_words(text), list_key_words(next_text)[:10], True, 1)
        for text, next_text in zip(texts, [*texts[1:], ""], strict=True)
    ]
    approximate_count = 0
    for _ in range(80):
        words = sample_words(rng.randint(3, 6))
        q, pattern = f'"{" ".join(words)}"', ApproximatePattern(words)
        expected = {n for n, key in enumerate(keys, 1) if any(pattern.iter_matches(key))}
        response = search_corpus(context, q, True, limit=100)
        assert {result["page"] for result in response["results"] if result["boxes"]} == expected, q
        assert response["total"] == response["facets"]["volume"][0]["count"] == len(expected)
        with context.search_index.open_view(True) as view:
            hit_count = search_content(view, [volume], q, [], 1).total
        assert hit_count == sum(result["hits"] for result in response["results"])
        approximate_count += response["total_approximate"]
    assert approximate_count > 500


def test_any_single_misread_letter_in_phrase_is_tolerated():
    phrase = "sicut erat in principio"
    pattern = ApproximatePattern(phrase.split())
    for index in range(len(phrase)):
        for replacement in ("", "x", f"x{phrase[index]}"):
            text = f"amen {phrase[:index]}{replacement}{phrase[index + 1 :]} et"
            key = build_marked_key(
                [KeyWord(word, 100, False) for word in text.split()], [], True, 1
            )
            assert len(list(pattern.iter_matches(key))) == 1, text


@sqlite_only
def test_proximity_agrees_with_linear_scan(context):
    rng = random.Random(3)
    pages = [rng.choices("abcdef", k=9) for _ in range(40)]
    add_volume(context, [" ".join(page) for page in pages])

    def is_match(page, terms, slop, indices=()):
        if len(indices) == len(terms):
            shifts = [index - offset for offset, index in enumerate(indices)]
            return max(shifts) - min(shifts) <= slop
        return any(
            is_match(page, terms, slop, (*indices, index))
            for index, word in enumerate(page)
            if word == terms[len(indices)] and index not in indices
        )

    for _ in range(60):
        terms, slop = rng.choices("abcdef", k=rng.randint(2, 4)), rng.randint(1, 4)
        response = search_corpus(context, f'"{" ".join(terms)}"~{slop}', True, limit=100)
        expected = {n for n, page in enumerate(pages, 1) if is_match(page, terms, slop)}
        assert {result["page"] for result in response["results"] if result["boxes"]} == expected
        assert response["total"] == len(expected)


@sqlite_only
def test_autocomplete_offers_expansions(context, client):
    add_manuscript(context, ["dñs cũ"])
    for prefix, expected in (("domi", "dominus"), ("cum", "cum")):
        terms = client.get("/api/search/autocomplete", params={"q": prefix}).json()["terms"]
        assert terms == [{"value": expected, "count": 1}]


@sqlite_only
def test_content_search_time_is_linear_in_page_length(context):
    def measure_cpu_seconds(line_count):
        text = "the con-\ntinued misericordia the sea\n" * line_count
        volume = add_manuscript(context, [text], label=f"Lines {line_count}")
        with context.search_index.open_view(True) as view:
            started = time.thread_time()
            result = search_content(view, [volume], "(the OR misericordia) -x", [], 1)
            assert result.total == 3 * line_count
            return time.thread_time() - started

    assert measure_cpu_seconds(4000) < 20 * measure_cpu_seconds(500)
