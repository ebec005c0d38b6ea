"""Tests against a real image server: IIPImage behind lighttpd, as Debian packages them."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import tifffile

from manifests.iiif.source import ImageService, SourceImage, SourcePage
from models.imaging.decoding import open_image
from models.page import Box, Size
from tests.support.charts import matches_image, render_test_chart
from tests.support.ports import find_free_port
from workers.http.errors import RequestRejectedError
from workers.http.urls import build_crop_url
from workers.images.fetcher import ImageFetcher

IIPSRV = Path("/usr/lib/iipimage-server/iipsrv.fcgi")
LIGHTTPD = shutil.which("lighttpd") or shutil.which("lighttpd", path="/usr/sbin")
CHART, FULL_SIZE = render_test_chart(1301, 1707), Size(1301, 1707)
CONFIGURATION = """
server.document-root = "{directory}"
server.bind = "127.0.0.1"
server.port = {http_port}
server.modules = ("mod_fastcgi")
fastcgi.server = ("/iipsrv" => (("host" => "127.0.0.1", "port" => {fastcgi_port}, "check-local" => "disable")))
"""  # noqa: E501

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(
        not (IIPSRV.exists() and LIGHTTPD), reason="needs: apt install iipimage-server lighttpd"
    ),
]


def start_server(stack, port, command, **environment):
    process = stack.enter_context(subprocess.Popen(command, env=environment))
    stack.callback(process.kill)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    pytest.fail(f"{command[0]} did not start")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The URL prefix of a server that has `chart.tif` and caps responses at 1,000 pixels."""
    directory = tmp_path_factory.mktemp("iipimage")
    with tifffile.TiffWriter(directory / "chart.tif") as pyramid:
        for factor in (1, 2, 4, 8):
            level = CHART.resize((CHART.width // factor, CHART.height // factor))
            pyramid.write(np.asarray(level), tile=(256, 256), subfiletype=int(factor > 1))
    with ExitStack() as stack:
        fastcgi_port = find_free_port()
        settings = {"FILESYSTEM_PREFIX": f"{directory}/", "MAX_CVT": "1000", "OMP_NUM_THREADS": "1"}
        start_server(
            stack, fastcgi_port, [IIPSRV, "--bind", f"127.0.0.1:{fastcgi_port}"], **settings
        )
        http_port, configuration = find_free_port(), directory / "lighttpd.conf"
        configuration.write_text(
            CONFIGURATION.format(
                directory=directory, http_port=http_port, fastcgi_port=fastcgi_port
            )
        )
        start_server(stack, http_port, [LIGHTTPD, "-D", "-f", configuration])
        yield f"http://127.0.0.1:{http_port}/iipsrv?IIIF="


def build_page(service):
    image = SourceImage(service, ImageService(service, 2, 1), Size(650, 853))
    return SourcePage(service, "1", images=(image,))


@pytest.mark.parametrize(("max_size", "width"), [(448, 341), (1200, 762), (4000, 1301)])
async def test_fetch_handles_scaling_size_cap_and_tiles(
    server, http_client, tmp_path, max_size, width
):
    image = await ImageFetcher(http_client, tmp_path).fetch_page_image(
        build_page(f"{server}chart.tif"), max_size, "v"
    )
    assert image.full_size == FULL_SIZE
    assert open_image(image.data).width == pytest.approx(width, abs=2)
    assert matches_image(image.data, CHART)


async def test_region_request_returns_cropped_image(server, http_client):
    url = build_crop_url(build_page(f"{server}chart.tif"), FULL_SIZE, Box(600, 900, 500, 300), 250)
    assert matches_image(
        (await http_client.get_document(url)).data, CHART.crop((600, 900, 1100, 1200))
    )


async def test_missing_image_raises_rejected_error(server, http_client, tmp_path):
    with pytest.raises(RequestRejectedError, match="404"):
        await ImageFetcher(http_client, tmp_path).fetch_page_image(
            build_page(f"{server}absent.tif"), 448, "v"
        )
