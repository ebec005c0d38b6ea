"""Generate synthetic pages of early printed Latin as HTR training data.

Open ground truth has hardly any Latin in roman or italic type.

    python scripts/typeset_latin.py TEXT.txt OUTPUT_DIRECTORY FONT.otf...
"""

import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from manifests.text.alto_writer import write_alto
from manifests.text.layout import distribute_words
from models.page import Box, Line, PageText, Size

PAGES_PER_FONT = 16
X_HEIGHT = 20
SIZE = Size(1150, 1700)
MARGIN = 70


def iter_printed_words(words: list[str], rng: random.Random) -> Iterator[str]:
    """Yield a random passage of `words` with one random set of spelling conventions."""
    old_u, ligatures, ampersand, long_i = (rng.random() < 0.6 for _ in range(4))
    tildes = rng.choice([0, 0, 0.1, 0.3])
    for word in words[rng.randrange(len(words) - 2000) :][:2000]:
        if old_u:
            word = re.sub(r"^u", "v", word.replace("v", "u").replace("U", "V"))
        if ligatures:
            word = word.replace("ae", "æ").replace("oe", "œ")
        if long_i:
            word = word.replace("ii", "ij")
        if rng.random() < tildes:
            word = re.sub(r"(?<=[aeou])[mn](?![aeiouy])", "\u0303", re.sub("que$", "q;", word))
        draw_value = rng.random()
        if draw_value < 0.012:
            yield f"{rng.randrange(10 ** rng.randint(1, 4))}."
        if draw_value > 0.995:
            word = f"({word})"
        word = (
            word.upper() if 0.02 < draw_value < 0.04 else word.title() if draw_value < 0.1 else word
        )
        yield "&" if ampersand and word == "et" else word


def typeset_page(
    font_file: Path, words: list[str], rng: random.Random
) -> tuple[Image.Image, PageText]:
    x_height = -ImageFont.truetype(font_file, 200).getbbox("x", anchor="ls")[1]
    font = ImageFont.truetype(font_file, 200 * X_HEIGHT / x_height)
    page = Image.new("L", (SIZE.width, SIZE.height))
    draw, lines = ImageDraw.Draw(page), []
    passage = iter_printed_words(words, rng)
    word = next(passage)
    for y in range(2 * MARGIN, SIZE.height - MARGIN, round(X_HEIGHT * rng.uniform(2.3, 3.1))):
        x, texts, space = float(MARGIN), [], X_HEIGHT * rng.uniform(0.3, 0.9)
        capitals = rng.random() < 0.05
        end = SIZE.width - 2 * MARGIN if rng.random() < 0.8 else rng.randint(250, 900)
        while x < end:
            remaining_characters = int((end - x) / X_HEIGHT) + 2
            is_hyphenated = len(word) > remaining_characters + 2
            text, word = (
                (f"{word[:remaining_characters]}-", word[remaining_characters:])
                if is_hyphenated
                else (word, next(passage))
            )
            text = text.upper() if capitals else text
            glyphs = re.sub(r"s(?=[a-zæœ-])", "ſ", text)
            draw.text((x, y), glyphs, 255, font, anchor="ls", features=["+dlig"][: y % 2])
            x += font.getlength(glyphs, features=["+dlig"][: y % 2]) + space
            texts.append(text)
            if is_hyphenated:
                break
        box = Box.from_edges(MARGIN, y - 1.7 * X_HEIGHT, x - space, y + 0.7 * X_HEIGHT)
        if box.right < SIZE.width:
            lines.append(Line(tuple(distribute_words(" ".join(texts), box)), box))
    return simulate_printing(page, rng), PageText(SIZE, tuple(lines))


def simulate_printing(glyph_mask: Image.Image, rng: random.Random) -> Image.Image:
    """Simulate worn type, uneven inking and show-through."""
    generator = np.random.default_rng(rng.getrandbits(32))

    def generate_noise(size: int) -> np.ndarray:
        coarse = generator.standard_normal((SIZE.height // size, SIZE.width // size), np.float32)
        return cv2.resize(coarse, (SIZE.width, SIZE.height))

    shapes = cv2.GaussianBlur(
        np.asarray(glyph_mask, np.float32) / 255, (0, 0), rng.uniform(0.7, 1.3)
    )
    pressed = shapes * (1 + rng.uniform(0.05, 0.25) * generate_noise(3) + 0.15 * generate_noise(25))
    ink = np.clip((pressed - rng.uniform(0.05, 0.3)) * rng.uniform(2, 5), 0, 1)
    show_through = rng.uniform(0, 0.25) * np.roll(shapes[:, ::-1], rng.randrange(40), axis=0)
    paper = (
        215
        - rng.uniform(110, 200) * np.maximum(ink, show_through)
        + rng.uniform(0, 7) * generate_noise(2)
    )
    return Image.fromarray(paper.clip(0, 255).astype(np.uint8))


def main(text_file: Path, output_directory: Path, *fonts: Path) -> None:
    words = re.findall(r"\b[A-Za-z]+\b[,.:;?]?", text_file.read_text(encoding="utf-8-sig"))
    for font in fonts:
        (output_directory / font.stem).mkdir(parents=True, exist_ok=True)
        for number in range(PAGES_PER_FONT):
            image, text = typeset_page(font, words, random.Random(f"{font.stem} {number}"))
            file = output_directory / font.stem / f"{number}.jpg"
            image.save(file, quality=85)
            file.with_suffix(".xml").write_bytes(write_alto(text, file.name))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
