"""Benchmark every interface to stored results, on two corpus sizes and on both databases.

    python -m benchmarks.interfaces DIRECTORY [--pages 10551]

The small corpus has a tenth of the pages. Each is backed up and restored into a new installation,
so the one in DIRECTORY is never changed. Requests are medians over HTTP; a command is timed once.
"""

import argparse
import mimetypes
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpus
from tests.support.benchmarking import download_response, measure_seconds, run_successful_command
from tests.support.postgres import PostgresCluster
from tests.support.server import ServerProcess
from tests.support.shared import DATA_DIRECTORY

RUN_COUNT = 7
PATHS_BY_INTERFACE = {
    "IIIF": (
        "/iiif/{volume}/manifest",
        "/iiif/collection/{collection}",
        "/iiif/{volume}/canvas/{page}/lines",
        "/iiif/{volume}/canvas/{page}/names",
        "/iiif/{volume}/annotations/?page={page}",
        "/iiif/{volume}/search/1?q={word}",
        "/iiif/{volume}/autocomplete/1?q={word:.3}",
        "/iiif/collection/{collection}/search/2?q={word}",
        "/iiif/changes/0",
    ),
    "API": (
        "/api/search?q={word}",
        "/api/volumes",
        "/api/collections",
        "/api/entities",
        "/api/entities?q={word}",
        "/api/entities/{entity}/mentions",
        "/api/entities/review",
        "/api/volumes/{volume}/summary",
        "/api/review/volumes",
        "/api/review/pages",
        "/api/volumes/{volume}/pages/{page}/similar",
        "/metrics",
    ),
    "Web": ("/", "/volumes", "/volumes/{volume}", "/search?q={word}", "/entities", "/quality"),
    "Export": (
        "/iiif/{volume}/canvas/{page}/alto",
        "/iiif/{volume}/export/text",
        "/iiif/{volume}/export/alto",
    ),
}
WORDS = ("London", "morning", "house", "letter", "church", "little", "people")

Timings = Iterator[tuple[str, float]]


def measure_requests(server: ServerProcess, volume: str) -> Timings:
    client = server.client
    path_values = {
        "volume": volume,
        "collection": next(
            collection["id"]
            for collection in client.get("/api/collections").json()
            if collection["label"] == "eng"
        ),
        "entity": client.get("/api/entities").json()["entities"][0]["id"],
    }
    for interface, paths in PATHS_BY_INTERFACE.items():
        for path in paths:
            urls = (
                path.format(**path_values, page=number, word=word)
                for number, word in enumerate(WORDS, 1)
            )
            times = [measure_seconds(download_response, client, url) for url in urls]
            yield f"{interface}: {path}", statistics.median(times)

    def time_write(method: str, path: str, body: object) -> float:
        return measure_seconds(lambda: client.request(method, path, json=body).raise_for_status())

    pages = range(1, RUN_COUNT + 1)
    line = {"text": "We left London with James Cook"}
    correction_times = [
        time_write("PUT", f"/api/volumes/{volume}/pages/{number}/lines/1", line) for number in pages
    ]
    yield "API: correct a line", statistics.median(correction_times)
    labels = [{"label": "table", "pages": [{"volume": volume, "page": number}]} for number in pages]
    yield (
        "API: relabel a page",
        statistics.median(time_write("POST", "/api/labels", x) for x in labels),
    )


def measure_uploads(server: ServerProcess) -> Timings:
    """Time the upload routes, which depend on neither the corpus nor the database."""
    page = DATA_DIRECTORY / "ocr/en-books/a024.png"
    uploads = {"classify": page, "ocr": page, "entities": page.with_suffix(".txt")}
    for step, file in uploads.items():

        def post_upload(step: str = step, file: Path = file) -> None:
            headers = {"Content-Type": mimetypes.guess_type(file)[0]}
            server.client.post(
                f"/api/{step}", content=file.read_bytes(), headers=headers
            ).raise_for_status()

        yield (
            f"API: /api/{step}, one page",
            statistics.median(measure_seconds(post_upload) for _ in range(3)),
        )


def measure_installation(backup: Path, **settings: object) -> Timings:
    def time_command(*arguments: object) -> float:
        return measure_seconds(run_successful_command, *arguments, **settings)

    yield "Command: restore, and build the index", time_command("restore", backup)
    yield "Command: search", time_command("search", "London")
    yield "Command: status", time_command("status")
    yield "Command: backup", time_command("backup", Path(settings["data_dir"], "again.zip"))
    started = time.perf_counter()
    with ServerProcess(**settings) as server:
        yield "Command: serve, until ready", time.perf_counter() - started
        results = server.client.get("/api/search?q=the").json()["results"]
        yield from measure_requests(server, results[0]["volume"])
        yield from measure_uploads(server)


def main(corpus_directory: Path, page_count: int) -> None:
    rows, columns = defaultdict(list), []
    with PostgresCluster() as cluster:
        for pages in (page_count // 10, page_count):
            corpus.build_corpus(
                source := corpus.get_corpus_directory(corpus_directory, pages), pages
            ).database.close()
            with tempfile.TemporaryDirectory(dir=corpus_directory) as temp_directory:
                run_successful_command(
                    "backup", backup := Path(temp_directory, "backup.zip"), data_dir=source
                )
                for name, url in {"SQLite": None, "PostgreSQL": cluster.create_database()}.items():
                    columns.append(f"{name} {pages:,}")
                    data_dir = Path(temp_directory, name)
                    for task, duration in measure_installation(
                        backup, data_dir=data_dir, database_url=url
                    ):
                        rows[task].append(duration)
    print(f"{'milliseconds':54}", *(f"{column:>18}" for column in columns))
    for task, times in rows.items():
        print(f"{task:54}", *(f"{1000 * duration:18,.1f}" for duration in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every interface.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pages", type=int, default=corpus.PAGE_COUNT // 10)
    arguments = parser.parse_args()
    main(arguments.directory.resolve(), arguments.pages)
