"""Build a data directory of manuscript pages from the machine transcriptions in data/hours."""

import csv
import gzip
import random
from collections import Counter
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from sqlalchemy import bindparam, insert, update

from app.context import AppContext
from app.settings import Settings
from benchmarks.corpus import LIBRARY_URL, PAGE_SIZE, build_source_volume
from models.page import Box, Classification, Line, PageContent, PageText, Word
from models.text.normalization import extract_terms
from store.ingest.volume_upsert import upsert_volume
from store.pages import list_pages
from store.schema.core_tables import page_contents, pages
from store.volumes import list_volumes, update_volume
from tests.support.shared import DATA_DIRECTORY

LINES_PER_PAGE = 18


def read_hours_books() -> list[list[str]]:
    """Return the lines of each book."""
    books = []
    for path in sorted((DATA_DIRECTORY / "hours").glob("*.tsv.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            books.append([row["text"] for row in rows if row["text"].strip()])
    return books


def list_agreed_phrases(books: list[list[str]]) -> list[str]:
    """List phrases of three to six words that three books share, and so are probably correct."""
    counts: Counter[str] = Counter()
    for lines in books:
        words = extract_terms(" ".join(lines))
        counts.update(
            {
                " ".join(words[start : start + length])
                for length in range(3, 7)
                for start in range(len(words) - length)
            }
        )
    return sorted(
        phrase
        for phrase, count in counts.items()
        if count >= 3 and all(len(word) > 1 and word.isalpha() for word in phrase.split())
    )


def add_manuscript(
    context: AppContext, title: str, texts: Sequence[PageText], qualities: Sequence[float]
) -> None:
    classification = Classification("text", 1, {"text": 1}, "synthetic")
    with context.database.write() as connection:
        number = len(list_volumes(connection, include_private=True))
        source, url = build_source_volume(number, title, len(texts)), f"{LIBRARY_URL}/{number}"
        volume = upsert_volume(connection, source, url, url, private_source=False)
        rows = list(zip(list_pages(connection, volume), texts, qualities, strict=True))
        connection.execute(
            insert(page_contents),
            [{"page_id": page.id, "content": PageContent(text)} for page, text, _ in rows],
        )
        connection.execute(
            update(pages)
            .where(pages.c.id == bindparam("page"))
            .values(page_class="text", classification=classification),
            [{"page": page.id, "quality": quality} for page, _, quality in rows],
        )
        update_volume(connection, volume, material="manuscript")


def build_page_text(lines: Sequence[str], rng: random.Random) -> PageText:
    """Lay out `lines`, with one more misread letter in every fourth, so that copies differ."""
    page_lines = []
    for row, line in enumerate(lines):
        offset = rng.randrange(4 * len(line))
        text = (
            f"{line[:offset]}{rng.choice('aceinrtu')}{line[offset + 1 :]}"
            if line[offset:]
            else line
        )
        words, x, y = [], 200, 200 + 150 * row
        for word in text.split():
            noise = rng.getrandbits(10)
            words.append(Word(word, Box(x, y + noise % 13, 45 * len(word) + noise % 23, 90), 95))
            x += words[-1].box.width + 20 + noise % 11
        page_lines.append(Line(tuple(words), Box(200, y, x - 200, 110), 0, row + 1))
    return PageText(PAGE_SIZE, tuple(page_lines), "lat")


def build_manuscript_corpus(directory: Path, page_count: int) -> AppContext:
    """Add copies of the books to `directory` until it has `page_count` pages, and index them."""
    context, books = AppContext(Settings(data_dir=directory)), read_hours_books()
    with context.database.read() as connection:
        volumes = list_volumes(connection, include_private=True)
    number, remaining = len(volumes), page_count - sum(volume.page_count for volume in volumes)
    while remaining > 0:
        rng = random.Random(number)
        lines = books[number % len(books)][rng.randrange(LINES_PER_PAGE) :]
        batches = list(batched(lines, LINES_PER_PAGE, strict=False))[:remaining]
        texts = [build_page_text(batch, rng) for batch in batches]
        add_manuscript(context, f"Hours {number}", texts, [0.85] * len(texts))
        number, remaining = number + 1, remaining - len(texts)
    context.search_index.wait_until_current()
    return context
