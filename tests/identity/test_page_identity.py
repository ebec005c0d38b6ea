"""Corrections and notes stay on their own image, whatever the library changes."""

import pytest
from sqlalchemy import delete

from models.ingest_options import IngestOptions, ProcessingOptions
from store.schema.source_tables import page_fingerprints
from tests.support.changing_library import Leaf, build_book
from tests.support.volume_client import VolumeClient, import_text
from workers.sources.parser import parse_source_argument

sqlite_only = pytest.mark.parametrize("database_url", [None])
CORRECTED = {2: "corrected line"}


def ingest_book(server, library, book):
    return VolumeClient(server, import_text(server, library.publish_book(book)))


def forget_images(server):
    """Leave the state of release 0.1.0 after a month: no fingerprints, and no cached images."""
    with server.context.database.write() as connection:
        connection.execute(delete(page_fingerprints))
    server.context.image_fetcher.cache._evict_to_size(0)


def test_moved_images_keep_work_urls_and_results(server, library):
    book = build_book("hours", "ash beech cedar")
    volume = ingest_book(server, library, book)
    urls = volume.correct_line(1, "line"), volume.add_note(1, "A gloss")
    before = list(map(volume.get_json, urls))
    book.image_prefix = "iiif/3"
    progress = import_text(server, library.publish_book(book))
    assert (progress["unplaced"], volume.list_page_numbers()) == (0, [1, 2, 3])
    assert list(map(volume.get_json, urls)) == before
    assert len(server.pop_page_jobs()) == 3  # All from the first ingest.


@sqlite_only
@pytest.mark.parametrize(
    ("positional", "has_fingerprints"),
    [("image", True), ("image canvas label", True), ("image canvas label", False)],
)
def test_inserted_leaf_shifts_no_work(server, library, positional, has_fingerprints):
    book = build_book("hours", "ash beech cedar", positional)
    volume = ingest_book(server, library, book)
    line_url = volume.correct_line(1, "line")
    if not has_fingerprints:
        forget_images(server)
    book.leaves.insert(1, Leaf("dogwood"))
    assert import_text(server, library.publish_book(book))["unplaced"] == 0
    assert volume.list_leaf_names() == ["ash", "dogwood", "beech", "cedar"]
    assert volume.list_corrections() == [{}, {}, CORRECTED, {}]
    assert volume.get_json(line_url)["body"]["value"] == "corrected line"


@sqlite_only
@pytest.mark.parametrize("positional", ["", "canvas", "label"])
def test_work_on_shared_placeholder_follows_its_canvas(server, library, positional):
    book = build_book("hours", "ash beech cedar elm", positional)
    for index in (1, 2):
        book.rescan_leaf(index, is_placeholder=True)
    volume = ingest_book(server, library, book)
    volume.correct_line(1, "line")
    book.leaves.insert(1, Leaf("dogwood", is_placeholder=True))
    import_text(server, library.publish_book(book))
    assert volume.list_corrections() == [{}, {}, CORRECTED, {}, {}]
    book.rescan_leaf(2, is_placeholder=False)
    import_text(server, library.publish_book(book))
    assert volume.list_corrections() == [{}, {}, CORRECTED, {}, {}]


@sqlite_only
def test_leaves_swapped_behind_unchanged_manifest_are_detected(server, library):
    book = build_book("hours", "ash beech cedar", "image canvas label")
    volume = ingest_book(server, library, book)
    volume.correct_line(0, "line")
    book.leaves.reverse()
    import_text(server, library.publish_book(book))
    assert volume.list_leaf_names() == ["cedar", "beech", "ash"]
    assert volume.list_corrections() == [{}, {}, CORRECTED]


def test_work_moves_with_text_on_scan_with_another_crop(server, library):
    book = build_book("hours", "ash beech")
    volume = ingest_book(server, library, book)
    line_url, note_url = volume.correct_line(1, "line"), volume.add_note(1, "A gloss")
    book.rescan_leaf(1, crop=60, scale=2.0)
    assert import_text(server, library.publish_book(book))["unplaced"] == 0
    assert (volume.list_page_numbers(), volume.list_corrections()) == ([1, 2], [{}, CORRECTED])
    assert len(volume.list_texts()[1]) == 8
    for url in (line_url, note_url):
        x, y, *_ = map(int, volume.get_json(url)["target"].rpartition("=")[2].split(","))
        assert (x, y) == pytest.approx((2 * (80 - 60), 2 * (240 - 60)), abs=4)


