"""Image augmentations that stop a classifier from learning each library's scanning style.

Rare classes come from few volumes: all bindings may be greyscale plates, and all blank pages
microfilm. Restyling shows every class in every style, and composition builds new layouts from parts
of real pages.
"""

from random import Random

from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageOps

_BACKGROUND_COLOURS = [(0, 0, 0), (20, 18, 18), (70, 68, 66), (135, 130, 125), (250, 250, 250)]
_INK_COLOURS = [(30, 50, 130), (30, 80, 40), (140, 30, 30), (50, 35, 25)]
_LEATHER_COLOURS = [
    (120, 80, 40),
    (95, 55, 30),
    (125, 35, 30),
    (45, 70, 50),
    (45, 50, 85),
    (55, 45, 40),
]
_BAR_COLOURS = ["blue", "cyan", "green", "yellow", "red", "magenta", "white", "black"]


def restyle_page(page: Image.Image, random: Random) -> Image.Image:
    """Apply a random crop, colour transform and background to simulate another scanner."""
    page = _crop_randomly(page.convert("RGB"), random, 0.05)
    colour_transform = random.choice(
        [
            _jitter_colours,
            _jitter_colours,
            _jitter_colours,
            _tint_page,
            _convert_to_grey,
            _simulate_microfilm,
        ]
    )
    page = colour_transform(page, random)
    if random.random() < 0.5:
        page = _add_background(page, random)
    return page


def paste_picture(
    page: Image.Image, picture: Image.Image, area_range: tuple[float, float], random: Random
) -> Image.Image:
    """Paste a crop of `picture` onto `page`, covering a fraction of it within `area_range`."""
    page = page.convert("RGB")
    area = random.uniform(*area_range)
    width = min(0.8, (area * random.uniform(0.9, 1.8)) ** 0.5)
    height = min(0.85, area / width)
    left = random.uniform(0.1, 0.9 - width)
    top = random.uniform(0.07, 0.93 - height) * random.choice([0.3, 1])
    size = (round(width * page.width), round(height * page.height))
    # A small miniature shows a figure or two, not a whole scene.
    detail = _crop_randomly(
        picture.convert("RGB"), random, 0.3 if area < 0.15 else 0.15, min_fraction=0.06
    )
    detail = ImageOps.fit(detail, size)
    if _is_grey(page):
        detail = _convert_to_grey(detail, random)
    page.paste(detail, (round(left * page.width), round(max(0.05, top) * page.height)))
    return page


def erase_lower_text(page: Image.Image, blank: Image.Image, random: Random) -> Image.Image:
    """Cover the lower part of `page` with paper from `blank`, so that its text ends early."""
    page = page.convert("RGB")
    paper = _crop_randomly(blank.convert("L"), random, 0.2, min_fraction=0.15).resize(page.size)
    paper = ImageOps.colorize(
        paper, "black", _estimate_paper_colour(page), whitepoint=_estimate_paper_brightness(paper)
    )
    left, top = round(page.width * 0.06), round(page.height * random.uniform(0.2, 0.6))
    box = (left, top, page.width - left, round(page.height * 0.95))
    page.paste(paper.crop(box), box[:2])
    return page


def add_show_through(blank: Image.Image, text: Image.Image, random: Random) -> Image.Image:
    """Blend a mirrored, blurred `text` into `blank`, as if it were on the reverse side."""
    reverse_side = ImageOps.mirror(text.convert("RGB")).resize(blank.size)
    reverse_side = reverse_side.filter(ImageFilter.GaussianBlur(random.uniform(1, 2)))
    return Image.blend(blank.convert("RGB"), reverse_side, random.uniform(0.04, 0.15))


