"""The time and the requests that a sync of an unchanged collection takes.

    python -m benchmarks.sync [MANIFEST_COUNT]

The library is on loopback with 200 ms of latency, once with ETags and once without. Each manifest
has 20 pages, whose results are seeded.
"""

import os
import sys
import tempfile
import time

from msgspec import json

from manifests.iiif.parsing.document import parse_document
from store.ingest.volume_upsert import upsert_volume
from store.pages import list_pages, update_page
from tests.support.changing_library import ChangingLibrary, build_book
from tests.support.in_process_server import InProcessServer
from tests.support.volume_client import import_text, run_sync

_LEAF_NAMES = " ".join(f"leaf{index}" for index in range(20))


def seed_volume(server: InProcessServer, library: ChangingLibrary, name: str) -> str:
    url: str = library.publish_book(build_book(name, _LEAF_NAMES))
    source = parse_document(json.encode(library.documents[f"/{name}/manifest.json"]), url)
    with server.context.database.write() as connection:
        volume_id = upsert_volume(connection, source, url, url, private_source=True)  # type: ignore[arg-type]
        for page in list_pages(connection, volume_id):
            update_page(connection, page.id, steps={"ocr": "library"})
    return url


def main(manifest_count: int) -> None:
    with ChangingLibrary() as library, InProcessServer() as server:
        urls = [seed_volume(server, library, f"v{index}") for index in range(manifest_count)]
        import_text(server, library.add_collection("all", urls))
        for has_etags in (False, True):
            library.has_etags, library.latency = has_etags, 0
            library.add_collection("all", urls)
            run_sync(server)
            library.latency = 0.2
            library.requests.clear()
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            assert run_sync(server)["volumes"] == []
            seconds = time.perf_counter() - start_time
            print(
                f"{manifest_count} manifests, {has_etags=}: {seconds:.1f} s, "
                f"{time.process_time() - start_cpu_time:.1f} s of CPU time, "
                f"{len(library.requests)} requests, {len(library.image_requests)} for images"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["RUBRICATOR_DATA_DIR"] = data_directory
        main(int(sys.argv[1]) if sys.argv[1:] else 500)
