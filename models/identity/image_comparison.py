"""Compare page fingerprints. `python -m benchmarks.identity` measures the thresholds' effect."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from models.imaging.fingerprint import FINGERPRINT_SIDE

_MAX_SAME_DIFFERENCE = 0.25
"""In standard deviations, in any one cell. A changed word exceeds it, and re-encoding does not."""
_MIN_CONTRAST = 14.0
"""The lower bound of the standard deviation, so that a blank page's noise is not amplified."""
_MIN_RESCAN_CORRELATION = 0.85
_MIN_RESCAN_MARGIN = 0.1
_BLOCK_SIZE, _WINDOW_SIZE = 256, 2048

type _Array = NDArray[np.float32]


def is_same_image(first: bytes, second: bytes) -> bool:
    """Return whether two images differ only in scale, encoding, brightness and contrast."""
    if first == second:
        return True
    first_row, second_row = _normalize_contrast(_decode_grids([first, second]))
    return bool(np.abs(first_row - second_row).max() <= _MAX_SAME_DIFFERENCE)


def match_same_images(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return `(old index, new index)` for each image that occurs exactly once in each list."""

    def find_unique(queries: Sequence[bytes], targets: Sequence[bytes]) -> set[tuple[int, int]]:
        rows = (_normalize_contrast(_decode_grids(side)) for side in (queries, targets))
        pairs = set()
        for index, neighbors in enumerate(_find_nearest_two(*rows)):
            same = [other for other in neighbors if is_same_image(queries[index], targets[other])]
            if len(same) == 1:
                pairs.add((index, same[0]))
        return pairs

    if not (old and new):
        return []
    return sorted(find_unique(old, new) & {pair[::-1] for pair in find_unique(new, old)})


def match_rescanned_images(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the pairs whose detail correlates strongly, and clearly more than any other pair's.

    Such a correlation implies the same framing, so boxes on one image are valid on the other.
    """

    def find_distinct(queries: _Array, targets: _Array) -> set[tuple[int, int]]:
        pairs = set()
        for index, neighbors in enumerate(_find_nearest_two(queries, targets)):
            best, *others = (float(queries[index] @ targets[other]) for other in neighbors)
            if best >= max([_MIN_RESCAN_CORRELATION, *(x + _MIN_RESCAN_MARGIN for x in others)]):
                pairs.add((index, neighbors[0]))
        return pairs

    if not (old and new):
        return []
    old_rows, new_rows = (_extract_detail(_decode_grids(side)) for side in (old, new))
    reverse_pairs = {pair[::-1] for pair in find_distinct(new_rows, old_rows)}
    return sorted(find_distinct(old_rows, new_rows) & reverse_pairs)


def _decode_grids(fingerprints: Sequence[bytes]) -> _Array:
    cells = np.frombuffer(b"".join(fingerprints), np.uint8).astype(np.float32)
    return cells.reshape(-1, FINGERPRINT_SIDE, FINGERPRINT_SIDE)


def _normalize_contrast(grids: _Array) -> _Array:
    rows = grids.reshape(len(grids), -1)
    contrast = np.maximum(rows.std(axis=1, keepdims=True), _MIN_CONTRAST)
    normalized: _Array = (rows - rows.mean(axis=1, keepdims=True)) / contrast
    return normalized


def _extract_detail(grids: _Array) -> _Array:
    """Return unit vectors of the mixed second derivative.

    It is zero on margins and on ruled lines, which all pages of a volume have in common.
    """
    rows = np.diff(np.diff(grids, axis=1), axis=2).reshape(len(grids), -1)
    norms = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return np.asarray(rows / norms, np.float32)


def _find_nearest_two(queries: _Array, targets: _Array) -> Iterator[list[int]]:
    """Yield the indexes of each query's two nearest targets.

    A query is compared with the `_WINDOW_SIZE` targets around its own relative position, which
    keeps the cost linear in volumes of more pages than that.
    """
    norms = np.square(targets).sum(axis=1)
    is_windowed = len(queries) > _WINDOW_SIZE
    for block in batched(range(len(queries)), _BLOCK_SIZE, strict=False):
        center = block[len(block) // 2] * len(targets) // len(queries)
        start = max(0, min(center - _WINDOW_SIZE // 2, len(targets) - _WINDOW_SIZE))
        window = slice(start, start + _WINDOW_SIZE) if is_windowed else slice(0, None)
        for distances in norms[window] - 2 * queries[list(block)] @ targets[window].T:
            yield (window.start + np.argsort(distances)[:2]).tolist()
