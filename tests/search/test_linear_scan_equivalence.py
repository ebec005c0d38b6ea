"""Random queries return the same pages, counts and boxes as a linear scan of the stored words."""

import random
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from app.services.search import search_corpus
from models.errors import BadInputError
from models.text.normalization import normalize_text
from store.pages import stream_contents
from store.search.content_search import search_content
from tests.support.volumes import add_volume

pytestmark = pytest.mark.parametrize("database_url", [None])
HYPOTHESIS_SETTINGS = settings(
    derandomize=True,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

WORDS = re.split(" ", "the The thé then hte Rome Roma rome, (Paris) Pariſ vita uita. a ab ba λόγος")
NAMES = {"Rome": "LOC", "Roma": "PER"}


@pytest.fixture
def page_contents(context):
    """The content of every public page, by volume id and page number."""
    rng = random.Random(4)

    def generate_text():
        words = rng.choices([*WORDS, "—", "\n", "ro-\nme", "th-\nen"], k=rng.randrange(14))
        return " ".join(words)

    add_volume(
        context, [generate_text() for _ in range(10)], label="Hidden", private=True, names=NAMES
    )
    contents = {}
    for label in ("One", "Two", "Three"):
        volume = add_volume(context, [generate_text() for _ in range(18)], label=label, names=NAMES)
        context.search_index.wait_until_current()
        contents |= {(volume, p.number): c for p, c in stream_contents(context.database, volume)}
    return contents


def normalize_word(word):
    return normalize_text(word).strip("(),.—")


def scan_for_ranges(content, words):
    """Return the ranges of stored words that match `words`, which may end in * or ~N."""
    running = [word for word in content.text.get_running_words() if normalize_word(word.text)]

    def matches_word(word, query_word):
        word, stem = normalize_word(word.text), normalize_word(query_word.rstrip("*~12"))
        if "~" in query_word:
            return OSA.distance(word, stem) <= int(query_word[-1])
        return word.startswith(stem) if "*" in query_word else word == stem

    ranges = []
    for index in range(len(running) - len(words) + 1):
        window = running[index : index + len(words)]
        if all(map(matches_word, window, words, strict=False)) and not (
            ranges and window[0].start < ranges[-1][1]
        ):
            ranges.append((window[0].start, window[-1].end))
    return ranges


WORD_STRATEGY = st.sampled_from([each.strip("(),.") for each in WORDS] + ["ro", "absent"])
WORDS_STRATEGY = st.lists(WORD_STRATEGY, min_size=1, max_size=3) | st.builds(
    lambda stem, suffix: [stem + suffix], WORD_STRATEGY, st.sampled_from(["*", "~1", "~2"])
)


def format_query(words):
    return words[0] if len(words) == 1 else f'"{" ".join(words)}"'


def build_mention_predicate(kind, name):
    return lambda page: any(
        m.type == kind and normalize_word(m.text) == normalize_word(name) for m in page.mentions
    )


# Each value is a query text and a predicate that tests whether a page matches it.
QUERY_STRATEGY = st.recursive(
    WORDS_STRATEGY.map(lambda w: (format_query(w), lambda page: bool(scan_for_ranges(page, w))))
    | WORD_STRATEGY.map(lambda name: (f"place:{name}", build_mention_predicate("LOC", name))),
    lambda part: (
        part.map(lambda a: (f"-({a[0]})", lambda page: not a[1](page)))
        | st.builds(lambda a, b: (f"({a[0]} {b[0]})", lambda p: a[1](p) and b[1](p)), part, part)
        | st.builds(lambda a, b: (f"({a[0]} OR {b[0]})", lambda p: a[1](p) or b[1](p)), part, part)
    ),
    max_leaves=4,
)


@HYPOTHESIS_SETTINGS
@given(query=QUERY_STRATEGY)
def test_pages_and_counts_match_linear_scan(context, page_contents, query):
    text, predicate = query
    expected = {location for location, content in page_contents.items() if predicate(content)}
    response = search_corpus(context, text, include_private=False, limit=100)
    assert {(result["volume"], result["page"]) for result in response["results"]} == expected
    assert response["total"] == len(expected)
    assert response["total_volumes"] == len({volume for volume, _ in expected})
    person_counts = Counter(
        name
        for key in expected
        for name in {m.text for m in page_contents[key].mentions if m.type == "PER"}
    )
    assert {item["value"]: item["count"] for item in response["facets"]["person"]} == person_counts


@HYPOTHESIS_SETTINGS
@given(sought=WORDS_STRATEGY)
def test_hits_and_boxes_match_linear_scan(context, page_contents, sought):
    volume, _ = next(iter(page_contents))
    expected = [
        (
            number,
            [
                (part[0].box.x, part[-1].box.right)
                for _, part in page.text.split_span_by_line(*location)
            ],
        )
        for (page_volume, number), page in page_contents.items()
        if page_volume == volume
        for location in scan_for_ranges(page, sought)
    ]
    text = format_query(sought) if len(sought) > 1 else f"+{sought[0]}"
    with context.search_index.open_view(include_private=False) as view:
        result = search_content(view, [volume], text, [], 1)
    boxes = [(hit.page.number, [(b.x, b.right) for _, b in hit.parts]) for hit in result.hits]
    assert (boxes, result.total) == (expected, len(expected))


QUERY_FRAGMENTS = [
    *'()"-+*~:\\ ?^/&\0\ud800',
    " OR ",
    " AND ",
    "NOT ",
    "class:",
    "volume:",
    "entity:",
    "date:",
    "meta:",
    "~2",
    "=",
    "[",
    "a",
    "é",
]


@HYPOTHESIS_SETTINGS
@given(
    text=st.lists(st.sampled_from(QUERY_FRAGMENTS) | st.text(max_size=2), max_size=10).map("".join)
)
def test_arbitrary_query_returns_results_or_bad_input_error(context, page_contents, text):
    with context.search_index.open_view(include_private=False) as view:
        assert search_content(view, [next(iter(page_contents))[0]], text, [], 1).total is not None
    try:
        assert search_corpus(context, text, include_private=False)["total"] <= len(page_contents)
    except BadInputError as error:
        assert str(error).endswith(".")
