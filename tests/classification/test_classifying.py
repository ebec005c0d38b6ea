import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import get_args

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image, ImageOps

from models.classification import backbone, backbone_cache
from models.classification.classifier import Classifier
from models.classification.features import detect_material, extract_page_features, unpack_features
from models.classification.metadata import ClassifierMetadata, ClassRoles, read_metadata
from models.classification.sequence_smoothing import smooth_classifications
from models.errors import SetupError
from models.imaging.decoding import open_image
from models.page import Classification, PageText
from models.registry import BUNDLED_MODEL_DIRECTORY, ModelRegistry
from tests.support.classifier_images import extract_class_features, render_class_image
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.server import run_rubricator
from tests.support.shared import DATA_DIRECTORY, needs_shared
from workers.pipeline.classification import classify_page
from workers.pipeline.ocr import recognition
from workers.training.classifier.augmentation import compose_opening

CLASSES = ("binding", "calendar", "miniature", "text", "white-page")
CLASSIFIER = Classifier(ClassifierMetadata("dinov2", CLASSES, (0.02, 0.05, 0.01, 0.8, 0.12), 1), {})


def build_confident_probabilities(label):
    return [0.96 if name == label else 0.01 for name in CLASSES]


def build_classification(calendar):
    scores = {"calendar": calendar, "text": round(1 - calendar, 4)}
    label = max(scores, key=scores.get)
    return Classification(label, scores[label], scores, "test")


@pytest.fixture
def manuscript(tmp_path):
    return ModelRegistry(tmp_path).get_model("classifier", "manuscript")


@pytest.mark.parametrize(
    ("left", "right", "label"),
    [
        ("text", "miniature", "miniature"),
        ("white-page", "text", "text"),
        ("text", "binding", "text"),
        ("calendar", "text", "calendar"),
    ],
)
def test_opening_takes_class_of_higher_priority_half(left, right, label):
    classification = CLASSIFIER.build_classification(
        np.array([build_confident_probabilities(left), build_confident_probabilities(right)])
    )
    assert (classification.label, classification.halves) == (label, (left, right))
    assert classification.score > 0.9
    assert sum(classification.scores.values()) == pytest.approx(1, abs=0.001)


def test_opening_is_split_and_landscape_page_is_not(manuscript):
    halves = (ImageOps.expand(render_class_image(kind), 6, "black") for kind in ("blank", "text"))
    opening = compose_opening(*halves, Random(0))
    classification = classify_page(opening, extract_page_features(opening), manuscript)
    assert (classification.label, classification.halves) == ("text", ("white-page", "text"))
    assert (
        len(
            unpack_features(
                extract_page_features(render_class_image("picture").rotate(90, expand=True))
            )
        )
        == 1
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (5000, 3)])
def test_image_of_any_size_is_classified(size, manuscript):
    image = Image.new("L", size, 200)
    assert 0 < classify_page(image, extract_page_features(image), manuscript).score < 1


def test_stored_feature_format_is_stable():
    """Bundled and retrained heads depend on the feature values that release 0.1.0 stored."""
    stored = extract_class_features("text")
    assert (stored[0], len(stored)) == (1, 3073)
    means = unpack_features(stored).reshape(8, -1)[:, :48].mean(1)
    assert means.tolist() == pytest.approx([0.7, 3.3, 4.1, 3.4, 4.0, -52.0, -65.4, -64.8], abs=1.5)


def test_smoothing_relabels_only_uncertain_page_inside_run():
    pages = [
        build_classification(probability)
        for probability in (0.3, 0.95, 0.3, 0.95, 0.001, 0.95, 0.3, 0.01, 0.01, 0.9)
    ]
    smoothed = smooth_classifications(pages, ClassRoles())
    changed = [index for index, page in enumerate(pages) if page != smoothed[index]]
    assert changed == [2]
    assert smoothed[2].label == "calendar"
    assert "In isolation this page is classified as text" in smoothed[2].explanation
    assert smooth_classifications(smoothed, ClassRoles()) == smoothed
    assert smooth_classifications(smoothed[2:3], ClassRoles()) == pages[2:3]


def test_failed_conversion_reports_remedy_and_writes_no_model(monkeypatch, tmp_path):
    monkeypatch.setattr(backbone_cache, "get_download_directory", lambda: tmp_path)
    monkeypatch.setattr(backbone_cache.sys, "executable", "false")
    with pytest.raises(SetupError, match="Connect to the internet once"):
        backbone_cache.ensure_backbone_file(backbone_cache.DINOV2)
    assert not list(tmp_path.glob("*.tflite"))


def test_concurrent_first_uses_convert_once_despite_stale_files(monkeypatch, tmp_path):
    converter = tmp_path / "converter"
    converter.write_text(f'#!/bin/sh\necho >> "{tmp_path}/runs"; sleep 0.3; printf whole > "$5"\n')
    converter.chmod(0o700)
    monkeypatch.setattr(backbone_cache, "get_download_directory", lambda: tmp_path)
    monkeypatch.setattr(backbone_cache.sys, "executable", str(converter))
    for suffix in (".part", ".lock"):
        backbone_cache.get_cache_path(backbone_cache.DINOV2).with_suffix(suffix).write_text(
            "left behind"
        )
    with ThreadPoolExecutor() as pool:
        files = list(pool.map(backbone_cache.ensure_backbone_file, [backbone_cache.DINOV2] * 2))
    assert [file.read_text() for file in files] == ["whole"] * 2
    assert (tmp_path / "runs").read_text() == "\n"


