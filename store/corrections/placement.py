"""Find the current page for unplaced work: that on a page which its source no longer has.

This runs once the new pages have text, so it also places work that no image comparison could:
that on a scan with another crop, and on a page processed before fingerprints were stored.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace
from sqlalchemy import Connection, select

from models.identity.text_alignment import estimate_transform, list_bigrams
from models.page import PageText
from store.corrections.attachment import attach_page
from store.entities.resolution import resolve_entities
from store.ingest.stored_pages import (
    StoredPage,
    build_signals,
    count_unplaced_pages,
    list_stored_pages,
)
from store.page_contents import get_machine_content
from store.pages import OUTDATED
from store.review.quality import update_volume_quality
from store.schema.core_tables import volumes

_MIN_TEXT_SIMILARITY = 0.3
"""The Dice coefficient of two pages' word bigrams."""
_MAX_RUNNER_UP_RATIO = 0.5
_MIN_GRAY_RANGE = 40
"""A fingerprint with less is a blank page, which resembles every other blank page."""


def find_placements(connection: Connection, volume_id: str) -> dict[int, int]:
    """Return the id of the current page, by removed page id, wherever the evidence is clear."""
    if not count_unplaced_pages(connection, select(volumes.c.id).where(volumes.c.id == volume_id)):
        return {}
    pages = list_stored_pages(connection, volume_id)
    current = [page for page in pages if page.position is not None]
    removed = pages[len(current) :]
    unplaced = [page for page in removed if page.has_work]
    placements: dict[int, int] = {}
    for page, target in (
        *_match_by_image(unplaced, current),
        *_match_by_text(connection, unplaced, current),
        *_match_moved_volume(removed, current),
    ):
        if page.has_work and _may_replace(page, target):
            placements.setdefault(page.id, target.id)
    return placements


def place_work(connection: Connection, volume_id: str, placements: Mapping[int, int]) -> None:
    """Apply `placements`, except those that a harvest or an editor has made obsolete."""
    pages = {page.id: page for page in list_stored_pages(connection, volume_id)}
    for page_id, target_id in placements.items():
        page, target = pages.get(page_id), pages.get(target_id)
        if page and page.position is None and target and target.position is not None:
            attach_page(connection, page, target)
            pages[target_id] = replace(target, number=page.number)
    resolve_entities(connection, volume_id)
    update_volume_quality(connection, volume_id)


def place_all_work(connection: Connection) -> None:
    """Place the work that earlier releases detached."""
    for volume_id in count_unplaced_pages(connection, select(volumes.c.id)):
        if placements := find_placements(connection, volume_id):
            place_work(connection, volume_id, placements)


def _may_replace(page: StoredPage, target: StoredPage) -> bool:
    """Two pages that were in the volume at the same time are two leaves, however alike."""
    if page.image_revision:
        return (target.image_revision or 0) >= page.image_revision
    return target.number > page.number


def _match_by_image(
    unplaced: list[StoredPage], current: list[StoredPage]
) -> Iterator[tuple[StoredPage, StoredPage]]:
    if not any(page.fingerprint for page in unplaced):
        return
    from models.identity.image_comparison import match_same_images  # It imports NumPy.

    def select_distinctive(pages: list[StoredPage], count: int) -> list[tuple[StoredPage, bytes]]:
        signals = build_signals([p.source for p in pages], [p.fingerprint for p in pages], count)
        return [
            (page, fingerprint)
            for page, page_signals in zip(pages, signals, strict=True)
            if (fingerprint := page_signals.fingerprint)
            and max(fingerprint) - min(fingerprint) >= _MIN_GRAY_RANGE
        ]

    old, new = select_distinctive(unplaced, 0), select_distinctive(current, len(current))
    for old_index, new_index in match_same_images([x for _, x in old], [x for _, x in new]):
        yield old[old_index][0], new[new_index][0]


def _match_by_text(
    connection: Connection, unplaced: list[StoredPage], current: list[StoredPage]
) -> Iterator[tuple[StoredPage, StoredPage]]:
    def load_text(page: StoredPage) -> PageText | None:
        content = get_machine_content(connection, page.id)
        return content.text if content else None

    # Only the unplaced pages are indexed, so memory does not grow with the volume.
    indexes_by_bigram: dict[tuple[str, str], list[int]] = defaultdict(list)
    bigram_counts = []
    for index, page in enumerate(unplaced):
        bigrams = list_bigrams(text) if (text := load_text(page)) else set()
        bigram_counts.append(len(bigrams))
        for bigram in bigrams:
            indexes_by_bigram[bigram].append(index)
    rankings: list[list[tuple[float, int]]] = [[(0, -1), (0, -1)] for _ in unplaced]
    for position, page in enumerate(current if indexes_by_bigram else ()):
        if page.steps.get("ocr") != OUTDATED and (text := load_text(page)):
            bigrams = list_bigrams(text)
            shared = Counter(index for key in bigrams for index in indexes_by_bigram.get(key, ()))
            for index, count in shared.items():
                score = 2 * count / (len(bigrams) + bigram_counts[index])
                rankings[index] = sorted([*rankings[index], (score, position)], reverse=True)[:2]
    for page, ((score, position), (runner_up, _)) in zip(unplaced, rankings, strict=True):
        is_clear = runner_up <= _MAX_RUNNER_UP_RATIO * score or runner_up < score == 1
        if score >= _MIN_TEXT_SIMILARITY and is_clear:
            old_text, new_text = load_text(page), load_text(current[position])
            if old_text and new_text and estimate_transform(old_text, new_text):
                yield page, current[position]


def _match_moved_volume(
    removed: list[StoredPage], current: list[StoredPage]
) -> Iterator[tuple[StoredPage, StoredPage]]:
    """Release 0.1.0 replaced every page when the images moved. Pair the pages by canvas."""
    by_revision: dict[int, dict[object, StoredPage]] = defaultdict(dict)
    for page in removed:
        if not page.image_revision:
            by_revision[page.revision][_get_canvas_identity(page)] = page
    targets = {_get_canvas_identity(page): page for page in current}
    for pages in by_revision.values():
        if len(pages) == len(current) and pages.keys() == targets.keys():
            yield from ((page, targets[identity]) for identity, page in pages.items())


def _get_canvas_identity(page: StoredPage) -> object:
    return page.source.canvas_id, page.source.label, page.size
