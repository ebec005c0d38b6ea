import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from app.cli.command_table import cli
from models.htr.initials import INITIAL_LETTERS, join_initial, match_initial
from models.htr.line_images import Centerline
from models.htr.line_postprocessing import postprocess_lines
from models.htr.model import BUNDLED_DIRECTORY, HtrModel
from models.htr.recognizer import recognize_handwriting
from models.htr.region_detection import ClassMaps
from models.htr.segmentation import group_into_blocks
from models.htr.zones import assign_zones
from models.page import Box
from models.registry import ModelRegistry
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.training.htr.region_batches import RegionPage, generate_region_batches
from workers.training.htr.region_ground_truth import LabelledGraphic

HOURS_PAGE = DATA_DIRECTORY / "handwriting" / "SBB_PK_Hdschr25__047r.jpg"
UNIFORM = np.full(len(INITIAL_LETTERS), 1 / len(INITIAL_LETTERS), np.float32)


def build_line(left, right, y):
    return Centerline(np.array([left, right], "f"), np.array([y, y], "f"), 20, 6)


@pytest.fixture(scope="module")
def latin():
    return HtrModel(BUNDLED_DIRECTORY).language_models["ngrams-lat-medieval.npz"]


def test_short_lines_beside_an_initial_are_kept_at_the_image_edge():
    beside = [build_line(290, 390, y) for y in (20, 45, 70)]
    full = [build_line(60, 390, y) for y in (95, 120, 145, 170)]
    facing_page = build_line(0, 30, 58)
    kept = postprocess_lines([*beside, *full, facing_page], 400)
    assert sorted(line.ys[0] for line in kept) == [20, 45, 70, 95, 120, 145, 170]


def test_marginal_notes_are_split_off_and_follow_the_main_text():
    main = [build_line(200, 600, 25 * row) for row in range(1, 12) if row != 5]
    notes = [build_line(60, 170, 75), build_line(60, 170, 100)]
    all_main = ClassMaps(np.array([[[1, 0, 0]]], "f"), np.zeros((1, 1, 5), "f"), 1000)
    lines = assign_zones([*notes, build_line(60, 600, 125), *main], all_main)
    blocks = [
        [(lines[index].zone, lines[index].centerline.left) for index in block]
        for block in group_into_blocks(lines)
    ]
    assert blocks == [[("main", 200)] * 11, [("margin", 60)] * 3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Omine labia", "Domine"), ("loria patri", "Gloria"), ("EATUS", "BEATUS")],
)
def test_language_model_supplies_the_letter_of_an_initial(latin, text, expected):
    lines = [(build_line(55, 300, 35), "et in terra"), (build_line(55, 300, 10), text)]
    match = match_initial(Box(0, 0, 50, 50), UNIFORM, lines, latin)
    assert match.line_index == 1
    assert join_initial(match.letter, text.split()[0]) == expected


@pytest.mark.parametrize("letter", "MD")
def test_image_decides_between_letters_that_both_fit(latin, letter):
    probabilities = np.where(np.array([*INITIAL_LETTERS]) == letter, 0.9, 0.004)
    lines = [(build_line(55, 300, 10), "eus es tu")]
    assert match_initial(Box(0, 0, 50, 50), probabilities, lines, latin).letter == letter


def test_picture_adds_no_letter_to_a_complete_word(latin):
    lines = [(build_line(55, 300, 10), "dominus uobiscum")]
    assert match_initial(Box(0, 0, 50, 50), None, lines, latin) is None


def test_region_targets_align_with_the_augmented_image():
    pixels = np.full((600, 450, 3), 220, np.uint8)
    pixels[100:260, 100:260] = 20
    square = np.array([(100, 100), (260, 100), (260, 260), (100, 260)], "f")
    lines = {build_line(50, 400, y): "main" for y in range(300, 560, 25)}
    page = RegionPage("volume", pixels, lines, [LabelledGraphic("illustration", square)])
    images, targets = next(generate_region_batches([page], np.random.default_rng(1)))
    cells = images[:, 2::4, 2::4]
    assert cells[targets[..., 1] == 1][:, :3].mean() > 1 > cells[targets[..., 1] == 0][:, :3].mean()
    assert cells[targets[..., 0] == 1][:, 3].mean() > 1


@needs_shared
def test_initial_is_joined_to_its_word_and_marked(tmp_path):
    model = ModelRegistry(tmp_path).get_model("reader", "medieval")
    words = recognize_handwriting(Image.open(HOURS_PAGE), model).words
    (word,) = (word for word in words if word.original is not None)
    assert word.text[0].isupper() and word.text[1:] == word.original.lower()
    assert word.text.endswith("udate")


@needs_shared
def test_regions_command_prints_boxes_and_reports_unreadable_files(tmp_path):
    (tmp_path / "broken.jpg").write_text("not an image")
    arguments = ["regions", str(HOURS_PAGE), str(tmp_path / "broken.jpg"), "--json"]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 1 and "broken.jpg" in result.stderr
    record = json.loads(result.stdout)
    boxes = {region["type"]: Box(*region["box"]) for region in record["regions"]}
    assert record["file"] == str(HOURS_PAGE)
    assert boxes["main"].get_overlap_area(boxes["initial"]) > boxes["initial"].area / 2
