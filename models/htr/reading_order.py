"""Reading order: down each column, and columns from left to right."""

from collections.abc import Sequence

import numpy as np

from models.htr.line_images import Centerline


def compute_reading_order(centerlines: Sequence[Centerline]) -> list[list[int]]:
    """Return the indices of `centerlines` in reading order, grouped into blocks.

    A topological sort after Breuel (2003): a line precedes those below it, and those to its right
    unless a line that overlaps both horizontally lies between them.
    """
    if not centerlines:
        return []
    lefts, rights, ys = _deskew_lines(centerlines)
    top_down = np.argsort(ys)
    lefts, rights = lefts[top_down], rights[top_down]
    overlaps = (lefts[:, None] < rights) & (rights[:, None] > lefts)
    precedes = np.triu(overlaps, 1)
    for line in range(len(centerlines)):
        overlap_rights = np.where(overlaps[line], rights, -np.inf)
        above = np.maximum.accumulate(overlap_rights[line::-1])[:0:-1]
        max_rights = np.concatenate([above, np.maximum.accumulate(overlap_rights[line:])])
        precedes[line] |= lefts >= max_rights
    in_degrees = precedes.sum(axis=0).astype(float)
    blocks: list[list[int]] = []
    previous_index = None
    for _ in centerlines:
        # Take the minimum in-degree instead of zero, so that a cycle cannot stop the sort.
        line = int(in_degrees.argmin())
        in_degrees -= precedes[line]
        in_degrees[line] = np.inf
        index = int(top_down[line])
        if (
            previous_index is None
            or not -1 < (ys[index] - ys[previous_index]) / centerlines[index].height < 3
        ):
            blocks.append([])
        blocks[-1].append(index)
        previous_index = index
    return blocks


def _deskew_lines(centerlines: Sequence[Centerline]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each line's left x, right x and y after removing the page's skew."""
    lefts, rights, starts, ends, heights = np.array(
        [(line.left, line.right, line.ys[0], line.ys[-1], line.height) for line in centerlines]
    ).T
    lengths = rights - lefts
    slope = np.quantile((ends - starts) / lengths, 0.5, weights=lengths, method="inverted_cdf")
    ys = (starts + ends) / 2
    # Inset the ends, so that a long line that touches the next column does not merge with it.
    inset = np.minimum(heights, lengths / 3)
    deskewed_ys = ys - slope * (lefts + rights) / 2
    return lefts + slope * ys + inset, rights + slope * ys - inset, deskewed_ys
