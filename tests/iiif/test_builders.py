import csv
import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manifests.iiif.builders.collection import build_collection
from manifests.iiif.builders.manifest import build_manifest
from manifests.iiif.parsing.document import parse_document
from manifests.iiif.published import IndexedName, PublishedPage, PublishedVolume, ResourceReference
from manifests.iiif.source import SourceCollection, SourceVolume, build_local_page
from models.errors import BadInputError
from models.page import Classification, Size
from tests.support.manifests import (
    LIBRARY_URL,
    MANIFEST_URL,
    URLS,
    build_v2_canvas,
    build_v2_image,
    build_v2_manifest,
    parse_json_document,
    publish_manifest,
)
from tests.support.presentation import list_schema_errors
from tests.support.shared import DATA_DIRECTORY, needs_shared

VOLUME_URL = "https://ours.example/prefix/iiif/v"
TEXT = Classification("text", 0.914, {}, "test")


def build_outline(ranges):
    """Return labels and the last part of canvas ids, nested."""
    return [
        (next(iter(item["label"].values()))[0], build_outline(item["items"]))
        if item["type"] == "Range"
        else item["id"].rpartition("/")[2]
        for item in ranges
    ]


def get_metadata(resource):
    return {
        next(iter(entry["label"].values()))[0]: next(iter(entry["value"].values()))[0]
        for entry in resource["metadata"]
    }


def publish_collection(source):
    members = [
        ResourceReference(
            "volume" if member.kind == "manifest" else "collection", str(index), member.label
        )
        for index, member in enumerate(source.members)
    ]
    reference = ResourceReference("collection", "c", source.label)
    return build_collection(reference, members, URLS, source.description, MANIFEST_URL)


