"""Correct detected centerlines using their neighbours: split at gutters and join fragments."""

from dataclasses import replace

import numpy as np

from models.htr.line_images import Centerline

_NEIGHBOUR_DISTANCE = 7
"""In line heights, like every distance in this module."""


def postprocess_lines(centerlines: list[Centerline], page_width: int) -> list[Centerline]:
    if not centerlines:
        return []
    endpoints = _get_endpoints(centerlines)
    fragments = [
        part for centerline in centerlines for part in _split_at_gutters(centerline, endpoints)
    ]
    return _remove_facing_page_lines(_join_fragments(fragments), page_width)


def _get_endpoints(centerlines: list[Centerline]) -> np.ndarray:
    return np.array([(line.left, line.right, line.ys[0], line.ys[-1]) for line in centerlines]).T


def _split_at_gutters(centerline: Centerline, endpoints: np.ndarray) -> list[Centerline]:
    """Split `centerline` where a column starts in the lines both above and below it."""
    lefts, rights, ys, _ = endpoints
    y_offsets = (ys - np.interp(lefts, centerline.xs, centerline.ys)) / centerline.height
    near = (
        (np.abs(y_offsets) < _NEIGHBOUR_DISTANCE)
        & (np.abs(y_offsets) > 0.4)
        & (rights - lefts > 3 * centerline.height)
    )
    inside = (
        near
        & (lefts > centerline.left + 4 * centerline.height)
        & (lefts < centerline.right - 2 * centerline.height)
    )
    for x in np.sort(lefts[inside]):
        starting = inside & (np.abs(lefts - x) < 0.8 * centerline.height)
        crossing = near & (lefts < x - 2 * centerline.height) & (rights > x + 2 * centerline.height)
        beside = near & (rights < x + centerline.height) & (rights > centerline.left)
        flanked = y_offsets[starting].min() < 0 < y_offsets[starting].max()
        if flanked and min(starting.sum(), beside.sum()) >= max(3, crossing.sum()):
            gutter = float(np.median(lefts[starting]))
            head = centerline.crop_to(centerline.left, gutter - 1.5 * centerline.character_width)
            return [
                head,
                *_split_at_gutters(centerline.crop_to(gutter, centerline.right), endpoints),
            ]
    return [centerline]


def _join_fragments(centerlines: list[Centerline]) -> list[Centerline]:
    centerlines = sorted(centerlines, key=lambda centerline: centerline.left)
    lefts, rights, starts, ends = _get_endpoints(centerlines)
    joined = dict(enumerate(centerlines))
    for index in reversed(range(len(centerlines))):
        head = centerlines[index]
        gaps = (lefts - head.right) / head.height
        is_aligned = np.abs(starts - ends[index]) < 0.35 * head.height
        following = np.flatnonzero(is_aligned & (gaps > -0.5) & (gaps < 3) & (rights > head.right))
        if (
            not following.size
            or (next_index := int(following[0])) <= index
            or next_index not in joined
        ):
            continue
        near = np.abs(starts - starts[next_index]) < _NEIGHBOUR_DISTANCE * head.height
        crossing = (
            near & (lefts < head.right - head.height) & (rights > lefts[next_index] + head.height)
        )
        starting = near & (np.abs(lefts - lefts[next_index]) < 0.8 * head.height)
        # In verse, the first letter of each line is set apart.
        is_initial = head.length < 1.3 * head.height and gaps[next_index] < 1.5
        if is_initial or crossing.sum() > starting.sum():
            tail = joined.pop(next_index)
            beyond = tail.xs > head.right
            joined[index] = replace(
                max(head, tail, key=lambda centerline: centerline.length),
                xs=np.concatenate([head.xs, tail.xs[beyond]]),
                ys=np.concatenate([head.ys, tail.ys[beyond]]),
            )
    return list(joined.values())


def _remove_facing_page_lines(centerlines: list[Centerline], page_width: int) -> list[Centerline]:
    """Remove short lines at the image's edge: photographs often include part of the facing page.

    A short line above or below a full line stays. It stands beside an initial or a picture.
    """
    lefts, rights, _, _ = _get_endpoints(centerlines)
    lengths = rights - lefts
    median_length = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    margins = np.minimum(lefts, page_width - rights)
    is_full, centres = lengths > 0.45 * median_length, (lefts + rights)[:, None] / 2
    in_column = ((lefts[is_full] < centres) & (centres < rights[is_full])).any(axis=1)
    return [
        centerline
        for centerline, margin, is_in_column in zip(centerlines, margins, in_column, strict=True)
        if is_in_column or margin > 1.5 * centerline.height
    ]
