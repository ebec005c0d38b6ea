"""Match a volume's stored pages to the canvases of a changed manifest. The image decides.

Canvas ids, image URLs and labels are *signals*. A library may keep any of them attached to a leaf,
or number it by position, so each is tested on the volume before it is trusted.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from models.identity.image_comparison import (
    is_same_image,
    match_rescanned_images,
    match_same_images,
)
from models.page import Size

type _Signal = Literal["image_key", "canvas_id", "label"]
type _ImageMatcher = Callable[[Sequence[bytes], Sequence[bytes]], list[tuple[int, int]]]

_SIGNAL_WEIGHTS: dict[_Signal, int] = {"image_key": 5, "canvas_id": 4, "label": 2}


class PageSignals(NamedTuple):
    position: int | None
    """None for a stored page that the source removed earlier."""
    image_key: str | None
    canvas_id: str | None
    label: str
    size: Size | None
    fingerprint: bytes | None
    """None if the image is unknown, or is a placeholder."""
    has_work: bool = False
    """Whether people have corrected or annotated the page."""


class PageMatch(NamedTuple):
    old_index: int
    is_same_image: bool | None
    """None if there is no evidence either way."""


def match_pages(old: Sequence[PageSignals], new: Sequence[PageSignals]) -> dict[int, PageMatch]:
    """Return the matches by index in `new`. A page with work is matched only with confidence."""
    return _PageMatcher(old, new).run_passes()


class _PageMatcher:
    def __init__(self, old: Sequence[PageSignals], new: Sequence[PageSignals]) -> None:
        self._old, self._new = old, new
        self._old_count = sum(page.position is not None for page in old)
        self._matches: dict[int, PageMatch] = {}
        self._matched_old: set[int] = set()
        self._new_indexes = {signal: _index_unique(new, signal) for signal in _SIGNAL_WEIGHTS}

    def run_passes(self) -> dict[int, PageMatch]:
        self._match_images(match_same_images, is_same=True)
        self._match_by_signals(only_same_images=True)
        self._match_images(match_rescanned_images, is_same=False)
        self._match_by_signals(only_same_images=False)
        return self._matches

    def _add_match(self, old_index: int, new_index: int, is_same: bool | None) -> None:
        if old_index not in self._matched_old and new_index not in self._matches:
            self._matched_old.add(old_index)
            self._matches[new_index] = PageMatch(old_index, is_same)

    def _match_images(self, match_images: _ImageMatcher, is_same: bool) -> None:
        """Pages that are already matched still compete, so similar pages stay ambiguous."""
        if len(self._matches) == min(len(self._old), len(self._new)):
            return
        old, new = (
            [(index, page.fingerprint) for index, page in enumerate(pages) if page.fingerprint]
            for pages in (self._old, self._new)
        )
        for old_index, new_index in match_images([x for _, x in old], [x for _, x in new]):
            self._add_match(old[old_index][0], new[new_index][0], is_same)

    def _match_by_signals(self, only_same_images: bool) -> None:
        signals, offsets = self._list_consistent_signals(), self._list_anchor_offsets()
        positional = self._list_positional_signals()
        candidates = []
        for old_index, new_index in self._list_candidates(signals, offsets):
            old, new = self._old[old_index], self._new[new_index]
            is_same = None
            if old.fingerprint and new.fingerprint:
                is_same = is_same_image(old.fingerprint, new.fingerprint)
            if (only_same_images and not is_same) or (is_same is False and not _can_change(old)):
                continue
            # Between anchors that are equally far away on both sides, no page has shifted.
            shifts = [] if old.position is None else offsets[old.position]
            anchor_count = sum(old.position == new_index - shift for shift in shifts)
            trusted = signals if anchor_count == 2 else signals - positional
            if not is_same and not _is_confident(old, new, trusted):
                if old.has_work or not _is_confident(old, new, signals):
                    continue
                is_same = False if new.fingerprint else None
            score = anchor_count + sum(
                _SIGNAL_WEIGHTS[signal] for signal in trusted if _has_same_signal(old, new, signal)
            )
            rank = is_same is not False, score, old.position is not None
            candidates.append((rank, old_index, new_index, is_same))
        candidates.sort(key=lambda candidate: candidate[0], reverse=True)
        for _, old_index, new_index, is_same in candidates:
            self._add_match(old_index, new_index, is_same)

    def _list_candidates(
        self, signals: set[_Signal], offsets: list[list[int]]
    ) -> Iterator[tuple[int, int]]:
        for old_index, old in enumerate(self._old):
            if old_index in self._matched_old:
                continue
            indexes = [self._find_new_index(old, signal) for signal in signals]
            if old.position is not None:
                indexes += [old.position + shift for shift in offsets[old.position]]
            for index in sorted({index for index in indexes if index is not None}):
                if 0 <= index < len(self._new) and index not in self._matches:
                    yield old_index, index

    def _find_new_index(self, old: PageSignals, signal: _Signal) -> int | None:
        return self._new_indexes[signal].get(getattr(old, signal))

    def _list_consistent_signals(self) -> set[_Signal]:
        """Return the signals that survive on some page, and that no match so far contradicts."""
        return {
            signal
            for signal in _SIGNAL_WEIGHTS
            if any(self._find_new_index(old, signal) is not None for old in self._old)
            and all(
                self._find_new_index(self._old[match.old_index], signal) in (None, new_index)
                for new_index, match in self._matches.items()
            )
        }

    def _list_positional_signals(self) -> set[_Signal]:
        """Return the signals that kept every position although pages were added or moved."""
        unmoved = {
            signal
            for signal in _SIGNAL_WEIGHTS
            if all(
                self._find_new_index(old, signal) in (None, old.position)
                for old in self._old
                if old.position is not None
            )
        }
        is_reordered = self._old_count != len(self._new) or len(unmoved) < len(_SIGNAL_WEIGHTS)
        return unmoved if is_reordered else set()

    def _list_anchor_offsets(self) -> list[list[int]]:
        """Return, by old position, how far the previous and the next matched page have moved.

        The start and the end of the volume count as matched pages.
        """
        anchors = {
            position: new_index - position
            for new_index, match in self._matches.items()
            if (position := self._old[match.old_index].position) is not None
        }
        offsets: list[list[int]] = [[] for _ in range(self._old_count)]
        positions = range(self._old_count)
        for order, shift in ((positions, 0), (positions[::-1], len(self._new) - self._old_count)):
            for position in order:
                offsets[position].append(shift := anchors.get(position, shift))
        return offsets


def _index_unique(pages: Sequence[PageSignals], signal: _Signal) -> dict[str, int]:
    values = [getattr(page, signal) for page in pages]
    counts = Counter(values)
    return {value: index for index, value in enumerate(values) if value and counts[value] == 1}


def _has_same_signal(old: PageSignals, new: PageSignals, signal: _Signal) -> bool:
    return getattr(old, signal) is not None and getattr(old, signal) == getattr(new, signal)


def _can_change(old: PageSignals) -> bool:
    """Return whether the page may keep its number although its canvas now has another image."""
    return not old.has_work and old.position is not None


def _is_confident(old: PageSignals, new: PageSignals, signals: set[_Signal]) -> bool:
    agreeing = {signal for signal in signals if _has_same_signal(old, new, signal)}
    if agreeing != {"label"}:
        return bool(agreeing)
    # If other pages kept their canvas ids, a new id with an old label is a different leaf.
    return "canvas_id" not in signals and (old.size == new.size or not old.has_work)
