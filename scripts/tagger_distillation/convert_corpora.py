"""Convert the Dutch and Spanish corpora to token<TAB>IOB2, with a development split.

python -m scripts.tagger_distillation.convert_corpora EUROPEANA_KB VOC_DIRECTORY BVMC ENTITIES
"""

import gzip
import sys
from pathlib import Path

from models.entities.spans import Sentence, decode_tags, encode_iob2

_TYPES = {
    "PER": "PER",
    "PERS": "PER",
    "LOC": "LOC",
    "ORG": "ORG",
    "SHP": "MISC",
    "LOCderiv": "MISC",
}
_MIN_SENTENCE_LENGTH = 8


def read_sentences(file: Path) -> list[Sentence]:
    """Read IOB2 or IO tags. A blank line or a full stop outside a name ends a sentence."""
    sentences, tokens, tags = [], list[str](), list[str]()
    for line in [*file.read_text(encoding="utf-8").splitlines(), ""]:
        if len(columns := line.split()) > 1:
            prefix, _, type = columns[-1].rpartition("-")
            tokens.append(columns[0])
            tags.append(f"{prefix or 'I'}-{_TYPES[type]}" if type in _TYPES else "O")
        is_end = len(tokens) > _MIN_SENTENCE_LENGTH and tokens[-1][-1] == "." and tags[-1] == "O"
        if tokens and (not columns or (is_end and len(tokens[-1]) not in (2, 3, 4))):
            sentences.append(Sentence(tokens, decode_tags(tags)))
            tokens, tags = [], []
    return sentences


def write_sentences(file: Path, sentences: list[Sentence]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(file, "wt", encoding="utf-8") as stream:
        for sentence in sentences:
            rows = zip(sentence.tokens, encode_iob2(sentence), strict=True)
            stream.write("".join(f"{token}\t{tag}\n" for token, tag in rows) + "\n")


def main(europeana: Path, voc_directory: Path, bvmc: Path, output_directory: Path) -> None:
    for name, file in (("europeana-kb-nl", europeana), ("bvmc-es", bvmc)):
        sentences = read_sentences(file)
        split_index = len(sentences) * 85 // 100
        write_sentences(output_directory / name / "train.tsv.gz", sentences[:split_index])
        write_sentences(output_directory / name / "dev.tsv.gz", sentences[split_index:])
    for split in ("train", "dev"):
        sentences = read_sentences(voc_directory / f"{split}.conll")
        write_sentences(output_directory / "voc-nl" / f"{split}.tsv.gz", sentences)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
