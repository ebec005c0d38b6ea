"""Measure search latency over HTTP, against Solr with the same queries and pages.

    python -m benchmarks.search DIRECTORY

The first run builds the corpus in DIRECTORY, a second corpus a tenth of its size and the Solr core;
later runs reuse them. One client sends one query at a time, and no timed query is repeated.
"""

import argparse
import http.client
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode

import msgspec

from app.context import AppContext
from benchmarks import corpus, solr
from store.volumes import list_volumes
from tests.support.ports import find_free_port

TIMED_QUERY_COUNT, WARM_UP_QUERY_COUNT = 60, 180
"""The number of queries of each kind."""
SOLR_WARM_UP_ROUNDS = 2
"""Repetitions of the warm-up queries, so that the JVM compiles its hot paths."""


class TimingClient:
    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def time_request(self, path: str, **parameters: object) -> tuple[float, dict]:
        """Return the latency in milliseconds and the decoded response."""
        started = time.perf_counter()
        self._connection.request("GET", f"{path}?{urlencode(parameters, doseq=True)}")
        response = self._connection.getresponse()
        body = response.read()
        elapsed = time.perf_counter() - started
        if response.status != 200:
            raise SystemExit(f"{path} {parameters}: {response.status} {body[:300]!r}")
        return elapsed * 1000, msgspec.json.decode(body)


@contextmanager
def run_server(directory: Path) -> Iterator[TimingClient]:
    port = find_free_port()
    command = [sys.executable, "-m", "app.cli", "serve", "--port", str(port)]
    settings = {"RUBRICATOR_DATA_DIR": str(directory), "RUBRICATOR_TOKEN": os.urandom(16).hex()}
    output_options = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=os.environ | settings, **output_options) as process:
        try:
            solr.wait_until_ready(f"http://127.0.0.1:{port}/api/search?q=ready", process)
            yield TimingClient(port)
        finally:
            process.terminate()


def generate_queries(language: str) -> dict[str, list[str]]:
    """Return distinct queries in random order, by query kind."""
    words = [word.lower() for word, _ in corpus.read_words(language)]
    counts = Counter(word for word in words if word.isalpha() and word.isascii())
    ranked = [word for word, _ in counts.most_common()]
    rng, query_count = (
        random.Random(language),
        (TIMED_QUERY_COUNT + WARM_UP_QUERY_COUNT) // len(corpus.DATASETS_BY_LANGUAGE),
    )
    pairs = rng.sample([pair for pair in pairwise(words) if all(map(counts.get, pair))], 999)
    long_words = [word for word in ranked[100:5000] if len(word) > 4]
    return {
        "rare word": rng.sample([word for word in ranked if counts[word] <= 3], query_count),
        "common word": rng.sample(ranked[:100], query_count),
        "phrase": [f'"{first} {second}"' for first, second in dict.fromkeys(pairs)][:query_count],
        "fuzzy word": [
            f"{word}~{1 + index % 2}"
            for index, word in enumerate(rng.sample(long_words, query_count))
        ],
    }


def group_volumes_by_language(context: AppContext) -> dict[str, list[str]]:
    with context.database.read() as connection:
        volumes = list_volumes(connection, include_private=True)
    ids = {int(volume.shelfmark.split()[1]): volume.id for volume in volumes}
    sorted_ids, step = [ids[number] for number in sorted(ids)], len(corpus.DATASETS_BY_LANGUAGE)
    return {
        language: sorted_ids[first::step]
        for first, language in enumerate(corpus.DATASETS_BY_LANGUAGE)
    }


