"""Synthetic pages of a few easily separable classes, for training and testing classifiers."""

from functools import cache
from random import Random

from PIL import Image, ImageDraw, ImageFont

from models.classification.features import extract_page_features

_FONT = ImageFont.load_default(11)


@cache
def render_class_image(page_class, seed=0):
    """`page_class` is text, blank, table or picture."""
    rng = Random(f"{page_class}{seed}")
    shade = rng.randint(205, 240)
    page = Image.new("RGB", (320, 448), (shade, shade - 12, shade - 40))
    draw = ImageDraw.Draw(page)
    for y in range(rng.randint(35, 55), 390, 14):
        if page_class == "text":
            words = ("".join(rng.choices("aemnilstdq", k=rng.randint(2, 7))) for _ in range(9))
            draw.text((35, y), " ".join(words)[:48], (40, 25, 15), _FONT)
        elif page_class == "table":
            draw.line((30, y, 290, y), "black")
            draw.line((30 + y * 7 % 260, 40, 30 + y * 7 % 260, 390), "black")
        elif page_class == "picture":
            colour = tuple(rng.randint(0, 220) for _ in range(3))
            draw.circle((rng.randint(80, 240), y), rng.randint(20, 50), colour)
    return page


@cache
def extract_class_features(page_class, seed=0):
    return extract_page_features(render_class_image(page_class, seed))


def write_class_directories(root, page_classes, seeds):
    """Write one directory of images per class, the layout that `train classifier` reads."""
    for page_class in page_classes:
        (root / page_class).mkdir(parents=True)
        for seed in seeds:
            render_class_image(page_class, seed).save(root / page_class / f"{seed}.jpg")
    return root
