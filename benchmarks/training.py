"""Time the training commands, including startup, at two data sizes that differ tenfold.

    python -m benchmarks.training

HTR training is omitted, because its duration is an argument.
"""

import csv
import gzip
import random
import tempfile
from pathlib import Path

from tests.support.benchmarking import measure_seconds, run_successful_command
from tests.support.shared import DATA_DIRECTORY


def write_label_csv(file: Path, count: int) -> Path:
    page_directory = DATA_DIRECTORY / "pages/print"
    with (page_directory / "labels.csv").open(encoding="utf-8") as source:
        rows = random.Random(0).sample(list(csv.DictReader(source)), count)
    with file.open("w", encoding="utf-8", newline="") as stream:
        lines = (
            (page_directory / row["file"], row["label"] == "text", row["group"]) for row in rows
        )
        csv.writer(stream).writerows([("file", "label", "group"), *lines])
    return file


def write_conll_sample(file: Path, count: int) -> Path:
    lines = gzip.decompress(
        (DATA_DIRECTORY / "entities/litbank-en/train.tsv.gz").read_bytes()
    ).splitlines()
    file.write_bytes(b"\n".join(lines[:count]))
    return file


def main(data_directory: Path) -> None:
    def time_training(task: str, *arguments: object) -> None:
        elapsed = measure_seconds(
            run_successful_command, "train", *arguments, "--name", "timed", data_dir=data_directory
        )
        print(f"{task:44}{elapsed:6.1f} s")

    for count in (25, 250):
        time_training(
            f"classifier, {count} pages",
            "classifier",
            write_label_csv(data_directory / "labels.csv", count),
        )
    for count in (15_000, 150_000):
        data = write_conll_sample(data_directory / "tokens.tsv", count)
        options = ("--from", "historical", "--epochs", 1)
        time_training(f"tagger, one pass over {count:,} tokens", "tagger", data, *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
