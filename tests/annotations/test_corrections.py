import random
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from models.corrections.line_matching import assign_line_ids
from models.corrections.overlay import apply_content_corrections
from models.corrections.types import LineCorrection
from models.corrections.word_alignment import align_words
from models.page import Box, Classification, Line, Size
from store.page_contents import save_machine_classification
from store.pages import get_page
from tests.support.page_editor import NAMES, TEXT
from tests.support.volumes import build_page_content, build_page_text

sqlite_only = pytest.mark.parametrize("database_url", [None])


def resegment_lines(content, lengths):
    """Regroup the words into lines with the given word counts."""
    words = iter(content.text.words)
    rows = [tuple(next(words) for _ in range(length)) for length in lengths]
    lines = tuple(Line(row, Box.from_boxes(word.box for word in row)) for row in rows)
    return replace(content, text=replace(content.text, lines=lines))


def test_corrected_line_is_searchable_immediately_and_can_be_undone(editor):
    before = editor.send_request("GET", "text")["lines"][0]
    state = editor.send_request("PUT", "lines/1", text="We left the harbour of New")
    line = state["lines"][0]
    assert line["creator"] == "cataloguer"
    assert [word["box"] for word in line["words"]] == [word["box"] for word in before["words"]]
    assert (editor.count_search_hits("harbour"), editor.count_search_hits("harbonr")) == (1, 0)
    assert editor.get_names() == [("New York", "LOC"), ("James Cook", "PER")]

    editor.undo_change(state)
    after = editor.send_request("GET", "text")
    assert after["lines"][0] == before
    assert (editor.count_search_hits("harbour"), editor.count_search_hits("harbonr")) == (0, 1)
    (change,) = after["changes"]
    assert (change["old"], change["new"]) == (before["text"], line["text"])
    assert (change["author"], change["undone_by"]) == ("cataloguer", "cataloguer")


@sqlite_only
def test_corrected_line_is_retagged(editor):
    editor.send_request("PUT", "lines/2", text="York with Mr. William Smith of London and")
    assert ("London", "LOC") in editor.get_names()
    assert ("James Cook", "PER") not in editor.get_names()
    assert editor.count_search_hits("place:London") == 1


@sqlite_only
def test_lines_are_added_in_reading_order_and_ids_are_not_reused(editor):
    added = editor.send_request("POST", "lines", text="a gloss", box=[100, 142, 200, 16])
    editor.send_request("DELETE", "lines/3")
    assert [line_id for line_id, _ in editor.get_lines()] == [1, 4, 2]
    editor.undo_change(added)
    editor.send_request("POST", "lines", text="a heading", box=[100, 20, 200, 40])
    assert [line_id for line_id, _ in editor.get_lines()] == [5, 1, 2]


@sqlite_only
def test_page_without_ocr_can_be_transcribed(editor):
    editor.send_request("POST", "lines", page=2, text="Domine labia mea", box=[10, 10, 500, 50])
    assert editor.get_lines(2) == [(1, "Domine labia mea")]
    assert editor.count_search_hits("labia") == 1


@sqlite_only
@pytest.mark.parametrize("lengths", [(6, 5, 4), (3, 3, 5, 2, 2), (11, 4), (2, 8, 5), (15,)])
@pytest.mark.parametrize("size", [Size(2000, 3000), Size(3100, 4700)])
def test_corrections_survive_different_line_segmentation(editor, lengths, size):
    correction = editor.send_request("PUT", "lines/1", text="We left the harbour of New")
    editor.send_request("DELETE", "lines/3")
    editor.send_request("PUT", "names/2-2", type="ORG", start=8, end=10)
    reprocessed = resegment_lines(
        build_page_content(TEXT.replace("left", "1eft").replace("with", "wlth"), NAMES), lengths
    )
    editor.save_ocr_result(replace(reprocessed, text=reprocessed.text.map_to_canvas(size)))

    lines = editor.get_lines()
    assert lines[0] == (1, "We left the harbour of New")
    assert " ".join(text for _, text in lines[1:]) == "York wlth James Cook and"
    assert editor.get_names() == [("New York", "LOC"), ("James Cook", "ORG")]
    editor.undo_change(correction)
    assert editor.get_lines()[0] == (1, "We 1eft the harbonr of New")


@sqlite_only
def test_corrections_survive_empty_ocr_result(editor):
    editor.send_request("PUT", "lines/2", text="York with Captain Cook and")
    editor.save_ocr_result(build_page_content(""))
    assert editor.get_lines() == [(2, "York with Captain Cook and")]
    editor.save_ocr_result(build_page_content(TEXT))
    assert [text[:4] for _, text in editor.get_lines()] == ["We l", "York", "his "]
    assert editor.get_lines()[1] == (2, "York with Captain Cook and")