@pytest.mark.parametrize("byte_count", [0, 1_000_000])
def test_truncated_backbone_file_reports_remedy(monkeypatch, tmp_path, byte_count):
    truncated = backbone_cache.ensure_backbone_file(backbone_cache.DINOV2).read_bytes()[:byte_count]
    monkeypatch.setattr(backbone_cache, "get_download_directory", lambda: tmp_path)
    backbone_cache.get_cache_path(backbone_cache.DINOV2).write_bytes(truncated)
    with pytest.raises(SetupError, match="Delete it"):
        backbone._load_backbone.__wrapped__(backbone_cache.DINOV2)


def test_bundled_models_are_small_and_credit_training_data():
    directories = [
        *BUNDLED_MODEL_DIRECTORY.glob("classifier/*"),
        *BUNDLED_MODEL_DIRECTORY.glob("detector/*"),
    ]
    assert len(directories) == 5
    assert (
        sum(file.stat().st_size for directory in directories for file in directory.iterdir())
        < 4_000_000
    )
    assert all(
        "## Training data" in (directory / "README.md").read_text("utf-8")
        for directory in directories
    )


@needs_shared
def test_material_detection_on_held_out_volumes():
    def detect_directory_material(directory, count):
        files = sorted(file for file in directory.rglob("*") if file.suffix in (".jpg", ".png"))
        return detect_material(
            [extract_page_features(open_image(path.read_bytes())) for path in files[:count]]
        )

    assert detect_directory_material(DATA_DIRECTORY / "handwriting", 3) == "manuscript"
    assert detect_directory_material(DATA_DIRECTORY / "ocr" / "en-books", 3) == "print"


def test_classify_command_continues_after_invalid_file(tmp_path):
    files = [tmp_path / name for name in ("text.png", "broken.png", "blank.png")]
    render_class_image("text").save(files[0])
    files[1].write_text("no image")
    render_class_image("blank").save(files[2])
    process = run_rubricator("classify", *files, "--classifier", "manuscript", "--json", workers=2)
    lines = [json.loads(line) for line in process.stdout.splitlines()]
    assert [(line["file"], line["label"]) for line in lines] == [
        (str(files[0]), "text"),
        (str(files[2]), "white-page"),
    ]
    assert process.returncode == 1
    assert f"Error: {files[1]}: This is not a JPEG" in process.stderr


@pytest.mark.parametrize("database_url", [None])
def test_upload_classification_requires_token(client, editor_headers):
    render_class_image("blank").save(image := io.BytesIO(), "PNG")
    data, url = image.getvalue(), "/api/classify?classifier=print"
    assert client.post(url, content=data).status_code == 401
    assert client.post(url, content=data, headers=editor_headers).json()["label"] == "blank"
    form = {"files": {"file": data}, "data": {"classifier": "manuscript"}}
    assert (
        client.post("/api/classify", **form, headers=editor_headers).json()["label"] == "white-page"
    )
    assert client.post(url, content=b"no image", headers=editor_headers).status_code in (400, 422)


def test_smoothing_applies_only_to_classes_that_occur_in_runs():
    pages = [build_classification(probability) for probability in (0.95, 0.3, 0.95)]
    assert smooth_classifications(pages, ClassRoles(occurs_in_runs=())) == pages
    pages = [build_classification(probability) for probability in (0.05, 0.7, 0.05)]
    assert smooth_classifications(pages, ClassRoles(occurs_in_runs=("text",)))[1].label == "text"


def test_opening_priority_comes_from_metadata():
    metadata = replace(
        CLASSIFIER.metadata, roles=ClassRoles(high_priority=("binding",), low_priority=())
    )
    views = np.array([build_confident_probabilities(name) for name in ("miniature", "binding")])
    assert Classifier(metadata, {}).build_classification(views).label == "binding"


def test_metadata_without_roles_keeps_behaviour_of_first_release(tmp_path):
    stored = {
        "architecture": "dinov2",
        "classes": ["a", "b"],
        "shares": [0.5, 0.5],
        "temperature": 1,
    }
    (tmp_path / "classifier.json").write_text(json.dumps(stored))
    assert read_metadata(tmp_path).roles == ClassRoles(
        has_no_text=("binding", "white-page", "blank", "miniature", "illustration", "photograph"),
        occurs_in_runs=("calendar", "music"),
        low_priority=("white-page", "blank", "binding", "text"),
        high_priority=("text-with-miniature", "miniature-and-text", "miniature"),
    )


def test_every_backbone_is_pinned_to_commit():
    revisions = backbone_cache.BACKBONE_REVISIONS
    assert revisions.keys() == set(get_args(backbone_cache.Backbone.__value__))
    assert all(re.fullmatch(r"[0-9a-f]{40}", revision) for revision in revisions.values())


@pytest.mark.parametrize("step_batches", [[["classify", "ocr"]], [["classify"], ["ocr"]]])
def test_ingest_takes_textless_classes_from_classifier(monkeypatch, manuscript, step_batches):
    textless_flags = []

    def record_page(page, *_):
        textless_flags.append(page.has_textless_class)
        return recognition.OcrResult(PageText(page.size, ()), ""), None

    monkeypatch.setattr(recognition, "recognize_with_best_engine", record_page)
    bundled = Classifier.read_files(manuscript.directory)
    metadata = replace(bundled.metadata, roles=ClassRoles(has_no_text=("text",)))
    with MockIiifServer() as iiif_server, InProcessServer() as server:
        with server.context.model_registry.create_model("classifier", "custom") as directory:
            Classifier(metadata, bundled.weights).write_files(directory)
        source = iiif_server.add_volume("v", [render_class_image("text")])
        for steps in step_batches:
            server.run_ingest(source, steps=steps, classifier="custom", material="print")
    assert textless_flags == [True]
