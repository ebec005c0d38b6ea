"""Select name-rich passages of unlabelled text for the teacher to label.

    python -m scripts.tagger_distillation.pool SOURCES ENTITIES OUTPUT

SOURCES has one directory per entry of `SOURCES`. OUTPUT gets one file per source, with one passage
per line. A passage that shares 8 consecutive words with a held-out file of ENTITIES is dropped.
"""

import bz2
import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from workers.training.tagger.conll import read_labelled_sentences

# Output file: (glob patterns, maximum number of words).
SOURCES = {
    "eng-frus": (["frus/**/*.xml"], 2_200_000),
    "eng-obituaries": (["obituaries/**/18*.txt", "obituaries/**/19[012]*.txt"], 400_000),
    "eng-eltec": (["eltec-eng/**/*.xml"], 500_000),
    "fra-bnf": (["bnf/**/*.xml"], 400_000),
    "fra-eltec": (["eltec-fra/**/*.xml"], 1_800_000),
    "deu-newspapers": (["reichsanzeiger/**/*.xml", "austrian/**/*.xml", "hkb/**/*.xml"], 1_000_000),
    "deu-eltec": (["eltec-deu/**/*.xml"], 1_200_000),
    "spa-eltec": (["eltec-spa/**/*.xml"], 1_000_000),
    "lat-library": (["latin/**/*.txt"], 1_200_000),
}
HELD_OUT_PATTERNS = ("hipe2020-*/*", "herodotos-la/*", "lasla-la/*", "newseye-*/dev.*")
_EXCLUDED_AUTHORS = re.compile(r"caesar|pliny|ovid|tacitus|cicero|juvenal|index|indices")
"""The Latin test sets are drawn from these authors."""
_PASSAGE_LENGTH = 500
_SHINGLE_SIZE = 8
_TAG = re.compile(r"<[^>]*>")
_WORD = re.compile(r"[^\W\d_]+")
_CAPITALIZED = re.compile(r"[a-zé,] [A-ZÉ][a-zé]")
_GERMAN_NAME_CONTEXT = re.compile(r" (?:in|nach|von|aus|bei|zu|Herr|Herrn|Frau|Graf|Dr\.) [A-Z]")
_FRAKTUR_FORMS = str.maketrans({"ſ": "s", "ꝛ": "r"})


def read_paragraphs(file: Path) -> list[str]:
    """Return the paragraphs of a plain text, TEI, ALTO or PAGE `file`."""
    text = file.read_text(encoding="utf-8", errors="replace")
    if file.suffix == ".txt":
        paragraphs = re.split(r"\n\s*\n", text)
    elif "<PcGts" in text:
        line = re.compile(
            r"<Unicode>([^<]*)</Unicode>(?:(?!<Unicode>|</Word>).)*?</TextLine>", re.S
        )
        paragraphs = ["\n".join(line.findall(region)) for region in text.split("</TextRegion>")]
    elif "<alto" in text:
        text = re.sub(r"<HYP[^>]*>", '<String CONTENT="¬"', text)
        blocks = text.split("</TextBlock>")
        paragraphs = [" ".join(re.findall(r' CONTENT="([^"]*)"', block)) for block in blocks]
    else:
        elements = re.split(r"</(?:p|head|item|dateline|closer|row)>", text.partition("<body")[2])
        paragraphs = [_TAG.sub("", element.replace("<note", " <note")) for element in elements[1:]]
    joined = (re.sub(r" ?¬\s+|[-⸗]\n(?=[a-zſäöü])", "", paragraph) for paragraph in paragraphs)
    return [" ".join(html.unescape(p).split()) for p in joined if p.strip()]


def iter_passages(paragraphs: list[str]) -> Iterator[str]:
    """Yield passages of about `_PASSAGE_LENGTH` characters. A tab separates paragraphs."""
    passage = ""
    for paragraph in paragraphs:
        for sentence in re.split(r"(?<=[a-zé]{4}\.) ", paragraph):
            passage += f"{sentence} "
            if len(passage) > _PASSAGE_LENGTH:
                yield passage.strip()
                passage = ""
        passage += "\t"


def compute_shingles(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(
        text.lower().replace("v", "u").replace("j", "i").translate(_FRAKTUR_FORMS)
    )
    return set(zip(*(words[start:] for start in range(_SHINGLE_SIZE)), strict=False))


def main(source_directory: Path, corpus_directory: Path, output_directory: Path) -> None:
    held_out: set[tuple[str, ...]] = set()
    for file in (file for pattern in HELD_OUT_PATTERNS for file in corpus_directory.glob(pattern)):
        tokens = (token for sentence in read_labelled_sentences(file) for token in sentence.tokens)
        held_out |= compute_shingles(" ".join(tokens))
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, (patterns, max_word_count) in SOURCES.items():
        files = sorted(file for pattern in patterns for file in source_directory.glob(pattern))
        passages = dict.fromkeys(
            passage
            for file in files
            if not _EXCLUDED_AUTHORS.search(str(file.relative_to(source_directory)))
            for passage in iter_passages(read_paragraphs(file))
        )
        name_pattern = _GERMAN_NAME_CONTEXT if name.startswith("deu") else _CAPITALIZED
        ranked = sorted(passages, key=lambda text: -len(name_pattern.findall(text)) / len(text))
        selected, word_count, dropped_count = set(), 0, 0
        for passage in ranked:
            if word_count >= max_word_count:
                break
            if held_out.isdisjoint(compute_shingles(passage)):
                selected.add(passage)
                word_count += passage.count(" ")
            else:
                dropped_count += 1
        text = "\n".join(passage for passage in passages if passage in selected)
        (output_directory / f"{name}.txt.bz2").write_bytes(bz2.compress(text.encode()))
        print(f"{name}: {word_count} words; {dropped_count} passages overlap held-out data")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
