"""OCR of rotated, scaled, stained, ruled and multi-column pages."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from tests.support.printing import (
    ENGLISH,
    PROSE,
    REGISTRY,
    compute_ocr_f1,
    render_printed_page,
    run_ocr,
)
from workers.pipeline.ocr.recognition import OcrPlan, plan_ocr, recognize_page

PAGE, BOXES = render_printed_page(ENGLISH)


def make_rotation(degrees):
    return lambda image: image.rotate(degrees, Image.BICUBIC, expand=True, fillcolor=235)


def make_scaling(factor):
    return lambda image: ImageOps.scale(image, factor, Image.LANCZOS)


def add_black_background(image):
    background = np.random.default_rng(0).normal(30, 7, (image.height * 2, image.width * 2))
    background = Image.fromarray(background.clip(0, 255).astype("u1"))
    background.paste(image, (image.width // 3, image.height // 4))
    return background


def transform_intensity(transform):
    return Image.fromarray(transform(np.asarray(PAGE, float)).clip(0, 255).astype("u1"))


@pytest.mark.parametrize(
    "transform",
    [
        *map(make_rotation, (0, 4, -11, 90, 180, 270, 93)),
        *map(make_scaling, (0.4, 6)),
        add_black_background,
    ],
)
def test_word_boxes_follow_image_transform(transform):
    result = run_ocr(transform(PAGE), "eng")
    assert compute_ocr_f1(result) > 0.95
    marked, box = Image.new("L", PAGE.size, 235), BOXES["centuries"]
    ImageDraw.Draw(marked).rectangle((box.x, box.y, box.right, box.bottom), 128)
    ys, xs = np.nonzero(abs(np.asarray(transform(marked), int) - 128) < 20)
    [actual] = [word.box for word in result.text.words if word.text == "centuries"]
    expected = xs.min(), ys.min(), xs.max(), ys.max()
    tolerance = 2 + 0.5 * min(np.ptp(xs), np.ptp(ys))
    assert (actual.x, actual.y, actual.right, actual.bottom) == pytest.approx(
        expected, abs=tolerance
    )


@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda grey: 255 - grey, id="negative"),
        pytest.param(lambda grey: 200 + grey / 6, id="faint"),
        pytest.param(lambda grey: grey / 4, id="dark"),
        pytest.param(lambda grey: grey * np.linspace(0.35, 1, grey.shape[1]), id="shadow"),
        pytest.param(lambda grey: np.random.default_rng(0).normal(grey * 0.7, 14), id="grain"),
        pytest.param(lambda grey: grey - (235 - grey[::-1, ::-1]) / 6, id="show-through"),
    ],
)
def test_ocr_is_robust_to_intensity_changes(transform):
    assert compute_ocr_f1(run_ocr(transform_intensity(transform), "eng")) > 0.95


@pytest.mark.parametrize("border", [20, 60, 300])
def test_faint_ink_is_recognized_inside_black_border(border):
    faint = transform_intensity(lambda grey: 160 + grey / 3)
    assert compute_ocr_f1(run_ocr(ImageOps.expand(faint, border, 10), "eng")) > 0.95


@pytest.mark.parametrize("degrees", [0, 90])
def test_orientation_is_detected_with_touching_letters(degrees):
    heavy, _ = render_printed_page(ENGLISH * 2, stroke=1, pitch=1.15)
    assert (
        compute_ocr_f1(
            run_ocr(make_rotation(degrees)(heavy.filter(ImageFilter.BoxBlur(1)))), ENGLISH * 2
        )
        > 0.85
    )


def test_columns_become_consecutive_blocks():
    image, _ = render_printed_page(ENGLISH * 3, PROSE["lat"] * 3)
    lines = run_ocr(image, "eng", "lat").text.lines
    first_words = [line.split()[0] for line in ENGLISH * 3 + PROSE["lat"] * 3]
    assert [line.words[0].text for line in lines] == first_words
    assert [line.block for line in lines] == [0] * 15 + [1] * 15


def test_headline_and_inverted_panel_are_recognized():
    image = Image.new("L", (1500, 1100), 235)
    image.paste(render_printed_page(ENGLISH * 2)[0], (0, 300))
    draw = ImageDraw.Draw(image)
    draw.text((60, 40), "HARBOUR NEWS", 25, ImageFont.load_default(170), stroke_width=5)
    draw.rectangle((850, 400, 1400, 700), 20)
    draw.text((900, 480), "Winter storms delay\nevery northern ferry", 240, font_size=44)
    words = set(run_ocr(image, "eng").text.plain_text.split())
    assert words >= {"HARBOUR", "NEWS", "Winter", "northern", "ferry", "centuries"}


def test_ruled_table_cells_are_recognized():
    names = ("London", "Bristol", "Oxford", "Durham", "Exeter", "Norwich")
    cells = [(name, str(1742 + 13 * row), str(25 + 11 * row)) for row, name in enumerate(names)]
    image, font = Image.new("L", (800, 420), 235), ImageFont.load_default(30)
    draw = ImageDraw.Draw(image)
    for row, texts in enumerate(cells):
        for column, text in enumerate(texts):
            x, y = 60 + 220 * column, 60 + 44 * row
            draw.rectangle((x, y, x + 220, y + 44), outline=25)
            draw.text((x + 10, y + 43), text, 25, font, anchor="ls")
    assert compute_ocr_f1(run_ocr(image, "eng"), map(" ".join, cells)) > 0.9


@pytest.mark.parametrize("size", [(1, 1), (7, 900), (3000, 9), (40, 40), (300, 400)])
@pytest.mark.parametrize("deviation", [0, 4, 90])
def test_blank_and_noise_images_yield_no_text(size, deviation):
    noise = np.random.default_rng(0).normal(200, deviation, size).clip(0, 255)
    result = run_ocr(Image.fromarray(noise.astype("u1")))
    assert not result.text.lines
    assert deviation > 4 or not result.unread


@pytest.mark.parametrize("page_class", ["binding", "white-page", "illustration", "miniature"])
def test_misclassified_text_page_is_still_recognized(page_class):
    image, _ = render_printed_page(["The harbour at sunrise"])
    assert (
        recognize_page(image, OcrPlan(), REGISTRY, page_class).text.plain_text
        == "The harbour at sunrise"
    )


def test_illustration_is_skipped_without_unread_reason():
    image = Image.new("L", (600, 800), 235)
    ImageDraw.Draw(image).ellipse((200, 300, 300, 420), outline=25, width=6)
    result = recognize_page(image, OcrPlan(), REGISTRY, "illustration")
    assert (result.text.lines, result.reader, result.unread) == ((), "", None)


def test_small_letters_increase_planned_image_size():
    newspaper = Image.new("L", (1600, 2500), 235)
    newspaper.paste(make_scaling(0.5)(render_printed_page(ENGLISH * 2)[0]))
    assert plan_ocr([newspaper], "print", ["eng"], REGISTRY).max_size > 3500
    assert plan_ocr([PAGE], "print", ["eng"], REGISTRY).max_size == OcrPlan().max_size


def test_quality_estimate_tracks_word_f1():
    results = [run_ocr(PAGE.filter(ImageFilter.GaussianBlur(blur)), "eng") for blur in (0, 3.1)]
    assert compute_ocr_f1(results[0]) > compute_ocr_f1(results[1]) > 0
    assert results[0].quality > results[1].quality
    for result in results:
        assert result.quality == pytest.approx(compute_ocr_f1(result), abs=0.2)


def test_enhancement_is_selected_only_for_degraded_print_and_improves_f1():
    assert plan_ocr([PAGE], "print", ["eng"], REGISTRY).enhancement == "none"
    page = render_printed_page(ENGLISH * 2)[0]
    condensed = page.resize((page.width * 38 // 100, page.height), Image.LANCZOS)
    plan = plan_ocr([condensed], "office", ["eng"], REGISTRY)
    assert plan.enhancement in plan.note
    enhanced, unenhanced = (
        recognize_page(condensed, ocr_plan, REGISTRY, None) for ocr_plan in (plan, OcrPlan())
    )
    assert compute_ocr_f1(enhanced, ENGLISH * 2) > compute_ocr_f1(unenhanced, ENGLISH * 2)
