import re

import pytest

from store.collections import add_members, get_or_create_collection
from store.corrections.user_annotations import add_user_annotation
from store.pages import get_page
from store.search import content_search
from tests.support.volumes import add_volume

sqlite_only = pytest.mark.parametrize("database_url", [None])

TEXTS = [
    "The voyage began at the harbour.",
    "We left the harbour of New\nYork with James Cook & <crew>, and con-\ntinued north.",
    None,
    "York is old, and nothing in its harbour is new.",
]
NAMES = {"New York": "LOC", "James Cook": "PER"}
CLASSES = ["text", "text-with-miniature", "miniature", "text"]


@pytest.fixture
def volume(context):
    return add_volume(context, TEXTS, names=NAMES, classes=CLASSES)


@pytest.fixture
def search_volume(client, volume):
    def send_request(q, service="search/1", **parameters):
        response = client.get(f"/iiif/{volume}/{service}", params={"q": q, **parameters})
        assert response.status_code == 200, response.text
        return response.json()

    return send_request


def get_matches(body):
    return [hit["match"] for hit in body["hits"]]


def get_targets(body):
    return [resource["on"].rpartition("-")[2] for resource in body["resources"]]


def test_multiline_phrase_is_one_hit_with_box_per_line(search_volume):
    body = search_volume("new york")
    assert body["@type"] == "sc:AnnotationList"
    assert body["within"] == {"@type": "sc:Layer", "total": 1}
    assert get_targets(body) == ["2#xywh=560,100,60,40", "2#xywh=100,160,80,40"]
    assert [resource["resource"]["chars"] for resource in body["resources"]] == ["New", "York"]
    assert body["hits"] == [
        {
            "@type": "search:Hit",
            "annotations": [resource["@id"] for resource in body["resources"]],
            "match": "New York",
            "before": "We left the harbour of ",
            "after": " with James Cook &amp; &lt;crew&gt;, and continued",
        }
    ]


@sqlite_only
def test_adjacent_words_share_box_and_hyphenated_word_has_two(search_volume):
    assert get_targets(search_volume("james cook")) == ["2#xywh=300,160,200,40"]
    body = search_volume("continued")
    assert get_matches(body) == ["continued"]
    assert [resource["resource"]["chars"] for resource in body["resources"]] == ["con-", "tinued"]


@sqlite_only
@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("harbour", ["harbour"] * 3),
        ("old harbour", ["old", "harbour"]),
        ('"old harbour"', []),
        ("harb* -york", ["harbour"]),
        ("vojage~ OR narth~", ["voyage", "north"]),
        ('"the voyage', ["The voyage"]),
        ("began: at (the", ["began at the"]),
        ("place:york", ["New York"]),
        ("OLD AND NOTHING", ["old, and nothing"]),
        ("voyage OR cook", ["voyage", "Cook"]),
        ("-voyage", ["voyage"]),
        ("?!", []),
    ],
)
def test_plain_words_match_as_phrase_then_as_conjunction(search_volume, q, expected):
    body = search_volume(q)
    assert get_matches(body) == expected
    assert body["within"]["total"] == len(expected)


@sqlite_only
@pytest.mark.parametrize(
    ("q", "motivation", "expected"),
    [
        ("york", "tagging", ["New York"]),
        ("", "oa:tagging", ["James Cook", "New York"]),
        ("miniature", "classifying", ["miniature"]),
        ("text with miniature", "classifying", ["text-with-miniature"]),
        ("cook", "painting tagging", ["Cook", "James Cook"]),
        ("cook", "non-painting", ["James Cook"]),
        ("cook", "bookmarking", []),
    ],
)
def test_motivation_selects_text_mentions_or_classes(search_volume, q, motivation, expected):
    body = search_volume(q, motivation=motivation)
    assert get_matches(body) == expected
    assert bool(get_targets(body)) == bool(expected)
    assert all(
        re.fullmatch(r"\d#xywh=\d+,\d+,\d+,\d+", target_fragment)
        for target_fragment in get_targets(body)
    )


def test_user_annotation_matches_its_own_motivation(context, volume, search_volume, search_pages):
    with context.database.write() as connection:
        page = get_page(connection, volume, 3)
        for motivation, text in (("commenting", "A heron, or a heron's kin"), ("editing", "Heron")):
            body, target = {"type": "TextualBody", "value": text}, "urn:x#xywh=1,2,30,40"
            add_user_annotation(
                connection, page, {"motivation": motivation, "body": body, "target": target}, ""
            )
    assert get_matches(search_volume("heron")) == ["heron", "Heron"]
    results = search_volume("heron", motivation="commenting")
    assert get_targets(results) == ["3#xywh=1,2,30,40"]
    assert results["resources"][0]["@id"] == context.urls.build_note_url(volume, 3, 1)
    assert get_matches(search_volume("heron", motivation="painting")) == []
    assert search_pages("heron") == search_pages("note:kin") == [3]
    assert search_pages('"kin heron"') == search_pages("text:heron") == []


