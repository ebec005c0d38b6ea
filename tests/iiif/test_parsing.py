import base64
import codecs
import json
from urllib.parse import quote

import pytest

from manifests.iiif.parsing.document import MAX_CANVASES, parse_document
from manifests.iiif.parsing.source_text import AnnotationListReader, parse_embedded_text
from manifests.iiif.source import CollectionMember, ImageService, TextLink
from manifests.iiif.url_normalization import unwrap_viewer_url
from models.errors import BadInputError, LimitError
from models.page import Box, Size
from tests.support.manifests import (
    LIBRARY_URL,
    MANIFEST_URL,
    build_v2_canvas,
    build_v2_image,
    build_v2_manifest,
    parse_json_document,
)


def parse_page(image=None, **canvas):
    return parse_json_document(build_v2_manifest(build_v2_canvas("a", image, **canvas))).pages[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html><body>Sign in", "is a web page"),
        (b'<?xml version="1.0"?><mets/>', "is an XML file"),
        (b"\xff\xd8\xff\xe0", "is an image"),
        (b"%PDF-1.7", "is a PDF"),
        (b'{"protocol": "http://iiif.io/api/image"}', r"\(info.json\)"),
        (b'{"type": "AnnotationPage"}', "is an annotation document"),
        (b"[1, 2]", "JSON of another kind"),
        (b'{"type": "Manifest", "items": [', "not valid JSON"),
        (b'{"label": "\xe9"}', "not JSON in UTF-8"),
        (b"[" * 200_000, "nested too deeply"),
        (b'{"type": "Manifest"}', "no canvases"),
        (b'{"type": "Manifest", "items": [{}]}', "no page image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_document_type(data, message):
    with pytest.raises(BadInputError, match=f"^{MANIFEST_URL} .*{message}"):
        parse_document(data, MANIFEST_URL)


def test_missing_document_type_is_inferred_from_items():
    assert len(parse_json_document({"items": [build_v2_canvas("a")]}).pages) == 1
    assert len(parse_json_document({"items": [{"id": "m", "type": "Manifest"}]}).members) == 1


def test_too_many_canvases_are_refused():
    with pytest.raises(LimitError, match="the limit is 50,000"):
        parse_json_document({"type": "Manifest", "items": [{}] * (MAX_CANVASES + 1)})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bom_and_crlf_do_not_change_the_result(encoding):
    document = build_v2_manifest(label="Très Riches Heures")
    saved = json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert parse_document(codecs.encode(saved, encoding), MANIFEST_URL) == parse_json_document(
        document
    )


@pytest.mark.parametrize(
    ("properties", "version", "level"),
    [
        ({"type": "ImageService3", "profile": "level0"}, 3, 0),
        ({"@type": "ImageService2", "profile": "level1"}, 2, 1),
        ({"profile": ["https://iiif.io/api/image/2/profiles/level2.json", {}]}, 2, 2),
        ({"dcterms:conformsTo": "http://library.stanford.edu/iiif/image-api/1.1/c#level1"}, 1, 1),
        ({"@context": "http://iiif.io/api/image/2/context.json"}, 2, None),
        ({"type": "ImageService3", "profile": "http://iiif.io/api/image/2/level1.json"}, None, 1),
        ({}, None, None),
    ],
)
def test_service_version_is_inferred_unless_hints_conflict(properties, version, level):
    page = parse_page(build_v2_image("a", service={"@id": f"{LIBRARY_URL}/s", **properties}))
    assert page.images[0].service == ImageService(f"{LIBRARY_URL}/s", version, level)


@pytest.mark.parametrize(
    ("service_id", "expected"),
    [
        (f"{LIBRARY_URL}/a%2Fb/", f"{LIBRARY_URL}/a%2Fb"),
        (f" {LIBRARY_URL}/a b/info.json", f"{LIBRARY_URL}/a%20b"),
        (f"{LIBRARY_URL}/iip?IIIF=/é%2F100%", f"{LIBRARY_URL}/iip?IIIF=/%C3%A9%2F100%25"),
        ("//images.example/a", "https://images.example/a"),
        ("images.example/a", "https://images.example/a"),
        ("../images/a", f"{LIBRARY_URL}/images/a"),
    ],
)
def test_service_ids_are_made_absolute_with_their_escapes_kept(service_id, expected):
    assert (
        parse_page(build_v2_image("a", service={"@id": service_id})).images[0].service.id
        == expected
    )


@pytest.mark.parametrize("url", ["local:abc", "file:///etc/hosts", "javascript:alert(1)"])
def test_non_http_urls_are_dropped(url):
    invalid_canvas = build_v2_canvas("b", {"@id": url, "service": {"@id": url}})
    volume = parse_json_document(
        build_v2_manifest(build_v2_canvas("a"), invalid_canvas, related=url, logo=url)
    )
    assert volume.pages[1].images == ()
    assert url not in repr(volume)


def test_uploaded_manifest_is_resolved_against_its_own_id():
    volume = parse_json_document(
        build_v2_manifest(build_v2_canvas("a", {"@id": "a.jpg"})), "book.json"
    )
    assert volume.pages[0].images[0].url == f"{LIBRARY_URL}/book/a.jpg"


def test_sizes_are_coerced_or_taken_from_the_image():
    assert parse_page(width="500", height=700.0).size == Size(500, 700)
    repaired = parse_page(width=0, height=None)
    assert repaired.size == Size(1000, 2000)
    assert "no size" in repaired.repairs[0]


def test_scaled_derivative_does_not_set_canvas_size():
    small = {
        "@id": f"{LIBRARY_URL}/images/a/full/!400,400/0/default.jpg",
        "width": 200,
        "height": 400,
    }
    assert parse_page(build_v2_image("a", **small)).get_published_size() == Size(1000, 2000)


def test_keys_follow_images_through_reordering_and_a_move_to_https():
    before = parse_json_document(
        build_v2_manifest(build_v2_canvas("a"), build_v2_canvas("b"), build_v2_canvas("b"))
    )
    moved = json.dumps(
        build_v2_manifest(
            build_v2_canvas("new"), build_v2_canvas("x", build_v2_image("b")), build_v2_canvas("a")
        )
    )
    after = parse_json_document(json.loads(moved.replace("https:", "http:")))
    keys = [page.key for page in before.pages]
    assert len(set(keys)) == 3
    assert [page.key for page in after.pages][1:] == [keys[1], keys[0]]


def test_only_valid_and_unique_canvas_ids_are_kept():
    ids = [f"{LIBRARY_URL}/{suffix}" for suffix in ("ok", "twice", "twice", "m#c", "a b")] + [
        "c1",
        None,
    ]
    volume = parse_json_document(
        build_v2_manifest(
            *(build_v2_canvas(str(index), **{"@id": id}) for index, id in enumerate(ids))
        )
    )
    assert [page.canvas_id for page in volume.pages] == [ids[0]] + [None] * 6


def test_canvas_without_image_is_kept_with_skip_reason():
    film = build_v2_canvas("film", {"@id": f"{LIBRARY_URL}/f.mp4", "format": "video/mp4"})
    volume = parse_json_document(
        build_v2_manifest(build_v2_canvas("gap", images=[]), film, None, build_v2_canvas("a"))
    )
    assert [page.skip for page in volume.pages] == [
        "The canvas has no image.",
        "It holds video, not an image.",
        "The canvas has no image.",
        None,
    ]


def test_default_choice_is_processed():
    choice = {
        "@type": "oa:Choice",
        "default": "rdf:nil",
        "item": [build_v2_image("uv"), build_v2_image("ir")],
    }
    assert [image.service.id[-2:] for image in parse_page(choice).images] == ["uv"]


def test_multiple_images_keep_regions_and_sort_largest_first():
    cutting = {"resource": build_v2_image("cutting"), "on": "elsewhere#xywh=percent:10,10,50,25"}
    page = parse_page(images=[cutting, {"resource": build_v2_image("leaf"), "motivation": None}])
    assert [image.region for image in page.images] == [None, Box(100, 200, 500, 500)]


def test_selector_crops_mirrors_and_rotates():
    def parse_with_selector(**selector):
        return parse_page(
            {"@type": "oa:SpecificResource", "full": build_v2_image("a"), "selector": selector}
        )

    page = parse_with_selector(region="pct:0,0,50,10", rotation="!90")
    assert (page.images[0].mirrored, page.get_published_size()) == (True, Size(200, 500))
    assert "right angle" in parse_with_selector(rotation="22.5").skip


def test_region_in_image_url_is_parsed_as_crop():
    half = build_v2_image(
        "a", **{"@id": f"{LIBRARY_URL}/images/a/0,0,1000,2000/full/0/default.jpg"}
    )
    assert parse_page(half).images[0].crop == "0,0,1000,2000"


def test_empty_sequences_hide_no_canvases_or_members():
    document = build_v2_manifest(build_v2_canvas("a"))
    document["sequences"].insert(0, {"@id": "elsewhere", "canvases": []})
    assert len(parse_json_document(document).pages) == 1
    assert (
        len(
            parse_json_document(
                {"type": "Manifest", "sequences": [{}], "items": [build_v2_canvas("a")]}
            ).pages
        )
        == 1
    )
    assert (
        len(
            parse_json_document(
                {"@type": "sc:Collection", "sequences": [], "manifests": ["m"]}
            ).members
        )
        == 1
    )


@pytest.mark.parametrize(
    "suffix", ["/", "/deed.fr", "/legalcode", "/.", "/legalcode.de, with thanks"]
)
def test_rights_is_canonical_license_url(suffix):
    licence = "creativecommons.org/licenses/by/4.0"
    rights = parse_json_document(
        build_v2_manifest(license=f"https://{licence}{suffix}")
    ).description["rights"]
    assert rights == f"http://{licence}/"


def test_hints_are_lifted_from_the_first_sequence():
    document = build_v2_manifest(build_v2_canvas("a"), build_v2_canvas("b"))
    document["sequences"][0] |= {"viewingDirection": "Right-to-Left", "viewingHint": "paged"}
    document["sequences"].append({"canvases": [build_v2_canvas("c")]})
    volume = parse_json_document(document)
    assert [page.label for page in volume.pages] == ["a", "b"]
    assert volume.description["viewingDirection"] == "right-to-left"
    assert volume.description["behavior"] == ["paged"]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (
            [{"@value": "Heures", "@language": "fr"}, {"@value": "Hours", "@language": "en"}],
            "Hours",
        ),
        ({"id": ["Jam"]}, "Jam"),
        ("<p>Book of <i>hours</i> &amp; psalter</p>", "Book of hours & psalter"),
        ("Biblia <lat.>\0\ud800", "Biblia <lat.>"),
        (1450, "1450"),
        ({"@language": "en"}, MANIFEST_URL),
    ],
)
def test_labels_of_any_shape_become_plain_text(label, expected):
    assert parse_json_document(build_v2_manifest(label=label)).label == expected


