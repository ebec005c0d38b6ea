"""Build a large synthetic data directory, with text, classes and names, for benchmarks.

    python -m benchmarks.corpus DIRECTORY [--pages 105514]

Pages are passages of the English, French and German texts in shared/data/entities, with their
annotated names, wrapped with hyphenation. One word in fifty has a wrong letter, as after OCR.
"""

import argparse
import gzip
import random
import string
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import bindparam, insert, update

from app.context import AppContext
from app.settings import Settings
from manifests.iiif.source import ImageService, SourceImage, SourcePage, SourceVolume
from models.page import Box, Classification, Line, Mention, PageContent, PageText, Size, Word
from store.collections import add_members, get_or_create_collection
from store.entities.resolution import record_mentions, resolve_entities
from store.ingest.volume_upsert import upsert_volume
from store.pages import list_pages
from store.review.quality import update_volume_quality
from store.schema.core_tables import page_contents, page_features, pages
from store.volumes import list_volumes, update_volume
from tests.support.shared import DATA_DIRECTORY

PAGE_COUNT, VOLUME_COUNT = 105_514, 500
"""The size of the HORAE corpus. A smaller corpus consists of the first of the same volumes."""
DATASETS_BY_LANGUAGE = {
    "eng": ["litbank-en/train", "wikigold-en/all", "ehri-en/all"],
    "fra": ["europeana-bnf-fr/all"],
    "deu": ["ehri-de/all", "europeana-lft-de/all", "europeana-sbb-de/all", "europeana-onb-de/all"],
}
CLASS_WEIGHTS = {"text": 85, "text-with-illustration": 8, "table": 3, "title-page": 2, "index": 2}
# A placeholder that is never requested.
LIBRARY_URL = "https://library.example"
PAGE_SIZE = Size(2400, 3600)
PASSAGES_PER_PAGE, PASSAGE_WORDS, LINE_LENGTH = 5, 59, 62
FEATURE_BYTES = 3073

type TaggedWord = tuple[str, str]


def read_words(language: str) -> list[TaggedWord]:
    """Return the words of a language's datasets with IOB2 tags, punctuation reattached."""
    words: list[TaggedWord] = []
    for name in DATASETS_BY_LANGUAGE[language]:
        with gzip.open(
            DATA_DIRECTORY / "entities" / f"{name}.tsv.gz", "rt", encoding="utf-8"
        ) as file:
            rows = [line.rstrip("\n").split("\t") for line in file if "\t" in line]
        for token, tag in rows:
            if any(map(str.isalnum, token)):
                words.append(("".join(token.split()), tag))
            elif words and token in tuple(".,;:!?"):
                words[-1] = (words[-1][0] + token, words[-1][1])
    return words