@sqlite_only
def test_added_words_are_not_duplicated_when_reprocessing_finds_them(editor):
    editor.send_request("PUT", "lines/3", text="his crew in spring of 1769")
    editor.save_ocr_result(build_page_content(f"{TEXT} of 1769"))
    assert editor.get_lines()[2:] == [(3, "his crew in spring of 1769")]


@sqlite_only
def test_line_ids_are_stable_when_reprocessing_finds_more_lines(editor):
    reprocessed = build_page_content(f"{TEXT}s\nFinis")
    lines = reprocessed.text.lines
    editor.save_ocr_result(
        replace(reprocessed, text=replace(reprocessed.text, lines=(lines[3], *lines[:3])))
    )
    assert [line_id for line_id, _ in editor.get_lines()] == [4, 1, 2, 3]


@sqlite_only
def test_mention_edits_survive_reprocessing_and_respelling(editor):
    editor.send_request("DELETE", "names/2-2")
    editor.send_request("POST", "names", type="LOC", start=3, end=4)
    editor.save_ocr_result(build_page_content(TEXT, NAMES))
    assert editor.get_names() == [("harbonr", "LOC"), ("New York", "LOC")]
    state = editor.send_request("PUT", "lines/1", text="We left the Harbour, of New")
    assert (state["names"][0]["text"], state["names"][0]["creator"]) == ("Harbour", "cataloguer")


def test_bulk_relabel_is_one_change_and_overrides_classifier(editor, client, editor_headers):
    pages = [{"volume": editor.volume, "page": number} for number in (1, 2)]
    change = client.post(
        "/api/labels", json={"label": "calendar", "pages": pages}, headers=editor_headers
    )
    with editor.context.database.write() as connection:
        page = get_page(connection, editor.volume, 1)
        save_machine_classification(connection, page.id, Classification("binding", 0.7, {}, "new"))
    assert editor.count_search_hits("class:calendar") == 2
    (entry,) = client.get(f"/api/changes?volume={editor.volume}", headers=editor_headers).json()[
        "changes"
    ]
    assert [entry[key] for key in ("kind", "pages", "old", "new")] == [
        "class",
        2,
        "text",
        "calendar",
    ]
    editor.undo_change(change.json())
    labels = [editor.send_request("GET", "text", page)["class"]["label"] for page in (1, 2)]
    assert labels == ["binding", "text"]


@sqlite_only
def test_invalid_corrections_are_rejected_without_side_effects(editor, client, editor_headers):
    editor.send_request("PUT", "lines/1", status=400, text=" \0 ")
    editor.send_request("PUT", "lines/1", status=400, text="x" * 2001)
    editor.send_request("PUT", "lines/9", status=404, text="x")
    editor.send_request("POST", "lines", status=400, text="x", box=[5000, 0, 10, 10])
    editor.send_request("POST", "names", status=400, type="PER", start=14, end=99)
    editor.send_request("DELETE", "names/1-0", status=404)
    pages = [{"volume": editor.volume, "page": number} for number in (1, 7)]
    relabel = client.post(
        "/api/labels", json={"label": "x", "pages": pages}, headers=editor_headers
    )
    assert relabel.status_code == 404
    assert client.post("/api/changes/999/undo", headers=editor_headers).status_code == 404
    assert client.get("/api/changes", headers=editor_headers).json() == {"changes": []}


@sqlite_only
def test_stale_if_match_returns_412(editor, client, editor_headers):
    etag = client.get(f"/api/volumes/{editor.volume}/pages/1/text", headers=editor_headers).headers[
        "ETag"
    ]
    editor.headers = editor_headers | {"If-Match": etag}
    editor.send_request("DELETE", "lines/1")
    editor.send_request("POST", "names", status=412, type="PER", start=0, end=1)


_TEXTS = st.lists(st.sampled_from(["a", "of", "the", "harbour", "שלום"]), min_size=1, max_size=7)


@settings(derandomize=True, deadline=None)
@given(_TEXTS, _TEXTS)
def test_aligned_words_match_new_text_and_lie_within_line(old, typed):
    line = build_page_text(" ".join(old)).lines[0]
    words = align_words(line.words, " ".join(typed), line.box)
    assert [word.text for word in words] == typed
    assert all(word.box.get_overlap_area(line.box) == word.box.area for word in words)


