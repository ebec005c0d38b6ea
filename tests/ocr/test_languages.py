"""Language and script detection, and language pack formats."""

import struct
import subprocess

import numpy as np
import pytest

from models.errors import BadInputError, PermanentError, SetupError
from models.ocr.decoding import language_model
from models.ocr.spelling_correction import correct_spelling
from models.ocr.tesseract import adapter, language_packs, lstm_inference, traineddata
from models.page import Box, Line, Mention, PageContent, PageText, Size, Word
from tests.support.printing import (
    ENGLISH,
    PROSE,
    REGISTRY,
    compute_ocr_f1,
    load_system_font,
    render_printed_page,
    run_ocr,
)
from workers.pipeline.ocr.recognition import plan_ocr, recognize_page, recognize_standalone_page

RUSSIAN = (
    "Все счастливые семьи похожи друг на друга,",
    "каждая несчастливая семья несчастлива по",
    "своему. Все смешалось в доме Облонских.",
    "Жена узнала, что муж был в связи с бывшею",
    "в их доме француженкою, и объявила мужу,",
    "что не может жить с ним в одном доме.",
)


@pytest.fixture
def install_only(tmp_path, monkeypatch):
    """Return a function that installs only the given packs (name=code) in a new directory."""
    system_directory, directory = language_packs.get_pack_directory(), tmp_path / "tessdata"
    files = {code: language_packs.get_pack_path(code) for code in ("eng", "frk", "deu", "osd")}
    caches = (
        language_packs.get_pack_directory,
        lstm_inference.load_network,
        language_model.load_language_model,
    )

    def install_packs(**names):
        directory.mkdir()
        for name, code in names.items():
            (directory / f"{name}.traineddata").symlink_to(files[code])
        (directory / "configs").symlink_to(system_directory / "configs")
        monkeypatch.setenv("TESSDATA_PREFIX", str(directory))
        for cached in caches:
            cached.cache_clear()
        return directory

    yield install_packs
    for cached in caches:
        cached.cache_clear()


@pytest.mark.parametrize("language", PROSE)
def test_language_is_detected_and_reported(language):
    result, plan = recognize_standalone_page(
        render_printed_page(PROSE[language])[0], "print", (), REGISTRY
    )
    assert plan.note == f"Read as {language_packs.get_language_name(language)} (detected)."
    assert result.text.language == language
    assert compute_ocr_f1(result, PROSE[language]) > 0.9


def test_page_language_overrides_detected_but_not_requested_language():
    english, french = render_printed_page(ENGLISH)[0], render_printed_page(PROSE["fra"])[0]
    plans = (plan_ocr([english], "print", requested, REGISTRY) for requested in ([], ["eng"]))
    assert [recognize_page(french, plan, REGISTRY, None).text.language for plan in plans] == [
        "fra",
        "eng",
    ]


def test_missing_pack_is_reported_and_no_text_is_published(install_only):
    install_only(eng="eng")
    result, plan = recognize_standalone_page(
        render_printed_page(PROSE["fra"])[0], "print", (), REGISTRY
    )
    assert "French" in plan.note and language_packs.format_install_command(["fra"]) in plan.note
    assert not result.text.lines
    assert language_packs.format_install_command(["fra"]) in result.unread


def test_foreign_line_without_its_pack_is_omitted_with_a_warning(install_only):
    install_only(eng="eng")
    font = load_system_font("DejaVuSerif.ttf")
    result = run_ocr(render_printed_page((*ENGLISH, RUSSIAN[3]), font=font)[0], "eng")
    assert result.text.plain_text.splitlines() == list(ENGLISH)
    assert "Omitted 1 line" in result.warning
    assert result.quality < 0.9


@pytest.mark.parametrize("code", ["frak2021", "script/Fraktur"])
def test_pack_names_with_digits_and_script_prefix_are_accepted(install_only, code):
    install_only(frak2021="frk", Fraktur="frk")
    assert compute_ocr_f1(run_ocr(render_printed_page(PROSE["deu"])[0], code), PROSE["deu"]) > 0.8


@pytest.mark.parametrize("material", ["print", "manuscript"])
def test_unsupported_script_is_not_published_as_latin_text(install_only, material):
    install_only(eng="eng", osd="osd")
    image, _ = render_printed_page(RUSSIAN * 2, font=load_system_font("DejaVuSerif.ttf"))
    result = run_ocr(image, material=material)
    assert not result.text.lines
    assert (
        language_packs.format_install_command(["rus"]) if material == "print" else "hand"
    ) in result.unread


