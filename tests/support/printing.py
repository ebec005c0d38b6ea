"""Synthetic printed pages with known words and word boxes."""

from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from models.page import Box
from models.registry import ModelRegistry
from tests.support.word_scores import compute_word_f1
from workers.pipeline.ocr.recognition import recognize_standalone_page

REGISTRY = ModelRegistry(Path("no-trained-models"))
PROSE = {
    "eng": (
        "The keeper of the library rose early and",
        "carried his lamp through the long gallery,",
        "where the books of three centuries stood",
        "waiting for some patient reader to come",
        "and take them down from their shelves.",
    ),
    "fra": (
        "Le gardien de la maison se leva de bonne",
        "heure et porta sa lampe dans la galerie,",
        "car les livres de tous les temps y sont",
        "pour ceux qui ont encore la patience de",
        "les ouvrir et de les lire avec nous.",
    ),
    "deu": (
        "Der alte Mann stand am Morgen auf und",
        "trug seine Lampe durch den langen Saal,",
        "in dem die Werke der letzten Jahre noch",
        "immer auf einen Leser warteten, der sie",
        "nicht nur sehen, sondern auch lesen wollte.",
    ),
    "lat": (
        "Gallia est omnis divisa in partes tres,",
        "quarum unam incolunt Belgae, aliam autem",
        "Aquitani, tertiam qui ipsorum lingua Celtae,",
        "nostra Galli appellantur. Hi omnes lingua",
        "et institutis et legibus inter se differunt.",
    ),
}
ENGLISH = PROSE["eng"]


def load_system_font(name, size=30):
    try:
        return ImageFont.truetype(name, size)
    except OSError:
        pytest.skip(f"needs the font {name}")


def render_printed_page(*columns, font=None, stroke=0, pitch=1.5):
    """Return a page image and the box of each word. Each column is a sequence of lines."""
    font = font or ImageFont.load_default(30)
    size, boxes = font.size, {}
    width = round(max(font.getlength(line) for column in columns for line in column)) + 3 * size
    height = round(size * (4 + pitch * max(map(len, columns))))
    image = Image.new("L", (width * len(columns) + 3 * size, height), 235)
    draw = ImageDraw.Draw(image)
    for column_index, column in enumerate(columns):
        for row, line in enumerate(column):
            x, y = 2 * size + column_index * width, size * (2 + pitch * row)
            for word in line.split():
                draw.text((x, y), word, 25, font, stroke_width=stroke)
                boxes[word] = Box.from_edges(*draw.textbbox((x, y), word, font))
                x += font.getlength(f"{word} ") + size / 8
    return image, boxes


def run_ocr(image, *languages, material="print"):
    return recognize_standalone_page(image, material, languages, REGISTRY)[0]


def compute_ocr_f1(result, lines=ENGLISH):
    return compute_word_f1(result.text.plain_text, "\n".join(lines))