def test_shelfmark_and_institution_come_from_the_metadata():
    metadata = [{"label": "Cote", "value": "Lat. 1"}, {"label": "Repository", "value": "<b>BM</b>"}]
    volume = parse_json_document(
        build_v2_manifest(metadata=metadata, attribution="Photographs by a contractor")
    )
    assert (volume.shelfmark, volume.institution) == ("Lat. 1", "BM")


def test_image_behind_authentication_restricts_the_volume():
    image = build_v2_image("a")
    assert not parse_json_document(build_v2_manifest(build_v2_canvas("a", image))).restricted
    login = {"@id": f"{LIBRARY_URL}/login", "profile": "http://iiif.io/api/auth/1/login"}
    image["service"]["service"] = login
    assert parse_json_document(build_v2_manifest(build_v2_canvas("a", image))).restricted


def test_collections_page_and_name_each_member_once():
    book = {"@id": "one", "@type": "sc:Manifest", "label": "One"}
    paged = {
        "@type": "sc:Collection",
        "manifests": [book, book],
        "collections": ["sub", MANIFEST_URL],
    }
    collection = parse_json_document(paged | {"next": "?page=2", "within": "parent"})
    assert collection.members == (
        CollectionMember(f"{LIBRARY_URL}/book/sub", "collection"),
        CollectionMember(f"{LIBRARY_URL}/book/one", "manifest", "One"),
    )
    assert collection.next_page == f"{MANIFEST_URL}?page=2"
    assert (
        parse_json_document({"@type": "sc:Collection", "first": "?page=1"}).next_page
        == f"{MANIFEST_URL}?page=1"
    )
    child = {"id": "?page=2", "type": "Collection", "label": {"none": ["Next page"]}}
    by_child = parse_json_document({"type": "Collection", "items": [child]})
    assert (by_child.members, by_child.next_page) == ((), f"{MANIFEST_URL}?page=2")


