"""HTR accuracy and single-threaded CPU time on whole pages.

    python -m benchmarks.reader [--kraken PYTHON] [--trocr PYTHON] [PAGES...]

Each PYTHON belongs to an environment with that peer: kraken, or torch and transformers. Kraken's
line detector is only timed. TrOCR has no line detector, so it gets the annotated line boxes.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from models.page import Size
from tests.support.server import PROGRAM
from tests.support.shared import DATA_DIRECTORY
from workers.training.htr.ground_truth import (
    GroundTruthFile,
    find_ground_truth,
    normalize_transcription,
)

# Kraken's package includes a segmentation model but no recognition model, so this is a lower bound.
_KRAKEN = """
import sys, time, torch
from importlib.resources import files
from kraken import blla
from kraken.lib.vgsl import TorchVGSLModel
from PIL import Image
torch.set_num_threads(1)
model = TorchVGSLModel.load_model(str(files("kraken") / "blla.mlmodel"))
began = time.process_time()
for file in sys.argv[1:]:
    blla.segment(Image.open(file), model=model)
seconds = (time.process_time() - began) / len(sys.argv[1:])
print(f"Kraken, line detection only: {seconds:.2f} CPU s a page")
"""
_TROCR = """
import json, sys, time, numpy, torch
from PIL import Image
from transformers import RobertaTokenizer, VisionEncoderDecoderModel
torch.set_num_threads(1)
name = "microsoft/trocr-base-handwritten"
tokenizer = RobertaTokenizer.from_pretrained(name)
model = VisionEncoderDecoderModel.from_pretrained(name)
texts, start_time = [], time.process_time()
for file, boxes in json.load(sys.stdin):
    page, lines = Image.open(file).convert("RGB"), []
    for box in boxes:
        pixels = numpy.asarray(page.crop(box).resize((384, 384), Image.Resampling.BILINEAR), "f")
        batch = torch.from_numpy(pixels / 127.5 - 1).permute(2, 0, 1)[None]
        tokens = model.generate(batch, max_new_tokens=64, use_cache=True)
        lines.append(tokenizer.decode(tokens[0], skip_special_tokens=True))
    texts.append(" ".join(lines))
print(json.dumps([texts, time.process_time() - start_time]))
"""


def evaluate_trocr(python: str, files: list[GroundTruthFile]) -> None:
    requests, expected = [], []
    for file in files:
        image, layout = file.read_page()
        text = layout.page_text.map_to_canvas(Size(*image.size))
        boxes = [(line.box.x, line.box.y, line.box.right, line.box.bottom) for line in text.lines]
        requests.append((str(file.image), boxes))
        expected.append(normalize_transcription(text.plain_text))
    output = subprocess.check_output([python, "-c", _TROCR], input=json.dumps(requests), text=True)
    texts, seconds = json.loads(output.splitlines()[-1])
    actual = map(normalize_transcription, texts)
    rate = sum(map(Levenshtein.distance, actual, expected, strict=True)) / sum(map(len, expected))
    print(f"TrOCR, on annotated lines: CER {rate:.1%}, {seconds / len(files):.2f} CPU s a page")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=[DATA_DIRECTORY / "handwriting"])
    parser.add_argument("--kraken")
    parser.add_argument("--trocr")
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    subprocess.run([*PROGRAM, "evaluate", "reader", "medieval", *arguments.pages], check=True)
    files = find_ground_truth(arguments.pages)
    if arguments.kraken:
        images = [file.image for file in files]
        subprocess.run([arguments.kraken, "-c", _KRAKEN, *images], check=True)
    if arguments.trocr:
        evaluate_trocr(arguments.trocr, files)


if __name__ == "__main__":
    main()
