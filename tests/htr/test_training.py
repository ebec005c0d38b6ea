import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.command_table import cli
from app.settings import load_settings
from manifests.iiif.parsing.document import parse_document
from manifests.text.alto_writer import write_alto
from manifests.text.page_xml_writer import write_page_xml
from models.errors import BadInputError
from models.htr.model import DETECTOR_FILE, load_htr_model
from models.htr.recognizer import recognize_handwriting
from models.page import PageContent, Size
from store.corrections.operations import correct_line
from store.ingest.volume_upsert import upsert_volume
from store.page_contents import save_machine_content
from store.pages import get_content, list_pages
from tests.support.latin import PSALM, render_latin_page
from tests.support.mock_iiif_server import MockIiifServer
from workers.http.ssrf_guard import extract_hosts
from workers.training.htr.batches import generate_line_batches
from workers.training.htr.ground_truth import (
    find_ground_truth,
    load_ground_truth_page,
    normalize_transcription,
)


def run_command(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).output


def write_ground_truth(directory, write=write_alto, subdirectory="", scale=1):
    image, text = render_latin_page(PSALM)
    (directory / subdirectory).mkdir(parents=True, exist_ok=True)
    image.save(directory / "f. 1r.JPG")
    text = text.map_to_canvas(Size(image.width * scale, image.height * scale))
    (directory / subdirectory / "f. 1r.xml").write_bytes(write(text))
    (directory / "METS.xml").write_text("<mets/>")
    return directory


@pytest.mark.parametrize(
    "layout", [(write_alto, "", 1), (write_page_xml, "page", 1), (write_alto, "alto", 3)]
)
def test_alto_and_page_exports_load_the_same_lines(tmp_path, layout):
    (reference,) = map(
        load_ground_truth_page, find_ground_truth([write_ground_truth(tmp_path / "plain")])
    )
    (page,) = map(
        load_ground_truth_page,
        find_ground_truth([write_ground_truth(tmp_path / "export", *layout)]),
    )
    assert tuple(line.text for line in page.lines) == PSALM
    for centerline, other in zip(page.centerlines, reference.centerlines, strict=True):
        assert np.allclose([*centerline.ys, centerline.height], [*other.ys, other.height], atol=1.5)


def test_lines_without_any_character_of_the_alphabet_are_skipped(tmp_path):
    (page,) = map(load_ground_truth_page, find_ground_truth([write_ground_truth(tmp_path)]))
    page.lines[::2] = [replace(line, text="þþþ") for line in page.lines[::2]]
    images, label_indices, _ = next(
        generate_line_batches([page], "aeiu ", np.random.default_rng(1))
    )
    assert set(label_indices[:, 0]) == set(range(len(images)))


def test_transcriptions_are_normalized():
    assert normalize_transcription(" nõ  ſunt atq\uf1ac do¬\n") == "no\u0303 sunt atq; do-"


def test_evaluation_counts_missed_lines(tmp_path):
    directory = write_ground_truth(tmp_path / "pages")
    full_report = run_command("evaluate", "reader", "medieval", directory)
    render_latin_page(PSALM[:5])[0].save(directory / "f. 1r.JPG")
    half_report = run_command("evaluate", "reader", "medieval", directory)
    rates = [float(re.findall(r"([\d.]+)%", report)[-2]) for report in (full_report, half_report)]
    assert rates[0] < 6 and 48 < rates[1] < 58


def test_invalid_training_data_is_rejected_without_creating_model(tmp_path):
    directory = write_ground_truth(tmp_path / "pages")
    (directory / "f. 1r.xml").write_text("<alto>")
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ([directory], r"f\. 1r\.xml: .* not well-formed"),
        ([tmp_path / "empty"], "empty contains no ground truth"),
        ([tmp_path / "absent"], "absent does not exist"),
        ([], "No training data"),
        (["--volume", "any", "--anew"], "can only fine-tune"),
    ]:
        with pytest.raises(BadInputError, match=message):
            run_command("train", "reader", "--name", "mine", *arguments)
    assert load_settings().model_registry.list_model_names("reader") == ["medieval"]


def test_training_from_scratch_resumes_after_interruption(tmp_path, monkeypatch):

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    directory = write_ground_truth(tmp_path / "pages")
    command = ["train", "reader", directory, "--name", "mine", "--anew"]
    command += ["--minutes", 0.01, "--finder-minutes", 0.01]
    with monkeypatch.context() as patch:
        patch.setattr("workers.training.htr.trainer.save_network", raise_interrupt)
        assert "finder: " in run_command(*command)
    settings = load_settings()
    assert settings.model_registry.list_model_names("reader") == ["medieval"]
    report = run_command(*command, "--dev", tmp_path / "pages")
    assert "Resuming the finder" in report and "finder: " not in report
    assert report.endswith("all\n")
    alphabet = load_htr_model(settings.model_registry.get_model("reader", "mine")).alphabet
    assert set(alphabet) == set("".join(PSALM))
    assert not list(settings.data_dir.glob("checkpoints/reader/*"))


@pytest.mark.parametrize("database_url", [None])
def test_fine_tuning_uses_only_corrected_lines(context):
    image, _ = render_latin_page(PSALM)
    base = context.model_registry.get_model("reader", "medieval")
    with MockIiifServer() as library:
        url = library.add_volume("psalter", [image])
        source = parse_document(
            msgspec.json.encode(library.documents["/psalter/manifest.json"]), url
        )
        with context.database.write() as connection:
            volume = upsert_volume(
                connection, source, url, url, private_source=False,
                allowed_hosts=tuple(extract_hosts([url])),
            )  # fmt: skip
            (page,) = list_pages(connection, volume)
            text = recognize_handwriting(image, base).map_to_canvas(page.size)
            save_machine_content(connection, page.id, PageContent(text))
        command = ["train", "reader", "--volume", volume, "--name", "psalter", "--minutes", 0.03]
        with pytest.raises(BadInputError, match="no corrected lines"):
            run_command(*command)
        with context.database.write() as connection:
            for line, correct_text in zip(
                get_content(connection, page.id).text.lines[:3], PSALM[:3], strict=True
            ):
                correct_line(
                    connection, page, line.id, f"{correct_text} þ", None, "editor", lambda _: ()
                )
        report = run_command(*command)
    assert "Training on 3 lines on 1 page" in report
    assert re.search(r"Before training: [\d.]+% .*After training: [\d.]+% ", report, re.DOTALL)
    tuned = context.model_registry.get_model("reader", "psalter")
    assert load_htr_model(tuned).alphabet == load_htr_model(base).alphabet + "þ"
    assert (tuned.directory / DETECTOR_FILE).read_bytes() == (
        base.directory / DETECTOR_FILE
    ).read_bytes()
    assert "meditabitur" in recognize_handwriting(image, tuned).plain_text
