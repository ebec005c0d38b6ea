"""Measure approximate phrase search over HTTP, against Solr's nearest equivalent.

    python -m benchmarks.manuscript_search DIRECTORY [--pages 105514]

Solr gets a ComplexPhrase query with a fuzzy term for each word of four letters or more. The corpus
has no ground truth, so recall is relative: the pages that each engine finds.
"""

import argparse
import random
import statistics
from pathlib import Path

from benchmarks import corpus, solr
from benchmarks.manuscript_corpus import (
    build_manuscript_corpus,
    list_agreed_phrases,
    read_hours_books,
)
from benchmarks.search import TimingClient, print_timings, run_server

WARM_UP_QUERY_COUNT = TIMED_QUERY_COUNT = 120


def build_fuzzy_phrase(phrase: str) -> str:
    words = (f"{word}~{1 + (len(word) > 7)}" if len(word) > 3 else word for word in phrase.split())
    return f'{{!complexphrase}}"{" ".join(words)}"'


def main(directory: Path, page_count: int) -> None:
    data_directory = directory / f"{page_count}-manuscript-pages"
    context = build_manuscript_corpus(data_directory, page_count)
    phrases = random.Random(0).sample(
        list_agreed_phrases(read_hours_books()), WARM_UP_QUERY_COUNT + TIMED_QUERY_COUNT
    )
    timings: dict[str, list[tuple[str, float]]] = {"Rubricator": [], "Solr": []}
    totals = []
    with (
        solr.run_solr(directory / "solr", context, f"home-{data_directory.name}") as solr_port,
        run_server(data_directory) as client,
    ):
        solr_client = TimingClient(solr_port)
        for index, phrase in enumerate(phrases):
            our_ms, ours = client.time_request("/api/search", q=f'"{phrase}"')
            parameters = solr.build_query_parameters(build_fuzzy_phrase(phrase))
            solr_ms, theirs = solr_client.time_request("/solr/pages/select", **parameters)
            if index >= WARM_UP_QUERY_COUNT:
                kind = f"{len(phrase.split())} words"
                timings["Rubricator"].append((kind, our_ms))
                timings["Solr"].append((kind, solr_ms))
                exact_total = ours["total"] - ours["total_approximate"]
                totals.append((ours["total"], exact_total, theirs["response"]["numFound"]))
    print_timings(timings)
    medians = [statistics.median(column) for column in zip(*totals, strict=True)]
    print("Median pages found: {:.0f}, of which exact {:.0f}; Solr {:.0f}".format(*medians))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure approximate search against Solr.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pages", type=int, default=corpus.PAGE_COUNT)
    arguments = parser.parse_args()
    main(arguments.directory.resolve(), arguments.pages)
