"""Compare OCR with the stock `tesseract` command on typeset pages in many languages.

    python -m benchmarks.ocr_languages [LANGUAGE...]

Each language has a clean serif page and a smaller, blurred, noisy and skewed sans-serif page.
Both programs are given the language; the last columns are Rubricator's with no language given.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.ocr import TranscribedPage, get_cached_stock_result
from models.ocr.tesseract.language_packs import check_languages
from tests.support.multilingual import (
    PASSAGES,
    compute_character_accuracy,
    compute_word_accuracy,
    typeset_passage,
)
from tests.support.printing import run_ocr

UNSPACED_LANGUAGES = ("chi", "jpn", "tha")


def degrade_page(image: Image.Image) -> Image.Image:
    skewed = image.rotate(0.8, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    pixels = np.asarray(skewed.filter(ImageFilter.GaussianBlur(0.8))) * 0.85 + 10
    return Image.fromarray(np.random.default_rng(0).normal(pixels, 6).clip(0, 255).astype("u1"))


def compare_language(language: str, directory: Path) -> None:
    expected, rows, detected = PASSAGES[language], [], set()
    for image in (
        typeset_passage(language).convert("L"),
        degrade_page(typeset_passage(language, "Sans", 30).convert("L")),
    ):
        image.save(file := directory / "page.png")
        stock_text, _ = get_cached_stock_result(TranscribedPage(file, "", language))
        text = run_ocr(image, language.removesuffix("_vert")).text.plain_text
        detected_text = run_ocr(image).text
        detected.add(detected_text.language or "none")
        rows.append(
            [
                *(compute_character_accuracy(actual, expected) for actual in (text, stock_text)),
                *(compute_word_accuracy(actual, expected) for actual in (text, stock_text)),
                compute_character_accuracy(detected_text.plain_text, expected),
            ]
        )
    cells = [f"{100 * fmean(column):7.1f}" for column in zip(*rows, strict=True)]
    if language.startswith(UNSPACED_LANGUAGES):
        cells[2:4] = [" " * 7] * 2
    print(f"{language:13}{''.join(cells)}  {' '.join(sorted(detected))}", flush=True)


if __name__ == "__main__":
    os.environ["OMP_THREAD_LIMIT"] = "1"
    check_languages(_languages := sys.argv[1:] or list(PASSAGES))
    print(f"{'':13}  chars  stock  words  stock  chars  detected")
    with tempfile.TemporaryDirectory() as _directory:
        for _language in _languages:
            compare_language(_language, Path(_directory))
