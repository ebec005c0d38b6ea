import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from rapidfuzz.distance import Levenshtein
from typer.testing import CliRunner

from app.cli.command_table import cli
from models.htr.model import DETECTOR_FILE, RECOGNIZER_FILE
from models.htr.recognizer import is_legible, recognize_handwriting
from models.registry import ModelRegistry
from tests.support.latin import PSALM, render_latin_page
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.training.htr.ground_truth import find_ground_truth
from workers.training.htr.metrics import evaluate_page, sum_metrics


@pytest.fixture
def model(tmp_path):
    return ModelRegistry(tmp_path).get_model("reader", "medieval")


def compute_character_error_rate(actual, expected):
    return Levenshtein.distance(actual.plain_text, expected.plain_text) / len(expected.plain_text)


@pytest.mark.parametrize("size", [18, 32, 110])
def test_columns_are_recognized_in_order_at_any_scale(model, size):
    image, expected = render_latin_page(PSALM[:5], PSALM[5:], size=size)
    actual = recognize_handwriting(image.convert("RGB"), model)
    assert compute_character_error_rate(actual, expected) < 0.06
    assert [line.block for line in actual.lines] == [0] * 5 + [1] * 5
    assert is_legible(actual)


def test_skewed_page_is_recognized(model):
    image, expected = render_latin_page(PSALM, PSALM)
    skewed = image.rotate(3, Image.Resampling.BICUBIC, fillcolor=225)
    assert compute_character_error_rate(recognize_handwriting(skewed, model), expected) < 0.06


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_rotated_page_is_turned_and_keeps_boxes_on_the_image(model, angle):
    image, expected = render_latin_page(PSALM[:5])
    rotated = image.rotate(angle, expand=True)
    actual = recognize_handwriting(rotated, model)
    assert compute_character_error_rate(actual, expected) < 0.06
    assert (actual.size.width, actual.size.height) == rotated.size
    for box in (word.box for word in actual.words):
        assert np.asarray(rotated)[box.y : box.bottom, box.x : box.right].min() < 100


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("lat", PSALM[:3]),
        ("eng", ("I have just received your letter", "and shall write to you tomorrow")),
        ("fra", ("Je viens de recevoir votre lettre", "et je vous en remercie beaucoup")),
        ("ita", ("Ho ricevuto la vostra lettera", "e vi ringrazio di tutto cuore")),
    ],
)
def test_language_model_is_chosen_by_the_text(model, language, lines):
    assert recognize_handwriting(render_latin_page(lines)[0], model).language == language


def test_model_with_the_files_of_release_0_1_0_is_usable(model, tmp_path):
    registry = ModelRegistry(tmp_path)
    with registry.create_model("reader", "old") as directory:
        for name in (DETECTOR_FILE, RECOGNIZER_FILE):
            shutil.copy(model.directory / name, directory)
        shutil.copy(model.directory / "ngrams-lat-medieval.npz", directory / "ngrams.npz")
    image, expected = render_latin_page(PSALM[:5])
    actual = recognize_handwriting(image, registry.get_model("reader", "old"))
    assert compute_character_error_rate(actual, expected) < 0.06
    assert actual.language is None


def test_word_boxes_overlap_ground_truth(model):
    image, expected = render_latin_page(PSALM)
    actual = recognize_handwriting(image, model)
    assert actual.size == expected.size
    for word in expected.words:
        box = max((other.box for other in actual.words), key=word.box.get_overlap_area)
        assert box.get_overlap_area(word.box) > 0.5 * max(box.area, word.box.area), word.text


def test_decorative_border_is_ignored(model):
    image, expected = render_latin_page(PSALM)
    draw, rng = ImageDraw.Draw(image), np.random.default_rng(1)
    for x, y in rng.integers((0, 600), image.size, (150, 2)).tolist():
        draw.arc((x, y, x + 60, y + 45), x, x + 250, 60, 2)
        draw.regular_polygon((x, y, 9), 3, y, 90)
    assert compute_character_error_rate(recognize_handwriting(image, model), expected) < 0.06


@pytest.mark.parametrize("size", [(1, 1), (3, 2000), (40_000, 20), (900, 1200)])
def test_blank_image_has_no_lines(model, size):
    actual = recognize_handwriting(Image.new("L", size, 200), model)
    assert actual.lines == ()
    assert not is_legible(actual)


@pytest.mark.parametrize("transform", [ImageOps.mirror, ImageOps.flip])
def test_unknown_script_is_illegible(model, transform):
    actual = recognize_handwriting(transform(render_latin_page(PSALM)[0]), model)
    assert not is_legible(actual)


def test_bundled_model_is_small_and_has_model_card(model):
    assert sum(file.stat().st_size for file in model.directory.iterdir()) < 15_000_000
    assert "CC BY 4.0" in (model.directory / "README.md").read_text(encoding="utf-8")


@needs_shared
def test_book_of_hours_error_rate_is_below_limit(model):
    files = find_ground_truth(sorted((DATA_DIRECTORY / "handwriting").glob("SBB*.jpg")))
    metrics = sum_metrics(evaluate_page(file, model) for file in files)
    assert metrics.character_error_rate < 0.11
    assert metrics.legible_page_count == metrics.page_count == 2


def test_ocr_command_uses_the_given_reader(tmp_path):
    render_latin_page(PSALM[:3])[0].save(tmp_path / "page.png")
    arguments = ["ocr", str(tmp_path / "page.png"), "--out", str(tmp_path), "--reader", "medieval"]
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert "handwriting reader 'medieval'" in result.stderr
    assert "consilio" in (tmp_path / "page.txt").read_text(encoding="utf-8")
