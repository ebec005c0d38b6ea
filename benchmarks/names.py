"""Tagger throughput, entity resolution precision, and the latency of entity queries.

    python -m benchmarks.names [speed [CONLL]] [--peer-python PYTHON]
    python -m benchmarks.names grouping FILE…   AjMC's linked .tsv files, or LitBank's coref .ann
    python -m benchmarks.names lists DIRECTORY  a data directory created by benchmarks.corpus

With --peer-python, `speed` also measures dslim/bert-base-NER. PYTHON is the interpreter of an
environment with transformers and torch. Throughput is per CPU second; latency is wall-clock time.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

from threadpoolctl import threadpool_limits

from app.context import AppContext
from app.services.entity_summary import build_entity_summary
from app.settings import Settings, load_settings
from models.entities.resolution import compute_entity_keys
from models.entities.tagger import load_tagger
from store.entities.aggregates import refresh_volume_aggregates
from store.entities.mention_contexts import list_mentions, list_uncertain_passages
from store.entities.queries import list_entities, list_variants
from store.entities.resolution import list_indexed_names, resolve_entities
from store.volumes import list_volumes
from tests.support.shared import DATA_DIRECTORY
from workers.training.tagger.conll import read_labelled_sentences

PEER_MODEL = "dslim/bert-base-NER"
PEER_SCRIPT = Path(__file__).with_name("names_peer.py")
PAGE_TOKENS, PEER_TOKENS = 400, 2500
TYPES = {"pers": "PER", "loc": "LOC", "PER": "PER", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}


def measure_tagger_speed(
    file: Path = DATA_DIRECTORY / "entities/litbank-en/dev.tsv.gz",
    *,
    peer_python: Path | None = None,
) -> None:
    sentences = [sentence.tokens for sentence in read_labelled_sentences(file)]
    tokens = [token for sentence in sentences for token in sentence]
    pages = [" ".join(page) for page in batched(tokens, PAGE_TOKENS, strict=False)]
    with threadpool_limits(1):
        start = time.process_time()
        tagger = load_tagger(load_settings().model_registry.get_model("tagger", "historical"))
        loaded = time.process_time()
        for page in pages:
            tagger.find_entities(page)
        speed = len(tokens) / (time.process_time() - loaded)
    print(f"historical: {speed:,.0f} tokens per second, one page per call, from cold caches")
    print(f"  load time: {loaded - start:.2f} s")
    if peer_python:
        peer_speed = measure_peer_speed(sentences, peer_python)
        print(f"{PEER_MODEL}: {peer_speed:,.0f} tokens per second; ratio {speed / peer_speed:.0f}")


def measure_peer_speed(sentences: Sequence[Sequence[str]], peer_python: Path) -> float:
    """Return the peer's tokens per CPU second on about the first `PEER_TOKENS` tokens."""
    texts, token_count = [], 0
    for sentence in sentences:
        texts.append(" ".join(sentence))
        if (token_count := token_count + len(sentence)) >= PEER_TOKENS:
            break
    # -I keeps the other modules in this directory from shadowing the peer's imports.
    command = [peer_python, "-I", PEER_SCRIPT, PEER_MODEL]
    return token_count / float(subprocess.check_output(command, input=json.dumps(texts), text=True))


def read_hipe_mentions(file: Path) -> Iterator[tuple[str, str, str, str]]:
    """Yield (volume, type, text, Wikidata id) for each linked mention in a HIPE file."""
    volume, name = "", None
    for line in [*file.read_text(encoding="utf-8").splitlines()[1:], "\t" * 9]:
        if line.startswith("# hipe2022:document_id"):
            volume = line.rpartition("_")[0]
        if len(columns := line.split("\t")) < 10:
            continue
        token, tag, link = columns[0], columns[1], columns[7]
        if name and not tag.startswith("I-"):
            if name[3].startswith("Q"):
                yield name[0], name[1], name[2].replace("¬ ", "").strip(), name[3]
            name = None
        if type := TYPES.get(tag[2:]):
            name = name or [volume, type, "", link]
            name[2] += token + " "


