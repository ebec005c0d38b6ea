"""Synthetic books of hours, made from the bundled reference texts."""

import textwrap
from itertools import batched
from random import Random

from models.sections.detection import detect_contents
from models.sections.references import load_bundled_set
from store.sections.writer import load_volume_pages, save_detected_contents
from tests.support.volumes import add_volume

VIRGIN, CROSS = "hours-of-the-virgin", "hours-of-the-cross"
BOOK = [
    ("gospel-lessons", "", "in-principio cum-natus-esset"),
    (VIRGIN, "matins", "domine-labia-mea-aperies deus-in-adjutorium psalm-94 quem-terra-pontus"),
    (VIRGIN, "lauds", "deus-in-adjutorium psalm-92 psalm-99 o-gloriosa-domina"),
    (
        CROSS,
        "matins",
        "domine-labia-mea-aperies patris-sapientia domine-jesu-christe-pone-passionem",
    ),
    (VIRGIN, "prime", "deus-in-adjutorium memento-salutis-auctor psalm-53 psalm-116"),
    ("penitential-psalms", "", "psalm-6 psalm-31 psalm-50"),
    ("litany", "", "litany-of-the-saints"),
]
LINES_PER_PAGE = 20


def get_text_lines(text_id):
    text = next(text.text for text in load_bundled_set().texts if text.id == text_id)
    return textwrap.wrap(text, 34)


def build_labelled_lines(parts=BOOK):
    """Return `(line, section, hour)` for each line of the book."""
    return [
        (line, section, hour)
        for section, hour, text_ids in parts
        for text_id in text_ids.split()
        for line in get_text_lines(text_id)
    ]


def add_errors(lines, error_rate, seed=0):
    """Substitute or drop each character with probability `error_rate`."""
    rng = Random(seed)
    return [
        "".join(rng.choice(["", *"aeinmrstu"]) if rng.random() < error_rate else x for x in line)
        for line in lines
    ]


def split_into_pages(lines):
    return ["\n".join(page) for page in batched(lines, LINES_PER_PAGE, strict=False)]


def detect_and_save(context, volume):
    with context.database.write() as connection:
        detected = detect_contents(load_volume_pages(connection, volume), [])
        save_detected_contents(connection, volume, detected)


def add_book(context, label, parts=BOOK, private=False):
    """Store a book with its detected contents, and return its volume id."""
    pages = split_into_pages(line for line, _, _ in build_labelled_lines(parts))
    volume = add_volume(context, pages, label=label, private=private)
    detect_and_save(context, volume)
    return volume
