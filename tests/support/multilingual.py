"""Typeset pages in many scripts, with Noto fonts."""

import textwrap
import tomllib
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import Levenshtein

from tests.support.printing import load_system_font

PASSAGES = tomllib.loads(Path(__file__).with_name("passages.toml").read_text(encoding="utf-8"))
PASSAGES["jpn_vert"], PASSAGES["chi_tra_vert"] = PASSAGES["jpn"], PASSAGES["chi_tra"]
_FONT_SUFFIXES = {"heb": "Hebrew", "hin": "Devanagari", "tha": "Thai"}
_CJK_FACE_INDICES = {"jpn": 0, "kor": 1, "chi_sim": 2, "chi_tra": 3}


def load_font(language, style="Serif", size=36):
    if (index := _CJK_FACE_INDICES.get(language.removesuffix("_vert"))) is not None:
        file = load_system_font(f"Noto{style}CJK-Regular.ttc").path
        return ImageFont.truetype(file, size, index)
    if language == "ara":
        family = "NotoNaskhArabic" if style == "Serif" else "NotoSansArabic"
        return load_system_font(f"{family}-Regular.ttf", size)
    if language == "heb":  # Noto's Hebrew fonts have no punctuation.
        return load_system_font("DejaVuSans.ttf", size)
    return load_system_font(f"Noto{style}{_FONT_SUFFIXES.get(language, '')}-Regular.ttf", size)


def wrap_passage(language):
    is_cjk = language.removesuffix("_vert") in _CJK_FACE_INDICES
    return textwrap.wrap(PASSAGES[language], 20 if is_cjk else 44)


def typeset_lines(lines, font, direction="ltr", colors=None):
    """`direction` is `ltr`, `rtl` or `ttb`. `colors` maps line indices to RGB colours."""
    size = font.size
    length = round(max(font.getlength(line, direction=direction) for line in lines)) + 4 * size
    depth = round(size * (4 + 1.7 * len(lines)))
    image = Image.new("RGB", (depth, length) if direction == "ttb" else (length, depth), "white")
    draw = ImageDraw.Draw(image)
    for index, line in enumerate(lines):
        offset = size * (2.5 + 1.7 * index)
        position, anchor = {
            "ltr": ((2 * size, offset), "ls"),
            "rtl": ((length - 2 * size, offset), "rs"),
            "ttb": ((depth - offset, 2 * size), "mt"),
        }[direction]
        color = (colors or {}).get(index, (20, 20, 20))
        draw.text(position, line, color, font, anchor, direction=direction)
    return image


def typeset_passage(language, style="Serif", size=36):
    direction = "rtl" if language in ("heb", "ara") else "ttb" if "_vert" in language else "ltr"
    return typeset_lines(wrap_passage(language), load_font(language, style, size), direction)


def compute_character_accuracy(actual, expected):
    """Return one minus the character error rate, ignoring whitespace."""
    return _compute_accuracy("".join(actual.split()), "".join(expected.split()))


def compute_word_accuracy(actual, expected):
    return _compute_accuracy(actual.split(), expected.split())


def _compute_accuracy(actual, expected):
    return max(0, 1 - Levenshtein.distance(actual, expected) / len(expected))