@sqlite_only
def test_version_2_returns_text_quote_selectors(search_volume):
    body = search_volume("new york", "search/2", date="2020", user="x")
    assert (body["type"], body["ignored"]) == ("AnnotationPage", ["date", "user"])
    assert [item["body"]["value"] for item in body["items"]] == ["New", "York"]
    (match,) = body["annotations"][0]["items"]
    assert [target["source"] for target in match["target"]] == [i["id"] for i in body["items"]]
    assert match["target"][0]["selector"][0] == {
        "type": "TextQuoteSelector",
        "exact": "New",
        "prefix": "We left the harbour of ",
    }
    assert search_volume("crew", "search/2")["items"][0]["body"]["value"] == "&lt;crew&gt;,"
    assert search_volume("york", user="x")["within"]["ignored"] == ["user"]


@sqlite_only
@pytest.mark.parametrize("max_counted", [5000, 20])
def test_pagination_returns_each_hit_once_without_splitting_canvases(
    context, client, monkeypatch, max_counted
):
    monkeypatch.setattr(content_search, "MAX_COUNTED_CANVASES", max_counted)
    volume = add_volume(context, ["amen and amen"] * 45)
    url, hit_ids, canvases = f"/iiif/{volume}/search/1?q=amen", [], []
    while url:
        body = client.get(url).json()
        assert body["within"].get("total") == (90 if max_counted > 45 else None)
        assert body.get("startIndex", len(hit_ids)) == len(hit_ids)
        hit_ids += [resource["@id"] for resource in body["resources"]]
        canvases += dict.fromkeys(
            int(target_fragment.split("#")[0]) for target_fragment in get_targets(body)
        )
        url = body.get("next")
    assert len(set(hit_ids)) == len(hit_ids) == 90
    assert canvases == list(range(1, 46))
    second = client.get(f"/iiif/{volume}/search/2?q=amen&page=2").json()
    assert second["next"]["id"] == second["partOf"]["last"]["id"]
    assert second["prev"]["id"] == second["partOf"]["first"]["id"]
    assert client.get(f"/iiif/{volume}/search/1?q=amen&page=9").json()["hits"] == []


def test_collection_results_reference_their_manifests(context, client, volume):
    other_volume = add_volume(context, ["A harbour"], label="Pilot")
    add_volume(context, ["Another harbour"], label="Outside")
    with context.database.write() as connection:
        add_members(connection, get_or_create_collection(connection, "Sea/Charts"), [other_volume])
        add_members(connection, collection := get_or_create_collection(connection, "Sea"), [volume])
    base_path = f"/iiif/collection/{collection}"
    expected = [
        context.urls.build_manifest_url(id) for id in (volume, volume, volume, other_volume)
    ]
    first = client.get(f"{base_path}/search/1?q=harbour").json()["resources"]
    assert sorted(resource["on"]["within"]["@id"] for resource in first) == sorted(expected)
    second = client.get(f"{base_path}/search/2?q=harbour").json()["items"]
    assert sorted(resource["target"]["partOf"]["id"] for resource in second) == sorted(expected)
    terms = client.get(f"{base_path}/autocomplete/2?q=har").json()
    assert (terms["type"], terms["items"]) == ("TermPage", [{"value": "harbour", "total": 4}])


@sqlite_only
@pytest.mark.parametrize(
    ("q", "motivation", "expected"),
    [
        ("voy", "", ["voyage"]),
        ("j", "", ["in", "is", "its", "James"]),
        ("conti", "", ["continued"]),
        ("of new y", "", ["of new York"]),
        ("harbour n", "", []),
        ("coo", "tagging", ["James Cook"]),
        ("mini", "classifying", ["miniature", "text-with-miniature"]),
        ("", "", []),
        ("x" * 2000, "", []),
    ],
)
def test_autocomplete_returns_original_spellings(search_volume, q, motivation, expected):
    terms = search_volume(q, "autocomplete/1", motivation=motivation)["terms"]
    assert sorted(term["match"] for term in terms) == sorted(expected)


@sqlite_only
def test_completion_url_returns_matching_count(client, search_volume):
    (term,) = search_volume("harb", "autocomplete/1", min=3)["terms"]
    assert term["count"] == client.get(term["url"]).json()["within"]["total"] == 3
    assert search_volume("harb", "autocomplete/1", min=4)["terms"] == []
