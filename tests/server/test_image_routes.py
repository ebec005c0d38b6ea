import json
import shutil

import pytest
from PIL import ImageOps

from app.exports import rate_limiter
from app.services import image_api
from manifests.iiif.parsing.document import parse_document
from manifests.iiif.source import ImageService
from models.imaging.decoding import open_image
from models.imaging.transforms import stitch_tiles
from models.page import Size
from models.visibility import VisibilityChoice
from store.ingest.volume_upsert import upsert_volume
from store.volumes import delete_volume, set_volume_private
from tests.support.charts import matches_image, render_test_chart
from tests.support.mock_iiif_server import MockIiifServer
from workers.images.request_planner import _plan_tiles
from workers.images.service_info import parse_service_info
from workers.sources.local_files import read_local_source

CHART = render_test_chart(1101, 1403)
PUBLISH = VisibilityChoice(public=True, revision=0)
sqlite_only = pytest.mark.parametrize("database_url", [None])


@pytest.fixture
def library():
    with MockIiifServer() as server:
        yield server


def store_volume(context, source, **options):
    with context.database.write() as connection:
        return upsert_volume(connection, source, source.label, source.label, **options)


@pytest.fixture
def local_image(context, tmp_path):
    """The id of a public local volume, and the service URL of its only image."""
    CHART.save(tmp_path / "scan.jpg", quality=95)
    source = read_local_source(tmp_path / "scan.jpg", context.settings.data_dir)
    volume = store_volume(context, source, private_source=True, choice=PUBLISH)
    return volume, context.urls.resolve_local_url(source.pages[0].images[0].service.id)


def add_remote_page(context, library, *, private_source=True, **options):
    url = library.add_volume("v", [CHART], **options)
    source = parse_document(json.dumps(library.documents["/v/manifest.json"]).encode(), url)
    volume = store_volume(
        context, source, private_source=private_source, choice=PUBLISH, allowed_hosts=("127.0.0.1",)
    )
    return f"{context.urls.build_page_url(volume, 1)}/image"


def test_image_visibility_follows_volume(context, client, admin_headers, local_image):
    volume, service = local_image
    urls = [service, f"{service}/info.json", f"{service}/full/50,/0/default.jpg"]
    urls.append(f"{context.urls.build_page_url(volume, 1)}/image")

    def get_statuses(**options):
        return {client.get(url, **options).status_code for url in urls}

    assert get_statuses() == {200}
    with context.database.write() as connection:
        set_volume_private(connection, volume, True)
    assert (get_statuses(), get_statuses(headers=admin_headers)) == ({404}, {200})
    assert "private" in client.get(urls[2], headers=admin_headers).headers["cache-control"]
    with context.database.write() as connection:
        delete_volume(connection, volume)
    assert get_statuses(headers=admin_headers) == {404, 410}


@sqlite_only
def test_every_advertised_tile_and_size_is_served(client, local_image):
    response = client.get(f"{local_image[1]}/info.json")
    assert response.json()["id"] == local_image[1]
    info = parse_service_info(response.content, ImageService(local_image[1]), str(response.url))
    assert (info.version, info.size) == (3, Size(*CHART.size))
    for size in info.sizes:
        data = client.get(f"{local_image[1]}/full/{size.width},{size.height}/0/default.jpg").content
        assert Size(*open_image(data).size) == size
    for factor in info.tilings[0].scale_factors:
        plan = next(_plan_tiles(info, info.tilings[0].tile_size, factor))
        tiles = [(tile.box, client.get(tile.url).content) for tile in plan.requests]
        assert all(open_image(data).size == (box.width, box.height) for box, data in tiles)
        assert matches_image(stitch_tiles(plan.size, tiles), CHART)


@sqlite_only
def test_regions_sizes_rotations_and_qualities(client, local_image):
    cases = {
        "full/max/0/default.jpg": (CHART, (1101, 1403)),
        "square/,100/0/color.png": (CHART.crop((0, 151, 1101, 1252)), (100, 100)),
        "1001,0,500,200/max/0/default.jpg": (CHART.crop((1001, 0, 1101, 200)), (100, 200)),
        "pct:50,50,50,50/pct:10/0/default.jpg": (CHART.crop((550, 702, 1101, 1403)), (55, 70)),
        "full/!200,200/90/default.jpg": (CHART.rotate(-90, expand=True), (200, 157)),
        "full/90,40/!180/gray.jpg": (ImageOps.flip(CHART).convert("L"), (90, 40)),
    }
    for path, (expected, size) in cases.items():
        data = client.get(f"{local_image[1]}/{path}").content
        assert open_image(data).size == size, path
        assert matches_image(data, expected), path
    for path in (
        *(f"{region}/max/0/default.jpg" for region in ("1101,0,1,1", "0,0,0,9", "pct:1e9,0,1,1")),
        *(f"full/{size}/0/default.jpg" for size in ("full", "1102,", "0,", ",", "pct:101", "^max")),
        *(f"full/max/{rest}" for rest in ("45/default.jpg", "0/native.jpg", "0/default.exe")),
    ):
        assert client.get(f"{local_image[1]}/{path}").status_code == 400, path


@sqlite_only
def test_crop_redirects_to_capable_image_service(context, client, library):
    response = client.get(
        f"{add_remote_page(context, library)}?xywh=10,20,600,40", follow_redirects=False
    )
    assert (
        response.headers["location"] == f"{library.url}/images/v/0/10,20,600,40/300,/0/default.jpg"
    )
    assert not library.requests


@sqlite_only
@pytest.mark.parametrize("options", [{"level": 0}, {"api": None}])
def test_crops_without_capable_service_share_one_download(context, client, library, options):
    url = add_remote_page(context, library, **options)
    for top in (100, 900):
        data = client.get(url, params={"xywh": f"500,{top},400,200", "width": 200}).content
        assert open_image(data).size == (200, 100)
        assert matches_image(data, CHART.crop((500, top, 900, top + 200)))
    assert matches_image(client.get(url).content, CHART)
    assert len(library.image_requests) == 1
    assert client.get(url, params={"xywh": "1,2,3"}).status_code == 400


@sqlite_only
def test_public_manifest_does_not_expose_internal_image(context, client, admin_headers, library):
    url = add_remote_page(context, library, private_source=False, api=None)
    assert (client.get(url).status_code, client.get(url, headers=admin_headers).status_code) == (
        404,
        200,
    )


@sqlite_only
@pytest.mark.parametrize("status", [400, 401, 403, 404, 410])
def test_upstream_rejection_returns_502(context, client, library, status):
    url = add_remote_page(context, library, api=None)
    library.inject_fault(".jpg", status, times=None)
    assert client.get(url).status_code == 502


@sqlite_only
def test_full_image_is_encoded_once(client, local_image, monkeypatch):
    url = f"{local_image[1]}/full/max/0/default.jpg"
    first = client.get(url).raise_for_status()
    monkeypatch.delattr(image_api, "decode_reduced")
    assert client.get(url).content == first.content


@sqlite_only
def test_anonymous_thumbnails_are_cached_and_share_the_download_budget(
    context, client, library, admin_headers, monkeypatch
):
    monkeypatch.setattr(rate_limiter, "DOWNLOAD_SECONDS_PER_HOUR", 1)
    url = add_remote_page(context, library, api=None)
    thumbnail = client.get(url).raise_for_status().content
    shutil.rmtree(context.settings.data_dir / "cache" / "images")
    assert client.get(url).content == thumbnail
    assert client.get(f"{url}?width=200").status_code == 429
    assert len(library.requests) == 1
    assert client.get(f"{url}?width=200", headers=admin_headers).status_code == 200
