"""Compare OCR with the stock `tesseract` command.

    python -m benchmarks.ocr [pages [PAGES]]     word errors and CPU time a page, by subset
    python -m benchmarks.ocr detected [PAGES]    the same, with no language given to Rubricator
    python -m benchmarks.ocr command [PAGES]     both programs on every core, start-up included
    python -m benchmarks.ocr two [PAGES]         the same, on the first two pages
    python -m benchmarks.ocr skips [PAGES]       text pages skipped if they are misclassified

PAGES holds index.csv (file, subset, language), and each image's text as STEM.txt. Stock results
and their times are cached in the user's cache directory; `command` does not use the cache.
It also runs RapidOCR if RAPIDOCR_PYTHON names a Python with `rapidocr` and `onnxruntime`.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import correlation, fmean

from platformdirs import user_cache_path

from app.settings import load_settings
from models.imaging.decoding import open_image
from tests.support.shared import DATA_DIRECTORY
from tests.support.word_scores import compute_word_f1
from workers.pipeline.ocr.page import OcrPage
from workers.standalone.ocr import recognize_file

STOCK_CACHE_DIRECTORY = user_cache_path("rubricator") / "stock-tesseract"
CLASS_GROUPS = (
    dict.fromkeys(("text", "text-with-miniature", "calendar", "title-page"), "text")
    | dict.fromkeys(("letter", "email", "invoice", "news_article"), "text")
    | dict.fromkeys(("blank", "white-page"), "blank pages")
    | dict.fromkeys(("binding", "photograph", "illustration", "miniature"), "pictures")
)


@dataclass(frozen=True)
class TranscribedPage:
    file: Path
    subset: str
    language: str

    def compute_f1(self, text: str) -> float:
        return compute_word_f1(text, self.file.with_suffix(".txt").read_text(encoding="utf-8"))


def load_transcribed_pages(directory: str | Path) -> list[TranscribedPage]:
    with Path(directory, "index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    return [
        TranscribedPage(Path(directory, row["file"]), row["subset"], row["language"])
        for row in rows
    ]


def run_stock_tesseract(page: TranscribedPage) -> tuple[str, float]:
    """Return the text and the CPU seconds used."""
    command = ["tesseract", page.file, "-", "-l", page.language]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        text = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"tesseract failed on {page.file}")
    return text, usage.ru_utime + usage.ru_stime


def get_cached_stock_result(page: TranscribedPage) -> tuple[str, float]:
    cache_file = (
        STOCK_CACHE_DIRECTORY / f"{sha256(page.file.read_bytes()).hexdigest()}.{page.language}.json"
    )
    if not cache_file.exists():
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.write_text(json.dumps(run_stock_tesseract(page)))
    return tuple(json.loads(cache_file.read_text()))


def compare_pages(directory: str, detect: bool = False) -> None:
    pages, registry = load_transcribed_pages(directory), load_settings().model_registry
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        stock = list(pool.map(get_cached_stock_result, pages))
    rows, qualities, correct_language_count = {"all": []}, [], 0
    for page, (text, seconds) in zip(pages, stock, strict=True):
        start_time = time.process_time()
        [(result, _)] = recognize_file(
            page.file, "print", () if detect else [page.language], registry
        )
        row = (
            page.compute_f1(result.text.plain_text),
            page.compute_f1(text),
            time.process_time() - start_time,
            seconds,
        )
        rows.setdefault(page.subset, []).append(row)
        rows["all"].append(row)
        qualities.append(result.quality or 0)
        correct_language_count += result.text.language == page.language
    print(f"{'':14}pages     F1  stock  errors      s  stock  speed")
    for subset, measured in sorted(rows.items(), key=lambda item: item[0] == "all"):
        f1, stock_f1, seconds, stock_seconds = map(fmean, zip(*measured, strict=True))
        print(
            f"{subset:14}{len(measured):5}{f1:7.3f}{stock_f1:7.3f}"
            f"{(1 - f1) / (1 - stock_f1) - 1:+8.0%}"
            f"{seconds:7.2f}{stock_seconds:7.2f}{stock_seconds / seconds:6.1f}x"
        )
    f1s = [row[0] for row in rows["all"]]
    mean_error = fmean(abs(quality - f1) for quality, f1 in zip(qualities, f1s, strict=True))
    print(f"Quality vs F1: correlation {correlation(qualities, f1s):.2f}, MAE {mean_error:.3f}")
    print(f"Worse than stock by 0.01 or more: {sum(r[0] <= r[1] - 0.01 for r in rows['all'])}")
    if detect:
        print(f"Languages detected correctly: {correct_language_count} of {len(pages)}")


def compare_commands(directory: str, page_count: int | None = None) -> None:
    pages = load_transcribed_pages(directory)[:page_count]
    files = [page.file for page in pages]

    def run_rubricator() -> list[str]:
        program = Path(sys.executable).with_name("rubricator")
        with tempfile.TemporaryDirectory() as output:
            subprocess.run(
                [program, "ocr", *files, "--out", output], check=True, capture_output=True
            )
            return [Path(output, f"{file.stem}.txt").read_text(encoding="utf-8") for file in files]

    def run_tesseract() -> list[str]:
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            return [text for text, _ in pool.map(run_stock_tesseract, pages)]

    def run_rapidocr() -> list[str]:
        command = [os.environ["RAPIDOCR_PYTHON"], Path(__file__).with_name("ocr_peer.py"), *files]
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
        return [json.loads(line) for line in output.splitlines()]

    programs = {"rubricator ocr, detecting languages": run_rubricator, "tesseract": run_tesseract}
    if "RAPIDOCR_PYTHON" in os.environ:
        programs["RapidOCR"] = run_rapidocr
    for name, run_program in programs.items():
        start_time = time.perf_counter()
        texts = run_program()
        seconds = time.perf_counter() - start_time
        f1 = fmean(page.compute_f1(text) for page, text in zip(pages, texts, strict=True))
        print(
            f"{name}: {len(pages)} pages in {seconds:.1f} s on {os.process_cpu_count()} cores, "
            f"word F1 {f1:.3f}",
            flush=True,
        )


def count_skips(directory: str) -> None:
    """Label every page as an illustration, so that only text detection prevents a skip."""
    data, files = Path(directory), defaultdict(list)
    files["transcribed pages"] = [page.file for page in load_transcribed_pages(data)]
    files["transcribed pages"] += sorted(data.parent.glob("handwriting/*.jpg"))
    for labels in sorted(data.parent.glob("pages/*/labels.csv")):
        with labels.open(encoding="utf-8") as table:
            for row in list(csv.DictReader(table))[::4]:
                if group := CLASS_GROUPS.get(row["label"]):
                    files[f"{group}, at 448 pixels"].append(labels.parent / row["file"])
    for group, group_files in files.items():
        pages = (OcrPage(open_image(file.read_bytes()), "illustration") for file in group_files)
        skipped = sum(page.is_textless for page in pages)
        print(f"{group}: {skipped} of {len(group_files)} skipped", flush=True)


if __name__ == "__main__":
    for _threads in ("OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ[_threads] = "1"
    _name, *_directories = sys.argv[1:] or ["pages"]
    {
        "pages": compare_pages,
        "detected": lambda directory: compare_pages(directory, detect=True),
        "command": compare_commands,
        "two": lambda directory: compare_commands(directory, 2),
        "skips": count_skips,
    }[_name](*_directories or [str(DATA_DIRECTORY / "ocr")])
