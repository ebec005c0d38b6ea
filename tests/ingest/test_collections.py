from manifests.iiif.parsing.document import MAX_COLLECTION_DEPTH
from tests.support.mock_iiif_server import MockResponse
from tests.support.pages import render_word_pages

CLASSIFY_ONLY = {"steps": ["classify"], "material": "print", "public": True}


def get_label_tree(server, url):
    document = server.client.get(url).json()
    (label,) = next(iter(document["label"].values()))
    if document["type"] == "Manifest":
        return label
    return {label: [get_label_tree(server, item["id"]) for item in document["items"]]}


def get_published_tree(server, label):
    (collection,) = (
        item for item in server.client.get("/api/collections").json() if item["label"] == label
    )
    return get_label_tree(server, collection["iiif"])


def test_nested_cyclic_collections_are_republished_with_each_volume_once(server, library):
    first_url, second_url = (
        library.add_volume(name, render_word_pages(1)) for name in ("one", "two")
    )
    inner = library.add_collection(
        "inner", [second_url, first_url, f"{library.url}/outer/collection.json"]
    )
    outer = library.add_collection("outer", [first_url, inner, f"{library.url}/missing.json"])
    progress = server.run_ingest(outer, **CLASSIFY_ONLY, collection="Ours/Nested")

    assert (progress["state"], progress["pages"]["done"], len(progress["errors"])) == ("done", 2, 1)
    expected = {"Ours": [{"Nested": [{"outer": ["one", {"inner": ["two", "one"]}]}]}]}
    assert get_published_tree(server, "Ours") == expected


def test_paged_collection_with_cyclic_next_links_is_harvested_once(server, library):
    context = {
        "@context": "http://iiif.io/api/presentation/2/context.json",
        "@type": "sc:Collection",
    }
    for number in (0, 1):
        member = {
            "@id": library.add_volume(f"v{number}", render_word_pages(1)),
            "@type": "sc:Manifest",
        }
        page = {"manifests": [member], "next": f"{library.url}/page{1 - number}"}
        library.add_document(f"page{number}", context | page)
    root_url = library.add_document(
        "top", context | {"label": "Paged", "first": f"{library.url}/page0"}
    )
    assert server.run_ingest(root_url, **CLASSIFY_ONLY)["errors"] == []
    assert get_published_tree(server, "Paged") == {"Paged": ["v0", "v1"]}


def test_member_redirecting_to_existing_volume_reuses_its_id(server, library):
    source = library.add_volume("known", render_word_pages(1))
    first = server.run_ingest(source, **CLASSIFY_ONLY)
    redirect_url = library.add_document(
        "ark", lambda _: MockResponse(302, headers={"Location": source})
    )
    for _ in range(2):
        repeated = server.run_ingest(
            library.add_collection("redirected", [redirect_url]), **CLASSIFY_ONLY
        )
        assert repeated["volumes"][0]["id"] == first["volumes"][0]["id"]
        assert get_published_tree(server, "redirected") == {"redirected": ["known"]}


def test_nesting_beyond_max_depth_is_rejected(server, library):
    for depth in range(MAX_COLLECTION_DEPTH + 1):
        library.add_collection(f"c{depth}", [f"{library.url}/c{depth + 1}/collection.json"])
    progress = server.run_ingest(f"{library.url}/c0/collection.json", **CLASSIFY_ONLY)
    assert progress["state"] == "failed"
    assert f"more than {MAX_COLLECTION_DEPTH} deep" in progress["errors"][0]


def test_public_collection_is_hidden_when_private_source_changes(server, library):
    source = library.add_collection("c", [library.add_volume("v", render_word_pages(1))])
    visible_labels = []
    for label, public in (("Open", True), ("Open", None), ("Embargoed", None)):
        library.documents["/c/collection.json"]["label"] = {"none": [label]}
        server.run_ingest(source, steps=["entities"], public=public)
        visible_labels.append(
            [item["label"] for item in server.get_anonymously("/api/collections").json()]
        )
    assert visible_labels == [["Open"], ["Open"], []]


def test_ambiguous_collection_name_matches_no_nested_collection(server, library):
    for name, path in {"a": "Paris/Hours", "b": "Lyon/Hours", "c": "Hours"}.items():
        source = library.add_volume(name, render_word_pages(1))
        server.run_ingest(source, steps=["entities"], collection=path)
    assert get_published_tree(server, "Paris") == {"Paris": [{"Hours": ["a"]}]}
    assert get_published_tree(server, "Lyon") == {"Lyon": [{"Hours": ["b"]}]}
