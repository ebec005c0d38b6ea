"""Small page images that Tesseract can recognize."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

FONT = ImageFont.load_default(36)
_FILLER = (
    "The ship left the harbour in the morning, and",
    "William Caxton was seen that day in London,",
    "where he had come with all of his books.",
)
WORDS = ("apple", "bridge", "candle", "dragon", "eagle", "forest", "garden", "hammer", "island")
WORDS += ("jacket", "kitchen", "ladder", "mountain", "needle", "orange", "pocket")


@cache
def render_word_page(word):
    """Render four lines, of which only the last, containing `word`, differs between pages."""
    image = Image.new("L", (1000, 1400), 245)
    draw = ImageDraw.Draw(image)
    for row, line in enumerate((*_FILLER, f"{word} is the word of this page.")):
        draw.text((100, 200 + 60 * row), line, 20, FONT)
    return image


def get_word_box(word):
    """Return the left, top, right and bottom of `word` on its page."""
    return ImageDraw.Draw(render_word_page(word)).textbbox((100, 380), word, FONT)


def render_word_pages(count):
    return [render_word_page(word) for word in WORDS[:count]]