def sample_page_words(words: list[TaggedWord], rng: random.Random) -> list[TaggedWord]:
    starts = (rng.randrange(len(words) - PASSAGE_WORDS) for _ in range(PASSAGES_PER_PAGE))
    page = [word for start in starts for word in words[start : start + PASSAGE_WORDS]]
    for index in rng.sample(range(len(page)), len(page) // 50):
        text, tag = page[index]
        offset = rng.randrange(len(text))
        page[index] = text[:offset] + rng.choice(string.ascii_lowercase) + text[offset + 1 :], tag
    return page


def wrap_lines(words: list[TaggedWord]) -> Iterator[list[TaggedWord]]:
    line, remaining = [], LINE_LENGTH
    for text, tag in words:
        if len(text) > remaining and line:
            if remaining > 4 and len(text) > remaining + 2 and tag == "O" and text.isalpha():
                line.append((text[:remaining] + "-", tag))
                text = text[remaining:]
            yield line
            line, remaining = [], LINE_LENGTH
        line.append((text, tag))
        remaining -= len(text) + 1
    yield line


def build_page_content(words: list[TaggedWord], language: str, rng: random.Random) -> PageContent:
    """Lay out `words` with noisy boxes and confidences, for a realistic compression ratio."""
    lines, names, word_count = [], [], 0
    for row, tagged in enumerate(wrap_lines(words)):
        line_words, x, y = [], 200, 200 + row * 80
        for (text, tag), noise in zip(tagged, rng.randbytes(len(tagged)), strict=True):
            box = Box(x, y + noise % 13, 29 * len(text) + noise % 23, 34 + noise % 19)
            line_words.append(Word(text, box, 96 - noise % 7))
            x += box.width + 17 + noise % 5
            if tag[0] == "I" and names and names[-1][3] == word_count:
                names[-1][1] += f" {text}"
                names[-1][3] += 1
            elif tag != "O":
                names.append([tag[2:], text, word_count, word_count + 1])
            word_count += 1
        lines.append(Line(tuple(line_words), Box(200, y, x - 200, 66), row // 8, row + 1))
    mentions = tuple(
        Mention(kind, text.rstrip(".,;:!?"), start, end, rng.randint(60, 99))
        for kind, text, start, end in names
        if kind in ("PER", "LOC", "ORG", "MISC")
    )
    return PageContent(
        PageText(PAGE_SIZE, tuple(lines), language), mentions, "synthetic", "synthetic"
    )


def sample_classification(rng: random.Random) -> Classification:
    (label,) = rng.choices(list(CLASS_WEIGHTS), list(CLASS_WEIGHTS.values()))
    score = round(rng.uniform(0.5, 1), 3)
    scores = dict.fromkeys(CLASS_WEIGHTS, round((1 - score) / (len(CLASS_WEIGHTS) - 1), 3)) | {
        label: score
    }
    return Classification(label, score, scores, "synthetic")


def build_source_volume(number: int, title: str, page_count: int) -> SourceVolume:
    def build_page(page_number: int) -> SourcePage:
        service = ImageService(f"{LIBRARY_URL}/images/{number}-{page_number}", 3, 1)
        image = SourceImage(f"{service.id}/full/max/0/default.jpg", service, PAGE_SIZE)
        body = {"id": image.url, "type": "Image", "format": "image/jpeg"}
        body["service"] = [{"id": service.id, "type": "ImageService3", "profile": "level1"}]
        painting = {"type": "Annotation", "motivation": "painting", "body": body}
        canvas = {"items": [{"type": "AnnotationPage", "items": [painting]}]}
        canvas_id = f"{LIBRARY_URL}/{number}/canvas/{page_number}"
        return SourcePage(service.id, str(page_number), canvas_id, PAGE_SIZE, (image,), canvas)

    return SourceVolume(
        title,
        tuple(map(build_page, range(1, page_count + 1))),
        shelfmark=f"Syn. {number}",
        institution=f"Sample Library {string.ascii_uppercase[number % 7]}",
        description={"label": {"none": [title]}},
    )


def add_volume(
    context: AppContext, number: int, page_count: int, texts: dict[str, list[TaggedWord]]
):
    """Insert a volume in bulk, which is many times faster than ingesting page by page."""
    rng = random.Random(number)
    language = list(texts)[number % len(texts)]
    title_words = sample_page_words(texts[language], rng)[:5]
    title = " ".join(word for word, _ in title_words).strip(".,;:").capitalize()
    source, url = build_source_volume(number, title, page_count), f"{LIBRARY_URL}/{number}/manifest"
    with context.database.write() as connection:
        volume = upsert_volume(connection, source, url, url, private_source=False)
        contents, features, summaries = [], [], []
        for page in list_pages(connection, volume):
            content = build_page_content(sample_page_words(texts[language], rng), language, rng)
            record_mentions(connection, page.id, volume, content.mentions)
            contents.append({"page_id": page.id, "content": content})
            features.append({"page_id": page.id, "features": rng.randbytes(FEATURE_BYTES)})
            prediction = sample_classification(rng)
            summaries.append(
                {"page": page.id, "page_class": prediction.label, "score": prediction.score}
                | {"classification": prediction, "machine_classification": prediction}
                | {"word_count": len(content.text.words), "quality": 0.93}
                | {"steps": dict.fromkeys(("classify", "ocr", "entities"), "synthetic")}
            )
        connection.execute(insert(page_contents), contents)
        connection.execute(insert(page_features), features)
        connection.execute(update(pages).where(pages.c.id == bindparam("page")), summaries)
        update_volume(connection, volume, material="print")
        update_volume_quality(
            connection, volume, context.model_registry.get_model("classifier", "print")
        )
        add_members(
            connection, get_or_create_collection(connection, f"Synthetic/{language}"), [volume]
        )


def resolve_all_entities(context: AppContext) -> None:
    with context.database.write() as connection:
        for volume in list_volumes(connection, include_private=True):
            resolve_entities(connection, volume.id)


def get_corpus_directory(directory: Path, page_count: int) -> Path:
    """Return `directory` for the full corpus, and a subdirectory for other sizes."""
    return directory if page_count == PAGE_COUNT else directory / f"{page_count}-pages"


def build_corpus(directory: Path, page_count: int = PAGE_COUNT) -> AppContext:
    """Add the volumes that are missing from `directory`, and index them."""
    volume_count = max(1, round(page_count * VOLUME_COUNT / PAGE_COUNT))
    context = AppContext(Settings(data_dir=directory))
    with context.database.read() as connection:
        existing_count = len(list_volumes(connection, include_private=True))
    if existing_count < volume_count:
        texts = {language: read_words(language) for language in DATASETS_BY_LANGUAGE}
        for number in range(existing_count, volume_count):
            add_volume(context, number, len(range(number, page_count, volume_count)), texts)
        resolve_all_entities(context)
    started = time.process_time()
    context.search_index.wait_until_current()
    if (seconds := time.process_time() - started) > 1:
        print(f"Indexed {directory} in {seconds:.0f} CPU seconds.")
    return context


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build a synthetic data directory.")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pages", type=int, default=PAGE_COUNT)
    arguments = parser.parse_args()
    build_corpus(arguments.directory, arguments.pages)
