import subprocess
import sys
from collections import Counter
from random import Random

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from models.arrays import compute_softmax
from models.classification import random_forest
from models.errors import BadInputError
from models.page import Classification
from tests.support.classifier_images import render_class_image, write_class_directories
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.server import run_rubricator
from workers.training.classifier import cross_validation
from workers.training.classifier.augmentation_specs import select_augmentation_specs
from workers.training.classifier.cross_validation import TrainingExample
from workers.training.classifier.dataset import read_labelled_images
from workers.training.classifier.fitting import fit_forest
from workers.training.classifier.metrics import ClassificationReport


def generate_noisy_examples(count, seed, volumes=20):
    """Generate three overlapping classes, so that no classifier can reach full accuracy."""
    random = np.random.default_rng(seed)
    return [
        TrainingExample(
            random.normal(np.arange(12) % 3 == index % 3, 1.3)[None] * 20,
            "abc"[index % 3],
            frozenset({str(index % volumes)}),
        )
        for index in range(count)
    ]


@pytest.mark.parametrize("architecture", ["dinov2", "hog-forest"])
def test_scores_are_calibrated(architecture):
    classifier, _ = cross_validation.train_classifier(generate_noisy_examples(400, 0), architecture)
    test_examples = generate_noisy_examples(1500, 1)
    report = ClassificationReport.from_predictions(
        (example.label, classifier.classify_views(example.views)) for example in test_examples
    )
    assert 0.6 < report.accuracy < 0.85
    assert report.calibration_error < 0.06


def test_held_out_volumes_do_not_leak_into_training(monkeypatch):
    real = generate_noisy_examples(90, 0, volumes=10)
    composed = [
        TrainingExample(first.views, first.label, first.volumes | second.volumes, is_real=False)
        for first, second in zip(real, real[3:], strict=False)
    ]
    training_volumes, fit_classifier = {}, cross_validation.fit_classifier

    def fit_and_record(examples, *arguments):
        classifier = fit_classifier(examples, *arguments)
        training_volumes[id(classifier)] = frozenset().union(
            *(example.volumes for example in examples)
        )
        return classifier

    monkeypatch.setattr(cross_validation, "fit_classifier", fit_and_record)
    predictions = cross_validation.cross_validate(real + composed, "dinov2")
    assert sorted(id(prediction.example) for prediction in predictions) == sorted(map(id, real))
    assert not any(
        prediction.example.volumes & training_volumes[id(prediction.classifier)]
        for prediction in predictions
    )


def test_single_volume_trains_with_empty_report():
    classifier, report = cross_validation.train_classifier(
        generate_noisy_examples(9, 0, volumes=1), "dinov2"
    )
    assert (report.page_count, classifier.metadata.temperature) == (0, 1)


def test_exported_forest_matches_scikit_learn():
    rows = np.concatenate([example.views for example in generate_noisy_examples(90, 0)]).astype(
        np.float32
    )
    labels = np.arange(60) % 3
    expected = (
        RandomForestClassifier(random_state=0).fit(rows[:60], labels).predict_proba(rows[60:])
    )
    actual = compute_softmax(random_forest.load_forest(fit_forest(rows[:60], labels))(rows[60:]))
    assert actual == pytest.approx(expected, abs=0.02)


def test_report_matches_scikit_learn():
    random = Random(0)
    expected, predicted = (random.choices("abc", [5, 2, 1], k=80) for _ in range(2))
    report = ClassificationReport.from_predictions(
        (true_label, Classification(label, 0.9, {}, ""))
        for true_label, label in zip(expected, predicted, strict=True)
    )
    assert report.macro_f1 == pytest.approx(f1_score(expected, predicted, average="macro"))
    assert report.calibration_error == pytest.approx(0.9 - report.accuracy)
    assert report.metrics_by_class["c"].page_count == Counter(expected)["c"]


@pytest.mark.parametrize("paper", ["black", "white", None])
def test_every_augmentation_accepts_any_page(paper):
    names = "text miniature miniature-and-text text-with-miniature white-page binding letter"
    page = render_class_image("picture").resize((64, 90))
    if paper:
        page = page.convert("L").point(lambda _: 255 * (paper == "white"))
    for seed, spec in enumerate(select_augmentation_specs(dict.fromkeys(names.split(), 50)) * 3):
        generated = spec.generate_page([page] * len(spec.source_classes), Random(seed))
        assert min(generated.size) > page.width / 3


