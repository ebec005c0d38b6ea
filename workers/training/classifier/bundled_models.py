"""Train the bundled classifiers and detectors.

    python -m workers.training.classifier.bundled_models PAGES [NAME...]

PAGES contains the directories manuscript, print and office, each with a labels.csv.
"""

import csv
import dataclasses
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random

from PIL import Image

from models.classification.backbone import extract_dinov2_features
from models.classification.features import DETECTOR_DIRECTORY, has_opening_aspect_ratio
from models.classification.metadata import DEFAULT_ARCHITECTURE, ClassRoles
from models.imaging.decoding import open_image
from models.page import MATERIALS, Material
from models.registry import BUNDLED_MODEL_DIRECTORY
from workers.training.classifier import augmentation
from workers.training.classifier.augmentation_specs import AugmentationSpec
from workers.training.classifier.cross_validation import TrainingExample, train_classifier
from workers.training.classifier.dataset import LabelledImage
from workers.training.classifier.examples import (
    build_real_examples,
    build_synthetic_examples,
    save_classifier,
    select_single_pages,
)

# OCR and HTR are evaluated on these volumes, so no earlier pipeline step may train on them.
EXCLUDED_VOLUMES = {
    *("SBB_PK_Hdschr25", "bnf-arsenal-ms-3525", "bnf-lat-16204", "bebel_frau_1879"),
    *("clauren_mimil_1815", "laube_europa0202_1837", "bpt6k70173w", "bpt6k6495917k"),
    *("btv1b8613380t", "bpt6k1281160s", "bpt6k822192", "UBL758", "bnf-nal-775", "bnf-fr-619"),
    *("bnf-naf-23686", "diglib-hab_qun-607-5"),
}
HYPERPARAMETERS = {"manuscript": {"cost": 0.5}}
"""Manuscript classes overlap, so stronger regularization generalizes better across volumes."""
# The print set has few text pages and no decorated bindings, so it is supplemented from the other
# sets. Each entry is (source set, source class, print class, count).
_EXTRA_PRINT_PAGES: tuple[tuple[Material, str, str, int], ...] = (
    ("manuscript", "text", "text", 60),
    ("manuscript", "binding", "binding", 30),
    ("manuscript", "white-page", "blank", 20),
    ("manuscript", "miniature", "illustration", 15),
    ("office", "scientific_publication", "text", 60),
)
_MATERIAL_NEUTRAL_CLASSES = set(ClassRoles().has_no_text) & set(ClassRoles().low_priority)
"""Blank pages and bindings, which look the same for every material."""
_SOURCE_CLASSES = {"white-page": "paper", "letter": "letter", "scientific_publication": "article"}
"""Maps page classes to the source classes of the material detector's augmentation specs."""

_METHOD_DESCRIPTION = (
    "A linear head on the frozen [DINOv2-small](https://huggingface.co/facebook/dinov2-small) "
    "(Meta AI, Apache-2.0), trained by "
    "`python -m workers.training.classifier.bundled_models` on the "
    "pages below, and on restyled and composed copies of them. The scores are from five-fold "
    "cross-validation by volume."
)
_MANUSCRIPT_SOURCES = (
    "Public-domain manuscripts, mostly from HTRomance, CREMMA, Gallicorpora, HTRogène and Project "
    "Gutenberg. Most are model-labelled and were not checked by a person; bindings and calendars "
    "follow their publishers' metadata."
)
_PRINT_SOURCES = (
    "Public-domain prints and photographs, mostly from Gallica (Bibliothèque nationale de France) "
    "and OCR-D, labelled by their publishers' folders or model-labelled."
)
_OFFICE_SOURCES = (
    "Tobacco-litigation records from RVL-CDIP (Harley, Ufkes and Derpanis), which is published "
    "for research, with that set's labels and their known noise."
)
_DATA_DESCRIPTIONS = {
    "manuscript": f"{_MANUSCRIPT_SOURCES}\n\nThe classes are HORAE's, "
    "but no page is, and few come from "
    "books of hours. Bindings, calendars and white pages come from few volumes.",
    "print": f"{_PRINT_SOURCES} Text, bindings, blank pages and pictures are also "
    "borrowed from the "
    "`manuscript` and `office` classifiers' pages: see their cards.\n\nMusic and bindings come "
    "from one volume each, so cross-validation says little about them.",
    "office": f"{_OFFICE_SOURCES}\n\nAll are American, of the late twentieth century. "
    "Invoices are few.",
    "material": "Tells manuscript, print and office pages apart; `none` is a blank page or a "
    f"binding.\n\n- {_MANUSCRIPT_SOURCES}\n- {_PRINT_SOURCES}\n- {_OFFICE_SOURCES}",
    "opening": "Tells a two-page opening from any other wide image.\n\n"
    f"- {_MANUSCRIPT_SOURCES}\n- {_PRINT_SOURCES}\n- {_OFFICE_SOURCES}",
}


@cache
def read_label_rows(root: Path, material: Material) -> dict[LabelledImage, dict[str, str]]:
    with (root / material / "labels.csv").open(encoding="utf-8-sig") as stream:
        rows = [row for row in csv.DictReader(stream) if row["group"] not in EXCLUDED_VOLUMES]
    return {LabelledImage(root / material / r["file"], r["label"], r["group"]): r for r in rows}