@needs_shared
def test_every_sample_is_published_valid_or_rejected():
    with (DATA_DIRECTORY / "iiif/index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert len(rows) > 200
    for row in rows:
        data = (DATA_DIRECTORY / "iiif" / row["file"]).read_bytes()
        if row["kind"] != "collection" and row["canvases_with_image"] in ("", "0"):
            with pytest.raises(BadInputError):
                parse_document(data, MANIFEST_URL)
            continue
        source = parse_document(data, MANIFEST_URL)
        assert msgspec.json.decode(msgspec.json.encode(source), type=type(source)) == source
        if row["kind"] == "collection":
            published = publish_collection(source)
            assert len(published["items"]) == len(source.members)
        else:
            published = publish_manifest(source, classification=TEXT, word_count=5)
            assert len({canvas["id"] for canvas in published["items"]}) == int(row["canvases"])
            assert sum(bool(page.images) for page in source.pages) == int(
                row["canvases_with_image"]
            )
            reparsed = parse_json_document(published)
            assert [page.key for page in reparsed.pages if page.images] == [
                page.key for page in source.pages if page.images
            ], row["file"]
        assert list_schema_errors(published) == [], row["file"]


def test_source_description_is_republished():
    manifest = publish_manifest(
        parse_json_document(
            build_v2_manifest(
                description="Use of <b onclick='x()'>Rome</b><script>x()</script>",
                attribution="Held by the library",
                license=["https://creativecommons.org/licenses/by/4.0/", "Ask first"],
                logo=f"{LIBRARY_URL}/logo.png",
                navDate="1450-01-01",
                metadata=[{"label": "Size", "value": "a < b"}, {"label": "Empty"}],
                service={
                    "@id": f"{LIBRARY_URL}/search",
                    "profile": "http://iiif.io/api/search/0/search",
                },
            )
        )
    )
    assert manifest["id"] == f"{VOLUME_URL}/manifest"
    assert manifest["summary"] == {"none": ["<span>Use of <b>Rome</b></span>"]}
    assert manifest["requiredStatement"]["value"] == {"none": ["Held by the library"]}
    assert manifest["rights"] == "http://creativecommons.org/licenses/by/4.0/"
    assert manifest["provider"][0]["logo"][0]["id"] == f"{LIBRARY_URL}/logo.png"
    assert manifest["navDate"] == "1450-01-01T00:00:00Z"
    assert list(get_metadata(manifest).values())[:2] == ["<span>a &lt; b</span>", "Ask first"]
    assert manifest["seeAlso"][0]["id"] == MANIFEST_URL
    assert manifest["service"][0]["@id"] == f"{VOLUME_URL}/search/1"
    assert f"{LIBRARY_URL}/search" not in json.dumps(manifest)


def test_canvas_and_annotations_are_rescaled_to_image_size():
    box = {"resource": {"chars": "Initial"}, "on": "c#xywh=100,200,50,50"}
    svg = '<svg onload="x()"><path d="M10,20 h5 v5 a1,1 30 0 1 2,2z" onclick="x()"/></svg>'
    shape = {"resource": {"chars": "Border"}, "on": {"full": "c", "selector": {"value": svg}}}
    source = build_v2_manifest(
        build_v2_canvas(
            "a", otherContent=[{"resources": [box, shape]}, {"@id": f"{LIBRARY_URL}/list"}]
        ),
        structures=[{"label": "Part", "canvases": [f"{LIBRARY_URL}/canvas/a#xywh=0,0,500,1000"]}],
    )
    unscaled_canvas = publish_manifest(parse_json_document(source))["items"][0]
    assert unscaled_canvas["id"] == f"{LIBRARY_URL}/canvas/a"
    assert unscaled_canvas["annotations"][3] == {
        "id": f"{LIBRARY_URL}/list",
        "type": "AnnotationPage",
    }

    manifest = publish_manifest(parse_json_document(source), Size(2000, 6000))
    canvas = manifest["items"][0]
    assert (canvas["id"], canvas["width"], canvas["height"]) == (
        f"{VOLUME_URL}/canvas/1",
        2000,
        6000,
    )
    assert canvas["items"][0]["items"][0]["target"] == canvas["id"]
    lines, names, source_page = canvas["annotations"]
    assert lines == {"id": f"{VOLUME_URL}/canvas/1/lines", "type": "AnnotationPage"}
    assert names == {"id": f"{VOLUME_URL}/canvas/1/names", "type": "AnnotationPage"}
    assert source_page["items"][0]["target"] == f"{canvas['id']}#xywh=200,600,100,150"
    assert source_page["items"][1]["target"]["selector"]["value"] == (
        '<svg xmlns="http://www.w3.org/2000/svg">'
        '<path d="M 20 60 h 10 v 15 a 2 3 30 0 1 4 6 z"/></svg>'
    )
    assert canvas["seeAlso"][0]["id"] == f"{LIBRARY_URL}/list"
    assert build_outline(manifest["structures"]) == [("Part", ["1#xywh=0,0,1000,3000"])]


def test_every_choice_is_republished():
    choice = {"@type": "oa:Choice", "default": build_v2_image("day"), "item": build_v2_image("uv")}
    canvas = publish_manifest(parse_json_document(build_v2_manifest(build_v2_canvas("a", choice))))[
        "items"
    ][0]
    options = canvas["items"][0]["items"][0]["body"]["items"]
    assert [option["service"][0]["@id"].rpartition("/")[2] for option in options] == ["day", "uv"]


def test_flat_ranges_are_nested_and_cycles_terminate():
    def build_range(name, canvases="", **properties):
        canvas_ids = [f"{LIBRARY_URL}/canvas/{canvas}" for canvas in canvases]
        return {
            "@id": name,
            "@type": "sc:Range",
            "label": name,
            "canvases": canvas_ids,
            **properties,
        }

    structures = [
        build_range("lauds", "b"),
        build_range("hours", ranges=["lauds", "empty", "hours"]),
        build_range("prime", "c", within="hours"),
        build_range("empty", "z"),
        build_range("hen", "a", ranges=["egg"]),
        build_range("egg", "a", ranges=["hen"]),
    ]
    manifest = publish_manifest(
        parse_json_document(build_v2_manifest(*map(build_v2_canvas, "abc"), structures=structures))
    )
    assert build_outline(manifest["structures"]) == [
        ("hours", [("lauds", ["b"]), ("prime", ["c"])]),
        ("hen", ["a", ("egg", ["a"])]),
    ]


def test_classes_names_and_progress_are_shown():
    volume = parse_json_document(build_v2_manifest(*map(build_v2_canvas, "abcd")))
    calendar = Classification("calendar", 1, {}, "test", creator="cataloguer")
    page_results = [
        (TEXT, 9, None),
        (TEXT, 0, "Illegible."),
        (calendar, None, None),
        (TEXT, 4, None),
    ]
    pages = [
        PublishedPage(number, page, page.size, page.canvas_id, *results)
        for number, (page, results) in enumerate(zip(volume.pages, page_results, strict=True), 1)
    ]
    names = [IndexedName("LOC", "Rome", [4, 1, 99])]
    manifest = build_manifest(PublishedVolume("v", volume, MANIFEST_URL, names), pages, URLS)
    runs = [("a – b", ["a", "b"]), ("d", ["d"])]
    assert build_outline(manifest["structures"]) == [
        ("Pages by type", [("calendar (1)", [("c", ["c"])]), ("text (3)", runs)]),
        ("Names", [("Places", [("Rome (2)", [("a", ["a"]), ("d", ["d"])])])]),
    ]
    assert get_metadata(manifest)["Automatic text"].endswith("2 of 4 pages read; 1 left unread.")
    assert get_metadata(manifest["items"][0]) == {"Page class": "text", "Class score": "0.91"}
    assert get_metadata(manifest["items"][2])["Class chosen by"] == "cataloguer"
    assert manifest["rendering"][0]["id"] == f"{VOLUME_URL}/export/text"


def test_local_images_get_public_urls_and_paths_stay_private():
    volume = SourceVolume("Scans", (build_local_page("abc", "1", Size(10, 20)),))
    page = PublishedPage(1, volume.pages[0], Size(10, 20))
    manifest = build_manifest(PublishedVolume("v", volume, "file:///home/x"), [page], URLS)
    body = manifest["items"][0]["items"][0]["items"][0]["body"]
    assert body["service"][0]["id"] == "https://ours.example/prefix/iiif/image/abc"
    assert "local:" not in json.dumps(manifest)
    assert "/home" not in json.dumps(manifest)


def test_password_in_source_url_is_not_published():
    url = "https://me:secret@library.example/manifest"
    source = parse_json_document(
        build_v2_manifest(build_v2_canvas("a", {"@id": "a.jpg"}), provider={"label": "BM"}), url
    )
    page = PublishedPage(1, source.pages[0], Size(10, 20))
    manifest = build_manifest(PublishedVolume("v", source, url), [page], URLS)
    assert "secret" not in json.dumps(manifest)


def test_each_linked_url_has_one_type():
    alto = f"{LIBRARY_URL}/a.xml"
    canvas = publish_manifest(
        parse_json_document(build_v2_manifest(build_v2_canvas("a", seeAlso=alto, rendering=alto)))
    )["items"][0]
    assert canvas["seeAlso"][0]["type"] == canvas["rendering"][0]["type"]


def test_image_linked_as_rendering_keeps_image_type():
    download = {"@id": build_v2_image("a")["@id"], "format": "image/jpeg"}
    canvas = publish_manifest(
        parse_json_document(build_v2_manifest(build_v2_canvas("a", rendering=download)))
    )["items"][0]
    assert canvas["rendering"][0]["type"] == "Image"


def test_imported_lines_are_not_published_twice():
    line = {"motivation": "sc:painting", "resource": {"chars": "Ave"}, "on": "c#xywh=1,2,3,4"}
    comment = line | {"motivation": "oa:commenting", "resource": {"chars": "Worn"}}
    embedded = build_v2_canvas("a", otherContent=[{"resources": [line, comment]}])
    volume = parse_json_document(
        build_v2_manifest(embedded, build_v2_canvas("b", otherContent=[f"{LIBRARY_URL}/list/b"]))
    )
    first, second = publish_manifest(volume, word_count=1, imported=True)["items"]
    assert [item["body"]["value"] for item in first["annotations"][2]["items"]] == ["Worn"]
    assert (second["annotations"][2:], second["seeAlso"][-1]["id"]) == ([], f"{LIBRARY_URL}/list/b")
    first, second = publish_manifest(volume, word_count=1)["items"]
    assert (len(first["annotations"][2]["items"]), len(second["annotations"])) == (2, 3)


_PROPERTIES = """id @id type @type label value @value items members canvases ranges within service
profile width height duration body resource target on source full selector default item chars
format language metadata rights provider logo thumbnail navDate navPlace features geometry seeAlso
annotations start stylesheet region rotation sizes motivation purpose creator partOf"""
_KEYS = st.sampled_from(_PROPERTIES.split())
_WORDS = st.sampled_from(
    [
        *("Canvas", "Range", "Choice", "Image", "Sound", "TextualBody", "SpecificResource"),
        *("Collection", "Feature"),
        *("Annotation", "AuthProbeService2", "ImageService3", "tagging", "text/html", "es-419"),
        *(
            f"{LIBRARY_URL}/canvas/a",
            f"{LIBRARY_URL}/canvas/a#xywh=-5,1e9,3,4&t=1",
            f"{LIBRARY_URL}/é [x]#a#b",
        ),
        *("http://[", "//", "http://a:b", "0,0,0,0", "pct:200,0,1,1", "!90", "nan", "\ud800\0"),
        *("<script>x()</script>", "<img src=a onerror=x()>", "&lt;script&gt;x()"),
        "http://iiif.io/api/auth/1/login",
    ]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=6,
)


def _build_seed_documents():
    note = {"motivation": "oa:tagging", "resource": {"chars": "x"}, "on": "a#xywh=1,2,3,4"}
    cropped = {
        "@type": "oa:SpecificResource",
        "full": build_v2_image("b"),
        "selector": {"region": "1,2,3,4"},
    }
    second = build_v2_manifest(
        build_v2_canvas("a", otherContent=[{"resources": [note]}], seeAlso={"@id": "alto.xml"}),
        build_v2_canvas(
            "b", {"@type": "oa:Choice", "default": cropped, "item": [build_v2_image("c")]}
        ),
        metadata=[{"label": "Date", "value": "1450"}],
        logo=build_v2_image("logo"),
        service={"@id": "login", "profile": "http://iiif.io/api/auth/1/login", "label": "Sign in"},
        navPlace={"features": [{"geometry": {"type": "Point", "coordinates": [1, 2]}}]},
        structures=[{"@id": "r", "label": "Part", "canvases": [f"{LIBRARY_URL}/canvas/a"]}],
    )
    collection = {"type": "Collection", "label": "All", "items": [{"id": "m", "label": "One"}]}
    return [
        json.dumps(seed)
        for seed in (second, publish_manifest(parse_json_document(second)), collection)
    ]


def _iterate_containers(node):
    if isinstance(node, dict | list) and node:
        yield node
        for part in node.values() if isinstance(node, dict) else node:
            yield from _iterate_containers(part)


@needs_shared
@settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from(_build_seed_documents()), st.data())
def test_mutated_document_is_rejected_or_published_valid_and_sanitized(seed, data):
    document = json.loads(seed)
    containers = list(_iterate_containers(document))
    for _ in range(data.draw(st.integers(1, 8))):
        node = containers[data.draw(st.integers(0, len(containers) - 1))]
        existing_keys = st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
        node[data.draw(existing_keys | _KEYS if isinstance(node, dict) else existing_keys)] = (
            data.draw(_VALUES)
        )
    try:
        source = parse_json_document(document)
    except BadInputError:
        return
    source = msgspec.json.decode(msgspec.json.encode(source), type=type(source))
    if isinstance(source, SourceCollection):
        published = publish_collection(source)
    else:
        published = publish_manifest(source, Size(777, 999), classification=TEXT, word_count=1)
    assert list_schema_errors(published) == []
    assert "<script" not in json.dumps(published)
    assert "<img src=a onerror" not in json.dumps(published)
