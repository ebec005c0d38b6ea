"""CoNLL files: one token per line, its tag in the last column, a blank line between sentences."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from models.entities.spans import ENTITY_TYPES, Sentence, decode_tags, encode_iob2
from models.entities.tagger import Tagger
from models.errors import BadInputError

_DOCUMENT_START = "-DOCSTART-"
_TAG = re.compile(rf"O|[BIES]-(?:{'|'.join(ENTITY_TYPES)})")


def read_utf8_file(file: Path) -> str:
    """Read a UTF-8 file, decompressing it if its suffix is `.gz`."""
    open_file = gzip.open if file.suffix == ".gz" else open
    try:
        with open_file(file, "rt", encoding="utf-8-sig") as stream:
            return stream.read()
    except UnicodeDecodeError as error:
        raise BadInputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInputError(f"{file} is not a valid gzip file: {error}.") from error


def read_labelled_sentences(source: Path) -> list[Sentence]:
    """Read the sentences of the file `source`, or of every file in that directory."""
    files = sorted(source.glob("[!.]*")) if source.is_dir() else [source]
    sentences = [sentence for file in files for sentence in _read_conll_file(file)]
    if not sentences:
        raise BadInputError(f"{source} contains no sentences.")
    return sentences


def tag_conll_lines(text: str, tagger: Tagger) -> Iterator[str]:
    """Yield `token<TAB>IOB2 tag` for the first column of each line, preserving blank lines."""
    rows = _split_rows(text)
    sentences = [[rows[line][0] for line in lines] for lines in _group_sentence_lines(rows)]
    tags = (tag for sentence in tagger.label_sentences(sentences) for tag in encode_iob2(sentence))
    for row in rows:
        yield f"{row[0]}\t{next(tags) if _is_token(row) else 'O'}" if row else ""


def _read_conll_file(file: Path) -> Iterator[Sentence]:
    rows = _split_rows(read_utf8_file(file))
    for lines in _group_sentence_lines(rows):
        for line in lines:
            if len(rows[line]) < 2 or not _TAG.fullmatch(rows[line][-1]):
                raise BadInputError(
                    f"{file}, line {line + 1}: expected a token and, in the last column, O or "
                    f"B-, I-, E- or S- with one of {', '.join(ENTITY_TYPES)}; "
                    f"found {' '.join(rows[line])[:60]!r}."
                )
        yield Sentence([rows[n][0] for n in lines], decode_tags(rows[n][-1] for n in lines))


def _split_rows(text: str) -> list[list[str]]:
    lines = text.removesuffix("\n").split("\n") if text else []
    return [_split_columns(line) if line.strip() else [] for line in lines]


def _split_columns(line: str) -> list[str]:
    """Split `line` at tabs if it has any, so that a token may contain spaces; else at spaces."""
    separator = "\t" if "\t" in line.strip(" \t") else " "
    columns = (column.strip(" \t") for column in line.split(separator))
    return [column for column in columns if column]


def _is_token(row: list[str]) -> bool:
    return bool(row) and row[0] != _DOCUMENT_START


def _group_sentence_lines(rows: list[list[str]]) -> Iterable[list[int]]:
    groups = groupby(range(len(rows)), lambda line: _is_token(rows[line]))
    return (list(lines) for is_sentence, lines in groups if is_sentence)