@pytest.mark.parametrize(
    "table",
    [
        "file,label,group\nscans/a.jpg,text,one\nscans/b.jpg,blank,two\n",
        "\ufeffMy pages\r\n\r\n Volume ;Class;Image\r\none;text ;scans\\a.jpg\r\n;;\r\n"
        'two;"blank";scans/b.jpg',
        "path\tfile\tlabel\tgroup\nx\tscans/a.jpg\ttext\0\tone\ny\tscans/b.jpg\tblank\ttwo\n",
    ],
)
def test_label_csv_dialects_give_same_result(tmp_path, table):
    (tmp_path / "scans").mkdir()
    for name in "ab":
        (tmp_path / "scans" / f"{name}.jpg").touch()
    (tmp_path / "labels.csv").write_text(table, "utf-8", newline="")
    pages = read_labelled_images([tmp_path, tmp_path / "labels.csv"], tmp_path)
    actual = [(page.file.name, page.label, page.volume) for page in pages]
    assert actual == [("a.jpg", "text", "one"), ("b.jpg", "blank", "two")]


@pytest.mark.parametrize("names", [("\xe9.jpg", "e\u0301.jpg"), ("e\u0301.jpg", "\xe9.jpg")])
def test_image_path_matches_in_nfc_and_nfd(tmp_path, names):
    (tmp_path / names[0]).touch()
    (tmp_path / "labels.csv").write_text(f"file,label\n{names[1]},text", "utf-8")
    (page,) = read_labelled_images([tmp_path], tmp_path)
    assert page.file.samefile(tmp_path / names[0])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"a.jpg,text", "header row"),
        (b"file,label\nc.jpg,text", "row 2: there is no file 'c.jpg'"),
        (b"file,label\na.jpg,", "row 2: the label is missing"),
        (b"file,label\na.jpg,text\na.jpg,blank", "labelled both text and blank"),
        (b"file,label\na.jpg,text\nb.jpg,Text", "differ only in case"),
        (b"file,label\na.jpg,r\xe9gle", "UTF-8"),
        (b"file,label", "no labelled images"),
    ],
)
def test_invalid_label_csv_reports_cause(tmp_path, table, message):
    for name in "ab":
        (tmp_path / f"{name}.jpg").touch()
    (tmp_path / "labels.csv").write_bytes(table)
    with pytest.raises(BadInputError, match=message):
        read_labelled_images([tmp_path], tmp_path)


def test_train_on_directories_and_evaluate_on_iiif_urls(tmp_path):
    kinds = ("table", "text")
    data = write_class_directories(tmp_path / "pages", kinds, range(3))
    (data / "text" / "._0.jpg").write_text("left by macOS")
    process = run_rubricator("train", "classifier", data, "--name", "mine", workers=1)
    assert "on 6 pages" in process.stdout, process.stderr
    with MockIiifServer() as iiif_server:
        table, _ = (iiif_server.add_image(kind, render_class_image(kind, 9)) for kind in kinds)
        rows = [
            "url,label",
            f"{table.get_full_url()},table",
            f"{iiif_server.url}/text/info.json,text",
        ]
        (tmp_path / "test.csv").write_text("\n".join(rows))
        process = run_rubricator("evaluate", "classifier", "mine", tmp_path / "test.csv", workers=1)
    assert "Accuracy 1.000, macro-F1 1.000" in process.stdout, process.stderr
    assert "Confusion matrix" in process.stdout


KERAS_NETWORKS = """
import numpy as np
from models.classification.architectures import ARCHITECTURES
from workers.training.classifier.fitting import FIT_FUNCTIONS

labels = np.arange(40) % 2
for name, shape in (("cnn", (94, 94, 3)), ("vgg16", (64,)), ("regions", (2, 64))):
    inputs = np.random.default_rng(0).uniform(0, 20, (40, *shape))
    inputs[labels == 1, ..., ::2] += 100
    inputs[labels == 0, ..., 1::2] += 100
    inputs /= 1 if name == "cnn" else 5
    weights = FIT_FUNCTIONS[name](inputs[:32], labels[:32])
    logits = ARCHITECTURES[name].load_logits_function(weights)(inputs[32:])
    assert (logits.argmax(1) == labels[32:]).all(), name
"""


def test_keras_architectures_train_and_run_in_litert():
    """Uses small inputs, and a subprocess to keep TensorFlow out of the test process."""
    command = [sys.executable, "-c", KERAS_NETWORKS]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr[-2000:]


@pytest.mark.filterwarnings("error")
def test_report_handles_single_class_and_class_that_is_only_predicted():
    def build_report(*labels):
        results = [("a", Classification(label, 0.9, {}, "")) for label in labels]
        return ClassificationReport.from_predictions(results)

    assert build_report("a", "a").confusion_matrix == [[2]]
    report = build_report("a", "b")
    assert report.confusion_matrix == [[1, 1], [0, 0]]
    assert report.macro_f1 == pytest.approx(2 / 3)
    assert "on 0 pages" in str(build_report())
