"""Precision and recall of the saints in the litanies of HORAE's machine transcriptions.

    python -m benchmarks.saints

A saint is correct if it is on the labelled line and has the labelled name.
"""

import csv
import gzip
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from models.page import Box, Line, PageText, Size, Word
from models.saints.detection import find_listed_saints
from models.saints.gazetteer import LABEL_PREFIX
from tests.support.shared import DATA_DIRECTORY

LABELS_FILE = Path(__file__).with_name("saints_labels.txt")
LABELLED_LINE_COUNT = 135
_LINES_PER_PAGE = 24
"""For the books whose lines have no page number."""
_BOX = Box(0, 0, 1, 1)


def iter_saints(book: str) -> Iterator[tuple[int | None, str]]:
    """Yield each saint's litany line number and name, or `None` and its other section."""
    with gzip.open(DATA_DIRECTORY / f"hours/{book}.tsv.gz", "rt", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    litany_indices = (index for index, row in enumerate(rows) if row["section"] == "litany")
    line_numbers = {index: number for number, index in enumerate(litany_indices, 1)}
    for _, page in groupby(range(len(rows)), lambda i: rows[i]["page"] or i // _LINES_PER_PAGE):
        words = {index: rows[index]["text"].split() for index in page}
        lines = (Line(tuple(Word(word, _BOX) for word in line), _BOX) for line in words.values())
        row_indices = [index for index, line in words.items() for _ in line]
        for mention in find_listed_saints(PageText(Size(1, 1), tuple(lines))):
            index, name = row_indices[mention.start], mention.text.removeprefix(LABEL_PREFIX)
            number = line_numbers.get(index)
            yield number, name.replace(" ", "_") if number else rows[index]["section"]


def main() -> None:
    counts, other_sections = Counter[str](), Counter[str]()
    for line in LABELS_FILE.read_text(encoding="utf-8").splitlines():
        if line.startswith("#"):
            continue
        book, *expected = line.split()
        saints = list(iter_saints(book))
        found = [f"{n}:{name}" for n, name in saints if n and n <= LABELLED_LINE_COUNT]
        other_sections.update(section for number, section in saints if not number)
        correct_count = len(set(found) & set(expected))
        counts.update(correct=correct_count, found=len(found), expected=len(expected))
        counts.update(legible=sum(not entry.endswith("?") for entry in expected))
        print(f"{book}: {correct_count} correct, {len(found)} found, {len(expected)} labelled")
    print(f"Precision: {counts['correct'] / counts['found']:.3f} of {counts['found']}")
    for name in ("legible", "expected"):
        print(f"Recall of {name} saints: {counts['correct'] / counts[name]:.3f} of {counts[name]}")
    print(f"Saints listed outside the litanies: {dict(other_sections)}")


if __name__ == "__main__":
    main()
