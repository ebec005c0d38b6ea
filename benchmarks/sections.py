"""Time the `sections` step and "books like this one".

    python -m benchmarks.sections

A synthetic book of hours with 15% character errors is repeated to each length,
and the CPU time of one analysis is printed; the first includes building the reference index. Then
1,000 volumes get 150 texts each, and the median wall time of 20 API requests is printed.
"""

import random
import statistics
import tempfile
import textwrap
import time
from itertools import cycle, islice
from pathlib import Path

from fastapi.testclient import TestClient

from app.context import AppContext
from app.server.application import create_app
from app.settings import Settings
from models.sections.analysis import analyze_lines
from models.sections.contents import DetectedContents, LineAnchor, TextOccurrence
from store.sections.writer import save_detected_contents
from tests.support.books_of_hours import add_errors, build_labelled_lines
from tests.support.volumes import add_volume

SAMPLE_PATH = Path(__file__).parents[1] / "app" / "demo" / "sample.txt"


def measure_analysis(name: str, source_lines: list[str], line_count: int) -> None:
    lines = add_errors(islice(cycle(source_lines), line_count), 0.15, seed=line_count)
    start_time = time.process_time()
    text_count = len(analyze_lines(lines).occurrences)
    seconds = time.process_time() - start_time
    print(f"{name}, {line_count:,} lines: {seconds:.2f} CPU s, {text_count} texts", flush=True)


def measure_similar_volumes(data_directory: Path, volume_count: int) -> None:
    context, rng, anchor = (
        AppContext(Settings(data_dir=data_directory)),
        random.Random(0),
        LineAnchor(1),
    )
    for index in range(volume_count):
        volume = add_volume(context, [None], label=f"Hours {index}")
        texts = tuple(
            TextOccurrence(f"reference-text-{number}", "", "hymn", None, anchor, anchor, (), 1)
            for number in sorted(rng.sample(range(250), 150))
        )
        with context.database.write() as connection:
            save_detected_contents(connection, volume, DetectedContents(texts=texts))
    client, durations = TestClient(create_app(context)), []
    for _ in range(20):
        start_time = time.perf_counter()
        assert client.get(f"/api/volumes/{volume}/similar").json()["volumes"]
        durations.append(time.perf_counter() - start_time)
    print(f"Similar among {volume_count:,} volumes: {statistics.median(durations) * 1000:.0f} ms")


def main() -> None:
    book_lines = [line for line, _, _ in build_labelled_lines()]
    for line_count in (5000, 10_000, 20_000):
        measure_analysis("Book of hours", book_lines, line_count)
    prose_lines = textwrap.wrap(SAMPLE_PATH.read_text(encoding="utf-8"), 50)
    measure_analysis("English prose", prose_lines, 5000)
    with tempfile.TemporaryDirectory() as directory:
        measure_similar_volumes(Path(directory), 1000)


if __name__ == "__main__":
    main()
