"""End-to-end ingest throughput, and the server's latency and memory during an ingest.

    python -m benchmarks.ingest [pipeline|classify|harvest|serve ...] [--postgresql]

The IIIF server is on loopback, with 200 ms of latency. Each run uses a new data directory.
"""

import argparse
import csv
import html
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import msgspec
import psutil

from app.demo.typesetting import render_pages
from tests.support.benchmarking import download_response, measure_seconds, run_successful_command
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.pages import WORDS, render_word_page
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess, wait_until
from tests.support.shared import DATA_DIRECTORY
from tests.support.word_scores import compute_word_f1

LATENCY_SECONDS = 0.2
CLIENT_COUNT = 32


def get_rss_megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def benchmark_pipeline(create_settings):
    """Compare an ingest of the OCR sample, with default options, to the Tesseract command."""
    with (DATA_DIRECTORY / "ocr/index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    subsets = defaultdict(list)
    for row in rows:
        subsets[f"{row['subset']}-{row['language']}"].append(DATA_DIRECTORY / "ocr" / row["file"])

    def run_tesseract(row):
        command = ["tesseract", DATA_DIRECTORY / "ocr" / row["file"], "-", "-l", row["language"]]
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
        subprocess.run(command, env=environment, capture_output=True, check=True)

    with MockIiifServer() as library:
        sources = {name: library.add_volume(name, files) for name, files in subsets.items()}
        # This untimed pass also fills the mock server's cache of encoded images.
        with ServerProcess(**create_settings()) as server:
            volumes = server.run_ingest(*sources.values())["volumes"]
            for volume in volumes:
                expected_texts = (
                    file.with_suffix(".txt").read_text() for file in subsets[volume["label"]]
                )
                texts = ("\n".join(lines) for lines in server.get_page_texts(volume["manifest"]))
                score = statistics.mean(
                    map(compute_word_f1, map(strip_html, texts), expected_texts, strict=True)
                )
                print(f"{volume['label']:22} word F1 {score:.3f}  {volume['note']}")
        library.latency = LATENCY_SECONDS
        ingest_seconds = measure_seconds(
            run_successful_command, "ingest", *sources.values(), **create_settings()
        )
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        tesseract_seconds = measure_seconds(list, threads.map(run_tesseract, rows))
    ratio = tesseract_seconds / ingest_seconds
    print(f"rubricator ingest: {len(rows) / ingest_seconds:.2f} pages a second, start-up included")
    print(
        f"stock Tesseract:   {len(rows) / tesseract_seconds:.2f} pages a second; ratio {ratio:.2f}"
    )


def strip_html(text):
    """Lines with `<` or `&` are served as HTML."""
    return html.unescape(re.sub("</?span>", "", text))


def benchmark_classification(create_settings):
    files = sorted((DATA_DIRECTORY / "pages/manuscript/images").iterdir())[::2]
    with MockIiifServer(LATENCY_SECONDS) as library:
        source = library.add_volume("hours", files)
        elapsed = measure_seconds(
            run_successful_command, "ingest", source, "--steps", "classify", **create_settings()
        )
    rate = len(files) / elapsed
    print(f"classification alone: {rate:.1f} pages a second over {len(files)} pages")


def benchmark_harvest(create_settings):
    for manifest_count, canvas_count in ((50, 10_551), (500, 105_514)):
        with (
            MockIiifServer(LATENCY_SECONDS) as library,
            MockIiifServer() as images,
            ServerProcess(**create_settings()) as server,
        ):
            # The images are on a separate host that returns 429, so only harvesting runs.
            images.inject_fault("/images/", 429, times=None, headers={"Retry-After": "3600"})
            image, urls = render_word_page("apple"), []
            for number in range(manifest_count):
                count = len(range(number, canvas_count, manifest_count))
                images.add_volume(f"v{number}", [image] * count, presentation=2, api=2)
                path = f"/v{number}/manifest.json"
                library.documents[path] = msgspec.json.encode(images.documents.pop(path))
                urls.append(library.url + path)
            start, memory = time.perf_counter(), []
            ingest_id = server.submit_ingest(library.add_collection("all", urls))
            while server.get_progress(ingest_id)["pages"]["total"] < canvas_count:
                memory.append(get_rss_megabytes(server.process.pid))
                time.sleep(0.5)
            elapsed = time.perf_counter() - start
            peak_mb = max(memory)
            print(
                f"harvest of {canvas_count:,} canvases: {elapsed:.1f} s, at most {peak_mb:.0f} MB"
            )


def benchmark_server(create_settings):
    help_seconds = min(measure_seconds(run_successful_command, "--help") for _ in range(5))
    print(f"--help: {help_seconds:.2f} s")
    server = ServerProcess(**create_settings())
    with MockIiifServer(LATENCY_SECONDS) as library, ExitStack() as stack:
        print(f"first start: {measure_seconds(stack.enter_context, server):.2f} s")
        server.kill_process_group()
        print(f"later start: {measure_seconds(server.start_process):.2f} s")
        # Most pages are short, so that 2,000 of them take minutes rather than an hour.
        images = [*map(render_word_page, WORDS), *(image for _, image in render_pages())] * 46
        sources = [library.add_volume(name, images[:1000]) for name in ("first", "second")]
        ingest_id = server.submit_ingest(*sources, public=True)
        for page_count in (200, 1000, 2000):
            wait_until(
                lambda page_count=page_count: (
                    server.get_progress(ingest_id)["pages"]["done"] >= page_count
                ),
                1800,
            )
            worker_mb = max(map(get_rss_megabytes, server.list_worker_pids()))
            server_mb = get_rss_megabytes(server.process.pid)
            print(
                f"after {page_count:,} pages: server {server_mb:.0f} MB, "
                f"largest worker {worker_mb:.0f} MB"
            )
            if page_count == 200:
                benchmark_concurrent_search(
                    server, server.get_progress(ingest_id)["volumes"][0]["manifest"]
                )
                assert server.get_progress(ingest_id)["state"] == "running"
        manifest = server.wait_for_ingest(ingest_id)["volumes"][0]["manifest"]
        lines = server.client.get(manifest).json()["items"][18]["annotations"][0]["id"]
        for name, url in {"1,000-page manifest": manifest, "a page's lines": lines}.items():
            median = statistics.median(
                measure_seconds(download_response, server.client, url) for _ in range(50)
            )
            print(f"{name}: {1000 * median:.1f} ms")


def benchmark_concurrent_search(server, manifest):
    """Time search_urls by clients that alternate a search and a page request, 0.1 s apart."""
    document = server.client.get(manifest).json()
    search_urls = (document["service"][0]["@id"], f"{server.url}/api/search")
    layer_urls = [canvas["annotations"][0]["id"] for canvas in document["items"][:100]]
    words = [*WORDS, "London", "Gutenberg", "the press", "William Caxton"]

    def simulate_client(seed):
        rng, times = random.Random(seed), []
        time.sleep(rng.uniform(0, 2))
        download_response(client, manifest)
        for _ in range(20):
            url = f"{rng.choice(search_urls)}?q={rng.choice(words)}"
            times.append(measure_seconds(download_response, client, url))
            time.sleep(0.1)
            download_response(client, rng.choice(layer_urls))
            time.sleep(0.1)
        return times

    limits = httpx.Limits(max_keepalive_connections=CLIENT_COUNT)
    with (
        httpx.Client(timeout=60, limits=limits) as client,
        ThreadPoolExecutor(CLIENT_COUNT) as threads,
    ):
        results = threads.map(simulate_client, range(CLIENT_COUNT))
        times = [1000 * duration for durations in results for duration in durations]
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(
        f"{CLIENT_COUNT} clients during the ingest, search: "
        f" median {median:.0f} ms, 95% {p95:.0f} ms"
    )


def main():
    measures = {
        "pipeline": benchmark_pipeline,
        "classify": benchmark_classification,
        "harvest": benchmark_harvest,
        "serve": benchmark_server,
    }
    parser = argparse.ArgumentParser(description="Time whole ingests.")
    parser.add_argument("measures", nargs="*", default=list(measures))
    parser.add_argument("--postgresql", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        temporary_directory = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = stack.enter_context(PostgresCluster()) if arguments.postgresql else None

        def create_settings():
            data_directory = Path(tempfile.mkdtemp(dir=temporary_directory))
            return {
                "data_dir": data_directory,
                "database_url": cluster and cluster.create_database(),
            }

        run_successful_command("doctor", "--fetch-models", **create_settings())
        for name in arguments.measures:
            measures[name](create_settings)


if __name__ == "__main__":
    main()
