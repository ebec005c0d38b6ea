"""The cost of names as the library and the volume grow, in CPU time on SQLite.

    python -m benchmarks.scaling [--volumes 2000] [--pages 10000]

Each page has 15 mentions, drawn by Zipf's law from 50,000 synthetic names. Corrections go through
the store, without the tagger or the search index, whose costs depend on the page only.
"""

import argparse
import random
import statistics
import string
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from app.context import AppContext
from app.server.responses import encode_json
from app.services.manifests import build_volume_manifest
from app.settings import Settings
from benchmarks.corpus import build_source_volume
from models.page import Mention
from store.corrections.operations import correct_line
from store.entities.resolution import record_mentions, resolve_entities
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_content
from store.pages import get_page, list_pages
from store.volumes import get_volume
from tests.support.volumes import LIBRARY_URL, build_page_content

RNG = random.Random(0)
MENTIONS_PER_PAGE, PAGES_PER_VOLUME, SAMPLE_SIZE = 15, 20, 20


def generate_word() -> str:
    return "".join(RNG.choices(string.ascii_lowercase, k=7)).title()


NAMES = [
    ("PER", f"{generate_word()} {generate_word()}") if rank % 2 else ("LOC", generate_word())
    for rank in range(50_000)
]
CUMULATIVE_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(NAMES) + 1)))


def measure_milliseconds(function, *arguments) -> float:
    start_time = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start_time)


def add_volume(connection, number: int, page_count: int) -> str:
    source, url = build_source_volume(number, "Title", page_count), f"{LIBRARY_URL}/{number}"
    volume_id = upsert_volume(connection, source, url, url, private_source=False)
    for page in list_pages(connection, volume_id):
        names = RNG.choices(NAMES, cum_weights=CUMULATIVE_WEIGHTS, k=MENTIONS_PER_PAGE)
        mentions = [Mention(*name, index, index + 1) for index, name in enumerate(names)]
        record_mentions(connection, page.id, volume_id, mentions)
    return volume_id


def measure_grouping(context: AppContext, volume_count: int) -> None:
    timings = []
    for number in range(1, volume_count + 1):
        with context.database.write() as connection:
            volume_id = add_volume(connection, number, PAGES_PER_VOLUME)
            timings.append(measure_milliseconds(resolve_entities, connection, volume_id))
        if number in (20, 200, 1000, volume_count):
            median = statistics.median(timings[-SAMPLE_SIZE:])
            print(f"Group the names of volume {number:,}: {median:.0f} ms")


def measure_corrections(context: AppContext, page_count: int) -> None:
    common_name = NAMES[0][1]
    with context.database.write() as connection:
        volume_id = add_volume(connection, -page_count, page_count)
        page = get_page(connection, volume_id, 1)
        save_machine_content(connection, page.id, build_page_content("To the sea\n" * 40))
        resolve_entities(connection, volume_id)

    def correct_name(name: str) -> None:
        def tag_mentions(_):
            return [Mention("LOC", name, 1, 2)]

        with context.database.write() as connection:
            correct_line(connection, page, 1, f"To {name}", None, "editor", tag_mentions)

    def build_manifest() -> None:
        with context.database.read() as connection:
            volume = get_volume(connection, volume_id, include_private=True)
            encode_json(build_volume_manifest(connection, volume, context.urls))

    first_manifest = measure_milliseconds(build_manifest)
    timings = [
        (measure_milliseconds(correct_name, name), measure_milliseconds(build_manifest))
        for name in (generate_word(), common_name) * 2
    ]
    correction, manifest = map(statistics.median, zip(*timings, strict=True))
    print(
        f"{page_count:,} pages: correct a name {correction:.0f} ms, next manifest "
        f"{manifest:.0f} ms, first manifest {first_manifest:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volumes", type=int, default=2000)
    parser.add_argument("--pages", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_directory:
        context = AppContext(Settings(data_dir=Path(data_directory)))
        context.set_listen_url("http://127.0.0.1:8000")
        measure_grouping(context, arguments.volumes)
        for page_count in (arguments.pages // 100, arguments.pages):
            measure_corrections(context, page_count)
        context.database.close()


if __name__ == "__main__":
    main()