def test_replaced_leaf_is_reported_listed_and_attached_by_editor(server, library):
    book = build_book("hours", "ash beech", "image canvas label")
    volume = ingest_book(server, library, book)
    line_url, note_url = volume.correct_line(1, "line"), volume.add_note(1, "A gloss")
    book.leaves[1] = Leaf("cedar")
    progress = import_text(server, library.publish_book(book))
    assert (progress["unplaced"], progress["volumes"][0]["unplaced"]) == (1, 1)
    assert volume.list_corrections() == [{}, {}]
    (unplaced,) = volume.list_unplaced()
    assert (unplaced["page"], unplaced["suggested_page"]) == (2, 3)
    assert [change["new"] for change in unplaced["changes"]] == ["A gloss", "corrected line"]
    assert server.get_anonymously("/api/unplaced").status_code == 401

    volume.correct_line(1, "since", line_index=5)
    assert volume.attach_page(2, 9).status_code == 404
    assert volume.attach_page(2, 3).status_code == 204
    assert volume.attach_page(2, 1).status_code == 404
    assert volume.list_unplaced() == []
    assert sorted(volume.list_corrections()[1].values()) == ["corrected line", "corrected since"]
    assert volume.get_json(line_url)["body"]["value"] == "corrected line"
    assert volume.get_json(note_url)["body"]["value"] == "A gloss"
    assert volume.get_json(f"/iiif/{volume.id}/canvas/3/lines")["items"]
    import_text(server, library.publish_book(book))
    server.context.search_index.wait_until_current()
    assert volume.get_json("/api/search?q=corrected")["total"] == 1


@sqlite_only
@pytest.mark.parametrize(("has_etags", "reprocess"), [(True, False), (True, True), (False, True)])
def test_scan_and_alto_replaced_at_same_url_are_fetched(server, library, has_etags, reprocess):
    library.has_etags = has_etags
    book = build_book("hours", "ash beech", "image canvas label")
    volume = ingest_book(server, library, book)
    book.leaves[1] = Leaf("cedar")
    url = library.publish_book(book)
    library.documents["/alto/hours/page-f1.xml"] = Leaf("ash").build_alto().replace("ash", "oak")
    library.statuses.clear()
    options = {"own_ocr": True, "material": "print", "languages": ["eng"]} if reprocess else {}
    import_text(server, url, reprocess=reprocess, **options)
    assert volume.list_leaf_names() == ["ash" if reprocess else "oak", "cedar"]
    first_image = [status for path, status in library.statuses if "page-f1/full" in path]
    assert first_image[0] == (304 if has_etags else 200)


def test_retry_reads_manifest_again_and_repeats_only_failed_page(server, library):
    book = build_book("hours", "ash beech")
    url = library.publish_book(book)
    body = library.documents["/hours/manifest.json"]["items"][1]["items"][0]["items"][0]["body"]
    body["service"][0]["id"] += "-typo"
    progress = server.run_ingest(url, steps=["ocr"], reprocess=True)
    assert progress["pages"]["failed"] == 1
    library.publish_book(book)
    server.pop_page_jobs()
    server.client.post(f"/api/ingests/{progress['id']}/retry").raise_for_status()
    progress = server.wait_for_ingest(progress["id"])
    assert (progress["errors"], progress["pages"]["done"], len(server.pop_page_jobs())) == (
        [],
        2,
        1,
    )
    assert VolumeClient(server, progress).list_page_numbers() == [1, 2]


@sqlite_only
def test_local_scan_saved_again_keeps_its_work(server, tmp_path):
    def ingest_directory():
        source = parse_source_argument(str(scans), server.context.settings.data_dir, print)
        options = IngestOptions(("ocr",), ProcessingOptions(("eng",), "print"))
        return server.wait_for_ingest(server.context.submit_ingest([source], options, "test"))

    (scans := tmp_path / "scans").mkdir()
    for name, leaf in (("1.png", "ash"), ("2.png", "beech")):
        Leaf(leaf).render_image().save(scans / name)
    volume = VolumeClient(server, ingest_directory())
    line_url = volume.correct_line(1, "line")
    forget_images(server)
    (scans / "2.png").unlink()
    Leaf("beech", scale=1.5).render_image().save(scans / "0.jpg", quality=60)
    assert ingest_directory()["unplaced"] == 0
    assert (volume.list_page_numbers(), volume.list_corrections()) == ([2, 1], [CORRECTED, {}])
    assert len(list(server.context.settings.data_dir.glob("images/*/*.image"))) == 2
    response = server.client.post(f"/api/volumes/{volume.id}/reprocess")
    assert server.wait_for_ingest(response.json()["id"])["pages"]["done"] == 2
    assert volume.get_json(line_url)["body"]["value"] == "corrected line"
