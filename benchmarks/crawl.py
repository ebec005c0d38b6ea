"""Time searches on the synthetic corpus while an anonymous crawler follows every link.

    python -m benchmarks.crawl DATA_DIRECTORY [--seconds 120] [--connections 32]

The crawler ignores robots.txt and `nofollow`. It collects this server's URLs from HTML and JSON,
and takes one from each kind of URL in turn, so that a short run reaches the costly routes too. It
abandons a response after 5 s, follows no redirect and contacts no other host. One reader searches
for the queries of `benchmarks.search`, first alone and then during the crawl. All requests come
from one IP address, so the reader gets no turn of its own in the queue.
"""

import argparse
import asyncio
import html
import multiprocessing
import re
import statistics
import sys
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import httpx

from benchmarks import corpus
from benchmarks.search import generate_queries
from tests.support.server import ServerProcess

LIMIT_MS = 200
ABANDON_SECONDS = 5
SEARCH_INTERVAL_SECONDS = 0.05
MAX_URLS_PER_KIND = 2000
MAX_PARSED_BYTES = 200_000
LINK_PATTERN = re.compile(r'(?:href|src)="([^"#]+)|"(http://127\.0\.0\.1[^"#\\]+)')


class Crawler:
    def __init__(self, base_url: str) -> None:
        self._base_url, self._seen_urls = base_url, set()
        self._urls_by_kind: dict[str, deque[str]] = {}
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self._add_url(f"{base_url}/")

    async def follow_links(self, client: httpx.AsyncClient, deadline: float) -> None:
        while time.monotonic() < deadline:
            if not self._urls_by_kind:
                await asyncio.sleep(0.01)
                continue
            kind = next(iter(self._urls_by_kind))
            urls = self._urls_by_kind.pop(kind)
            url = urls.popleft()
            if urls:
                self._urls_by_kind[kind] = urls
            try:
                async with asyncio.timeout(ABANDON_SECONDS):
                    response = await client.get(url)
            except TimeoutError:
                self.outcomes[kind]["abandoned"] += 1
                continue
            self.outcomes[kind][str(response.status_code)] += 1
            text = response.content[:MAX_PARSED_BYTES].decode(errors="replace")
            for link in LINK_PATTERN.finditer(text):
                self._add_url(urljoin(url, html.unescape(link[1] or link[2])))

    def _add_url(self, url: str) -> None:
        # The images of the synthetic corpus do not exist, so its PDFs cannot be built.
        if (
            url in self._seen_urls
            or not url.startswith(f"{self._base_url}/")
            or url.endswith("/pdf")
        ):
            return
        kind = re.sub(r"/[^/]*\d[^/]*", "/*", urlsplit(url).path)
        kind += "?format=csv" * ("format=csv" in url)
        urls = self._urls_by_kind.setdefault(kind, deque())
        if len(urls) < MAX_URLS_PER_KIND:
            self._seen_urls.add(url)
            urls.append(url)


def run_crawler(base_url: str, seconds: float, connections: int) -> dict[str, Counter[str]]:
    async def crawl() -> None:
        deadline = time.monotonic() + seconds
        async with httpx.AsyncClient(timeout=None, trust_env=False) as client:
            await asyncio.gather(
                *(crawler.follow_links(client, deadline) for _ in range(connections))
            )

    crawler = Crawler(base_url)
    asyncio.run(crawl())
    return crawler.outcomes


def time_searches(base_url: str, queries: list[str], seconds: float, label: str) -> float:
    """Print the percentiles of `/api/search`, and return the 95th in milliseconds."""
    timings, deadline, query_cycle = [], time.monotonic() + seconds, cycle(queries)
    with httpx.Client(base_url=base_url, timeout=None, trust_env=False) as client:
        while time.monotonic() < deadline or len(timings) < 2:
            start = time.perf_counter()
            client.get("/api/search", params={"q": next(query_cycle)}).raise_for_status()
            timings.append(1000 * (time.perf_counter() - start))
            time.sleep(SEARCH_INTERVAL_SECONDS)
    median, p95 = (
        statistics.median(timings),
        statistics.quantiles(timings, n=20, method="inclusive")[-1],
    )
    print(
        f"{label}: {len(timings)} searches, median {median:.0f} ms, p95 {p95:.0f} ms, "
        f"worst {max(timings):.0f} ms"
    )
    return p95


def main(directory: Path, page_count: int, seconds: float, connections: int) -> bool:
    directory = corpus.get_corpus_directory(directory, page_count)
    corpus.build_corpus(directory, page_count).search_index.close()
    queries = [
        query for row in zip(*generate_queries("eng").values(), strict=False) for query in row
    ]
    with (
        ServerProcess(data_dir=directory) as server,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
    ):
        executor.submit(run_crawler, server.url, 0, 1).result()  # Finish its imports first.
        time_searches(server.url, queries, seconds / 6, "Alone")
        crawl = executor.submit(run_crawler, server.url, seconds, connections)
        p95 = time_searches(server.url, queries, seconds, f"With {connections} crawler connections")
        for kind, outcomes in sorted(crawl.result().items()):
            print(
                f"  {kind:48}", ", ".join(f"{count} x {name}" for name, count in outcomes.items())
            )
    return p95 < LIMIT_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time searches during a crawl.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pages", type=int, default=corpus.PAGE_COUNT)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--connections", type=int, default=32)
    arguments = parser.parse_args()
    sys.exit(
        not main(arguments.directory, arguments.pages, arguments.seconds, arguments.connections)
    )