def read_litbank_mentions(file: Path) -> Iterator[tuple[str, str, str, str]]:
    """Yield (book, type, text, referent) for each proper name in a LitBank file."""
    rows = [line.split("\t") for line in file.read_text(encoding="utf-8").splitlines()]
    referents = {row[1]: row[2] for row in rows if row[0] == "COREF"}
    for row in rows:
        if row[0] == "MENTION" and row[8] == "PROP" and row[7] in TYPES and row[1] in referents:
            yield file.stem, TYPES[row[7]], row[6], referents[row[1]]


def measure_grouping(*files: Path) -> None:
    """Print pairwise precision and recall over variants (one spelling in one volume)."""

    # LitBank's coreference labels are per book, so only pairs within a book can be evaluated.
    by_book = files[0].suffix == ".ann"
    volumes: dict[str, dict] = defaultdict(lambda: defaultdict(Counter))
    for file in files:
        for volume, type, text, link in (read_litbank_mentions if by_book else read_hipe_mentions)(
            file
        ):
            volumes[volume][type, text][link] += 1
    variants = defaultdict(list)
    for volume, spellings in volumes.items():
        for (type, text), key in compute_entity_keys(spellings).items():
            link = spellings[type, text].most_common(1)[0][0]
            group = key.text, (key.is_local or by_book) and volume
            variants[type].append((group, (link, by_book and volume)))

    def count_pairs(values) -> int:
        return sum(count * (count - 1) // 2 for count in Counter(values).values())

    print(f"{len(volumes)} volumes")
    for type, assignments in sorted(variants.items()):
        predicted, expected = map(count_pairs, zip(*assignments, strict=True))
        correct = count_pairs(assignments)
        print(f"{type}: {correct} of {predicted} predicted pairs are correct; {expected} expected")


def measure_list_queries(data_directory: Path) -> None:

    database = AppContext(Settings(data_dir=data_directory)).database
    with database.write() as connection:
        total, (top_entity,) = list_entities(connection, False, limit=1)
        volumes = list_volumes(connection, False)
        volume = max(volumes, key=lambda volume: volume.page_count)
        print(
            f"{sum(volume.page_count for volume in volumes):,} public pages, {total:,} entities; "
            f"the most frequent has {top_entity.mentions:,} mentions; "
            f"the largest volume has {volume.page_count} pages"
        )
        listing = partial(list_entities, connection, False)
        jobs: dict[str, Callable[[], object]] = {
            "most frequent entities": listing,
            "people by name, offset 5000": partial(listing, type="PER", order="name", offset=5000),
            "entities matching 'wil'": partial(listing, q="wil"),
            "a volume's entities": partial(listing, volume_id=volume.id),
            "the top entity's variants": partial(list_variants, connection, top_entity.id, False),
            "the top entity's mentions": partial(list_mentions, connection, top_entity.id, False),
            "least certain sentences": partial(list_uncertain_passages, connection, True),
            "a volume's index of names": partial(list_indexed_names, connection, volume.id),
            "a volume's summary": partial(build_entity_summary, connection, volume),
            "regrouping a volume": partial(resolve_entities, connection, volume.id),
            "recounting a volume's entities": partial(
                refresh_volume_aggregates, connection, volume.id
            ),
        }
        for name, job in jobs.items():
            print(f"{name:32}{statistics.median(time_call(job) for _ in range(3)) * 1000:8.1f} ms")


def time_call(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "measure", choices=("speed", "grouping", "lists"), nargs="?", default="speed"
    )
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--peer-python", type=Path, metavar="PYTHON")
    arguments = parser.parse_args()
    benchmarks = {
        "speed": partial(measure_tagger_speed, peer_python=arguments.peer_python),
        "grouping": measure_grouping,
        "lists": measure_list_queries,
    }
    benchmarks[arguments.measure](*arguments.paths)
