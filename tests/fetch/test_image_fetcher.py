import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import ExifTags, Image

from manifests.iiif.parsing.document import parse_document
from manifests.iiif.source import ImageService, SourceImage, SourcePage
from models.errors import RubricatorError, TransientError
from models.imaging.decoding import open_image
from models.imaging.transforms import shrink_to_fit
from models.page import Box, Size
from tests.support.charts import encode_image, matches_image, render_test_chart
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.http.client import HttpClient
from workers.http.errors import (
    AccessRestrictedError,
    HostPausedError,
    PrivateAddressError,
    RequestRejectedError,
)
from workers.http.ssrf_guard import extract_hosts
from workers.http.urls import build_crop_url
from workers.images.fetcher import ImageFetcher
from workers.images.request_planner import plan_downloads
from workers.images.service_info import parse_service_info

pytestmark = pytest.mark.anyio
FULL_SIZE = Size(610, 830)
CHART = render_test_chart(610, 830)


@pytest.fixture
def fetcher(http_client, tmp_path):
    return ImageFetcher(http_client, tmp_path)


def add_pages(library, charts=(CHART,), **options):
    url = library.add_volume("v", charts, **options)
    return parse_document(json.dumps(library.documents["/v/manifest.json"]).encode(), url).pages


def list_image_requests(library):
    return [request.path.split("/", 4)[4] for request in library.image_requests]


def get_pixel_size(image):
    return open_image(image.data).size


@pytest.mark.parametrize(
    ("options", "max_size", "expected_request"),
    [
        ({"api": 1, "level": 1}, 400, "full/293,/0/native.jpg"),
        ({"api": 1, "level": 0, "tile": None}, 400, "full/full/0/native.jpg"),
        ({"api": 2, "level": 1}, 5000, "full/full/0/default.jpg"),
        ({"api": 2, "level": 0}, 400, "full/305,/0/default.jpg"),
        ({"api": 3, "level": 2}, 400, "full/293,/0/default.jpg"),
        ({"api": 3, "level": 1}, 5000, "full/max/0/default.jpg"),
        ({"api": 3, "level": 0}, 400, "full/305,415/0/default.jpg"),
        ({"api": 3, "level": 0, "sizes": False}, 400, "full/305,415/0/default.jpg"),
        ({"api": 3, "level": 0, "sizes": False, "tile": None}, 400, "full/max/0/default.jpg"),
        ({"api": 2, "max_width": 700}, 830, "full/514,/0/default.jpg"),
        ({"api": 2, "shrink_to": 500}, 830, "full/full/0/default.jpg"),
        ({"api": None}, 400, "full/full/0/default.jpg"),
    ],
)
async def test_fetch_makes_one_request_at_smallest_sufficient_size(
    library, fetcher, options, max_size, expected_request
):
    [page] = add_pages(library, presentation=2, canvas_scale=0.3, **options)
    image = await fetcher.fetch_page_image(page, max_size, "v")
    assert list_image_requests(library) == [expected_request]
    assert (image.full_size, image.canvas_size, image.note) == (FULL_SIZE, FULL_SIZE, None)
    assert matches_image(image.data, CHART)


@pytest.mark.parametrize(
    "options",
    [
        {"api": 2, "level": 0, "max_width": 256, "tile": 256},
        {"api": 3, "level": 0, "max_width": 256, "tile": 256},
        {"api": 3, "max_width": 256, "tile": None},
        {"api": 1, "max_width": 256, "tile": 256},  # Version 1 cannot declare the limit.
        {"api": 2, "shrink_to": 200, "tile": 256},  # Tiles are downscaled too.
    ],
)
async def test_tiles_are_stitched_when_single_request_is_too_small(library, fetcher, options):
    image = await fetcher.fetch_page_image(add_pages(library, **options)[0], 830, "v")
    assert get_pixel_size(image) == (610, 830)
    assert matches_image(image.data, CHART)


