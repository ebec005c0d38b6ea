"""Precision of GeoNames links on the places that people marked in newspapers and Wikipedia.

    python -m benchmarks.place_links

It prints each distinct linked name with its record and one context, for someone to judge.
"""

from tests.support.shared import DATA_DIRECTORY
from workers.authority.geonames import GeoNamesAuthority
from workers.training.tagger.conll import read_labelled_sentences

FILES = ("newseye-fr/test", "newseye-de/test", "wikigold-en/all")


def main() -> None:
    authority = GeoNamesAuthority()
    for file in FILES:
        contexts: dict[str, str] = {}
        for tokens, spans in read_labelled_sentences(DATA_DIRECTORY / f"entities/{file}.tsv.gz"):
            for _, start, end, _ in (span for span in spans if span.type == "LOC"):
                context = " ".join(tokens[max(0, start - 3) : end + 3])
                contexts.setdefault(" ".join(tokens[start:end]), context)
        links = {
            name: record
            for name in contexts
            for record in authority.match_name(name)
            if record.match and not record.doubt
        }
        print(f"{file}: {len(links)} of {len(contexts)} distinct names are linked")
        for name, record in links.items():
            print(f"{name}\t{record.name}\t{record.description}\t{contexts[name]}")


if __name__ == "__main__":
    main()