def add_painted_border(page: Image.Image, ornament: Image.Image, random: Random) -> Image.Image:
    """Frame `page` with ornament as in a book of hours, so that borders are not miniatures."""
    page = page.convert("RGB")
    tile = _crop_randomly(ornament.convert("L"), random, 0.25, min_fraction=0.12)
    tile = tile.resize((page.width // 3, page.height // 3))
    ink, gold = (
        random.choice(_INK_COLOURS),
        (random.randint(150, 220), random.randint(110, 170), 50),
    )
    tile = ImageOps.colorize(
        ImageOps.invert(tile), ink, _estimate_paper_colour(page), gold, 0, 190, 90
    )
    framed = page.copy()
    for tile_index in range(9):
        framed.paste(tile, (tile_index % 3 * tile.width, tile_index // 3 * tile.height))
    left, top = (round(random.uniform(0.08, 0.22) * side) for side in page.size)
    inner = _crop_randomly(page, random, 0.12, min_fraction=0.06)
    framed.paste(inner.resize((round(page.width * 0.66), round(page.height * 0.64))), (left, top))
    return ImageOps.expand(framed, page.width // 14, _estimate_paper_colour(page))


def synthesize_plain_cover(texture: Image.Image, random: Random) -> Image.Image:
    """Return an undecorated leather or cloth binding with the given `texture`."""
    red, green, blue = (
        round(channel * random.uniform(0.7, 1.3)) for channel in random.choice(_LEATHER_COLOURS)
    )
    return _add_background(_colorize_texture(texture, (red, green, blue), random), random)


def synthesize_blank_page(texture: Image.Image, random: Random) -> Image.Image:
    """Return smooth paper, which differs from a plain cover only in brightness."""
    page = _colorize_texture(
        _crop_randomly(texture, random, 0.25, min_fraction=0.1),
        _sample_paper_colour(random),
        random,
    )
    page = _convert_to_grey(page, random) if random.random() < 0.3 else page
    return _add_background(page, random) if random.random() < 0.5 else page


def blend_onto_paper(page: Image.Image, blank: Image.Image, random: Random) -> Image.Image:
    """Simulate a colour scan of the black-and-white `page`, with paper from `blank`."""
    ink = _crop_randomly(page.convert("RGB"), random, 0.15)
    paper = _tint_page(blank, random) if _is_grey(blank) else blank.convert("RGB")
    paper = _crop_randomly(paper, random, 0.12).resize(ink.size)
    return Image.blend(paper, ImageChops.multiply(paper, ink), random.uniform(0.6, 1))


def compose_opening(left: Image.Image, right: Image.Image, random: Random) -> Image.Image:
    """Join two pages into an opening with a gutter shadow."""
    width, height = left.size
    opening = Image.new("RGB", (2 * width, height))
    opening.paste(left, (0, 0))
    opening.paste(right.resize(left.size), (width, 0))
    shadow = (0, 0, 0, random.randint(0, 150))
    ImageDraw.Draw(opening, "RGBA").line((width, 0, width, height), shadow, random.randint(1, 6))
    return opening


def simulate_photocopy(page: Image.Image, random: Random) -> Image.Image:
    """Apply a random rotation, translation, scale and gamma."""
    page = page.convert("L")
    border = round(page.width * random.uniform(0, 0.15))
    shift = (random.uniform(-0.04, 0.04) * page.width, random.uniform(-0.05, 0.1) * page.height)
    angle = random.gauss(0, 1.2)
    page = page.rotate(angle, Image.Resampling.BICUBIC, translate=shift, fillcolor=255)  # type: ignore[arg-type]
    gamma = 2 ** random.uniform(-0.7, 1.3)
    page = page.point([round(255 * (level / 255) ** gamma) for level in range(256)])
    return _crop_randomly(ImageOps.expand(page, border, 255), random, 0.1)


def simulate_bitonal_scan(page: Image.Image, random: Random) -> Image.Image:
    """Stretch the contrast to black on white, as in mass digitization scans."""
    grey = _crop_randomly(page, random, 0.08).convert("L")
    paper = _estimate_paper_brightness(grey) * random.uniform(0.85, 0.95)
    ink = paper * random.uniform(0.2, 0.6)
    return grey.point(
        [min(255, max(0, 255 * (level - ink) // (paper - ink))) for level in range(256)]
    )


def _crop_randomly(
    image: Image.Image, random: Random, max_fraction: float, min_fraction: float = 0
) -> Image.Image:
    left, top, right, bottom = (random.uniform(min_fraction, max_fraction) for _ in range(4))
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def _is_grey(image: Image.Image) -> bool:
    return max(image.resize((8, 8)).convert("HSV").getchannel("S").tobytes()) < 8


def _estimate_paper_colour(page: Image.Image) -> tuple[int, int, int]:
    pixels = page.resize((12, 12), Image.Resampling.NEAREST).tobytes()
    red, green, blue = sorted(zip(*[iter(pixels)] * 3, strict=True), key=sum)[100]
    return red, green, blue


def _estimate_paper_brightness(page: Image.Image) -> int:
    return max(1, _estimate_paper_colour(page.convert("RGB"))[1])


def _jitter_colours(page: Image.Image, random: Random) -> Image.Image:
    if _is_grey(page):
        return _tint_page(page, random)
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        page = enhancer(page).enhance(random.uniform(0.8, 1.2))
    return page


def _sample_paper_colour(random: Random) -> tuple[int, int, int]:
    red = random.randint(180, 255)
    green = red - random.randint(0, 30)
    return red, green, green - random.randint(0, 50)


def _tint_page(page: Image.Image, random: Random) -> Image.Image:
    ink = (random.randint(10, 60), 20, 10)
    return ImageOps.colorize(page.convert("L"), ink, _sample_paper_colour(random))


def _colorize_texture(
    texture: Image.Image, colour: tuple[int, int, int], random: Random
) -> Image.Image:
    relief = _crop_randomly(texture.convert("RGB"), random, 0.1)
    flat = Image.new("RGB", relief.size, colour)
    return Image.blend(flat, ImageChops.multiply(flat, relief), random.uniform(0.1, 0.9))


def _convert_to_grey(page: Image.Image, _: Random) -> Image.Image:
    return page.convert("L").convert("RGB")


def _simulate_microfilm(page: Image.Image, random: Random) -> Image.Image:
    paper, gain = _estimate_paper_brightness(page), random.uniform(1.2, 2)
    curve = [max(0, min(255, round(245 + (level - paper) * gain))) for level in range(256)]
    return page.convert("L").point(curve).convert("RGB")


def _add_background(page: Image.Image, random: Random) -> Image.Image:
    left, top, right, bottom = (round(random.uniform(0, 0.1) * page.height) for _ in range(4))
    image = ImageOps.expand(page, (left, top, right, bottom), random.choice(_BACKGROUND_COLOURS))
    if random.random() < 0.3:
        draw, patch_width = ImageDraw.Draw(image), image.width / (len(_BAR_COLOURS) + 2)
        for index, colour in enumerate(_BAR_COLOURS, 1):
            box = (
                index * patch_width,
                image.height * 0.95,
                (index + 1) * patch_width,
                image.height,
            )
            draw.rectangle(box, colour)
    return image