@pytest.mark.parametrize("api", [2, 3])
async def test_one_pixel_edge_tiles_are_stitched(library, fetcher, api):
    chart = render_test_chart(1025, 1025)
    library.inject_fault("/full/", 403, times=None)
    image = await fetcher.fetch_page_image(
        add_pages(library, [chart], api=api, tile=64)[0], 250, "v"
    )
    assert get_pixel_size(image) == (257, 257)
    assert matches_image(image.data, chart)


async def test_static_server_is_retried_with_alternative_size_syntax(library, fetcher):
    context = {"@context": "http://iiif.io/api/image/2/context.json"}
    [page] = add_pages(library, level=0, info_extras=context)
    assert matches_image((await fetcher.fetch_page_image(page, 400, "v")).data, CHART)
    assert list_image_requests(library) == ["full/305,/0/default.jpg", "full/305,415/0/default.jpg"]


async def test_accurate_declared_sizes_avoid_most_info_requests(library, fetcher):
    pages = add_pages(library, [CHART] * 30)
    await asyncio.gather(*(fetcher.fetch_page_image(page, 200, "v") for page in pages))
    assert len(library.image_requests) == 30
    assert len(library.requests) <= 36


@pytest.mark.parametrize(
    ("declared_scale", "canvas_scale"), [(0.5, 0.5), (2, 1), (None, 0.25), (None, None)]
)
@pytest.mark.parametrize("api", [2, None])
async def test_actual_size_overrides_declared_size(
    library, fetcher, declared_scale, canvas_scale, api
):
    for page in add_pages(
        library, [CHART] * 5, declared_scale=declared_scale, canvas_scale=canvas_scale, api=api
    ):
        image = await fetcher.fetch_page_image(page, 200, "v")
        assert image.canvas_size == FULL_SIZE
        assert bool(image.note) == bool(declared_scale)
    assert len(library.image_requests) == 5


@pytest.mark.parametrize(
    ("actual_size", "declared_size"),
    [(Size(830, 610), FULL_SIZE), (Size(600, 830), FULL_SIZE), (FULL_SIZE, Size(305, 415))],
)
async def test_wrong_declared_size_late_in_volume_is_detected(
    library, fetcher, actual_size, declared_size
):
    *pages, last = add_pages(
        library, [CHART] * 4 + [render_test_chart(actual_size.width, actual_size.height)]
    )
    for page in pages:
        await fetcher.fetch_page_image(page, 300, "v")
    last = replace(last, images=(replace(last.images[0], size=declared_size),))
    assert (await fetcher.fetch_page_image(last, 300, "v")).full_size == actual_size


@pytest.mark.parametrize("path", ["a%2Fb.jp2", "iipsrv?IIIF=/a/b.tif", "a%252Fb"])
async def test_service_id_is_preserved_and_declared_id_is_ignored(library, fetcher, path):
    service = library.add_image(path, CHART, api=1, info_extras={"@id": f"{library.url}/backend"})
    page = SourcePage("k", "1", images=(SourceImage(service.id, ImageService(service.id)),))
    await fetcher.fetch_page_image(page, 400, "v")
    assert library.requests[-1].path == f"/{path}/full/293,/0/native.jpg"


@pytest.mark.parametrize("fault", [{"status": 404}, {"status": 200, "body": b"<html>"}])
async def test_size_comes_from_full_image_when_info_is_unavailable(library, fetcher, fault):
    library.inject_fault("info.json", times=None, **fault)
    [page] = add_pages(library, declared_scale=0.5)
    assert (await fetcher.fetch_page_image(page, 200, "v")).full_size == FULL_SIZE


async def test_redirect_to_degraded_service_is_followed_and_noted(library, fetcher):
    login = {"service": {"profile": "http://iiif.io/api/auth/1/login"}}
    degraded = library.add_image("degraded", CHART, info_extras=login)
    library.inject_fault("/v/0/info.json", 302, headers={"Location": f"{degraded.id}/info.json"})
    image = await fetcher.fetch_page_image(add_pages(library)[0], 400, "v")
    assert "degraded" in image.note
    assert library.requests[-1].path.startswith("/degraded/full/")


async def test_undersized_image_is_last_resort_and_noted(library, fetcher):
    [page] = add_pages(library, level=0, tile=None, max_width=250)
    image = await fetcher.fetch_page_image(page, 830, "v")
    assert (image.full_size, get_pixel_size(image)) == (FULL_SIZE, (153, 208))
    assert "only 153 x 208" in image.note


