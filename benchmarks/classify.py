"""Accuracy and speed of page classification, on the sample pages.

    python -m benchmarks.classify                           speed, then review
    python -m benchmarks.classify speed [PAGES]             the classify command, on every core
    python -m benchmarks.classify review [PAGES LABELLED]   review and retraining in a database
    python -m benchmarks.classify accuracy [MATERIAL...]    five-fold by volume, three times over
    python -m benchmarks.classify architectures [NAME...]   all five on one split

The last two take several minutes each.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
from PIL import Image
from sqlalchemy import insert

from app.context import AppContext
from app.settings import Settings
from models.classification.architectures import ARCHITECTURES
from models.classification.classifier import load_classifier
from models.classification.features import pack_features
from models.imaging.decoding import open_image
from models.page import MATERIALS, Classification
from store.page_contents import build_classification_columns
from store.review import quality, similarity
from store.schema import core_tables
from tests.support.shared import DATA_DIRECTORY
from workers.pipeline.classification_step import prepare_models
from workers.training.classifier import cross_validation
from workers.training.classifier.bundled_models import (
    HYPERPARAMETERS,
    build_classifier_examples,
    read_label_rows,
)
from workers.training.classifier.cross_validation import TrainingExample
from workers.training.classifier.examples import build_real_examples
from workers.training.classifier.metrics import ClassificationReport
from workers.training.classifier.retraining import retrain_classifier

SEEDS = (10, 11, 12)
"""Features, augmentations and costs were tuned on the same pages, split with seeds 0 to 2."""
PAGES_PER_CLASS = 40


def measure_accuracy(root, *materials):
    for material in materials or MATERIALS:
        examples, reports = build_classifier_examples(root, material), []
        for seed in SEEDS:
            predictions = cross_validation.cross_validate(
                examples, "dinov2", seed=seed, hyperparameters=HYPERPARAMETERS.get(material)
            )
            reports.append(
                cross_validation.evaluate_predictions(
                    predictions, cross_validation.fit_temperature(predictions)
                )
            )
        metrics = {
            "accuracy": [report.accuracy for report in reports],
            "macro-F1": [report.macro_f1 for report in reports],
            "calibration error": [report.calibration_error for report in reports],
        }
        if material == "office":
            metrics["letters and emails"] = [
                fmean(report.metrics_by_class[name].recall for name in ("letter", "email"))
                for report in reports
            ]
        for name, values in metrics.items():
            value_range = f"{min(values):.3f} to {max(values):.3f}"
            print(
                f"{material}, {reports[0].page_count} pages: "
                f"{name} {fmean(values):.3f} ({value_range})"
            )


def compare_architectures(root, *names):
    """Evaluate on one fold of the manuscripts, after training on a sample of the other four.

    "bundled" is the default architecture, trained on all pages of those folds and synthetic ones.
    """
    pages = list(read_label_rows(root, "manuscript"))
    placeholders = [TrainingExample(None, page.label, frozenset({page.volume})) for page in pages]
    test_volumes = next(cross_validation.split_volume_folds(placeholders, SEEDS[0]))
    test_pages = [page for page in pages if page.volume in test_volumes]
    train_pages = Random(0).sample(
        [p for p in pages if p not in test_pages], len(pages) - len(test_pages)
    )
    labels = sorted({page.label for page in pages})
    sample = [
        p for name in labels for p in [p for p in train_pages if p.label == name][:PAGES_PER_CLASS]
    ]
    images = [open_image(page.file.read_bytes()) for page in test_pages[:10]]
    print(f"{len(test_pages)} pages of {len(test_volumes)} volumes are scored.")
    print("| Architecture | Training pages | Accuracy | Macro-F1 | CPU ms a page | CPU s to fit |")
    for name in names or (*ARCHITECTURES, "bundled"):
        if name == "bundled":
            architecture, hyperparameters = "dinov2", HYPERPARAMETERS["manuscript"]
            train_examples = [
                example
                for example in build_classifier_examples(root, "manuscript")
                if not example.volumes & test_volumes
            ]
        else:
            architecture, hyperparameters, train_examples = (
                name,
                None,
                build_real_examples(sample, name),
            )
        start = time.process_time()
        classifier = cross_validation.fit_classifier(train_examples, architecture, hyperparameters)
        fit_seconds = time.process_time() - start
        test_examples = build_real_examples(test_pages, architecture)
        report = ClassificationReport.from_predictions(
            (each.label, classifier.classify_views(each.views)) for each in test_examples
        )
        extract_features = ARCHITECTURES[architecture].extract_features
        extract_features(images[0])  # Loads the backbone.
        start = time.process_time()
        for image in images:
            classifier.classify_views(extract_features(image)[None])
        each = (time.process_time() - start) / len(images) * 1000
        scores = f"{report.accuracy:.1%} | {report.macro_f1:.2f}"
        print(
            f"| {name} | {len(train_examples)} | {scores} | {each:.0f} | {fit_seconds:.0f} |",
            flush=True,
        )


def measure_classify_speed(root, count="400"):
    """Time the whole `classify` command, on small images and on full-size scans."""
    prepare_models()
    small = [page.file for page in read_label_rows(root, "manuscript")][: int(count)]
    with tempfile.TemporaryDirectory() as temporary_directory:
        large = [Path(temporary_directory, file.name) for file in small[:: len(small) // 20]]
        for file in large:
            image = Image.open(small[0].with_name(file.name))
            image.resize([side * 3000 // max(image.size) for side in image.size]).save(file)
        for name, files in (("448 px", small), ("3,000 px", large * (len(small) // len(large)))):
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            command = [sys.executable, "-m", "app.cli", "classify", "--json", *files]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(
                f"{name}: {len(files) / wall:.1f} pages a second "
                f"on {os.process_cpu_count()} cores, "
                f"{cpu / len(files) * 1000:.0f} CPU ms a page, "
                f"{after.ru_maxrss / 1024:.0f} MB in the largest process"
            )


def measure_review_speed(root, pages="10000", labelled="10000"):
    pages, labelled = int(pages), int(labelled)
    examples = build_real_examples(list(read_label_rows(root, "manuscript"))[::4], "dinov2")
    with tempfile.TemporaryDirectory() as temporary_directory:
        context = AppContext(Settings(data_dir=Path(temporary_directory), database_url=None))
        _seed_database(context, examples, pages, labelled)
        print(f"{pages:,} pages, {labelled:,} of them labelled manually:")
        with context.database.read() as connection:
            for name in ("similar pages, first", "similar pages"):
                _time_call(name, similarity.find_similar_pages, connection, 1, True)
            if labelled < pages:
                _time_call("review queue", quality.list_review_queue, connection)
                for name in ("clusters, first", "clusters"):
                    _time_call(name, similarity.cluster_unlabelled_pages, connection)
        outcome = _time_call(
            "retrain", retrain_classifier, context.database, context.model_registry, "manuscript"
        )
        print(f"  {outcome.message}")
        context.database.close()


def _seed_database(context, examples, pages, labelled):
    """Insert volumes of 200 pages, with the features of real pages plus noise."""
    classifier, random = (
        load_classifier(context.model_registry.get_model("classifier", "manuscript")),
        np.random,
    )
    random.seed(0)
    with context.database.write() as connection:
        for first in range(0, pages, 200):
            volume = dict.fromkeys(("id", "source", "final_key", "label"), f"v{first}")
            connection.execute(
                insert(core_tables.volumes), volume | {"private": False, "revision": 1}
            )
            rows, features = [], []
            for number in range(first + 1, min(pages, first + 200) + 1):
                example = examples[random.randint(len(examples))]
                noisy = example.views + random.randint(-25, 26, example.views.shape)
                views = noisy.clip(-128, 127).astype(np.int8)
                effective = prediction = classifier.classify_views(views)
                if number % (pages // labelled) == 0:
                    effective = Classification(
                        example.label, 1, {}, prediction.classifier, creator="a"
                    )
                rows.append(
                    dict.fromkeys(("id", "number", "position", "width", "height"), number)
                    | {"volume_id": volume["id"], "label": "", "revision": 1}
                    | build_classification_columns(prediction, effective)
                )
                features.append({"page_id": number, "features": pack_features(views)})
            connection.execute(insert(core_tables.pages), rows)
            connection.execute(insert(core_tables.page_features), features)


def _time_call(name, function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    print(f"  {name}: {time.perf_counter() - wall:.3f} s, {time.process_time() - cpu:.3f} CPU s")
    return result


if __name__ == "__main__":
    parts = {"accuracy": measure_accuracy, "architectures": compare_architectures}
    parts |= {"speed": measure_classify_speed, "review": measure_review_speed}
    for part in sys.argv[1:2] or ("speed", "review"):
        parts[part](DATA_DIRECTORY / "pages", *sys.argv[2:])