def test_correction_on_skewed_page_preserves_adjacent_lines():
    def skew_content(content, shift):
        def skew_box(box):
            return Box(box.x + shift, box.y + box.x // 5, box.width, box.height)

        return resegment_lines(
            replace(content, text=content.text.transform_boxes(skew_box, content.text.size)),
            (6, 5, 4),
        )

    first = assign_line_ids(skew_content(build_page_content(TEXT), 0), None, [], 1)
    line = first.text.lines[1]
    correction = LineCorrection(
        first.text.size, 2, line.box, line.words, align_words(line.words, "X", line.box)
    )
    second = assign_line_ids(skew_content(build_page_content(TEXT), 3), first.text, [correction], 4)
    corrected = apply_content_corrections(second, [(correction, "cataloguer")])
    assert corrected.text.plain_text == TEXT.replace("York with James Cook and", "X")


def shift_boxes(content):
    """Shift every box by 3 pixels, as another OCR engine might."""
    text = content.text.transform_boxes(lambda box: replace(box, x=box.x + 3), content.text.size)
    return replace(content, text=text)


@sqlite_only
@pytest.mark.parametrize(("method", "body"), [("PUT", {"text": "We left"}), ("DELETE", {})])
def test_corrected_line_with_tall_initial_preserves_adjacent_lines(editor, method, body):
    content = build_page_content(TEXT)
    first, *others = content.text.lines
    words = (replace(first.words[0], box=Box(20, 100, 120, 160)), *first.words[1:])
    lines = (Line(words, Box.from_boxes(word.box for word in words)), *others)
    content = replace(content, text=replace(content.text, lines=lines))
    editor.save_ocr_result(content)
    editor.send_request(method, f"lines/{editor.get_lines()[0][0]}", **body)
    corrected = editor.get_lines()
    editor.save_ocr_result(shift_boxes(content))
    assert editor.get_lines() == corrected


@sqlite_only
def test_later_correction_keeps_words_deleted_after_reprocessing(editor):
    editor.send_request("PUT", "lines/3", text="his crew")
    editor.send_request("PUT", "lines/3", text="his crews")
    editor.save_ocr_result(shift_boxes(build_page_content(TEXT)))
    assert editor.get_lines()[2:] == [(3, "his crews")]


@sqlite_only
@pytest.mark.parametrize(
    ("new_text", "expected_names"),
    [
        ("his crew and officers in spring", ["crew"]),
        ("his Crewe in spring", ["Crewe"]),
        ("his boats in spring", []),
    ],
)
def test_manual_mention_tracks_its_words_when_line_is_edited(editor, new_text, expected_names):
    editor.send_request("POST", "names", type="ORG", start=12, end=13)
    names = editor.send_request("PUT", "lines/3", text=new_text)["names"]
    assert [name["text"] for name in names if name["creator"]] == expected_names


@sqlite_only
def test_removed_mention_does_not_suppress_new_name_at_same_position(editor):
    editor.send_request("DELETE", "names/2-2")
    editor.send_request("PUT", "lines/2", text="York with William Smith and")
    assert ("William Smith", "PER") in editor.get_names()


def test_random_edits_undos_and_reprocessing_preserve_word_sequence():
    def apply_corrections(machine, corrections):
        return apply_content_corrections(
            machine, [(correction, "cataloguer") for correction in corrections]
        ).text

    page = build_page_content(TEXT)
    for seed in range(150):
        rng, next_ids = random.Random(seed), count(1, 100)
        machine, corrections = assign_line_ids(page, None, [], next(next_ids)), []
        for _ in range(6):
            if lines := apply_corrections(machine, corrections).lines:
                line = rng.choice(lines)
                typed, index = line.text.split(), rng.randint(0, len(line.words))
                typed[index : index + rng.randint(0, 4)] = ["typed"] * rng.randint(0, 2)
                new = align_words(line.words, " ".join(typed), line.box) if typed else ()
                corrections.append(
                    LineCorrection(page.text.size, line.id, line.box, line.words, new)
                )
            if rng.random() < 0.3:
                del corrections[rng.randrange(len(corrections))]
            before = apply_corrections(machine, corrections).plain_text.split()
            splits = [
                (index, size - index) for size in (6, 5, 4) for index in [rng.randrange(size)]
            ]
            reprocessed = shift_boxes(
                resegment_lines(page, [part for split in splits for part in split if part])
            )
            machine = assign_line_ids(reprocessed, machine.text, corrections, next(next_ids))
            assert apply_corrections(machine, corrections).plain_text.split() == before, seed


def test_tagger_runs_outside_write_lock_and_again_after_concurrent_edit(editor, monkeypatch):
    passages = []

    def tag_passage(passage, _):
        passages.append(passage.plain_text)
        if len(passages) == 1:
            editor.send_request("DELETE", "lines/3")  # Would block if the write lock were held.
        return ()

    monkeypatch.setattr(editor.context.inference, "tag_passage", tag_passage)
    state = editor.send_request("PUT", "lines/1", text="We left")
    assert ["his crew" in passage for passage in passages] == [True, False]
    assert [change["new"] for change in state["changes"]] == ["We left", None]
