import json
import re
from functools import cache

import msgspec
import numpy as np
import pytest
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from app.context import AppContext
from models.document_types.schema import Characteristic
from models.document_types.scoring import DocumentPage, score_characteristics
from models.errors import BadInputError
from models.registry import ModelRegistry
from store.pages import list_pages
from store.volumes import list_volumes
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.server import run_rubricator
from tests.support.volumes import build_page_content
from workers.pipeline.classification_step import resolve_classifier

TYPES_TOML = """
[types]
invoice = ["heading", "code"]
letter = ["flower", "greeting", "body"]

[characteristics]
heading = { kind = "keyword", words = ["invoice"], region = "top" }
greeting = { kind = "pattern", pattern = "^Dear " }
code = { kind = "barcode", pattern = "^INV" }
flower = { kind = "logo", image = "flower.png", region = "top-left" }
body = { kind = "type-size", points = 12 }
"""


def draw_logo(side):
    logo = Image.new("L", (200, 200), "white")
    for x, y in ((100, 45), (48, 85), (152, 85), (68, 148), (132, 148)):
        ImageDraw.Draw(logo).circle((x, y), 32, "black")
    return logo.resize((side, side))


@cache
def draw_page(kind):
    """Draw an A4 page at 150 dpi, where 12-point type is 25 pixels high."""
    page = Image.new("RGB", (1240, 1754), "white")
    draw, points = ImageDraw.Draw(page), 12 if kind == "letter" else 18
    first = "Dear Madam," if kind == "letter" else "Invoice for the delivery"
    for row, line in enumerate([first, *["Thank you kindly for the books and the maps."] * 3]):
        font = ImageFont.load_default(points * 25 / 12)
        draw.text((120, 420 + 55 * row), line, "black", font)
    if kind == "letter":
        page.paste(draw_logo(170), (90, 110))
    else:
        code = zxingcpp.create_barcode("INV-1204", zxingcpp.BarcodeFormat.Code128)
        page.paste(Image.fromarray(np.asarray(code.to_image(scale=3))), (700, 1400))
        draw.rectangle((900, 100, 1150, 300), (200, 30, 30))
    return page


def score_characteristic(definition, kind="letter", content=None):
    characteristic = msgspec.convert(definition, Characteristic)
    page = DocumentPage(
        draw_page(kind), content, {"flower": draw_logo(300)}, lambda _: {"letter": 0.7}
    )
    return score_characteristics({"it": characteristic}, page).get("it")


@pytest.mark.parametrize(
    ("definition", "letter", "invoice"),
    [
        ({"kind": "logo", "image": "flower", "region": "top"}, 1, 0),
        ({"kind": "logo", "image": "flower", "width": 0.14}, 1, 0),
        ({"kind": "logo", "image": "flower", "region": "bottom-left"}, 0, 0),
        ({"kind": "barcode"}, 0, 1),
        ({"kind": "barcode", "pattern": "^ORDER"}, 0, 0),
        ({"kind": "colour", "hue": "red", "between": [0.05, 1], "region": "top-right"}, 0, 1),
        ({"kind": "colour", "hue": "blue", "between": [0.01, 1]}, 0, 0),
        ({"kind": "ink", "between": [0, 0.001], "region": [0.5, 0.7, 1, 1]}, 1, 0),
        ({"kind": "classifier", "classifier": "office", "label": "letter"}, 0.7, 0.7),
    ],
)
def test_image_characteristic_scores(definition, letter, invoice):
    assert [
        score_characteristic(definition),
        score_characteristic(definition, "invoice"),
    ] == pytest.approx([letter, invoice], abs=0.2)


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"kind": "keyword", "words": ["order", "BILL OF LADING"]}, 1),
        ({"kind": "keyword", "words": ["bill of lading"], "region": "bottom"}, 0),
        ({"kind": "keyword", "words": ["memorandum"]}, 0.6),
        ({"kind": "keyword", "words": ["shipment"]}, 1),
        ({"kind": "keyword", "words": ["ding"]}, 0.2),
        ({"kind": "pattern", "pattern": r"No\. \d+$"}, 1),
        ({"kind": "entity", "type": "PER"}, 0.9),
        ({"kind": "entity", "type": "ORG"}, 0),
    ],
)
def test_text_characteristic_scores(definition, expected):
    text = "Bill of Lading, No. 12\nMemorandun of a ship-\nment to James Cook"
    content = build_page_content(text, {"James Cook": "PER"})
    assert score_characteristic(definition, content=content) == pytest.approx(expected, abs=0.01)
    assert score_characteristic(definition) is None


@pytest.fixture
def types_file(tmp_path):
    draw_logo(300).save(tmp_path / "flower.png")
    (tmp_path / "office.toml").write_text(TYPES_TOML)
    return tmp_path / "office.toml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[types]", "[types", "not valid TOML"),
        ("points", "size", "characteristic body.*`size`"),
        ('"top"', '"up"', "characteristic heading.*top-left"),
        ("^Dear ", "(", "not a valid regular expression"),
        ("flower.png", "rose.png", "characteristic flower.*rose.png"),
        ('"code"]', '"stamp"]', r"characteristics\.stamp"),
        ("letter =", "unknown =", "cannot name a type"),
        ('"type-size", points = 12', '"classifier", classifier = "office", label = "x"', "'x'"),
    ],
)
def test_invalid_types_file_is_rejected_on_import(types_file, tmp_path, old, new, message):
    types_file.write_text(TYPES_TOML.replace(old, new))
    registry = ModelRegistry(tmp_path / "registry")
    with pytest.raises(BadInputError, match=message):
        resolve_classifier(str(types_file), registry)
    assert "office.toml" not in registry.list_model_names("classifier")


def test_classify_command_accepts_types_file(types_file, tmp_path):
    draw_page("letter").save(tmp_path / "letter.png")
    process = run_rubricator(
        "classify", tmp_path / "letter.png", "--classifier", types_file, "--json"
    )
    output = json.loads(process.stdout)
    assert output["label"] == "letter"
    assert "greeting (1.00) supports letter" in output["explanation"]
    assert re.search(r"body \((0\.[789]|1\.0)\d\) supports", output["explanation"])


def test_ingest_accepts_types_file_as_classifier(types_file):
    with MockIiifServer() as iiif_server:
        url = iiif_server.add_volume("post", [draw_page("invoice"), draw_page("letter")])
        process = run_rubricator(
            "ingest", url, "--classifier", types_file, "--lang", "eng", workers=1
        )
    assert process.returncode == 0, process.stderr
    context = AppContext()
    with context.database.read() as connection:
        (volume,) = list_volumes(connection, include_private=True)
        classifications = [page.classification for page in list_pages(connection, volume.id)]
    context.database.close()
    assert [classification.label for classification in classifications] == ["invoice", "letter"]
    assert "heading (1.00)" in classifications[0].explanation