async def test_distorted_image_is_rejected(library, fetcher):
    library.inject_fault("/full/", 200, times=None, body=encode_image(render_test_chart(400, 400)))
    first, second = add_pages(library, [CHART] * 2, tile=256)
    assert matches_image((await fetcher.fetch_page_image(first, 800, "v")).data, CHART)
    library.inject_fault(".jpg", 200, times=None, body=encode_image(render_test_chart(400, 100)))
    with pytest.raises(RequestRejectedError, match="distorted"):
        await fetcher.fetch_page_image(second, 830, "v")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
async def test_exif_rotation_that_contradicts_info_is_undone(library, fetcher, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    [page] = add_pages(library)
    library.inject_fault(".jpg", 200, body=encode_image(CHART, exif=exif))
    assert matches_image((await fetcher.fetch_page_image(page, 830, "v")).data, CHART)
    assert len(library.image_requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"truncate": True},
        {"status": 200, "body": encode_image(CHART)[:-2000]},
        {"status": 200, "body": b"<html>Checking your browser"},
        {"status": 200, "body": b""},
    ],
)
async def test_corrupt_image_is_retried_fails_only_its_page_and_is_not_cached(
    library, fetcher, fault
):
    first, second, third = add_pages(library, [CHART] * 3)
    library.inject_fault("/v/0/full", **fault)
    library.inject_fault("/v/1/full", times=None, **fault)
    assert matches_image((await fetcher.fetch_page_image(first, 830, "v")).data, CHART)
    with pytest.raises(TransientError, match="/v/1/full"):
        await fetcher.fetch_page_image(second, 830, "v")
    await fetcher.fetch_page_image(third, 830, "v")
    library.clear_faults()
    assert matches_image((await fetcher.fetch_page_image(second, 830, "v")).data, CHART)


@pytest.mark.parametrize("status", [401, 403, 302])
async def test_restricted_image_raises_access_error(library, fetcher, status):
    login = {"Location": library.add_document("login", "<html>Sign in")}
    library.inject_fault("/v/0/", status, times=None, headers=login)
    with pytest.raises(AccessRestrictedError, match="restricted"):
        await fetcher.fetch_page_image(add_pages(library)[0], 400, "v")
    assert not fetcher.is_cached(add_pages(library)[0], 400)


@pytest.mark.parametrize("status", [500, 502, 503])
async def test_one_failing_page_is_isolated_but_outage_pauses_host(library, fetcher, status):
    broken, good, *rest = add_pages(library, [CHART] * 6)
    library.inject_fault("/v/0/", status, times=None)
    with pytest.raises(TransientError, match=str(status)):
        await fetcher.fetch_page_image(broken, 400, "v")
    await fetcher.fetch_page_image(good, 400, "v")
    library.inject_fault("/v/", 502, times=None)
    for page in rest[:2]:
        with pytest.raises(TransientError, match="502"):
            await fetcher.fetch_page_image(page, 400, "v")
    for page in rest[2:]:
        with pytest.raises(TransientError) as failure:
            await fetcher.fetch_page_image(page, 400, "v")
    assert isinstance(failure.value, HostPausedError)


async def test_larger_cached_image_satisfies_smaller_request(
    library, http_client, fetcher, tmp_path
):
    [page] = add_pages(library)
    await asyncio.gather(*(fetcher.fetch_page_image(page, 400, "v") for _ in range(3)))
    new_fetcher = ImageFetcher(http_client, tmp_path)
    assert new_fetcher.is_cached(page, 400)
    assert not new_fetcher.is_cached(page, 500)
    for max_size in (200, 400, 900, 5000, 400):
        assert (await new_fetcher.fetch_page_image(page, max_size, "v")).full_size == FULL_SIZE
    assert list_image_requests(library) == ["full/293,/0/default.jpg", "full/max/0/default.jpg"]


