"""Time every web page on the synthetic corpus, signed in as an admin.

    python -m benchmarks.web DATA_DIRECTORY

The application runs in this process, so that its CPU time can be measured; the figures include the
client's time. The first request for each page is a warm-up, and later requests use other volumes,
entities and words.
"""

import argparse
import secrets
import statistics
import time
from pathlib import Path

from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from benchmarks import corpus
from store.collections import list_collections
from store.entities.queries import list_entities
from store.volumes import list_volumes

LIMIT_MS = 100
COMMON_WORDS = ("the", "der", "de", "and", "und", "la", "of", "die")
"""The most expensive queries: each matches at least a third of the pages."""
PATH_TEMPLATES = (
    *("/", "/ingests", "/tokens", "/sign-in", "/volumes", "/volumes?q=library+{word}"),
    *("/volumes/{volume}", "/volumes/{volume}?class=text", "/view/{volume}?page=7&q={word}"),
    *("/volumes/{volume}/pages/7", "/volumes/{volume}/pages/7?tab=lines"),
    *("/volumes/{volume}/pages/7?tab=names", "/volumes/{volume}/pages/7?tab=history"),
    *("/volumes/{volume}/pages/7/similar", "/collections", "/collections/{collection}"),
    *("/search?q={word}", "/search?q={name}", "/search?q={word}&volume={volume}"),
    *("/entities", "/entities?type=ORG&order=name&offset=900", "/entities?q={name}"),
    *("/entities?volume={volume}", "/entities/{entity}", "/entities/{entity}/edit"),
    *("/quality", "/quality?of=text", "/review", "/review?class=index", "/review?class=music"),
    *("/review?volume={volume}&class=text", "/review/clusters", "/review/clusters?volume={volume}"),
    *("/review/names", "/review/names?volume={volume}", "/review/retrain", "/review/history"),
)


def build_path_parameters(context: AppContext) -> list[dict[str, object]]:
    """Return values for `PATH_TEMPLATES`: the most mentioned entities and evenly spaced volumes."""
    with context.database.read() as connection:
        volumes, collections = list_volumes(connection, True), list_collections(connection, True)
        entities = list_entities(connection, True, limit=len(COMMON_WORDS))[1]
    return [
        {
            "word": word,
            "entity": entity.id,
            "name": entity.name,
            "volume": volumes[index * len(volumes) // len(COMMON_WORDS)].id,
            "collection": collections[index % len(collections)].id,
        }
        for index, (word, entity) in enumerate(zip(COMMON_WORDS, entities, strict=True))
    ]


def time_request(client: TestClient, path: str) -> tuple[float, float]:
    """Return the wall-clock time and the CPU time of the request, in milliseconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def main(data_directory: Path, path_filter: str) -> None:
    corpus.build_corpus(data_directory).search_index.close()
    token = secrets.token_hex()
    context = AppContext(
        Settings(data_dir=data_directory, token=token, base_url="http://testserver")
    )
    context.search_index.wait_until_current()
    parameter_sets, slow_paths = build_path_parameters(context), []
    print(f"{'ms':42}{'first':>8}{'median':>8}{'worst':>8}{'CPU first':>11}{'median':>8}")
    with TestClient(create_app(context), headers={"Authorization": f"Bearer {token}"}) as client:
        for path_template in (path for path in PATH_TEMPLATES if path_filter in path):
            runs = [
                time_request(client, path_template.format(**parameters))
                for parameters in parameter_sets
            ]
            (first, *wall), (first_cpu, *cpu) = zip(*runs, strict=True)
            columns = f"{first:8.0f}{statistics.median(wall):8.0f}{max(wall):8.0f}"
            print(
                f"{path_template:42}{columns}{first_cpu:11.0f}{statistics.median(cpu):8.0f}",
                flush=True,
            )
            if statistics.median(wall) >= LIMIT_MS:
                slow_paths.append(path_template)
    print(f"With a median of {LIMIT_MS} ms or more: {', '.join(slow_paths) or 'none'}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time every web page.")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--only", default="", help="time only the paths that contain this text")
    arguments = parser.parse_args()
    main(arguments.data_directory, arguments.only)
