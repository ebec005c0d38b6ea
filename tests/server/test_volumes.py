from models.ingest_options import IngestOptions
from tests.support.pages import render_word_page
from tests.support.ports import find_free_port
from tests.support.server import run_rubricator
from tests.support.volumes import add_volume
from workers.sources.parser import parse_source_argument


def test_manifest_is_compressed_and_revalidated(context, client, admin_headers):
    volume = add_volume(context, ["one", "two"])
    url = f"/iiif/{volume}/manifest"
    first = client.get(url)
    assert first.headers["content-encoding"] == "gzip"
    assert client.get(url, headers={"Accept-Encoding": "identity"}).json() == first.json()
    assert client.head(url).status_code == 200
    conditional_headers = {"If-None-Match": first.headers["etag"]}
    assert client.get(url, headers=conditional_headers).status_code == 304

    relabel = {"label": "calendar", "pages": [{"volume": volume, "page": 1}]}
    client.post("/api/labels", json=relabel, headers=admin_headers).raise_for_status()
    assert "calendar" in client.get(url, headers=conditional_headers).text


def test_volume_list_matches_any_part_of_title(context, client):
    for label in ("Heures à l'usage de Rome", "A Voyage North"):
        add_volume(context, ["one"], label=label)
    (volume,) = client.get("/api/volumes", params={"q": "ROME a l'us"}).json()["volumes"]
    assert (volume["label"], volume["source"]) == ("Heures à l'usage de Rome", None)


def test_deleting_volume_removes_only_unshared_images(context, client, admin_headers, tmp_path):
    for directory_name, words in {"a": ("apple", "bridge"), "b": ("apple",)}.items():
        (tmp_path / directory_name).mkdir()
        for word in words:
            render_word_page(word).save(tmp_path / directory_name / f"{word}.png")
        source = parse_source_argument(
            str(tmp_path / directory_name), context.settings.data_dir, print
        )
        context.submit_ingest([source], IngestOptions(), "test")
    first = client.get("/api/volumes", headers=admin_headers).json()["volumes"][0]
    assert client.delete(f"/api/volumes/{first['id']}", headers=admin_headers).status_code == 204
    assert len(list((context.settings.data_dir / "images").rglob("*.image"))) == 1
    assert client.get(first["manifest"], headers=admin_headers).status_code == 410


def test_collections_nest_but_reject_cycles(context, client, admin_headers):
    outer = client.post("/api/collections", json={"label": "Outer"}, headers=admin_headers).json()
    inner = client.post(
        "/api/collections", json={"label": "In", "parent": outer["id"]}, headers=admin_headers
    )
    members = f"/api/collections/{inner.json()['id']}/members"
    assert client.put(f"{members}/{outer['id']}", headers=admin_headers).status_code == 400
    assert client.put(f"{members}/unknown", headers=admin_headers).status_code == 404
    volume = add_volume(context, ["one"])
    assert client.put(f"{members}/{volume}", headers=admin_headers).status_code == 204
    assert [item["type"] for item in client.get(inner.json()["iiif"]).json()["items"]] == [
        "Manifest"
    ]

    client.patch(
        f"/api/collections/{inner.json()['id']}", json={"public": False}, headers=admin_headers
    )
    assert client.get(outer["iiif"]).json().get("items", []) == []
    assert (
        client.delete(f"/api/collections/{outer['id']}", headers=admin_headers).status_code == 204
    )
    assert client.get(f"/iiif/{volume}/manifest").status_code == 200


def test_metrics_count_pages_and_requests(context, client, admin_headers):
    client.get(f"/iiif/{add_volume(context, ['one', None])}/manifest")
    assert client.get("/metrics").status_code == 401
    metrics = client.get("/metrics", headers=admin_headers).text
    assert "rubricator_pages 2.0" in metrics
    assert "rubricator_pages_with_text 1.0" in metrics
    assert 'route="/iiif/{volume}/manifest",status="200"' in metrics


def test_doctor_reports_each_failed_check(tmp_path, monkeypatch):
    assert run_rubricator("doctor").returncode == 0
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    report = run_rubricator(
        "doctor", database_url=f"postgresql://u:secret@127.0.0.1:{find_free_port()}/d"
    )
    assert report.returncode == 1
    assert [line.split(":")[0] for line in report.stdout.splitlines() if "FAIL" in line] == [
        "FAIL  Database",
        "FAIL  Tesseract",
    ]
    assert "install tesseract" in report.stdout
    assert "secret" not in report.stdout + report.stderr