def test_uninstalled_and_malformed_language_codes_are_rejected(install_only):
    install_only(eng="eng")
    with pytest.raises(SetupError, match=r"no language pack for ita \(installed: eng\)\. Run: "):
        language_packs.check_languages(["eng", "ita"])
    with pytest.raises(BadInputError, match="language codes"):
        language_packs.check_languages(["../eng"])


def test_frk_resolves_to_renamed_fraktur_pack(install_only):
    install_only(deu_latf="frk")
    assert compute_ocr_f1(run_ocr(render_printed_page(PROSE["deu"])[0], "frk"), PROSE["deu"]) > 0.8


def test_damaged_pack_error_names_the_pack(install_only):
    (install_only() / "eng.traineddata").write_bytes(b"<html>Not found</html>")
    with pytest.raises(PermanentError, match="failed with language eng"):
        run_ocr(render_printed_page(ENGLISH)[0], "eng")


def test_ocr_falls_back_to_command_without_tesserocr(monkeypatch):
    monkeypatch.setattr(adapter, "tesserocr", None)
    image, boxes = render_printed_page(ENGLISH)
    result = run_ocr(image.rotate(180))
    assert compute_ocr_f1(result) > 0.95
    [box] = [word.box for word in result.text.words if word.text == "centuries"]
    assert image.width - box.right == pytest.approx(boxes["centuries"].x, abs=6)


def convert_to_full_precision(file, monkeypatch):
    """Return the pack's bytes with float64 weights, as in tessdata_best."""
    data, matrices = bytearray(file.read_bytes()), []
    read_dense = traineddata._BinaryReader._read_dense_weights

    def record_dense_weights(reader):
        start, dense = reader.offset, read_dense(reader)
        matrices.append((start, reader.offset, dense))
        return dense

    with monkeypatch.context() as patched:
        patched.setattr(traineddata._BinaryReader, "_read_dense_weights", record_dense_weights)
        traineddata.TrainedData(file).read_weights()
    end = matrices[-1][1]
    data[data.index(b"]", data.index(b"[1,", end)) + 1] &= ~1  # The flag for 8-bit weights.
    size = len(data)
    for start, stop, dense in reversed(matrices):
        float_weights = np.column_stack([dense.weights * dense.scales[:, None], dense.bias]).astype(
            "<f8"
        )
        data[start:stop] = (
            struct.pack("<BIId", 128, *float_weights.shape, 0) + float_weights.tobytes()
        )
    section_offsets = np.frombuffer(data, "<i8", data[0], 4)
    section_offsets[section_offsets >= end] += len(data) - size
    return data


def test_full_precision_pack_runs_in_process(install_only, monkeypatch, tmp_path):
    pack_bytes = convert_to_full_precision(language_packs.get_pack_path("eng"), monkeypatch)
    (install_only() / "eng.traineddata").write_bytes(pack_bytes)
    image, _ = render_printed_page(ENGLISH)
    image.save(tmp_path / "page.png")
    assert b"centuries" in subprocess.check_output(["tesseract", tmp_path / "page.png", "-"])
    assert lstm_inference.can_load_network("eng")
    assert compute_ocr_f1(run_ocr(image.rotate(180))) == 1


def test_long_s_is_restored_in_known_words():
    lines = (
        "It was the moft neceffary bufinefs of the houfe",
        "to confider firft thofe perfons whofe fervice",
        "had been fo faithful, and to fend for fuch of",
        "their friends as fhould defire to be prefent.",
    )
    words = run_ocr(render_printed_page(lines)[0], "eng").text.plain_text.replace("ſ", "s").split()
    assert set(words) >= {"most", "necessary", "business", "house", "first", "those", "such"}
    assert set(words) >= {"faithful,", "for", "friends", "of"}


@pytest.mark.parametrize(
    ("language", "word"),
    [("fra", "effusion"), ("fra", "pouvoit"), ("fra", "différens"), ("deu", "Eintheilung")],
)
def test_rare_words_and_historical_spellings_are_known(language, word):
    is_known_word = language_model.load_language_model((language,)).is_known_word
    assert is_known_word(word) and not is_known_word(word[::-1])


def test_spelling_correction_keeps_original_and_skips_mentions_and_user_edits():
    box = Box(0, 0, 9, 9)

    def build_line(text, creator=None):
        return Line(tuple(Word(word, box) for word in text.split()), box, creator=creator)

    lines = build_line("the librarv, of van librarv Librarv"), build_line("librarv", "a cataloguer")
    content = PageContent(PageText(Size(9, 9), lines, "eng"), (Mention("PER", "", 3, 5),))
    text = correct_spelling(content).text
    assert text.plain_text == "the library, of van librarv Librarv\nlibrarv"
    assert [word.original for word in text.words if word.original] == ["librarv,"]