_STATE = {
    "type": "Annotation",
    "target": {"type": "Canvas", "partOf": [{"id": MANIFEST_URL, "type": "Manifest"}]},
}


@pytest.mark.parametrize(
    "link",
    [
        f" {MANIFEST_URL}\n",
        f"https://viewer.example/?manifest={MANIFEST_URL}&canvas=3",
        f"https://viewer.example/uv.html#?c=0&manifest={quote(MANIFEST_URL, safe='')}",
        f"{LIBRARY_URL}/viewer?manifest=/book/manifest",
        "https://viewer.example/?iiif-content="
        + base64.urlsafe_b64encode(json.dumps(_STATE).encode()).decode().rstrip("="),
    ],
)
def test_viewer_links_are_unwrapped(link):
    assert unwrap_viewer_url(link) == MANIFEST_URL


@pytest.mark.parametrize(
    "link", [f"{MANIFEST_URL}?manifest=12", f"{MANIFEST_URL}?collection=maps", "scans/a b"]
)
def test_other_urls_are_unchanged(link):
    assert unwrap_viewer_url(link) == link


def test_source_texts_are_ordered_by_preference():
    page = parse_page(
        otherContent=[{"@id": "list"}],
        seeAlso=[
            {"@id": "h", "format": "text/vnd.hocr+html"},
            {"@id": "x", "format": "text/xml", "profile": "http://www.loc.gov/standards/alto/v3"},
        ],
        rendering={"@id": "p", "format": "application/pdf", "label": "Map of Palo Alto"},
    )
    assert page.texts == tuple(
        TextLink(kind, f"{LIBRARY_URL}/book/{name}")
        for kind, name in (("alto", "x"), ("hocr", "h"), ("annotations", "list"))
    )


