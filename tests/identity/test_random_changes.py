"""Random source changes and edits lose no work, misplace none, and publish nothing private.

Set EXAMPLE_COUNT for a longer run.
"""

import os
from itertools import count

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.changing_library import Book, Leaf
from tests.support.volume_client import VolumeClient, find_corrections, import_text, run_sync

_INDEXES = st.integers(0, 99)
_SERIAL_NUMBERS = count()


class SourceChanges(RuleBasedStateMachine):
    """The model is `corrections`, by leaf name, and whether the volume is hidden or withdrawn."""

    def __init__(self, server, library):
        super().__init__()
        self.server, self.library = server, library
        self.corrections, self.removed_leaves = {}, []
        self.is_hidden = self.is_withdrawn = False
        self.volume = None

    def create_leaf(self):
        return Leaf(f"leaf{next(_SERIAL_NUMBERS)}")

    @initialize(
        positional=st.frozensets(st.sampled_from(["image", "canvas", "label"])),
        has_etags=st.booleans(),
    )
    def ingest_volume(self, positional, has_etags):
        self.library.has_etags = has_etags
        leaves = [self.create_leaf() for _ in range(3)]
        self.book = Book(f"book{next(_SERIAL_NUMBERS)}", leaves, positional)
        self.url = self.library.publish_book(self.book)
        self.volume = VolumeClient(self.server, import_text(self.server, self.url))
        self.correct_line(1, 2)

    def harvest_change(self):
        """The manifest's date changes too, as it does in a library's repository."""
        self.book.extras = {"summary": {"en": [f"Revision {next(_SERIAL_NUMBERS)}"]}}
        self.library.publish_book(self.book)
        if self.library.has_etags:
            progress = run_sync(self.server, self.url)
        else:
            progress = import_text(self.server, self.url, reprocess=True)
        assert progress["errors"] == []
        assert [volume["id"] for volume in progress["volumes"]] == [self.volume.id]
        self.is_withdrawn = False

    @rule(index=_INDEXES)
    def insert_leaf(self, index):
        self.book.leaves.insert(index % (len(self.book.leaves) + 1), self.create_leaf())
        self.harvest_change()

    @precondition(lambda self: len(self.book.leaves) > 2)
    @rule(index=_INDEXES)
    def remove_leaf(self, index):
        self.removed_leaves.append(self.book.leaves.pop(index % len(self.book.leaves)))
        self.harvest_change()

    @precondition(lambda self: self.removed_leaves)
    @rule(index=_INDEXES)
    def restore_leaf(self, index):
        self.book.leaves.insert(index % len(self.book.leaves), self.removed_leaves.pop(0))
        self.harvest_change()

    @rule(rng=st.randoms(use_true_random=False))
    def reorder_leaves(self, rng):
        rng.shuffle(self.book.leaves)
        self.harvest_change()

    @rule()
    def move_images_and_manifest(self):
        version = next(_SERIAL_NUMBERS)
        old_path = self.book.path or f"{self.book.name}/manifest.json"
        self.book.image_prefix, self.book.path = f"iiif/{version}", f"moved/{version}.json"
        self.library.add_redirect(old_path, self.library.publish_book(self.book))
        self.harvest_change()
        self.url = self.library.publish_book(self.book)

    @rule(
        index=_INDEXES,
        scale=st.sampled_from([0.8, 1.0, 1.3]),
        brightness=st.sampled_from([0.8, 1.0]),
        crop=st.sampled_from([0, 40]),
    )
    def rescan_leaf(self, index, **changes):
        self.book.rescan_leaf(index % len(self.book.leaves), **changes)
        self.harvest_change()

    @rule(status=st.sampled_from([401, 403, 404, 410]))
    def withdraw_volume(self, status):
        self.library.inject_fault(self.url.removeprefix(self.library.url), status, times=None)
        run_sync(self.server, self.url)
        self.library.clear_faults()
        self.is_withdrawn = True

    @precondition(lambda self: self.is_withdrawn)
    @rule()
    def restore_volume(self):
        run_sync(self.server, self.url)
        self.is_withdrawn = False

    @precondition(lambda self: not self.is_withdrawn)
    @rule()
    def toggle_visibility(self):
        self.is_hidden = not self.is_hidden
        body = {"public": not self.is_hidden}
        self.server.client.patch(f"/api/volumes/{self.volume.id}", json=body).raise_for_status()

    @rule(index=_INDEXES, line_index=st.integers(1, 7))
    def correct_line(self, index, line_index):
        position = index % len(self.book.leaves)
        text = f"edit{next(_SERIAL_NUMBERS)}"
        url = self.volume.correct_line(position, text, line_index)
        lines = self.corrections.setdefault(self.book.leaves[position].name, {})
        lines[line_index] = f"corrected {text}", url

    @invariant()
    def check_work_is_on_its_own_image(self):
        names = [leaf.name for leaf in self.book.leaves]
        texts = self.volume.list_texts()
        assert [lines[0].split()[0] for lines in texts] == names
        expected = [self.corrections.get(name, {}) for name in names]
        assert list(map(find_corrections, texts)) == [
            {index: text for index, (text, _) in lines.items()} for lines in expected
        ]
        for text, url in (line for lines in expected for line in lines.values()):
            assert self.volume.get_json(url)["body"]["value"] == text
        unplaced_names = {page["excerpt"].split()[0] for page in self.volume.list_unplaced()}
        assert unplaced_names == self.corrections.keys() - set(names)

    @invariant()
    def check_anonymous_views(self):
        volume_id, is_public = self.volume.id, not (self.is_hidden or self.is_withdrawn)
        page = f"/iiif/{volume_id}/canvas/{self.volume.list_page_numbers()[0]}"
        self.server.context.search_index.wait_until_current()
        for path in (
            f"/iiif/{volume_id}/manifest",
            f"/iiif/{volume_id}/export/text",
            f"/iiif/{volume_id}/search/2?q=corrected",
            f"{page}/lines",
            f"/volumes/{volume_id}",
        ):
            assert self.server.get_anonymously(path).status_code == (200 if is_public else 404), (
                path
            )
        for path in (
            f"/api/search?q={self.book.leaves[0].name}",
            "/api/volumes",
        ):
            assert (volume_id in self.server.get_anonymously(path).text) == is_public, path
        for leaf in self.removed_leaves:
            assert (
                self.server.get_anonymously(f"/api/search?q=%3D%22{leaf.name}%22").json()["total"]
                == 0
            )


def test_random_source_changes_and_edits(server, library):
    run_state_machine_as_test(
        lambda: SourceChanges(server, library),
        settings=settings(
            max_examples=int(os.environ.get("EXAMPLE_COUNT", "3")),
            stateful_step_count=7,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
