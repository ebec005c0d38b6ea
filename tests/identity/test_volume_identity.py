"""A volume keeps its id, its visibility and its deletion at every URL that it comes to have."""

import pytest

from manifests.iiif.source import SourceVolume
from store.ingest.volume_upsert import upsert_volume
from tests.support.changing_library import build_book
from tests.support.volume_client import VolumeClient, import_text
from tests.support.volumes import build_source_page


def ingest_three_volumes(server, library):
    """Return a public, a private and a deleted volume of one collection, and their books."""
    books = [build_book(name, f"{name}leaf") for name in ("public", "private", "deleted")]
    collection_url = library.add_collection("all", list(map(library.publish_book, books)))
    progress = import_text(server, collection_url)
    volumes = [VolumeClient(server, progress, index) for index in range(3)]
    server.client.patch(f"/api/volumes/{volumes[1].id}", json={"public": False})
    server.client.delete(f"/api/volumes/{volumes[2].id}")
    return volumes, books


def assert_same_volumes(server, volumes):
    listed = server.client.get("/api/volumes").json()["volumes"]
    assert {(volume["id"], volume["private"]) for volume in listed} == {
        (volumes[0].id, False),
        (volumes[1].id, True),
    }
    (collection,) = server.client.get("/api/collections").json()
    members = server.client.get(f"/iiif/collection/{collection['id']}").json()["items"]
    assert [member["id"] for member in members] == [volume.manifest_url for volume in volumes[:2]]


def test_collection_that_lists_moved_manifests_makes_no_duplicates(server, library):
    volumes, books = ingest_three_volumes(server, library)
    new_urls = []
    for book in books:
        book.path, book.extras = f"v3/{book.name}.json", {"label": {"en": [f"New {book.name}"]}}
        new_urls.append(library.publish_book(book))
        library.add_redirect(f"{book.name}/manifest.json", new_urls[-1])
    import_text(server, library.add_collection("all", new_urls))
    assert_same_volumes(server, volumes)
    assert volumes[0].get_json(f"/api/volumes/{volumes[0].id}")["source"] == new_urls[0]
    for book, expected in zip(books, ([volumes[0].id], [], []), strict=True):
        path = f"/api/volumes?source={library.url}/{book.name}/manifest.json"
        assert [item["id"] for item in server.get_anonymously(path).json()["volumes"]] == expected


def test_collection_that_switches_to_https_makes_no_duplicates(server, library, monkeypatch):
    volumes, books = ingest_three_volumes(server, library)
    client = server.context.http_client
    get_document = client.get_document
    # One port cannot serve both schemes, so the https URLs are answered over http.
    monkeypatch.setattr(
        client,
        "get_document",
        lambda url, *rest: get_document(url.replace("https:", "http:"), *rest),
    )
    urls = [library.publish_book(book).replace("http:", "https:") for book in books]
    import_text(server, library.add_collection("all", urls).replace("http:", "https:"))
    assert_same_volumes(server, volumes)
    assert import_text(server, urls[2])["volumes"][0]["id"] == volumes[2].id


def test_both_schemes_are_one_volume(context):
    source = SourceVolume("V", (build_source_page("a"),))
    with context.database.write() as connection:
        ids = {
            upsert_volume(connection, source, url, url, private_source=False)
            for url in ("http://library.example/m", "https://library.example/m")
        }
    assert len(ids) == 1


@pytest.mark.parametrize("database_url", [None])
@pytest.mark.parametrize("has_redirect", [True, False])
def test_new_url_is_same_volume_only_if_old_url_confirms_it(server, library, has_redirect):
    book = build_book("hours", "ash")
    old_url = library.publish_book(book)
    volume = VolumeClient(server, import_text(server, old_url, public=False))
    book.path, book.extras = "elsewhere.json", {"id": old_url}
    new_url = library.publish_book(book)
    if has_redirect:
        library.add_redirect(old_url, new_url, 308)
    other = VolumeClient(server, import_text(server, new_url))
    assert (other.id == volume.id, volume.is_public()) == (has_redirect, False)


@pytest.mark.parametrize("database_url", [None])
def test_url_that_once_redirected_to_volume_cannot_overwrite_or_withdraw_it(server, library):
    url = library.publish_book(build_book("hours", "ash"))
    volume = VolumeClient(server, import_text(server, url))
    link = library.add_redirect("other/manifest.json", url)
    assert import_text(server, link)["volumes"][0]["id"] == volume.id
    del library.documents["/other/manifest.json"]
    server.run_ingest(link, steps=["ocr"])
    library.publish_book(build_book("other", "beech"))
    assert import_text(server, link)["volumes"][0]["id"] != volume.id
    assert (volume.list_leaf_names(), volume.is_public()) == (["ash"], True)
