"""Synthetic Latin pages with ground truth, for HTR tests."""

from PIL import Image, ImageDraw, ImageFont

from models.page import Box, Line, PageText, Size, Word

PSALM = (
    "beatus uir qui non abiit in consilio",
    "impiorum et in uia peccatorum non",
    "stetit et in cathedra pestilentie",
    "non sedit sed in lege domini uoluntas",
    "eius et in lege eius meditabitur",
    "die ac nocte et erit tamquam lignum",
    "quod plantatum est secus decursus",
    "aquarum quod fructum suum dabit in",
    "tempore suo et folium eius non defluet",
    "et omnia quecumque faciet prosperabuntur",
)


def render_latin_page(*columns, size=32):
    """Return a page image with these columns of lines, and its `PageText`."""
    font = ImageFont.load_default(size)
    image = Image.new("L", (size * (22 * len(columns) + 4), size * 26), 225)
    draw, lines = ImageDraw.Draw(image), []
    for block, column in enumerate(columns):
        for row, line in enumerate(column):
            x, y, words = size * (3 + 22 * block), size * (3 + 1.5 * row), []
            for word in line.split():
                draw.text((x, y), word, 40, font, anchor="ls")
                right = x + font.getlength(word)
                words.append(Word(word, Box.from_edges(x, y - 0.9 * size, right, y + 0.35 * size)))
                x = right + 0.45 * size
            lines.append(Line(tuple(words), Box.from_boxes(word.box for word in words), block))
    return image, PageText(Size(*image.size), tuple(lines), "lat")