def build_workload() -> tuple[list[tuple[str, str, str]], list[tuple[str, str, str]]]:
    """Return the warm-up and timed queries as `(language, kind, text)` tuples."""
    warm_up, timed = [], []
    for language in corpus.DATASETS_BY_LANGUAGE:
        for kind, texts in generate_queries(language).items():
            queries = [(language, kind, text) for text in texts]
            timed += queries[: TIMED_QUERY_COUNT // len(corpus.DATASETS_BY_LANGUAGE)]
            warm_up += queries[TIMED_QUERY_COUNT // len(corpus.DATASETS_BY_LANGUAGE) :]
    random.Random(0).shuffle(timed)
    timed_texts = {text for _, _, text in timed}
    return [query for query in warm_up if query[2] not in timed_texts], timed


def print_timings(timings: dict[str, list[tuple[str, float]]]) -> None:
    kinds = sorted({kind for kind, _ in next(iter(timings.values()))})
    print(f"{'median / 95th percentile, ms':36}", *(f"{kind:>14}" for kind in ["all", *kinds]))
    for name, samples in timings.items():
        cells = []
        for kind in ["all", *kinds]:
            values = [ms for sample_kind, ms in samples if kind in ("all", sample_kind)]
            percentile_95 = statistics.quantiles(values, n=20)[-1]
            cells.append(f"{statistics.median(values):.1f} / {percentile_95:.1f}".rjust(14))
        print(f"{name:36}", *cells)


def print_storage_size(directory: Path) -> None:
    database = sum(file.stat().st_size for file in directory.glob("rubricator.db*"))
    index = sum(file.stat().st_size for file in (directory / "index").iterdir())
    print(
        f"kB per page: database {database / corpus.PAGE_COUNT / 1000:.1f}, "
        f"of which classifier features {corpus.FEATURE_BYTES / 1000:.1f}; "
        f"index {index / corpus.PAGE_COUNT / 1000:.1f}"
    )


def main(directory: Path) -> None:
    small_directory = corpus.get_corpus_directory(directory, corpus.PAGE_COUNT // 10)
    context = corpus.build_corpus(directory)
    # The small corpus contains the first volumes of the large one.
    shared_volumes = group_volumes_by_language(
        corpus.build_corpus(small_directory, corpus.PAGE_COUNT // 10)
    )
    warm_up, timed = build_workload()
    timings: dict[str, list[tuple[str, float]]] = {}
    ratios, rng = [], random.Random(0)
    with ExitStack() as stack:
        solr_client = TimingClient(stack.enter_context(solr.run_solr(directory / "solr", context)))
        for _, _, text in warm_up * SOLR_WARM_UP_ROUNDS:
            solr_client.time_request("/solr/pages/select", **solr.build_query_parameters(text))
        client, small_client = (
            stack.enter_context(run_server(directory)),
            stack.enter_context(run_server(small_directory)),
        )

        def time_endpoints(language: str, text: str) -> dict[str, tuple[float, dict]]:
            volume, prefix = (
                rng.choice(shared_volumes[language]),
                text.strip('"')[: rng.randint(1, 5)],
            )
            search_path = f"/iiif/{volume}/search/1"
            return {
                "corpus": client.time_request("/api/search", q=text),
                "corpus, Solr": solr_client.time_request(
                    "/solr/pages/select", **solr.build_query_parameters(text)
                ),
                "volume": client.time_request(search_path, q=text),
                "volume, in a tenth of the pages": small_client.time_request(search_path, q=text),
                "autocomplete, corpus": client.time_request("/api/search/autocomplete", q=prefix),
                "autocomplete, volume": client.time_request(
                    f"/iiif/{volume}/autocomplete/1", q=prefix
                ),
            }

        for language, _, text in warm_up[::5]:
            time_endpoints(language, text)
        for language, kind, text in timed:
            responses = time_endpoints(language, text)
            for name, (ms, _) in responses.items():
                timings.setdefault(name, []).append((kind, ms))
            solr_total = responses["corpus, Solr"][1]["response"]["numFound"]
            ratios.append((responses["corpus"][1]["total"] + 1) / (solr_total + 1))
    print_timings(timings)
    medians = {
        name: statistics.median(ms for _, ms in samples) for name, samples in timings.items()
    }
    print(f"Median time, ours over Solr's: {medians['corpus'] / medians['corpus, Solr']:.2f}")
    print(f"Pages found, ours over Solr's: median {statistics.median(ratios):.2f}")
    print_storage_size(directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure search latency over HTTP, against Solr.")
    parser.add_argument("directory", type=Path)
    main(parser.parse_args().directory.resolve())
