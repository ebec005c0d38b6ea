"""Render the page images of the sample volume."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont

TITLE = "A Short Account of the First Printers"

_WIDTH, _HEIGHT, _MARGIN = 1400, 2000, 170
_BACKGROUND_COLOR, _TEXT_COLOR, _HEADING_COLOR = "#f3ecdb", "#2a2420", "#a3281c"
_FONT_SIZE, _LINE_HEIGHT = 38, 56


def load_chapters() -> list[tuple[str, list[str]]]:
    """Return the heading and paragraphs of each chapter in sample.txt."""
    text = Path(__file__).with_name("sample.txt").read_text(encoding="utf-8")
    parts = (chapter.strip().split("\n\n") for chapter in text.split("# ")[1:])
    return [(heading, paragraphs) for heading, *paragraphs in parts]


def render_pages() -> Iterator[tuple[str | None, Image.Image]]:
    """Yield (heading, image) for each page. The heading is `None` if no section starts there."""
    yield "Title page", _render_title_page()
    yield None, _create_blank_page()[0]
    for number, (heading, paragraphs) in enumerate(load_chapters(), 3):
        yield heading, _render_text_page(number, heading, paragraphs)


def _create_blank_page() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (_WIDTH, _HEIGHT), _BACKGROUND_COLOR)
    return image, ImageDraw.Draw(image)


def _draw_centered_text(
    draw: ImageDraw.ImageDraw, y: int, text: str, size: int, color: str = _TEXT_COLOR
) -> None:
    draw.text((_WIDTH / 2, y), text, color, ImageFont.load_default(size), anchor="ms")


def _render_title_page() -> Image.Image:
    image, draw = _create_blank_page()
    _draw_centered_text(draw, 480, "A SHORT ACCOUNT", 84)
    _draw_centered_text(draw, 620, "OF THE", 48)
    _draw_centered_text(draw, 790, "FIRST PRINTERS", 110, _HEADING_COLOR)
    _draw_centered_text(draw, 1000, "and of the scribes who finished their books in red", 42)
    draw.line((500, 1400, 900, 1400), _TEXT_COLOR, 3)
    _draw_centered_text(draw, 1520, "Printed as a sample", 42)
    return image.filter(ImageFilter.GaussianBlur(0.6))


def _render_text_page(number: int, heading: str, paragraphs: list[str]) -> Image.Image:
    image, draw = _create_blank_page()
    font = ImageFont.load_default(_FONT_SIZE)
    _draw_centered_text(draw, 270, heading, 56, _HEADING_COLOR)
    y = 400
    for paragraph in paragraphs:
        words, left = paragraph.split(), _MARGIN + _LINE_HEIGHT
        while words:
            available_width = _WIDTH - _MARGIN - left
            word_count = max(
                n for n in range(1, 20) if font.getlength(" ".join(words[:n])) <= available_width
            )
            line, words = words[:word_count], words[word_count:]
            remaining_width = available_width - sum(map(font.getlength, line))
            gap = remaining_width / (len(line) - 1) if words else font.getlength(" ") * 1.3
            x = float(left)
            for word in line:
                draw.text((x, y), word, _TEXT_COLOR, font, anchor="ls")
                x += font.getlength(word) + gap
            y, left = y + _LINE_HEIGHT, _MARGIN
    _draw_centered_text(draw, _HEIGHT - 130, str(number), _FONT_SIZE)
    return image.filter(ImageFilter.GaussianBlur(0.6))
