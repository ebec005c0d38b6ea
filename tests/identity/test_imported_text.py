"""Text from annotation lists, and sources that are embedded or indirect."""

import pytest

from manifests.iiif.parsing.source_text import is_translation
from tests.support.changing_library import Leaf, build_book
from tests.support.volume_client import VolumeClient, import_text

pytestmark = pytest.mark.parametrize("database_url", [None])
ENGLISH_PRINT = {"material": "print", "languages": ["eng"]}


def publish_lists(library, lists, is_embedded=False):
    """Publish one page without ALTO. `lists` maps a label to (text, top) for each of its lines."""
    url = library.publish_book(build_book("news", "ash"))
    (canvas,) = library.documents["/news/manifest.json"]["items"]
    del canvas["seeAlso"]
    canvas["annotations"] = []
    for index, (label, lines) in enumerate(lists.items()):
        items = [
            {
                "type": "Annotation",
                "motivation": "supplementing",
                "body": {"type": "TextualBody", "value": text},
                "target": f"{canvas['id']}#xywh=70,{top},500,40",
            }
            for text, top in lines
        ]
        page = {"type": "AnnotationPage", "label": {"none": [label]}, "items": items}
        link = {"id": library.add_document(f"list/{index}", page), "type": "AnnotationPage"}
        canvas["annotations"].append(page if is_embedded else link)
    return url


def build_lines(name, tops):
    return [(f"{name} line at {top} pixels from the top of the page", top) for top in tops]


@pytest.mark.parametrize("is_embedded", [False, True])
def test_lists_of_different_areas_are_merged_without_alternatives(server, library, is_embedded):
    lists = {
        "Übersetzung": build_lines("deutsch", (100, 150, 400, 450)),
        "Article 1": build_lines("first", (100, 150)),
        "Article 1, normalised": build_lines("alternative", (102, 152)),
        "Article 2": build_lines("second", (400, 450)),
    }
    volume = VolumeClient(server, import_text(server, publish_lists(library, lists, is_embedded)))
    assert [line.split()[0] for line in volume.list_texts()[0]] == ["first"] * 2 + ["second"] * 2
    assert all(job.plan.ocr_plan is None for job in server.pop_page_jobs())


def test_image_is_recognized_around_lone_caption(server, library):
    for caption in ("Plate one", "Plate two"):
        url = publish_lists(library, {"Captions": [(caption, 235)]})
        (lines,) = VolumeClient(server, import_text(server, url, **ENGLISH_PRINT)).list_texts()
        expected = [" ".join(word[0] for word in line) for line in Leaf("ash").list_lines()]
        assert lines == [*expected[:2], caption, *expected[3:]]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Traduction", True),
        ("U\u0308bersetzung", True),
        ("Перевод", True),
        ("Transkription", False),
    ],
)
def test_translation_is_recognized_by_label(database_url, label, expected):
    assert is_translation({"id": "https://translate.example/1", "label": label}) == expected


@pytest.mark.parametrize("embedded_id", [None, "#part", "part.json"])
def test_embedded_collection_is_ingested(server, library, embedded_id):
    manifest = {"id": library.publish_book(build_book("hours", "ash")), "type": "Manifest"}
    url = library.add_collection("all", [])
    inner = {"type": "Collection", "label": {"en": ["Inner"]}, "items": [manifest]}
    part = {"id": embedded_id, "type": "Collection", "label": {"en": ["Part"]}, "items": [inner]}
    library.documents["/all/collection.json"]["items"] = [part]
    for _ in range(2):
        assert len(import_text(server, url)["volumes"]) == 1
    labels = [collection["label"] for collection in server.client.get("/api/collections").json()]
    assert sorted(labels) == ["Inner", "Part", "all"]


def test_content_state_given_by_uri_is_followed(server, library):
    url = library.publish_book(build_book("hours", "ash"))
    canvas = {"id": f"{url}/1", "type": "Canvas", "partOf": [{"id": url, "type": "Manifest"}]}
    state = {"type": "Annotation", "motivation": ["contentState"], "target": canvas}
    link = f"{library.url}/viewer?iiif-content={library.add_document('state.json', state)}"
    ids = {import_text(server, source)["volumes"][0]["id"] for source in (link, url)}
    assert len(ids) == 1
