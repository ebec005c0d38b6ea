"""Build the bundled reference set from its catalogue and two git repositories.

    python scripts/build_references.py DIVINUM_OFFICIUM_CLONE CLEMENTINE_VULGATE_CLONE

models/sections/data/README.md describes the sources and the catalogue.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from compression import zstd
from functools import cache
from pathlib import Path

from msgspec import json

from models.sections.references import (
    BUNDLED_SET_NAME,
    BUNDLED_SET_PATH,
    ReferenceText,
    Usage,
    build_reference_set,
)
from models.sections.vocabulary import OFFICE_HOURS

OFFICE_COMMIT = "9604ba732ce3471c1d259ff6699c30152a494df2"
VULGATE_COMMIT = "d57e2cde0cceda0d073ea9efc1fee616bcfeb2c1"
CATALOGUE_PATH = BUNDLED_SET_PATH.with_name("catalogue.txt")
OCCASIONAL_WEIGHT = 0.6
SECTION_ALIASES = {
    "virgin": "hours-of-the-virgin",
    "cross": "hours-of-the-cross",
    "spirit": "hours-of-the-holy-spirit",
    "passion": "hours-of-the-passion",
    "dead": "office-of-the-dead",
    "penitential": "penitential-psalms",
    "gospels": "gospel-lessons",
    "obsecro": "obsecro-te",
    "intemerata": "o-intemerata",
}
# Rubrics, chant ids, psalm numbers, speaker marks, verse numbers and pause marks.
_OFFICE_MARKUP = re.compile(
    r"/:.*?:/|\{:.*?:\}|\(.*?\)|;;.*|^(?:[VRvr]|Ant|R\.br)\. |^\d+(?::\d+[a-z]?)? |[*+=^_~†‡]"
)


@cache
def read_git_file(repository: Path, commit: str, path: str) -> str:
    command = ["git", "-C", str(repository), "show", f"{commit}:{path}"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8-sig").stdout


def read_office_lines(repository: Path, locator: str) -> list[str]:
    """Return the text lines at `locator`, which is `FILE` or `FILE#SECTION`."""
    path, _, section = locator.partition("#")
    text = read_git_file(repository, OFFICE_COMMIT, f"web/www/horas/Latin/{path}.txt")
    if section:
        text = text.split(f"[{section}]\n")[1].split("\n[")[0]
    # A line that starts with "(sed" makes the next line an alternative for another rite.
    text = re.sub(r"^\(sed (?!.*omitt).*\n.*", "", text, flags=re.MULTILINE)
    lines = (line for line in text.splitlines() if not line.startswith(tuple("@$&!#")))
    cleaned_lines = (" ".join(_OFFICE_MARKUP.sub("", line).split()) for line in lines)
    return list(filter(None, cleaned_lines))


def read_verses(repository: Path, book: str) -> Iterator[tuple[int, int, str]]:
    """Yield the chapter, verse number and marked-up text of each verse of `book`."""
    for line in read_git_file(repository, VULGATE_COMMIT, f"src/utf8/{book}.lat").splitlines():
        number, text = line.split(" ", 1)
        chapter, verse = number.split(":")
        yield int(chapter), int(verse), text


def strip_vulgate_markup(text: str) -> str:
    return " ".join(re.sub(r"<.*?>|[\[\]/\\]", " ", text).split())


def read_passage(repository: Path, locator: str) -> str:
    """Return the verses at `locator`, such as `Jo 18:1-40 19:1-42`."""
    book, *spans = locator.split()
    ranges = [tuple(map(int, re.split("[:-]", span))) for span in spans]
    verses = (
        text
        for chapter, verse, text in read_verses(repository, book)
        if any(chapter == number and first <= verse <= last for number, first, last in ranges)
    )
    return strip_vulgate_markup(" ".join(verses))


def read_psalms(repository: Path) -> dict[int, str]:
    """Return the psalms by number, without the titles that precede their opening bracket."""
    verses: dict[int, list[str]] = {}
    for number, _, text in read_verses(repository, "Ps"):
        verses.setdefault(number, []).append(text)
    return {
        number: strip_vulgate_markup(" ".join(texts).split("[", 1)[1])
        for number, texts in verses.items()
    }


def parse_usages(column: str) -> Iterator[Usage]:
    for code in column.split():
        alias, _, hour = code.removesuffix("?").partition(".")
        section = SECTION_ALIASES.get(alias, alias)
        for name in OFFICE_HOURS[section] if hour == "*" else (hour,):
            yield Usage(section, name, OCCASIONAL_WEIGHT if code.endswith("?") else 1)


def build_psalm(number: int, text: str, usages: tuple[Usage, ...]) -> ReferenceText:
    return ReferenceText(f"psalm-{number}", f"Psalm {number}", "psalm", text, number, usages)


def build_texts(office: Path, vulgate: Path) -> Iterator[ReferenceText]:
    psalm_usages: dict[int, tuple[Usage, ...]] = {}
    for row in CATALOGUE_PATH.read_text(encoding="utf-8").splitlines():
        if not row or row.startswith("#"):
            continue
        title, genre, usage_codes, source = map(str.strip, row.split("|"))
        usages = tuple(parse_usages(usage_codes))
        if source.startswith("office:"):
            parts = read_office_lines(office, source.removeprefix("office:"))
        elif source.startswith("vulgate:"):
            parts = [read_passage(vulgate, source.removeprefix("vulgate:"))]
        else:
            parts = source.split(" / ")
        if not parts:
            raise ValueError(f"Source {source!r} of {title!r} contains no text.")
        if genre == "litany":
            # The collects that follow the Agnus Dei are reference texts of their own.
            parts = parts[: max(i for i, part in enumerate(parts) if part.startswith("Agnus")) + 1]
        if genre == "psalm":
            psalm_usages |= dict.fromkeys(map(int, title.split()), usages)
            if source:
                yield build_psalm(int(title), " ".join(parts), usages)
        elif genre == "formula":
            yield from (ReferenceText("", "", genre, part, usages=usages) for part in parts)
        else:
            text_id = "-".join(title.partition(" (")[0].lower().split())
            yield ReferenceText(text_id, title, genre, " ".join(parts), usages=usages)
    for number, text in read_psalms(vulgate).items():
        yield build_psalm(number, text, psalm_usages.get(number, ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("divinum_officium", type=Path)
    parser.add_argument("clementine_vulgate", type=Path)
    arguments = parser.parse_args()
    texts = tuple(build_texts(arguments.divinum_officium, arguments.clementine_vulgate))
    encoded = json.encode(build_reference_set(BUNDLED_SET_NAME, texts))
    BUNDLED_SET_PATH.write_bytes(zstd.compress(encoded, level=19))
    print(f"Wrote {len(texts)} texts to {BUNDLED_SET_PATH}.")


if __name__ == "__main__":
    main()