@cache
def build_classifier_examples(root: Path, material: Material) -> list[TrainingExample]:
    """Return the examples for `material`, starting with those of `read_label_rows` in order."""
    pages = list(read_label_rows(root, material))
    examples = build_real_examples(pages, DEFAULT_ARCHITECTURE)
    for source_material, label, print_label, count in (
        _EXTRA_PRINT_PAGES if material == "print" else ()
    ):
        pairs = zip(
            read_label_rows(root, source_material),
            build_classifier_examples(root, source_material),
            strict=False,
        )
        candidates = [pair for pair in pairs if pair[0].label == label]
        for page, example in Random(0).sample(candidates, count):
            pages.append(dataclasses.replace(page, label=print_label))
            examples.append(dataclasses.replace(example, label=print_label, is_real=False))
    return examples + build_synthetic_examples(
        select_single_pages(pages, examples), DEFAULT_ARCHITECTURE
    )


def build_material_examples(root: Path) -> list[TrainingExample]:
    pages, examples = [], []
    for material in MATERIALS:
        rows = read_label_rows(root, material)
        for (page, row), example in zip(
            rows.items(), build_classifier_examples(root, material), strict=False
        ):
            # Some illuminated books in the manuscript set are early prints.
            printed = "incunable" in row["repo"] or "imprime" in row["repo"]
            label = (
                "none"
                if page.label in _MATERIAL_NEUTRAL_CLASSES
                else "print"
                if printed
                else material
            )
            examples.append(dataclasses.replace(example, label=label))
            is_text = label == "print" and page.label.startswith(("text", "title"))
            source_class = "printed text" if is_text else _SOURCE_CLASSES.get(page.label, label)
            pages.append(dataclasses.replace(page, label=source_class))
    specs = [
        AugmentationSpec("manuscript", 200, ("manuscript",), restyle_probability=1),
        AugmentationSpec("print", 300, ("printed text",), restyle_probability=1),
        AugmentationSpec("print", 100, ("printed text",), augmentation.simulate_bitonal_scan, 0),
        AugmentationSpec("print", 200, ("article", "paper"), augmentation.blend_onto_paper),
        AugmentationSpec("print", 120, ("printed text", "paper"), augmentation.blend_onto_paper),
        AugmentationSpec("office", 100, ("office",), restyle_probability=1),
        AugmentationSpec("office", 100, ("letter",), restyle_probability=1),
        AugmentationSpec("office", 120, ("letter", "paper"), augmentation.blend_onto_paper),
        AugmentationSpec("none", 40, ("none",), restyle_probability=1),
        AugmentationSpec("none", 40, ("paper",), augmentation.synthesize_blank_page),
    ]
    singles = select_single_pages(pages, examples)
    return examples + build_synthetic_examples(singles, DEFAULT_ARCHITECTURE, specs=specs)


def build_opening_examples(root: Path) -> list[TrainingExample]:
    examples, portrait_pages = [], []
    for material in MATERIALS:
        for page, row in read_label_rows(root, material).items():
            image = open_image(page.file.read_bytes())
            if not has_opening_aspect_ratio(image):
                portrait_pages.append(dataclasses.replace(page, label=f"{material} {page.label}"))
                continue
            # In the print set, wide images are pictures and the leaves of oblong albums.
            is_opening = row.get("view") == "wide" and (
                material == "manuscript" or page.label == "text"
            )
            label = "opening" if is_opening else "single"
            examples.append(
                TrainingExample(
                    extract_dinov2_features(image)[None], label, frozenset({page.volume})
                )
            )
    source_classes = sorted(
        {page.label for page in portrait_pages if not page.label.endswith("binding")}
    )
    book_classes = [name for name in source_classes if not name.startswith("office")]
    specs = [
        *(
            AugmentationSpec("opening", 12, pair, augmentation.compose_opening)
            for name in book_classes
            for pair in ((name, "manuscript text"), ("print text", name), (name, name))
        ),
        *(AugmentationSpec("single", 12, (name,), _crop_top) for name in source_classes),
        AugmentationSpec("single", 80, ("manuscript text",), _crop_top),
    ]
    return examples + build_synthetic_examples(portrait_pages, DEFAULT_ARCHITECTURE, specs=specs)


def _crop_top(page: Image.Image, random: Random) -> Image.Image:
    """Crop `page` to the aspect ratio of an opening, to simulate a charter or a card."""
    return page.crop((0, 0, page.width, min(page.height, page.width * random.uniform(0.55, 0.9))))


def main(root: Path, *names: str) -> None:
    # The opening detector comes first, since every page's features depend on it.
    example_builders: dict[Path, Callable[[], list[TrainingExample]]] = {
        DETECTOR_DIRECTORY / "opening": lambda: build_opening_examples(root),
        BUNDLED_MODEL_DIRECTORY / "classifier/manuscript": lambda: build_classifier_examples(
            root, "manuscript"
        ),
        BUNDLED_MODEL_DIRECTORY / "classifier/office": lambda: build_classifier_examples(
            root, "office"
        ),
        BUNDLED_MODEL_DIRECTORY / "classifier/print": lambda: build_classifier_examples(
            root, "print"
        ),
        DETECTOR_DIRECTORY / "material": lambda: build_material_examples(root),
    }
    for model_directory, build_examples in example_builders.items():
        if names and model_directory.name not in names:
            continue
        classifier, report = train_classifier(
            build_examples(),
            DEFAULT_ARCHITECTURE,
            hyperparameters=HYPERPARAMETERS.get(model_directory.name),
        )
        model_directory.mkdir(parents=True, exist_ok=True)
        data_description = _DATA_DESCRIPTIONS[model_directory.name]
        description = f"{_METHOD_DESCRIPTION}\n\n## Training data\n\n{data_description}"
        save_classifier(classifier, report, model_directory, model_directory.name, description)
        print(f"{model_directory.name}\n{report}\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
