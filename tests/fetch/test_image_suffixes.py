import pytest
from PIL import Image

from models.imaging.decoding import FORMATS, IMAGE_SUFFIXES
from workers.sources.local_files import read_local_source
from workers.training.classifier.dataset import read_labelled_images

FORMAT_BY_SUFFIX = Image.registered_extensions() | {".jif": "JPEG", ".ptif": "TIFF"}
"""Pillow detects a format from the content, so it decodes suffixes that it does not register."""


def test_suffixes_cover_exactly_the_decodable_formats():
    assert {FORMAT_BY_SUFFIX[suffix] for suffix in IMAGE_SUFFIXES} == set(FORMATS)


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_ingest_and_classifier_training_accept_the_same_suffixes(tmp_path, suffix):
    for label in ("calendar", "text"):
        (directory := tmp_path / "labels" / label).mkdir(parents=True)
        Image.new("L", (40, 60)).save(directory / f"page{suffix.upper()}", FORMAT_BY_SUFFIX[suffix])
    volume = read_local_source(tmp_path / "labels" / "text", tmp_path / "data")
    assert [page.skip for page in volume.pages] == [None]
    images = read_labelled_images([tmp_path / "labels"], tmp_path / "downloads")
    assert [image.label for image in images] == ["calendar", "text"]
