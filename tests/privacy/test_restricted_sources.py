"""Sources that look public but are not, and credentials in source URLs."""

import json

import pytest

from manifests.iiif.query_strings import strip_undeclared_query
from tests.support.mock_iiif_server import MockResponse
from tests.support.pages import render_word_pages
from workers.http import ssrf_guard
from workers.http.client import HttpClient

sqlite_only = pytest.mark.parametrize("database_url", [None])
AUTH_1_EXTERNAL = {"profile": "http://iiif.io/api/auth/1/external"}


def build_auth_2(library):
    token = {"id": f"{library.url}/token", "type": "AuthAccessTokenService2"}
    access = {"type": "AuthAccessService2", "profile": "external", "service": [token]}
    return {"id": f"{library.url}/probe", "type": "AuthProbeService2", "service": [access]}


def ingest_volume(server, url):
    (volume,) = server.run_ingest(url, steps=["entities"])["volumes"]
    return server.client.get(f"/api/volumes/{volume['id']}").json()


def run_classification(server, url):
    (volume,) = server.run_ingest(url, steps=["classify"], material="print")["volumes"]
    return server.client.get(f"/api/volumes/{volume['id']}").json()


def get_image_body(manifest):
    return manifest["items"][0]["items"][0]["items"][0]["body"]


@sqlite_only
def test_auth_service_without_id_is_private_and_republished(server, public_library):
    for name, service in {"one": AUTH_1_EXTERNAL, "two": build_auth_2(public_library)}.items():
        url = public_library.add_volume(name, render_word_pages(1))
        source_body = get_image_body(public_library.documents[f"/{name}/manifest.json"])
        source_body["service"][0]["service"] = [service]
        volume = ingest_volume(server, url)
        assert volume["privacy_reason"] == "authentication"
        manifest = server.client.get(volume["manifest"]).json()
        assert get_image_body(manifest)["service"][0]["service"][0].items() >= service.items()
        assert ("http://iiif.io/api/auth/2/context.json" in manifest["@context"]) == (name == "two")


def test_restriction_outside_the_manifest_makes_volume_private(server, public_library):
    library, (page,) = public_library, render_word_pages(1)
    names = "open", "one", "two", "degraded", "denied"
    urls = {name: library.add_volume(name, [page]) for name in names}
    for name, service in {"one": AUTH_1_EXTERNAL, "two": build_auth_2(library)}.items():
        info = library.services[f"/images/{name}/0"].build_info() | {"service": [service]}
        library.add_document(f"images/{name}/0/info.json", info)
    info = library.add_image("low", page.reduce(2)).build_info() | {"service": [AUTH_1_EXTERNAL]}
    redirect = MockResponse(302, headers={"Location": library.add_document("low/info.json", info)})
    library.add_document("images/degraded/0/info.json", lambda _: redirect)
    library.inject_fault("/images/denied/", 401, times=None)

    volumes = {name: run_classification(server, url) for name, url in urls.items()}
    reasons = [volume["privacy_reason"] for volume in volumes.values()]
    assert reasons == [None, *["authentication"] * 4]
    canvas = server.client.get(volumes["degraded"]["manifest"]).json()["items"][0]
    assert (canvas["width"], canvas["height"]) == page.size


@pytest.mark.anyio
@pytest.mark.parametrize("allowed_hosts", [frozenset(), frozenset({"library.invalid"})])
async def test_allowlisted_host_that_only_the_proxy_resolves_is_private(
    library, monkeypatch, allowed_hosts
):
    async def resolve_only_the_proxy(host):
        if host != "127.0.0.1":
            raise OSError
        return [host]

    monkeypatch.setattr(ssrf_guard, "resolve_host", resolve_only_the_proxy)
    library.documents[url := "http://library.invalid/manifest"] = b"proxied"
    async with HttpClient(proxy=library.url) as client:
        assert (await client.get_document(url, allowed_hosts)).is_private == bool(allowed_hosts)


@pytest.mark.parametrize(
    ("query", "declared_query", "expected"),
    [
        ("?wskey=s", "", ""),
        ("?id=5&api_key=s", "?id=5", "?id=5"),
        ("?a=b%20c", "?a=b+c", "?a=b%20c"),
    ],
)
def test_only_declared_query_parameters_are_kept(query, declared_query, expected):
    url = "https://library.example/m"
    assert strip_undeclared_query(url + query, url + declared_query) == url + expected


def test_key_in_source_url_is_never_published(server, public_library):
    library, query = public_library, "?wskey=s3cret&v=2"
    url = library.add_volume("v", render_word_pages(1)) + query
    manifest = library.documents["/v/manifest.json"]
    del manifest["label"]
    manifest["homepage"] = [{"id": f"{library.url}/record?wskey=s3cret&amp=1"}]
    manifest["items"][0]["id"] += "?wskey=s3cret"
    manifest["items"][0]["seeAlso"] = [{"id": "#part"}, {"id": f"{library.url}/x?a=1&wskey=s3cret"}]
    library.add_document(f"v/manifest.json{query}", manifest)
    collection_url = library.add_collection("c", [url], extras={"label": None}) + query
    library.add_document(f"c/collection.json{query}", library.documents["/c/collection.json"])
    progress = server.run_ingest(collection_url, steps=["entities"])

    volume = progress["volumes"][0]["id"]
    (collection,) = server.get_anonymously("/api/collections").json()
    for path in (
        *(f"/iiif/{volume}/{name}" for name in ("manifest", "canvas/1/lines", "export/alto")),
        *("/api/volumes", f"/volumes/{volume}", f"/volumes/{volume}/pages/1", f"/view/{volume}"),
        *("/api/collections", collection["iiif"], f"/collections/{collection['id']}"),
        f"/api/ingests/{progress['id']}",
    ):
        text = server.get_anonymously(path).raise_for_status().text
        assert "s3cret" not in text and "v=2" not in text, path


@sqlite_only
def test_volume_whose_images_need_the_source_key_is_private(server, public_library):
    url = public_library.add_volume("v", render_word_pages(1), api=None)
    text = json.dumps(public_library.documents["/v/manifest.json"])
    public_library.add_document("v/manifest.json?key=s3", text.replace(".jpg", ".jpg?key=s3"))
    assert ingest_volume(server, f"{url}?key=s3")["privacy_reason"] == "authentication"