async def test_cached_private_image_requires_allowlist_entry(library, tmp_path):
    [page], allowed_hosts = add_pages(library), extract_hosts([library.url])
    async with HttpClient() as http_client:
        fetcher = ImageFetcher(http_client, tmp_path)
        for _ in range(2):
            assert (await fetcher.fetch_page_image(page, 400, "v", allowed_hosts)).restrictions
        with pytest.raises(PrivateAddressError):
            await fetcher.fetch_page_image(page, 400, "v")
    assert len(library.image_requests) == 1


async def test_selector_crops_then_mirrors_then_rotates(library, fetcher):
    [page] = add_pages(library)
    selected = replace(page.images[0], crop="100,200,400,300", mirrored=True, rotation=90)
    image = await fetcher.fetch_page_image(replace(page, images=(selected,)), 200, "v")
    expected = CHART.crop((100, 200, 500, 500)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert (image.full_size, image.canvas_size) == (FULL_SIZE, Size(300, 400))
    assert get_pixel_size(image) == (150, 200)
    assert matches_image(image.data, expected.rotate(-90, expand=True))


async def test_multiple_images_are_composed_on_low_resolution_canvas(library, fetcher):
    left, right = (
        page.images[0] for page in add_pages(library, [CHART, render_test_chart(610, 830, 255)])
    )
    halves = replace(left, region=Box(0, 0, 61, 83)), replace(right, region=Box(61, 0, 61, 83))
    image = await fetcher.fetch_page_image(
        SourcePage("k", "1", None, Size(122, 83), halves), 610, "v"
    )
    expected = Image.new("RGB", (1220, 830))
    expected.paste(CHART)
    expected.paste(render_test_chart(610, 830, 255), (610, 0))
    assert (image.canvas_size, get_pixel_size(image)) == (Size(122, 83), (610, 415))
    assert matches_image(image.data, expected)


async def test_crop_url_is_built_only_for_capable_services(library, http_client):
    [page] = add_pages(library, api=1, level=1)
    crop = await http_client.get_document(
        build_crop_url(page, FULL_SIZE, Box(500, 100, 200, 50), 300)
    )
    assert matches_image(crop.data, CHART.crop((500, 100, 610, 150)))
    assert build_crop_url(page, FULL_SIZE, None, 100).endswith("/full/100,/0/native.jpg")
    rotated = replace(page, images=(replace(page.images[0], rotation=90),))
    for other in (rotated, *add_pages(library, level=0), *add_pages(library, api=None)):
        assert build_crop_url(other, FULL_SIZE, None, 100) is None


def assert_plans_are_consistent(info):
    for max_size in (448, 2400):
        for plan in plan_downloads(info, shrink_to_fit(info.size, max_size)):
            assert plan.size.width <= info.size.width
            area = sum(request.box.area for request in plan.requests)
            assert area == plan.size.width * plan.size.height


@needs_shared
def test_every_sample_info_has_a_download_plan():
    files = sorted((DATA_DIRECTORY / "iiif" / "info").glob("*.json"))
    assert files
    for file in files:
        info = parse_service_info(file.read_bytes(), ImageService("service"), "service/info.json")
        assert f"-v{info.version}" in file.name
        assert any(plan_downloads(info, shrink_to_fit(info.size, 2400)))
        assert_plans_are_consistent(info)


numbers = st.integers(-1, 3000) | st.sampled_from([None, "512", "x", 1e400, 10**30, [], True])
size_objects = st.fixed_dictionaries(
    {"width": numbers, "height": numbers, "scaleFactors": st.lists(numbers)}
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.fixed_dictionaries(
        {"width": st.integers(1, 2**31), "height": st.integers(1, 9000) | numbers},
        optional={
            "profile": st.sampled_from(["level0", ["level2", {"maxArea": 1}], {}, 7]),
            "maxWidth": numbers,
            "sizes": st.lists(size_objects | numbers),
            "tiles": st.lists(size_objects | numbers) | size_objects,
        },
    )
)
def test_arbitrary_info_is_parsed_or_rejected(document):
    try:
        info = parse_service_info(
            json.dumps(document).encode(), ImageService("service"), "info.json"
        )
    except RubricatorError:
        return
    assert_plans_are_consistent(info)
