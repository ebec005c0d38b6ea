"""Downloading page images, copying local scans, and serving their tiles.

Run: python -m benchmarks.fetch
"""

import asyncio
import io
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from PIL import Image, ImageFilter

from app.services.image_api import TILE_SIZE, ImageRequest, render_image
from manifests.iiif.parsing.document import parse_document
from models.page import Box, Size
from store.files.disk_cache import DiskCache
from store.files.local_images import LocalImageStore
from tests.support.mock_iiif_server import MockIiifServer
from workers.http.client import HttpClient
from workers.http.urls import get_page_image_url
from workers.images.fetcher import ImageFetcher
from workers.sources.local_files import read_local_source

PAGE_COUNT, LATENCY_SECONDS, CONCURRENCY = 120, 0.2, 4
SCAN_SIZE = Size(3072, 4096)


def render_scan() -> Image.Image:
    """Return noise that compresses about as well as a photographed page."""
    noise = Image.effect_noise((SCAN_SIZE.width // 2, SCAN_SIZE.height // 2), 40).filter(
        ImageFilter.SMOOTH
    )
    return noise.resize((SCAN_SIZE.width, SCAN_SIZE.height)).convert("RGB")


@contextmanager
def measure_time(name: str, count: int) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:44} {count / wall:8.1f} a second {1000 * cpu / count:8.2f} CPU ms each")


def run_mock_server(url_queue: multiprocessing.Queue[str]) -> None:
    library = MockIiifServer(LATENCY_SECONDS)
    url_queue.put(library.add_volume("book", [render_scan()] * PAGE_COUNT))
    time.sleep(3600)


async def benchmark_downloads(manifest_url: str, directory: Path) -> None:
    async with (
        HttpClient(allow_hosts=["127.0.0.1"]) as client,
        httpx.AsyncClient() as baseline_client,
    ):
        pages = parse_document((await client.get_document(manifest_url)).data, manifest_url).pages
        slots = asyncio.Semaphore(CONCURRENCY)

        async def download_with_httpx(service: str, max_size: int) -> None:
            async with slots:
                info = (await baseline_client.get(f"{service}/info.json")).json()
                width = info["width"] * max_size // info["height"]
                response = await baseline_client.get(f"{service}/full/{width},/0/default.jpg")
            Image.open(io.BytesIO(response.content)).load()

        for size in (448, 2400):
            # Warm up the mock server, which encodes each size once.
            await download_with_httpx(get_page_image_url(pages[0]), size)
            with measure_time(f"{size} px, httpx: info.json, image, decode", PAGE_COUNT):
                await asyncio.gather(
                    *(download_with_httpx(get_page_image_url(page), size) for page in pages)
                )
            fetcher = ImageFetcher(client, directory)
            for source in ("the library", "the cache"):
                with measure_time(f"{size} px, Rubricator, from {source}", PAGE_COUNT):
                    await asyncio.gather(
                        *(fetcher.fetch_page_image(page, size, "book") for page in pages)
                    )


def benchmark_local_files(directory: Path) -> None:
    (scans := directory / "scans").mkdir()
    image = render_scan()
    for number in range(8):
        image.save(scans / f"{number}.jpg", quality=90, comment=str(number))
    for run_label in ("first time", "again"):
        with measure_time(f"Copying a 12-megapixel JPEG, {run_label}", 8):
            volume = read_local_source(scans, directory)
    ids = [page.key.removeprefix("local:") for page in volume.pages]
    store, cache = LocalImageStore(directory), DiskCache(directory / "tiles", 2**30)
    for name, rows in (("First", [0]), ("Later", range(1, SCAN_SIZE.height // TILE_SIZE))):
        tiles = [
            ImageRequest(Box(0, row * TILE_SIZE, TILE_SIZE, TILE_SIZE), Size(TILE_SIZE, TILE_SIZE))
            for row in rows
        ]
        with measure_time(f"{name} tile at full zoom", len(ids) * len(tiles)):
            for image_id in ids:
                for tile in tiles:
                    render_image(store, cache, image_id, tile)


def main() -> None:
    url_queue: multiprocessing.Queue[str] = multiprocessing.Queue()
    multiprocessing.Process(target=run_mock_server, args=(url_queue,), daemon=True).start()
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(benchmark_downloads(url_queue.get(), Path(directory)))
        benchmark_local_files(Path(directory))


if __name__ == "__main__":
    main()