def _build_annotation(text, xywh, motivation="sc:painting"):
    return {"motivation": motivation, "resource": {"chars": text}, "on": f"c#xywh={xywh}"}


def parse_annotation_list(*documents):
    """Return the text of a list whose documents have URLs 0, 1, ..., and the requested indexes."""
    reader, requests, url = AnnotationListReader(parse_page()), [], f"{LIBRARY_URL}/0"
    while url:
        requests.append(int(url[-1]))
        url = reader.add_document(json.dumps(documents[requests[-1]]).encode(), url)
    return reader.build_text(), requests


def test_word_annotations_are_grouped_into_lines():
    words = [
        _build_annotation("Ave", "0,0,90,40"),
        _build_annotation("Maria", "100,4,90,40"),
        _build_annotation("gratia", "0,50,90,40"),
    ]
    text, _ = parse_annotation_list(
        {"resources": [*words, _build_annotation("Lovely!", "0,0,9,9", "oa:commenting")]}
    )
    assert text.plain_text == "Ave Maria\ngratia"
    assert text.words[1].box == Box(100, 4, 90, 40)


def test_embedded_annotation_text_is_imported_verbatim():
    page = parse_page(
        otherContent=[{"resources": [_build_annotation("if x < y\nthen & so", "0,0,500,80")]}]
    )
    assert page.texts == (TextLink("annotations"),)
    text = parse_embedded_text(page)
    assert text.plain_text == "if x < y\nthen & so"
    assert text.lines[1].box == Box(0, 40, 500, 40)


def test_comments_and_text_without_box_are_not_imported():
    annotations = [
        _build_annotation("Hm", "0,0,9,9", "oa:commenting"),
        _build_annotation("All", ""),
    ]
    assert parse_annotation_list({"resources": annotations})[0] is None


def _build_annotation_page(*names, **links):
    on = "http://library.example/canvas/{}#xywh=0,0,90,40"
    return {
        "items": [_build_annotation(f"On {name}", "") | {"on": on.format(name)} for name in names],
        **links,
    }


@pytest.mark.parametrize(
    ("documents", "lines", "expected_requests"),
    [
        ([_build_annotation_page("a", "b")], 1, [0]),
        (
            [
                _build_annotation_page("a", next="1"),
                _build_annotation_page("a", next={"id": "2"}),
                _build_annotation_page("a", "b"),
            ],
            3,
            [0, 1, 2],
        ),
        ([_build_annotation_page("a", next="1"), _build_annotation_page("b", next="2")], 1, [0, 1]),
        ([_build_annotation_page(next="1")], 0, [0]),
        (
            [{"first": "1"}, _build_annotation_page("a", next="2"), _build_annotation_page("a")],
            2,
            [0, 1, 2],
        ),
        (
            [{"first": _build_annotation_page("a", next="1")}, _build_annotation_page("a")],
            2,
            [0, 1],
        ),
        ([{"first": "1"}, _build_annotation_page("b", next="2")], 0, [0, 1]),
        ([_build_annotation_page("a", next="0")], 1, [0, 0]),
    ],
)
def test_list_paging_stops_at_another_canvas(documents, lines, expected_requests):
    text, requests = parse_annotation_list(*documents)
    assert (text.plain_text.splitlines() if text else [], requests) == (
        ["On a"] * lines,
        expected_requests,
    )


@pytest.mark.parametrize("key", ["textGranularity", "dcType"])
def test_duplicate_granularities_and_translations_are_ignored(key):
    levels = [("Ave Maria", "Line"), ("Ave", "Word"), ("Maria", "Word")]
    transcription = {
        "resources": [_build_annotation(text, "0,0,90,40") | {key: level} for text, level in levels]
    }
    translation = {
        "label": "Translation",
        "resources": [_build_annotation("Hail", "0,0,90,40") | {key: "Word"}],
    }
    assert parse_annotation_list(transcription)[0].plain_text == "Ave Maria"
    assert (
        parse_embedded_text(parse_page(otherContent=[transcription, translation])).plain_text
        == "Ave Maria"
    )
